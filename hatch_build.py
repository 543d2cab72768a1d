"""Lets pip install any of our packages from a checkout or a git URL.

pip ignores `[tool.uv.sources]`, and would look for a package's siblings on PyPI. So when pip is the
builder, each sibling's range gives way to its location. Any other builder gets the ranges.
"""

import os
import re
import subprocess
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.requirements import Requirement

WORKSPACE = Path(__file__).resolve().parent


class SiblingsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name == "sdist":
            self._leave_hook_out(build_data["force_include"])
        elif "PIP_BUILD_TRACKER" in os.environ:
            urls, project = _member_urls(), self.metadata.core
            for requirements in (project.dependencies, *project.optional_dependencies.values()):
                requirements[:] = [_located(Requirement(text), urls) for text in requirements]

    def _leave_hook_out(self, included: dict[str, str]) -> None:
        """An sdist has no siblings and no workspace, so it must build without this file."""
        self._scratch = tempfile.TemporaryDirectory()
        original, copy = Path(self.root, "pyproject.toml"), Path(self._scratch.name, "copy.toml")
        copy.write_bytes(
            re.sub(rb"\[tool.hatch.build.hooks.custom]\s+path.*\s*", b"", original.read_bytes())
        )
        del included[str(original)]
        included[str(copy)] = original.name


def _located(requirement: Requirement, urls: dict[str, str]) -> str:
    if url := urls.get(requirement.name):
        extras = ",".join(sorted(requirement.extras))
        requirement = Requirement(f"{requirement.name}[{extras}] @ {url}")
    return str(requirement)


def _member_urls() -> dict[str, str]:
    patterns = _settings(WORKSPACE)["tool"]["uv"]["workspace"]["members"]
    folders = [folder for pattern in patterns for folder in WORKSPACE.glob(pattern)]
    commit = _cloned_commit()
    return {
        _settings(folder)["project"]["name"]: (
            f"{commit}#subdirectory={folder.relative_to(WORKSPACE).as_posix()}"
            if commit
            else folder.as_uri()
        )
        for folder in folders
    }


def _cloned_commit() -> str | None:
    """The source of a clone that pip made. pip deletes that, but keeps our wheel in its cache."""
    by_pip = WORKSPACE.name.startswith("pip-req-build-") or WORKSPACE.parent.name.startswith(
        "pip-install-"
    )
    if not (by_pip and (WORKSPACE / ".git").exists()):
        return None
    origin = _git("remote", "get-url", "origin")
    has_credentials = re.match(r"https?://[^/]*@", origin)  # They must not reach the metadata.
    return (
        None
        if has_credentials or "://" not in origin
        else f"git+{origin}@{_git('rev-parse', 'HEAD')}"
    )


def _git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=WORKSPACE, text=True).strip()


def _settings(folder: Path) -> dict[str, Any]:
    return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))
