"""Tell whether a library is installed, without importing it."""

import site
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path


def mkl_file() -> Path | None:
    """Find MKL's runtime library. It has no Python module: pip and conda put it beside Python's own."""
    folders = [sys.prefix, *([site.getuserbase()] if site.ENABLE_USER_SITE else [])]
    return next((file for each in folders for file in sorted(Path(each, "lib").glob("libmkl_rt.so*"))), None)


@cache
def is_installed(package: str) -> bool:
    return (mkl_file() if package == "mkl" else find_spec(package)) is not None
