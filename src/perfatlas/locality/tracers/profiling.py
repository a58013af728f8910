"""From a program to its profile."""

import shlex
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from perfatlas.core.errors import Fault, InputError
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.engine.profiler import Profiler
from perfatlas.locality.tracers.kits.pin import PinatraceTracer, PinTracer
from perfatlas.locality.tracers.kits.toolchain import Tracer, plain_folder
from perfatlas.locality.tracers.options import TraceOptions
from perfatlas.locality.tracers.outcome import judge
from perfatlas.locality.tracers.receiver import Batch, Process, Receiver
from perfatlas.locality.tracers.streams import symbols
from perfatlas.locality.tracers.streams.reading import receive_streams
from perfatlas.locality.tracers.streams.text import receive_text
from perfatlas.locality.tracers.supervisor import Limits, Program
from perfatlas.locality.tracers.table import ensure_tracer

__all__ = ["ensure_tracer", "trace_program"]


class _ThreadProfiles(Receiver):
    def __init__(self, new_profiler: Callable[[], Profiler]) -> None:
        self._new_profiler = new_profiler
        self._running: dict[Process, dict[int, Profiler]] = {}

    def batch(self, process: Process, batch: Batch) -> None:
        threads = self._running.setdefault(process, {})
        if batch.thread not in threads:
            threads[batch.thread] = self._new_profiler()
        threads[batch.thread].feed_packed(
            (np.frombuffer(batch.records, np.uint64) & np.uint64(2**63 - 1)).data
        )

    def finish(self) -> Profile:
        parts, seen = [], Counter[str]()
        for process in sorted(self._running, key=lambda process: process.rank or 0):
            name = process.program if process.rank is None else f"{process.program} rank {process.rank}"
            seen[name] += 1
            label = name if seen[name] == 1 else f"{name} #{seen[name]}"
            threads = sorted(self._running[process].items())
            parts += [profiler.finish(process=label, thread=thread) for thread, profiler in threads]
        return Profile.combine(parts)


def trace_program(
    program: Program,
    tracer: Tracer,
    receiver: Receiver | Callable[[], Profiler] = Profiler,
    options: TraceOptions | Limits | None = None,
    limits: Limits | None = None,
    progress: Callable[[int], None] | None = None,
) -> Profile:
    """Run `program` under `tracer`. If it fails, so does the profile. `progress` is told the count."""
    if isinstance(options, Limits):
        options, limits = None, options
    if not isinstance(receiver, Receiver):
        receiver = _ThreadProfiles(receiver)
    options, limits = options or TraceOptions(), limits or Limits()
    _check(program, tracer, options)
    with plain_folder() as session:
        if isinstance(tracer, PinatraceTracer):
            ending = receive_text(program, tracer, session, limits, receiver, progress)
        else:
            traced = program.under(*tracer.wrap(session))
            ending = receive_streams(traced, session, limits, receiver, options, progress)
        verdict = judge(ending, session)
    details = {
        "tracer": tracer.description,
        "command": shlex.join([*program.launcher, Path(program.argv[0]).name, *program.argv[1:]]),
        "seconds": round(ending.seconds, 3),
        "programs": [str(path) for path in ending.programs],
        **({"region": options.region} if options.region else {}),
    }
    if verdict.status == "failed":
        return Profile.failed(verdict.reason, details=details)
    profile = receiver.finish()
    return replace(profile, cut=verdict.reason, details={**profile.details, **details})


def _check(program: Program, tracer: Tracer, options: TraceOptions) -> None:
    if program.launcher and not shutil.which(program.launcher[0], path=program.environment.get("PATH")):
        raise InputError(f"there is no launcher called '{program.launcher[0]}' on PATH.")
    if isinstance(tracer, PinTracer | PinatraceTracer) and options != TraceOptions():
        raise InputError(
            f"{tracer.description} traces whole runs only, without samples, sites, phases or shared caches. "
            "Use the tracer `valgrind` or `dynamorio`."
        )
    if options.needs_symbols and not all(map(shutil.which, symbols.PROGRAMS)):
        raise Fault(f"finding functions and lines needs {' and '.join(symbols.PROGRAMS)}. Install binutils.")
