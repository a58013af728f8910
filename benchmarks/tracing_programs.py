"""The real programs that the tracing benchmarks run: those of any Linux system, and any that you add."""

import argparse
import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.engine.receiver import Receiver
from perfatlas.locality.engine.trace_options import TraceOptions
from perfatlas.locality.tracers.profiling import trace_program
from perfatlas.locality.tracers.supervisor import Program
from perfatlas.locality.tracers.table import ensure_tracer

TEXT_BYTES = {"short": 1_000_000, "long": 4_000_000}
# XSBench ends with 1 on any input but its standard ones.
STATUSES = (0, 1)
QUERIES = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 100000)
    select i, i * 7919 % 100003 as k, printf('%08x', i * 2654435761 % 4294967296) as name from n;
create index by_name on t(name);
select count(*), sum(b.k) from t a join t b on b.rowid = a.k where a.name > '4';
select k % 100, max(name) from t group by 1;
"""
PERL_WORK = "$n{$_}++ for split; END { print sort { $n{$b} <=> $n{$a} or $a cmp $b } keys %n }"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--also", action="append", default=[], metavar="COMMAND", help="one more program")
    parser.add_argument("--only", action="append", metavar="NAME", help="just the programs of these names")


def commands(options: argparse.Namespace, folder: Path) -> dict[str, list[str]]:
    """By name. The text that they work on is the source of Python's own library."""
    library = Path(sysconfig.get_path("stdlib"))
    sources = sorted(library.glob("*.py")) + sorted(library.glob("[a-r]*/*.py"))
    text = b"".join(source.read_bytes() for source in sources)
    for name, size in TEXT_BYTES.items():
        (folder / name).write_bytes(text[:size])
    short, long = (str(folder / name) for name in TEXT_BYTES)
    known = [
        *map(shlex.split, options.also),
        ["gzip", "-c", long],
        ["bzip2", "-c", short],
        ["xz", "-c", short],
        ["sqlite3", ":memory:", QUERIES],
        ["perl", "-ne", PERL_WORK, long],
    ]
    named = {Path(command[0]).name: command for command in known}
    chosen = {name: named[name] for name in options.only or named}
    if missing := [command[0] for command in chosen.values() if not shutil.which(command[0])]:
        sys.exit(f"Install {', '.join(missing)}, or choose programs with --only.")
    return chosen


def environment() -> dict[str, str]:
    return dict(os.environ, OMP_NUM_THREADS="1", PERL_HASH_SEED="0")


def traced(
    command: list[str], receiver: Receiver, options: TraceOptions, tracer: str = "valgrind"
) -> Profile:
    program = Program(
        [str(shutil.which(command[0])), *command[1:]], environment(), Path.cwd(), statuses=STATUSES
    )
    profile = trace_program(program, ensure_tracer(tracer), receiver, options)
    if profile.status != "ok":
        sys.exit(f"{command[0]}: {profile.failure or profile.cut}")
    return profile
