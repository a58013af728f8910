"""From a program to its profile: one engine per thread, combined at the end."""

import shlex
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from perfatlas.core.errors import InputError
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.engine.profiler import Profiler
from perfatlas.locality.tracers.outcome import judge
from perfatlas.locality.tracers.pin import PinatraceTracer
from perfatlas.locality.tracers.pinatrace import receive_text
from perfatlas.locality.tracers.receiver import Receiver, receive_streams
from perfatlas.locality.tracers.stream import Process
from perfatlas.locality.tracers.supervisor import Limits, Program
from perfatlas.locality.tracers.table import ensure_tracer
from perfatlas.locality.tracers.toolchain import Tracer, plain_folder

__all__ = ["ensure_tracer", "trace_program"]


class _ThreadProfiles(Receiver):
    """A thread's engine is finished as soon as the thread ends, which frees its memory."""

    def __init__(self, new_profiler: Callable[[], Profiler]) -> None:
        self._new_profiler = new_profiler
        self._running: dict[Process, dict[int, Profiler]] = {}
        self._finished: dict[Process, list[Profile]] = {}

    def accesses(self, process: Process, thread: int, records: memoryview) -> None:
        threads = self._running.setdefault(process, {})
        if thread not in threads:
            threads[thread] = self._new_profiler()
            self._finished.setdefault(process, [])
        threads[thread].feed_packed(records)

    def thread_ended(self, process: Process, thread: int) -> None:
        if (profiler := self._running.get(process, {}).pop(thread, None)) is not None:
            self._finished[process].append(profiler.finish(thread=thread))

    def process_ended(self, process: Process) -> None:
        for thread in list(self._running.get(process, ())):
            self.thread_ended(process, thread)

    def finish(self) -> list[Profile]:
        """Every thread's profile. Processes are named by program and rank, since ids vary."""
        parts = []
        seen = Counter[str]()
        for process in sorted(
            self._finished, key=lambda process: -1 if process.rank is None else process.rank
        ):
            self.process_ended(process)
            name = process.program if process.rank is None else f"{process.program} rank {process.rank}"
            seen[name] += 1
            label = name if seen[name] == 1 else f"{name} #{seen[name]}"
            threads = sorted(self._finished[process], key=lambda part: part.thread)
            parts += [replace(part, process=label) for part in threads]
        return parts


def trace_program(
    program: Program,
    tracer: Tracer,
    new_profiler: Callable[[], Profiler] = Profiler,
    limits: Limits | None = None,
    progress: Callable[[int], None] | None = None,
) -> Profile:
    """Run `program` under `tracer`. If it fails, so does the profile. `progress` is told the count."""
    limits = limits or Limits()
    if program.launcher and not shutil.which(program.launcher[0], path=program.environment.get("PATH")):
        raise InputError(f"there is no launcher called '{program.launcher[0]}' on PATH.")
    with plain_folder() as session:
        if isinstance(tracer, PinatraceTracer):
            profiler = new_profiler()
            ending = receive_text(program, tracer, session, limits, profiler, progress)
            verdict = judge(ending, session)
            parts = [profiler.finish(process=Path(program.argv[0]).name)]
        else:
            threads = _ThreadProfiles(new_profiler)
            ending = receive_streams(program.under(*tracer.wrap(session)), session, limits, threads, progress)
            verdict = judge(ending, session)
            parts = [] if verdict.status == "failed" else threads.finish()
    details = {
        "tracer": tracer.description,
        "command": shlex.join([*program.launcher, Path(program.argv[0]).name, *program.argv[1:]]),
        "seconds": round(ending.seconds, 3),
    }
    if verdict.status == "failed":
        return Profile.failed(verdict.reason, details=details)
    return Profile.combine(parts, cut=verdict.reason, details=details)
