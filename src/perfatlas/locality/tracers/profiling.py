"""From a program to its profile."""

import shlex
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from perfatlas.core.errors import Fault, InputError
from perfatlas.core.manifests.reads import Reads
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.engine.receiver import Receiver
from perfatlas.locality.engine.recorder import Recorder
from perfatlas.locality.engine.request import Request
from perfatlas.locality.engine.trace_options import WHOLE_RUNS_ONLY, TraceOptions
from perfatlas.locality.tracers import nodes
from perfatlas.locality.tracers.builders.dynamorio import DynamorioTracer, interpreted
from perfatlas.locality.tracers.builders.pin import PinatraceTracer, PinTracer
from perfatlas.locality.tracers.builders.toolchain import Tracer, plain_folder
from perfatlas.locality.tracers.outcome import judge
from perfatlas.locality.tracers.pinatrace import receive_text
from perfatlas.locality.tracers.places import symbols
from perfatlas.locality.tracers.streams.reading import receive_streams
from perfatlas.locality.tracers.supervisor import Limits, Program
from perfatlas.locality.tracers.table import ensure_tracer
from perfatlas.workloads.uses.collector import collecting
from perfatlas.workloads.uses.starting import add_command, add_program

__all__ = ["ensure_tracer", "trace_program"]


def trace_program(
    program: Program,
    tracer: Tracer,
    receiver: Receiver | None = None,
    options: TraceOptions | None = None,
    limits: Limits | None = None,
    progress: Callable[[int], None] | None = None,
    reads: Reads | None = None,
) -> Profile:
    """Run `program` under `tracer`. If it fails, so does the profile. `progress` is told the count.

    If the tracer's kind `sees_reads`, all that the processes used is added to `reads`, however the run ends.
    """
    receiver, options, limits = receiver or Recorder(Request()), options or TraceOptions(), limits or Limits()
    _check(program, tracer, options)
    command = shlex.join([*program.launcher, Path(program.argv[0]).name, *program.argv[1:]])
    if nodes.may_leave_node(program) and not isinstance(tracer, PinatraceTracer):
        if not isinstance(receiver, Recorder):
            raise InputError("accesses cannot be exported from ranks that may run on other nodes.")
        trace_rank = partial(_trace_rank, tracer, receiver.request, options)
        joined = nodes.trace_ranks(program, limits, trace_rank, reads)
        return replace(joined, details={**joined.details, "command": command})
    if isinstance(tracer, PinTracer | PinatraceTracer):
        reads = None
    if reads is not None:
        add_command(reads, program.argv[0], program.folder, program.environment)
    if isinstance(tracer, DynamorioTracer):
        program = replace(program, argv=interpreted(program.argv, program.folder))
    with plain_folder() as session:
        if isinstance(tracer, PinatraceTracer):
            ending = receive_text(program, tracer, session, limits, receiver, progress)
        else:
            traced = program.under(*tracer.wrap(session))
            with collecting(session, reads) as uses:
                ending = receive_streams(traced, session, limits, receiver, options, progress, uses)
        if reads is not None and program.launcher:  # which may start it in another folder, or on another PATH
            for path in filter(Path.is_file, ending.programs):
                add_program(reads, str(path), str(path.parent))
        verdict = judge(ending, session)
    region = options.region
    if ending.has_suspended_call:
        region += ", and on to the program's end, since a suspended call of it never returned"
    details = {
        "tracer": tracer.description,
        "command": command,
        "seconds": round(ending.seconds, 3),
        "programs": [str(path) for path in ending.programs],
        **({"region": region} if region else {}),
    }
    if verdict.status == "failed":
        return Profile.failed(verdict.reason, details=details)
    profile = receiver.finish()
    return replace(profile, cut=verdict.reason, details={**profile.details, **details})


def _trace_rank(
    tracer: Tracer,
    request: Request,
    options: TraceOptions,
    program: Program,
    limits: Limits,
    reads: Reads | None,
) -> Profile:
    return trace_program(program, tracer, Recorder(request), options, limits, reads=reads)


def _check(program: Program, tracer: Tracer, options: TraceOptions) -> None:
    if program.launcher and not shutil.which(program.launcher[0], path=program.environment.get("PATH")):
        raise InputError(f"there is no launcher called '{program.launcher[0]}' on PATH.")
    if isinstance(tracer, PinTracer | PinatraceTracer) and options != TraceOptions():
        raise InputError(f"{tracer.description} {WHOLE_RUNS_ONLY}")
    if options.needs_symbols and not all(map(shutil.which, symbols.PROGRAMS)):
        raise Fault(f"finding functions and lines needs {' and '.join(symbols.PROGRAMS)}. Install binutils.")
