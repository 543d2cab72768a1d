"""Installs the packages as users do, each time in a new environment outside the checkout.

Git URLs give the last commit, and wheels the working tree. Each script in `programs/` is run
by the environment under test, and asserts what it needs to.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).parent / "programs"
GIT_URL = f"git+{ROOT.as_uri()}"

pytestmark = pytest.mark.timeout(600)
each_installer = pytest.mark.parametrize("installer", ["pip", "uv"])


class Environment:
    def __init__(self, folder):
        self.folder = folder
        self.python = folder / "venv" / "bin" / "python"
        self.run("uv", "venv", "--python", sys.executable, "venv")

    def run(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, *arguments, installer="uv"):
        if installer == "uv":
            self.run("uv", "pip", "install", "--python", self.python, *arguments)
        else:
            self.run("uvx", "pip", "--python", self.python, "install", "--no-compile", *arguments)

    def run_program(self, name, *arguments):
        return self.run(self.python, shutil.copy(PROGRAMS / name, self.folder), *arguments)

    def installed(self):
        listing = self.run("uv", "pip", "freeze", "--python", self.python)
        return {line.split("==")[0].split(" @")[0] for line in listing.splitlines()}


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path)


@pytest.fixture
def from_wheels(tmp_path):
    """Options that take our packages from `dist/`, and never from an index."""
    wheels = list((ROOT / "dist").glob("*.whl"))
    assert wheels, "Run `uv build --all-packages` first."
    constraints = tmp_path / "wheels.txt"
    constraints.write_text("".join(f"{w.name.split('-')[0]} @ {w.as_uri()}\n" for w in wheels))
    return "--constraint", constraints


@each_installer
def test_the_wheels_run_a_plan(environment, from_wheels, installer):
    environment.install("sdax-hamilton-compiler", *from_wheels, installer=installer)
    environment.run_program("plain.py")
    assert "check" in environment.run(environment.python.with_name("sdax-hamilton"), "--help")


@each_installer
def test_a_git_url_with_an_extra_runs_a_plan(environment, installer):
    environment.install(f"sdax-hamilton-compiler[pydantic] @ {GIT_URL}", installer=installer)
    environment.run_program("plain.py")
    assert {"sdax-hamilton-validation", "pydantic"} <= environment.installed()


@each_installer
def test_two_folders_of_one_commit_install_together_and_again(environment, installer):
    commit = environment.run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    url = f"{GIT_URL}@{commit}#subdirectory=packages"
    wanted = (
        f"sdax-hamilton-backend @ {url}/backend-sdax",
        f"sdax-hamilton-validation[pydantic] @ {url}/profiles/validation",
    )
    environment.install(*wanted, installer=installer)
    environment.install(*wanted, "--force-reinstall", installer=installer)  # Now from its cache.
    assert {"sdax-hamilton-ir", "sdax", "pydantic"} <= environment.installed()


def test_pip_installs_a_folder_of_a_checkout(environment):
    environment.install(ROOT / "packages" / "backend-sdax", installer="pip")
    environment.run(environment.python, "-c", "import sdax_hamilton_backend")


def test_the_ir_works_alone(environment, from_wheels):
    environment.install("sdax-hamilton-ir", *from_wheels)
    assert environment.installed().isdisjoint({"apache-hamilton", "sdax", "pandas"})
    environment.run_program("ir_alone.py")


@pytest.mark.parametrize(
    ("profile", "program", "absent"),
    [
        ("dataframe", "tables.py pyarrow", {"polars", "pandera", "pyspark"}),
        ("dataframe[pandas]", "tables.py pandas", {"polars", "pandera", "pyspark"}),
        ("dataframe[polars]", "tables.py polars", {"pandera", "pyspark"}),
        ("validation[pydantic]", "pydantic_gate.py", {"sdax-hamilton-dataframe", "pandera"}),
        ("validation[pandera]", "pandera_gate.py", {"sdax-hamilton-dataframe", "polars"}),
        ("spark", "tables.py pyspark", {"sdax-hamilton-validation", "polars"}),
    ],
)
def test_a_profile_imports_alone_and_needs_no_other(
    environment, from_wheels, profile, program, absent
):
    environment.install(f"sdax-hamilton-{profile}", *from_wheels)
    environment.run(environment.python, "-c", f"import sdax_hamilton_{profile.split('[')[0]}")
    environment.install("sdax-hamilton-compiler", *from_wheels)
    assert environment.installed().isdisjoint(absent)
    environment.run_program(*program.split())


def test_the_example_plugin_is_discovered_and_conforms(environment, from_wheels):
    example = ROOT / "examples" / "duckdb-compiler"
    environment.run("uv", "build", "--wheel", "--out-dir", "wheel", example)
    (wheel,) = environment.folder.glob("wheel/*.whl")
    environment.install(f"{wheel}[test]", *from_wheels)
    assert "duckdb" in environment.run(environment.python.with_name("sdax-hamilton"), "plugins")
    tests = shutil.copytree(example / "tests", environment.folder / "tests")
    environment.run(environment.python, "-m", "pytest", "-q", tests)
