"""Writing files so that none is ever seen half-written, under names that are safe in any path."""

import hashlib
import json
import math
import os
import re
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MAX_SLUG_LENGTH = 60
PARTIAL_SUFFIX = ".partial"
STANDARD_STREAM = "-"
OPEN_FILES = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


def _partial_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path`, flushed to disk, if the block succeeds.

    The name - stands for standard output.
    """
    if str(path) == STANDARD_STREAM:
        with tempfile.NamedTemporaryFile() as held:
            yield Path(held.name)
            sys.stdout.flush()
            shutil.copyfileobj(held, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        return
    is_stream = path.exists() and not path.is_file() and not path.is_dir()
    if is_stream or str(path).startswith(OPEN_FILES):
        yield path  # a device or a named pipe is written to, never replaced
        return
    target = path.resolve()
    partial = _partial_beside(target)
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        if error.filename == str(partial):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty temporary folder that replaces `path` if the block succeeds."""
    partial = _partial_beside(path)
    partial.mkdir()
    try:
        yield partial
        shutil.rmtree(path, ignore_errors=True)
        partial.replace(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def jsonable(value: Any) -> Any:
    """`value` in JSON's types: NumPy's become Python's, paths become text, NaN and infinities become null."""
    if isinstance(value, dict):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if hasattr(value, "tolist"):
        return jsonable(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def to_json(value: Any) -> str:
    return json.dumps(jsonable(value), indent=2, ensure_ascii=False) + "\n"


def slug(name: str, limit: int = MAX_SLUG_LENGTH) -> str:
    """A readable path component for any name. Different names get different slugs.

    It has no comma, at which Snakemake would split a wildcard's value on its way to a cluster job.
    """
    safe = re.sub(r"[^A-Za-z0-9_.=+-]+", "_", name).lstrip(".-")[:limit]
    if safe and safe == name:
        return safe
    return f"{safe}_{hashlib.sha256(name.encode(errors='surrogateescape')).hexdigest()[:8]}"
