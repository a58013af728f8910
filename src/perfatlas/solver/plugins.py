"""Names the solver's config keys in the messages of the loader of users' code."""

from pathlib import Path
from typing import Any

from perfatlas.core import plugins
from perfatlas.core.caching.digests import checksum, digest
from perfatlas.core.plugins import NAME, possible_file

__all__ = ["NAME", "code_of", "file_of", "load", "possible_file"]


def file_of(name: str, key: str) -> Path:
    return plugins.file_of(name, f"solver.{key}")


def code_of(name: str, key: str) -> str:
    return digest(checksum(file_of(name, key)))


def load(name: str, key: str) -> Any:
    return plugins.load(name, f"solver.{key}")
