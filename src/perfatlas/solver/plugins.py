"""Code of the user's that a config names as `module:function`. The project's folder is searched too."""

import pkgutil
import re
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from perfatlas.core.caching.digests import checksum, digest
from perfatlas.core.errors import InputError
from perfatlas.core.plugins import importing_from

NAME = re.compile(r"(?!\d)\w+(\.\w+)*:\w+(\.\w+)*")


def _find(module: str) -> ModuleSpec | None:
    """Find a module without running the packages above it, so that a job can observe what those import."""
    top, *parts = module.split(".")
    found = find_spec(top)
    for part in parts:
        folders = found.submodule_search_locations if found else None
        found = PathFinder.find_spec(part, list(folders)) if folders else None
    return found


def file_of(name: str, key: str) -> Path:
    """The file of the module in `name`, which is not run. `key` is the config key, for messages."""
    if not NAME.fullmatch(name):
        raise InputError(f"solver.{key}: '{name}' is not of the form module:function, as in mine:solve.")
    module = name.partition(":")[0]
    try:
        with importing_from(Path()):
            found = _find(module)
    except ImportError:
        found = None
    if not (found and found.has_location and found.origin):
        raise InputError(
            f"solver.{key}: there is no module '{module}' in {Path.cwd()} or among the installed packages. "
            "Write its name without .py."
        )
    return Path(found.origin)


def code_of(name: str, key: str) -> str:
    """Digest the module in `name`. What that imports in turn is in a measurement's manifest."""
    return digest(checksum(file_of(name, key)))


def possible_file(name: str) -> Path:
    """Return where the module in `name` is if it is a file of the project."""
    return Path(name.partition(":")[0].replace(".", "/") + ".py")


def load(name: str, key: str) -> Callable[..., Any]:
    """Import the function in `name`. The project stays last on Python's path, for imports in its body."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        with importing_from(Path()):
            return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"solver.{key}: cannot load '{name}' ({type(error).__name__}: {error}).") from None
