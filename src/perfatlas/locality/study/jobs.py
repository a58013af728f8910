"""The workflow's jobs that build a tracer and that trace a workload."""

import os
import shlex
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from perfatlas.core.caching.digests import digest
from perfatlas.core.caching.plans import Earlier, Job
from perfatlas.core.caching.versions import versioned
from perfatlas.core.errors import InputError
from perfatlas.core.files import slug
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.engine.request import CACHE_LINE_SIZE, Cache, Request, line_sizes_for
from perfatlas.locality.engine.trace_options import WHOLE_RUNS_ONLY, TraceOptions
from perfatlas.locality.study.suite.finished import finished_earlier
from perfatlas.locality.tracers.builders import pin
from perfatlas.locality.tracers.table import TRACERS, TracerName, ensure_tracer
from perfatlas.locality.versions import PROFILING
from perfatlas.workloads.identity import workload_digest, workload_files
from perfatlas.workloads.launch import launch
from perfatlas.workloads.paths import exists
from perfatlas.workloads.ranks import is_launcher, rank_count
from perfatlas.workloads.workload import Workload
from perfatlas.workloads.wrapped import changed_programs, note_programs

MEASUREMENTS = "results/locality/measurements"
SETTINGS_LENGTH = 200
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


def _request_for(workload: Workload, request: Request, line_size: int) -> Request:
    """Raw addresses are always measured, so a line size of 1 asks for the same as 64."""
    line_size = CACHE_LINE_SIZE if line_size == 1 else line_size
    sample = workload.trace_sample or request.sample
    seed = request.seed if sample or request.phases else 0
    try:
        return replace(request, line_size=line_size, sample=sample, seed=seed)
    except InputError as error:
        raise InputError(f"workload '{workload.name}': {error}") from None


def _options(workload: Workload, request: Request) -> TraceOptions:
    return replace(
        request.options(),
        function=workload.trace_function,
        markers=workload.trace_markers,
        skip=workload.trace_skip,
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
    request: Request | None = None,
) -> Job:
    """A setting enters the profile's path only when it is not at its default."""
    kind = TRACERS[tracer]
    request = _request_for(workload, request or Request(), line_size)
    options = _options(workload, request)
    if not kind.takes_options and options != TraceOptions():
        raise InputError(f"workload '{workload.name}': the tracer `{tracer}` {WHOLE_RUNS_ONLY}")
    has_ranks = workload.launcher or is_launcher(Path(workload.words[0]).name)
    if not kind.tells_threads_apart and (workload.threads > 1 or has_ranks):
        raise InputError(
            f"workload '{workload.name}': the tracer `{tracer}` cannot tell threads or ranks apart. "
            "Use the tracer `pin` or `valgrind`."
        )
    line_sizes = line_sizes_for(line_size)
    settings = [tracer, "line_sizes=" + "+".join(map(str, line_sizes))]
    settings += [f"accesses={max_accesses}"] if max_accesses else []
    settings += [request.key()] if request.key() else []
    stem = f"{MEASUREMENTS}/profiles/{slug('_'.join(settings), SETTINGS_LENGTH)}/{slug(workload.name)}"
    program = workload_digest(workload)
    note = f"{MEASUREMENTS}/wrapped/{slug(workload.name)}-{program}.json"
    extras = [
        changed_programs(workload, Path(note)),
        options.region,
        sorted({*workload.trace_statuses} - {0}),
    ]
    program = digest(program, extras) if any(extras) else program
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
            "line_size": request.line_size,
            "max_seconds": max_seconds,
            "max_accesses": max_accesses,
            "request": asdict(request),
            "note": note,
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
    request: dict[str, Any] | None = None,
    note: str = "",
) -> None:
    """Write the workload's profile. One that cannot start, fails or hangs gets a failed profile."""
    from perfatlas.locality.engine.recorder import Recorder
    from perfatlas.locality.engine.store import write_profile
    from perfatlas.locality.tracers.profiling import trace_program
    from perfatlas.locality.tracers.progress import ProgressLines
    from perfatlas.locality.tracers.supervisor import Limits, Program, on_stop_signals

    run = Workload.model_validate(workload)
    ready, started = ensure_tracer(tracer, pin_root), time.time()
    wanted = _request_for(run, Request.from_json(request or {}), line_size)
    try:
        start = launch(run)
        stdin = start.stdin or Path(os.devnull)
        program = Program(
            start.argv,
            start.environment,
            start.folder,
            stdin,
            launcher=start.launcher,
            statuses=run.trace_statuses,
        )
        limits = Limits(max_seconds, max_accesses)
        with on_stop_signals(lambda number: sys.exit(128 + number)):
            profile = trace_program(
                program, ready, Recorder(wanted), _options(run, wanted), limits, ProgressLines()
            )
    except InputError as error:
        profile = Profile.failed(str(error))
    if note:
        ran = (Path(path) for path in profile.details.get("programs", ()))
        # One that the run itself has made is its result, and not its cause.
        note_programs(
            run, Path(note), [path for path in ran if exists(path) and path.stat().st_mtime < started]
        )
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


def profile_trace(
    output: Path,
    trace: str,
    line_size: int,
    options: dict[str, Any] | None = None,
    levels: Sequence[dict[str, Any]] = (),
) -> None:
    """A trace that is refused is an outcome: it leaves a failed profile with the place and the cause."""
    from perfatlas.locality.engine.profiler import Profiler
    from perfatlas.locality.engine.store import write_profile
    from perfatlas.locality.formats import ReadOptions, profile_file

    make_profiler = (
        partial(Profiler, line_size, levels=[Cache(**level) for level in levels]) if levels else None
    )
    try:
        profile = profile_file(
            Path(trace), line_size, ReadOptions(**options or {}), make_profiler=make_profiler
        )
    except InputError as error:
        profile = Profile.failed(str(error))
    write_profile(output, profile)
