"""Lets the code that a config names import the modules that lie with it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import invalidate_caches
from pathlib import Path


@contextmanager
def importing_from(*folders: Path) -> Iterator[None]:
    """Look for modules in `folders` first, and leave no bytecode there, which could hide a quick edit."""
    added = [str(folder.absolute()) for folder in folders]
    wrote_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path[:0] = added
    invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_no_bytecode
        for folder in added:
            sys.path.remove(folder)
