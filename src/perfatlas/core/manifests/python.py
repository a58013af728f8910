"""Observes what a user's Python code reads while it runs in this process."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import Any

from perfatlas.core.caching.reads import Reads
from perfatlas.core.manifests.reachable import reachable

IMPORTER = "<frozen importlib._bootstrap_external>"
WRITING_EVENTS = {"os.rename": 2, "os.remove": 1, "os.mkdir": 1, "os.rmdir": 1}

# The observers that are running, each with the commands that it saw started. An audit hook cannot be removed.
_observers: list[tuple[Reads, list[str]]] = []


@contextmanager
def observing_python(reads: Reads) -> Iterator[None]:
    """Fill `reads` with the modules, libraries and files that the block uses.

    A module that was imported before the block is not seen. What C code or a child process opens is not seen
    either, so all that a child's command line leads to is added.
    """
    _install_hook()
    libraries, commands = _mapped_files(), list[str]()
    # Python takes bytecode for current if its source has the same size and the same second of change.
    wrote_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    _observers.append((reads, commands))
    try:
        yield
    finally:
        _observers.pop()
        sys.dont_write_bytecode = wrote_no_bytecode
        # An attempt to open a file is announced before it is known whether there is one.
        missing = {path for path in reads.files if not os.path.lexists(path)}
        reads.probed |= missing
        reads.files -= missing
        reads.files |= _mapped_files() - libraries
        if commands:
            reads.update(reachable(commands, Path(), os.environ))


def _mapped_files() -> set[str]:
    with suppress(OSError):
        lines = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
        paths = {line[line.index("/") :] for line in lines if "/" in line}
        return set(filter(os.path.isfile, paths))
    return set()


@cache
def _install_hook() -> None:
    sys.addaudithook(_on_event)


def _absolute(path: Any) -> list[str]:
    """Return the path in an event's argument, if it holds one rather than a descriptor."""
    is_path = isinstance(path, str | bytes | os.PathLike)
    return [os.path.join(os.getcwd(), os.fsdecode(path))] if is_path else []  # noqa: PTH109, PTH118


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _observers:
        return
    reads, commands = _observers[-1]
    if event == "open":
        access = arguments[2] & os.O_ACCMODE
        if access != os.O_WRONLY:
            reads.files.update(_absolute(arguments[0]))
        if access != os.O_RDONLY:
            reads.written.update(_absolute(arguments[0]))
    elif event in ("os.listdir", "os.scandir") and sys._getframe(1).f_code.co_filename != IMPORTER:
        reads.listed.update(_absolute(arguments[0] or "."))
    elif event == "import":
        # A module of this name may yet appear in the project, where it is looked for first.
        stem = _absolute(arguments[0].replace(".", "/"))[0]
        if "." not in arguments[0] or Path(stem).parent.is_dir():
            reads.probed.update(stem + ending for ending in (*all_suffixes(), "/__init__.py"))
    elif event in WRITING_EVENTS:
        if event != "os.mkdir" or not any(map(os.path.lexists, _absolute(arguments[0]))):
            reads.written.update(
                path for each in arguments[: WRITING_EVENTS[event]] for path in _absolute(each)
            )
    elif event == "subprocess.Popen":
        commands.extend(map(os.fsdecode, arguments[1] if isinstance(arguments[1], list) else [arguments[1]]))
    elif event == "os.system":
        commands.append(os.fsdecode(arguments[0]))
