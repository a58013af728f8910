"""Guesses what a program reads from the texts that it holds, where no observer can see it."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from perfatlas.core.manifests.places import Places
from perfatlas.core.manifests.reachable import MAX_PROGRAM_BYTES, reachable
from perfatlas.core.manifests.reads import Reads
from perfatlas.core.manifests.variables import script_text

ELF = b"\x7fELF"
# The part of a name that a program holds if it computes the rest, as `mesh` in mesh_12.dat.
STEM = re.compile(r"[A-Za-z]{3,}")
ABSOLUTE_PATH = re.compile(rb"/[\w.+/-]{4,}")
# Many programs hold this word, and the project's config changes all the time.
CONFIG = "config"


def _content(file: Path) -> bytes:
    """Read a compiled program, a library or a script. The result is empty for any other file."""
    with suppress(OSError), file.open("rb") as opened:
        if opened.read(len(ELF)) == ELF:
            return ELF + opened.read(MAX_PROGRAM_BYTES)
    return os.fsencode(script_text(file))


def variables_named_in(program: Path, names: Iterable[str]) -> list[str]:
    """Pick the `names` that occur in a program. Go, Rust and Fortran end no text with a mark."""
    content = _content(program)
    return sorted(name for name in names if os.fsencode(name) in content)


def _entries_named_in(content: bytes, folder: Path, places: Places) -> Iterator[str]:
    if str(folder) in places.temporary_folders or places.is_ignored(str(folder)):
        return
    with suppress(OSError):
        for entry in folder.iterdir():
            stem = STEM.match(entry.name)
            if stem and stem[0] == CONFIG and str(folder) == places.project:
                is_named = entry.is_file() and os.fsencode(entry.name) in content
            else:
                is_named = os.fsencode(stem[0] if stem else entry.name) in content
            if is_named and not entry.name.startswith("."):
                yield str(entry)


def possibly_read(words: Sequence[str], folder: Path, environment: Mapping[str, str]) -> Reads:
    """Return what the command `words` leads to, and what the user's code among that seems to name.

    That is each file or folder, in `folder` or beside the code, whose name or first word the code holds, and
    each file whose absolute path it holds.
    """
    places, direct = Places(), reachable(words, folder, environment)
    hinted: set[str] = set()
    compiled: set[str] = set()
    for path in direct.files:
        if places.is_system(os.path.realpath(path)) or not (content := _content(Path(path))):
            continue
        for base in {folder.absolute(), Path(path).parent}:
            hinted.update(_entries_named_in(content, base, places))
        held = map(os.fsdecode, ABSOLUTE_PATH.findall(content))
        hinted.update(each for each in held if not places.is_system(each) and os.path.isfile(each))  # noqa: PTH113
        if content.startswith(ELF):
            compiled.add(path)
    reads = reachable([*words, *sorted(hinted)], folder, environment) if hinted else direct
    reads.hide_variables |= compiled
    return reads
