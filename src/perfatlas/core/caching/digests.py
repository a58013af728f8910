"""Digests of values, files and code. A measurement's path holds the digest of all that decides its value."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from perfatlas.core.files import jsonable, write_text
from perfatlas.core.folders import PACKAGE

DIGEST_LENGTH = 12
# A file changed this recently could change again within one tick of the file system's clock.
SETTLE_SECONDS = 2

_known: dict[str, list[Any]] = {}


def _whole_if_possible(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


def digest(*values: Any) -> str:
    """A short digest of JSON-like values, in which 60 and 60.0 are the same."""
    canonical = json.loads(json.dumps(jsonable(values)), parse_float=_whole_if_possible)
    text = json.dumps(canonical, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]


def checksum(path: Path) -> str:
    """The SHA-256 of a file's content, or of the names and contents of the files below a folder."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
        listing = json.dumps([[str(file.relative_to(path)), checksum(file)] for file in files])
        return hashlib.sha256(listing.encode()).hexdigest()
    status = path.stat()
    key, stamp = str(path.absolute()), [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    if key in _known and _known[key][0] == stamp:
        return _known[key][1]
    with path.open("rb") as file:
        value = hashlib.file_digest(file, "sha256").hexdigest()
    if time.time() - status.st_ctime > SETTLE_SECONDS:
        _known[key] = [stamp, value]
    return value


@contextmanager
def remembering_checksums(store: Path) -> Iterator[None]:
    """Keep the checksums of unchanged files in `store`, so that planning does not read every input again."""
    with suppress(OSError, ValueError):
        _known.update(json.loads(store.read_text()))
    before = dict(_known)
    yield
    if _known != before:
        with suppress(OSError):
            write_text(store, json.dumps(_known))


@cache
def code_digest(*patterns: str) -> str:
    """A digest of the package's files that match glob `patterns`, such as "solver/krylov/native/*"."""
    checksums = []
    for pattern in patterns:
        files = sorted(file for file in PACKAGE.glob(pattern) if file.is_file() and file.suffix != ".pyc")
        if not files:
            raise FileNotFoundError(f"no source file of perfatlas matches {pattern}")
        checksums += [checksum(file) for file in files]
    return digest(checksums)
