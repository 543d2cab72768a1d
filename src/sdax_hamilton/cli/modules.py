"""Imports modules that are given as file paths or import names."""

import contextlib
import importlib
import importlib.util
import os
import site
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from .errors import ImportFailure, Misuse


def import_module(given: str, alias: str | None = None) -> ModuleType:
    """Import as `python` would: the current folder, and a file's own, come first on the path.

    `alias` is the name for a file that is in no package.
    """
    _search_first(Path.cwd())
    try:
        if given.endswith(".py") or not all(map(str.isidentifier, given.split("."))):
            return _import_file(given, alias)
        return importlib.import_module(given)
    except Misuse:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{given}.".startswith(f"{error.name}."):
            raise Misuse(f"there is no module or .py file {given!r}") from None
        raise ImportFailure(given) from error


@contextlib.contextmanager
def forgetting_imports() -> Iterator[None]:
    """Lets a second version of the same modules be imported. Installed libraries stay loaded."""
    path, known = sys.path.copy(), set(sys.modules)
    yield
    searched = Counter(sys.path) - Counter(path)
    added = [Path(entry) for entry in searched if entry not in site.getsitepackages()]
    loaded = {name: sys.modules[name] for name in sys.modules.keys() - known}
    theirs = {
        name
        for name, module in loaded.items()
        for place in getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
        if "." not in name and place and Path(place).parent in added
    }
    for name in loaded:
        if name.partition(".")[0] in theirs:
            del sys.modules[name]
    sys.path[:] = path


def _import_file(given: str, alias: str | None) -> ModuleType:
    path = Path(os.path.abspath(given))
    file = path / "__init__.py" if path.is_dir() else path
    if not path.exists():
        raise Misuse(f"there is no file {given!r}")
    if file.suffix != ".py" or not file.is_file():
        raise Misuse(f"{given!r} is not a .py file or a package. Name the modules' files.")
    parts, root = [] if file.stem == "__init__" else [file.stem], file.parent
    while (root / "__init__.py").is_file():
        parts, root = [root.name, *parts], root.parent
    _search_first(root)
    name = alias if alias and len(parts) == 1 and root == file.parent else ".".join(parts)
    if root == file.parent:
        return _import_as(name.replace(".", "_"), file)
    module = importlib.import_module(name)
    if not _is_from(module, file):
        raise Misuse(f"{given!r} can't be imported, as another module is called {name!r}")
    return module


def _import_as(name: str, file: Path) -> ModuleType:
    while name in sys.modules:  # As for a file called select.py, or two called nodes.py.
        if _is_from(sys.modules[name], file):
            return sys.modules[name]
        name += "_"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _is_from(module: ModuleType, file: Path) -> bool:
    return os.path.realpath(getattr(module, "__file__", None) or "") == os.path.realpath(file)


def _search_first(folder: Path) -> None:
    sys.path.insert(0, str(folder))
