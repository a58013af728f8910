"""The workflow's jobs that build a tracer and that trace a workload."""

import os
import shlex
import sys
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from perfatlas.core.digests import digest
from perfatlas.core.errors import InputError
from perfatlas.core.files import slug
from perfatlas.core.plans import Earlier, Job
from perfatlas.core.versions import versioned
from perfatlas.locality.engine.profile import Profile, line_sizes_for
from perfatlas.locality.suite.finished import finished_earlier
from perfatlas.locality.tracers.kits import pin
from perfatlas.locality.tracers.table import TRACERS, TracerName, ensure_tracer
from perfatlas.locality.versions import PROFILING
from perfatlas.workloads.identity import workload_digest, workload_files
from perfatlas.workloads.launch import launch
from perfatlas.workloads.ranks import is_launcher, rank_count
from perfatlas.workloads.workload import Workload

MEASUREMENTS = "results/locality/measurements"
# Time for the engine to finish and the profile to be written, after the limit has ended the program.
FINISH_SECONDS = 300
BASE_MEMORY_MB = 2000
MEMORY_PER_THREAD_MB = 100
# A program that holds its input in memory touches about one address per byte of it, at worst.
MEMORY_PER_INPUT_BYTE = 30


def _tracer_arguments(tracer: TracerName, pin_root: str | Path | None) -> dict[str, Any]:
    needs_pin = TRACERS[tracer].kit_variable == pin.ROOT_VARIABLE
    return {"tracer": tracer, "pin_root": str(pin.find_kit(pin_root)) if needs_pin else None}


def tracer_job(tracer: TracerName, pin_root: str | Path | None = None) -> Job:
    kind = TRACERS[tracer]
    build = digest(*kind.identity(pin_root, digest(kind.method.seal)))
    return Job(
        rule="build_tracer",
        name=tracer,
        output=f"{MEASUREMENTS}/tracers/{tracer}-{build}.parquet",
        function=f"{__name__}:build_tracer",
        arguments=_tracer_arguments(tracer, pin_root),
        prepares=True,
        seconds=600,
    )


def trace_job(
    workload: Workload,
    *,
    tracer: TracerName,
    pin_root: str | Path | None,
    line_size: int,
    max_seconds: float,
    max_accesses: int | None,
    needs: tuple[str, ...] = (),
) -> Job:
    kind = TRACERS[tracer]
    has_ranks = workload.launcher or is_launcher(Path(workload.words[0]).name)
    if not kind.tells_threads_apart and (workload.threads > 1 or has_ranks):
        raise InputError(
            f"workload '{workload.name}': the tracer `{tracer}` cannot tell threads or ranks apart. "
            "Use the tracer `pin` or `valgrind`."
        )
    line_sizes = line_sizes_for(line_size)
    settings = [tracer, "line_sizes=" + "+".join(map(str, line_sizes))]
    settings += [f"accesses={max_accesses}"] if max_accesses else []
    stem, program = (
        f"{MEASUREMENTS}/profiles/{'_'.join(settings)}/{slug(workload.name)}",
        workload_digest(workload),
    )

    tool_digest = cache(lambda key: digest(*kind.identity(pin_root, key)))
    methods = (kind.method, PROFILING)

    def paths(seconds: float) -> list[Earlier]:
        def path(tool: str, profiling: str) -> str:
            limits = [line_sizes, seconds, max_accesses]
            return f"{stem}-{digest(program, tool_digest(tool), profiling, limits)}.parquet"

        current, older = versioned(path, methods)
        return [Earlier(current), *older]

    wanted, *earlier = paths(max_seconds)
    if not Path(wanted.output).exists():
        earlier += finished_earlier(stem, paths, known=earlier)
    ranks = rank_count([*workload.launcher_words(), *workload.arguments()])
    input_bytes = sum(file.stat().st_size for file in workload_files(workload))
    return Job(
        rule="trace_workload",
        name=workload.name,
        output=wanted.output,
        earlier=tuple(sorted(earlier, key=lambda other: len(other.outdated))),
        function=f"{__name__}:trace_workload",
        arguments={
            "workload": workload.model_dump(mode="json"),
            **_tracer_arguments(tracer, pin_root),
            "line_size": next((size for size in line_sizes if size not in line_sizes_for(1)), 1),
            "max_seconds": max_seconds,
            "max_accesses": max_accesses,
        },
        needs=(tracer_job(tracer, pin_root).output, *needs),
        threads=workload.threads,
        tasks=ranks,
        mem_mb=BASE_MEMORY_MB
        + MEMORY_PER_THREAD_MB * workload.threads * ranks
        + min(MEMORY_PER_INPUT_BYTE * input_bytes >> 20, 15 * BASE_MEMORY_MB),
        seconds=max_seconds + FINISH_SECONDS,
    )


def build_tracer(output: Path, tracer: TracerName, pin_root: str | None) -> None:
    """Build the tracer into the cache, and write a receipt."""
    import pandas as pd

    from perfatlas.core.tables import TableFormat

    receipt = {"tracer": [tracer], "built_on": [ensure_tracer(tracer, pin_root).description]}
    TableFormat("tracer_build").write(output, pd.DataFrame(receipt))


def trace_workload(
    output: Path,
    workload: dict[str, Any],
    tracer: TracerName,
    pin_root: str | None,
    line_size: int,
    max_seconds: float,
    max_accesses: int | None,
) -> None:
    """Write the workload's profile. One that cannot start, fails or hangs gets a failed profile."""
    from perfatlas.locality.engine.profiler import Profiler
    from perfatlas.locality.engine.store import write_profile
    from perfatlas.locality.tracers.profiling import trace_program
    from perfatlas.locality.tracers.progress import ProgressLines
    from perfatlas.locality.tracers.supervisor import Limits, Program, on_stop_signals

    run = Workload.model_validate(workload)
    ready = ensure_tracer(tracer, pin_root)
    try:
        start = launch(run)
        stdin = start.stdin or Path(os.devnull)
        program = Program(start.argv, start.environment, start.folder, stdin, launcher=start.launcher)
        limits = Limits(max_seconds, max_accesses)
        with on_stop_signals(lambda number: sys.exit(128 + number)):
            profile = trace_program(
                program, ready, partial(Profiler, line_size), None, limits, ProgressLines()
            )
    except InputError as error:
        profile = Profile.failed(str(error))
    command = shlex.join([*run.launcher_words(), *run.words])
    details = {
        **profile.details,
        "name": run.name,
        "program": run.program,
        "size": run.size,
        "command": command,
        "max_seconds": max_seconds,
    }
    write_profile(output, replace(profile, details=details))


def profile_trace(output: Path, trace: str, line_size: int) -> None:
    """A trace that is refused is an outcome: it leaves a failed profile with the place and the cause."""
    from perfatlas.locality.engine.store import write_profile
    from perfatlas.locality.formats.reader import profile_file

    try:
        profile = profile_file(Path(trace), line_size)
    except InputError as error:
        profile = Profile.failed(str(error))
    write_profile(output, profile)
