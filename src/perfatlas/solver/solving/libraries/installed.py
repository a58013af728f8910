"""Tell whether a library is installed, without importing it."""

from functools import cache
from importlib.util import find_spec


@cache
def is_installed(package: str) -> bool:
    return find_spec(package) is not None
