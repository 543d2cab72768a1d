import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parent.parent


def settings(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))


MEMBERS = settings(ROOT)["tool"]["uv"]["workspace"]["members"]
FOLDERS = {
    settings(folder)["project"]["name"]: folder
    for folder in (ROOT, *(found for pattern in MEMBERS for found in sorted(ROOT.glob(pattern))))
}
each_package = pytest.mark.parametrize("name", FOLDERS)

# Only the frontend runs the code of a profile that needs Hamilton, and it sets the version.
LENT_TO_PROFILES = {"apache-hamilton"}
# Hamilton's Spark plugin fails to import beside a later pandas.
ONLY_BOUNDED = {"sdax-hamilton-spark": {"pandas"}}


def required(name):
    return [Requirement(text) for text in settings(FOLDERS[name])["project"]["dependencies"]]


def optional(name):
    extras = settings(FOLDERS[name])["project"].get("optional-dependencies", {})
    found = (Requirement(text) for extra in extras.values() for text in extra)
    return [requirement for requirement in found if requirement.name != name]


def names(requirements):
    return {canonicalize_name(requirement.name) for requirement in requirements}


@pytest.fixture(scope="module")
def providers():
    """The distributions that provide each top-level module."""
    found = {k: set(map(canonicalize_name, v)) for k, v in packages_distributions().items()}
    for name, folder in FOLDERS.items():
        found |= {package.name: {name} for package in (folder / "src").iterdir()}
    return found


def imported(name):
    modules = set()
    for path in (FOLDERS[name] / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names


@each_package
def test_every_import_is_declared(name, providers):
    declared = {name, *names(required(name)), *names(optional(name))}
    for sibling in names(optional(name)).intersection(FOLDERS):
        declared |= names(required(sibling))
    if FOLDERS[name].parent.name == "profiles":
        declared |= LENT_TO_PROFILES
    assert {m for m in imported(name) if declared.isdisjoint(providers.get(m, ()))} == set()


@each_package
def test_every_required_dependency_is_imported(name, providers):
    used = {provider for module in imported(name) for provider in providers.get(module, ())}
    assert names(required(name)) - used - ONLY_BOUNDED.get(name, set()) == set()


@each_package
def test_a_sibling_is_held_to_its_current_minor_version(name):
    for requirement in (*required(name), *optional(name)):
        if requirement.name in FOLDERS:
            project = settings(FOLDERS[requirement.name])["project"]
            version = Version(project["version"])
            assert version in requirement.specifier
            assert f"{version.major}.{version.minor + 1}" not in requirement.specifier
            assert requirement.extras <= project.get("optional-dependencies", {}).keys()


@each_package
def test_a_library_has_a_lower_bound_and_no_exact_pin(name):
    for requirement in (*required(name), *optional(name)):
        operators = {clause.operator for clause in requirement.specifier}
        assert ">=" in operators and "==" not in operators, requirement


@each_package
def test_a_package_is_ready_to_publish(name):
    folder = FOLDERS[name]
    assert (folder / "LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()
    assert settings(folder)["project"]["version"] in (folder / "CHANGELOG.md").read_text("utf-8")
    assert list(folder.glob("src/*/py.typed"))
