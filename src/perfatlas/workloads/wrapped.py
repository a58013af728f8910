"""Noticing a change in the programs that a workload's wrapper runs, such as `prog` in `sh -c './prog | wc'`.

They are no part of the workload's digest, since some are known only once it has run. A note holds the
checksum that each had when it was first seen, and only those that differ from it enter a path.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from perfatlas.core.caching.digests import checksum
from perfatlas.core.files import write_text
from perfatlas.core.folders import cache_folder
from perfatlas.workloads.identity import workload_files
from perfatlas.workloads.paths import exists
from perfatlas.workloads.workload import Workload

SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh"})
SHELL_SCRIPT = re.compile(rb"#![^\n]*\b(ba|da|z|k)?sh\b")
SCRIPT_BYTES = 1 << 16
# A path in a script. One after a compiler's -o is made by the run, and is no cause of it.
COMMAND_PATH = re.compile(r"""(?<!-o )(?<![^\s;&|("'`])[\w.+~-]*/[\w./+-]+""")


def _shell_texts(workload: Workload, files: list[Path]) -> Iterator[str]:
    if SHELLS.intersection(Path(word).name for word in workload.words):
        yield from workload.words
    for file in (file for file in files if file.is_file()):
        with file.open("rb") as opened:
            if SHELL_SCRIPT.match(start := opened.read(100)):
                yield os.fsdecode(start + opened.read(SCRIPT_BYTES))


def note_programs(workload: Workload, note: Path, programs: Iterable[Path]) -> dict[str, str]:
    """Add those of `programs` that nothing covers yet to the note. Returns its checksums by path."""
    first_seen: dict[str, str] = {}
    with suppress(OSError, ValueError):
        first_seen = json.loads(note.read_text(encoding="utf-8"))
    covered, new = {file.resolve() for file in workload_files(workload)}, {}
    for program in map(Path, map(os.path.abspath, programs)):
        name = str(program.relative_to(Path.cwd()) if program.is_relative_to(Path.cwd()) else program)
        is_own_build = program.resolve().is_relative_to(cache_folder().resolve())
        if name not in first_seen and program.resolve() not in covered and not is_own_build:
            with suppress(OSError):
                new[name] = checksum(program)
    if new:
        write_text(note, json.dumps(first_seen | new, indent=2, sort_keys=True))
    return first_seen | new


def changed_programs(workload: Workload, note: Path) -> dict[str, str]:
    """The checksums of the wrapped programs that have changed. Those that a script names are noted now."""
    texts = _shell_texts(workload, workload_files(workload))
    named = [workload.working_folder() / word for text in texts for word in COMMAND_PATH.findall(text)]
    programs = [path for path in named if exists(path) and path.is_file() and os.access(path, os.X_OK)]
    if not programs and not note.exists():
        return {}
    first_seen = note_programs(workload, note, programs)
    now = {name: checksum(Path(name)) for name in first_seen if Path(name).is_file()}
    return {name: value for name, value in now.items() if value != first_seen[name]}
