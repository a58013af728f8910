"""`perfatlas trace`."""

import os
import shlex
import shutil
import sys
import warnings
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from perfatlas.cli.output import STDOUT, JsonOption, check_outputs, emit_json, say
from perfatlas.cli.profiles import LineSizeOption, OutputOption, describe_profile
from perfatlas.core.errors import InputError, suggestion

if TYPE_CHECKING:
    from perfatlas.locality.engine.profile import Profile

# Options after the program's name are the program's.
CONTEXT = {"allow_interspersed_args": False}
MAX_SHOWN_THREADS = 12


def trace(
    command: Annotated[list[str], typer.Argument(metavar="-- CMD...", help="The program and its arguments.")],
    line_size: LineSizeOption = 64,
    tracer: Annotated[
        str, typer.Option(metavar="NAME", help="valgrind; or, with PIN_ROOT set, pin or pinatrace.")
    ] = "valgrind",
    launcher: Annotated[
        str, typer.Option(metavar="WORDS", help="Such as 'srun -n 2'. The tracer is put after it.")
    ] = "",
    max_seconds: Annotated[float | None, typer.Option(metavar="S", help="Stop after this long.")] = None,
    max_accesses: Annotated[
        int | None, typer.Option(metavar="N", help="Stop after this many accesses.")
    ] = None,
    caches: Annotated[
        bool, typer.Option("--caches", help="Also simulate caches, at about half the speed. -o implies it.")
    ] = False,
    output: OutputOption = None,
    json_file: JsonOption = None,
) -> None:
    """Profile a program's locality, and name the benchmarks like it."""
    from perfatlas.locality.engine.profile import CACHE_LINE_SIZE, check_line_size
    from perfatlas.locality.engine.profiler import Profiler
    from perfatlas.locality.shipped.resemblance import resembles
    from perfatlas.locality.tracers.profiling import ensure_tracer, trace_program
    from perfatlas.locality.tracers.progress import ProgressLines
    from perfatlas.locality.tracers.supervisor import Limits, Program, on_stop_signals
    from perfatlas.workloads.workload import split_words

    check_line_size(line_size)
    _check_options(tracer, max_seconds, max_accesses)
    check_outputs([output, json_file])
    try:
        launcher_words = split_words(launcher)
    except ValueError as error:
        raise InputError(f"--launcher: {error}") from None
    program = Program(
        argv=[_find_program(command[0]), *command[1:]],
        environment=dict(os.environ),
        folder=Path.cwd(),
        stdin=None,
        output="to stderr" if json_file == STDOUT else "shown",
        launcher=launcher_words,
    )
    ready = ensure_tracer(tracer)
    # The atlas is compared at 64 bytes, so at another line size that one is needed as well.
    new_profiler = partial(Profiler, line_size, only=line_size == CACHE_LINE_SIZE and not (caches or output))
    progress = ProgressLines() if sys.stderr.isatty() else None
    limits = Limits(max_seconds, max_accesses)
    with on_stop_signals(lambda _: limits.interrupt.set()):  # Ctrl-C keeps what was measured so far
        profile = trace_program(program, ready, new_profiler, limits, progress)
    if profile.failure:
        raise InputError(f"{shlex.join(command)}: {profile.failure}")
    if profile.cut:
        warnings.warn(f"the profile is cut: {profile.cut}", stacklevel=1)
    if output:
        from perfatlas.locality.engine.store import write_profile

        write_profile(output, profile)
    nearest, threads = resembles(profile), _threads(profile, line_size)
    say(describe_profile(profile, line_size), json_file)
    say(f"{'resembles':<20}" + ", ".join(f"{run.name} ({run.closeness})" for run in nearest), json_file)
    if len(threads) > 1:
        say(_describe_threads(threads), json_file)
    if json_file is None:
        return
    extras = {
        "cut": profile.cut or None,
        "processes": [_counts(part, line_size) for part in profile.by_process().values()],
        "threads": threads,
        "resembles": [asdict(run) for run in nearest],
    }
    emit_json(profile.summary(line_size) | extras, json_file)


def _describe_threads(threads: list[dict[str, Any]]) -> str:
    """The busiest threads, in the order of the profile."""
    busiest = sorted(threads, key=lambda thread: -thread["accesses"])[:MAX_SHOWN_THREADS]
    lines = [f"\n{'accesses':>15}{'distinct':>13}{'thread':>8}  process"]
    lines += [
        f"{row['accesses']:>15,}{row['distinct']:>13,}{row['thread']:>8}  {row['process']}"
        for row in threads
        if row in busiest
    ]
    if others := len(threads) - len(busiest):
        lines.append(f"and {others:,} less busy threads, which --json lists")
    return "\n".join(lines)


def _counts(part: "Profile", line_size: int) -> dict[str, Any]:
    summary = part.summary(line_size)
    return {"process": part.process} | {key: summary[key] for key in ("accesses", "distinct", "max_distance")}


def _threads(profile: "Profile", line_size: int) -> list[dict[str, Any]]:
    return [_counts(part, line_size) | {"thread": part.thread} for part in profile.parts or [profile]]


def _check_options(tracer: str, max_seconds: float | None, max_accesses: int | None) -> None:
    from perfatlas.locality.tracers import TracerName

    if tracer not in (names := get_args(TracerName)):
        raise InputError(f"--tracer: there is no tracer '{tracer}'. {suggestion(tracer, names)}")
    for option, value in (("--max-seconds", max_seconds), ("--max-accesses", max_accesses)):
        if value is not None and not value > 0:
            raise InputError(f"{option} must be above 0, not {value}.")


def _find_program(name: str) -> str:
    if found := shutil.which(name):
        return str(Path(found).absolute())
    if not os.path.exists(name):  # noqa: PTH110, which unlike Path takes a name of any length
        hint = " Give the program and its arguments as separate words." if " " in name else ""
        raise InputError(f"{name}: no such program{'' if '/' in name else ' on PATH'}.{hint}")
    if Path(name).is_file() and os.access(name, os.X_OK):
        raise InputError(f"{name}: not on PATH. Write ./{name} for the one in this folder.")
    raise InputError(f"{name}: not an executable file.")
