"""One timed run of a candidate. Whatever it claims, its answer is checked here.

The methods of `solve` look after their own limits and crashes. Others run in a process of their own, which
sets an alarm clock on itself, so that it ends even in C code and even if this process is killed.
"""

import inspect
import math
import os
import pickle
import signal
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from perfatlas.core import plugins
from perfatlas.core.errors import Fault, InputError
from perfatlas.core.fetching.environments import ensure_environment
from perfatlas.core.machine.children import run_child
from perfatlas.core.machine.disk import check_disk, outcome_reason, temporary_folders
from perfatlas.core.manifests.python import observing_python
from perfatlas.core.manifests.reachable import reachable
from perfatlas.core.manifests.reads import Reads
from perfatlas.solver.krylov.checks import proven_residual
from perfatlas.solver.solving.candidates import CANDIDATES
from perfatlas.solver.solving.prepared import solve
from perfatlas.solver.timing.candidates.names import is_petsc
from perfatlas.solver.timing.candidates.petsc_program import GRACE_SECONDS, warm_time
from perfatlas.solver.timing.candidates.schedule import CONVERGED, FAILED, Measured
from perfatlas.solver.timing.protocol import STOPPED, Protocol
from perfatlas.solver.timing.test_systems import TestSystem, with_solution

PETSC_PROGRAM = Path(__file__).with_name("petsc_program.py")
# Most solvers stop on an estimate of the residual, which rounding moves a little from the true one.
RESIDUAL_SLACK = 2
LOADING_SECONDS = 600
WARM_UP = with_solution(
    sparse.csr_array(sparse.diags_array([-1.0, 4, -1], offsets=[-1, 0, 1], shape=(50, 50)))
)


class Reply(NamedTuple):
    x: Any
    seconds: float
    iterations: float = math.nan
    remark: str = ""
    """Why it failed, if it did."""
    out_of_time: bool = False


@cache
def _warm_up(name: str) -> None:
    solve(WARM_UP.A, WARM_UP.b, method=name)


def _ours(name: str, test_system: TestSystem, protocol: Protocol, seconds: float) -> Reply:
    options: dict[str, Any] = {key: getattr(protocol, key) for key in ("restart", "rtol", "threads")}
    with warnings.catch_warnings(action="ignore"):
        _warm_up(name)
        began = perf_counter()
        result = solve(test_system.A, test_system.b, method=name, time_limit=seconds, **options)
        spent = perf_counter() - began
    return Reply(result.x, spent, result.iterations, result.reason, result.status == "time_limit")


def _without_answer(status: int, seconds: float) -> Reply:
    """Say what became of a process that ended with `status` and left no answer."""
    if status == -signal.SIGALRM:
        return Reply(None, seconds, out_of_time=True)
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return Reply(None, math.nan, remark=f"crashed: {cause}")


def _call(function: Callable[..., Any], test_system: TestSystem) -> tuple[Any, float]:
    A, b = test_system.A.copy(), test_system.b.copy()  # the function may change them
    began = perf_counter()
    x = function(A, b)
    return x[0] if isinstance(x, tuple) else getattr(x, "x", x), perf_counter() - began


def _loaded(name: str, rtol: float) -> Callable[..., Any]:
    function = plugins.load(name, "solver.candidates")
    with suppress(ValueError, TypeError):  # a compiled function may have no signature
        if "rtol" in inspect.signature(function).parameters:
            return partial(function, rtol=rtol)
    return function


def _in_child(
    name: str, test_system: TestSystem, protocol: Protocol, seconds: float
) -> Iterator[Reads | Reply]:
    """Load and time a user's candidate. What it has read so far is told before each step that may end it."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, LOADING_SECONDS)
    reads = Reads()
    try:
        with observing_python(reads):
            function = _loaded(name, protocol.rtol)
        yield reads
        signal.setitimer(signal.ITIMER_REAL, protocol.time_limit + GRACE_SECONDS)
        # The first call pays for imports and compiling, so it gets a tiny system.
        with observing_python(reads), suppress(Exception, SystemExit):
            _call(function, WARM_UP)
        yield reads
        with observing_python(reads):
            x, spent = warm_time(partial(_call, function, test_system), seconds)
        yield Reply(np.asarray(x, float).ravel(), spent)
    except InputError as error:
        yield Reply(None, math.nan, remark=str(error))
    except (Exception, SystemExit) as error:
        yield Reply(None, math.nan, remark=f"{type(error).__name__}: {error}")
    yield reads


def _users(name: str, test_system: TestSystem, protocol: Protocol, seconds: float, reads: Reads) -> Reply:
    """Run a user's candidate in a fork. Its messages pass through memory, which no full disk affects."""
    with os.fdopen(os.memfd_create("messages"), "w+b") as messages:
        if not (child := os.fork()):
            try:
                for message in _in_child(name, test_system, protocol, seconds):
                    pickle.dump(message, messages)
                    messages.flush()
            finally:
                os._exit(0)  # of the fork, which must run none of its parent's clean-up
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        messages.seek(0)
        reply, is_loaded = None, False
        with suppress(EOFError, pickle.UnpicklingError):
            while message := pickle.load(messages):
                if isinstance(message, Reads):
                    reads.update(message)
                    is_loaded = True
                else:
                    reply = message
    module = str(plugins.file_of(name, "solver.candidates"))
    reads.files.add(module)
    if reply:
        return reply
    # It could not tell what it read in its last step.
    reads.update(reachable([module], Path(), os.environ))
    if status == -signal.SIGALRM and not is_loaded:
        return Reply(None, math.nan, remark=f"it was not imported within {LOADING_SECONDS:g} s")
    return _without_answer(status, seconds)


def _petsc(name: str, test_system: TestSystem, protocol: Protocol, seconds: float) -> Reply:
    python = ensure_environment("petsc") / "bin" / "python"
    A, settings = test_system.A, [str(value) for value in (protocol.restart, protocol.rtol, seconds)]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "system.npz"), indptr=A.indptr, indices=A.indices, data=A.data, b=test_system.b)
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(protocol.threads))
        command = [str(python), "-I", str(PETSC_PROGRAM), folder, *settings, name]
        try:  # its own alarm clock rings only while it solves, which it may do twice
            ended = run_child(
                command, seconds=LOADING_SECONDS + 2 * seconds, environment=os.environ | threads
            )
        except subprocess.TimeoutExpired:
            raise Fault(f"PETSc did not start within {LOADING_SECONDS} s.") from None
        print(ended.stdout.decode(errors="replace"), end="", flush=True)  # such as -ksp_view, for the log
        if not ended.returncode and (reply := Path(folder, "reply")).exists():
            return Reply(*pickle.loads(reply.read_bytes()))
        check_disk(ended.stdout, Path(folder))
        return _without_answer(ended.returncode, seconds)


def run_candidate(
    test_system: TestSystem, protocol: Protocol, name: str, seconds: float, reads: Reads | None = None
) -> Measured:
    """Time one candidate once. `reads` is filled with what a candidate of the user's read."""
    try:
        if name in CANDIDATES:
            answer = _ours(name, test_system, protocol, seconds)
        elif is_petsc(name):
            answer = _petsc(name, test_system, protocol, seconds)
        else:
            answer = _users(name, test_system, protocol, seconds, reads or Reads())
    except InputError as error:
        answer = Reply(None, math.nan, remark=outcome_reason(error))
    residual, error_of_x, remark = math.nan, math.nan, answer.remark
    if answer.x is not None:
        x = np.asarray(answer.x, float)
        if x.shape == test_system.b.shape and np.isfinite(x).all():
            residual = proven_residual(test_system.A, test_system.b, x, protocol.rtol)
            error_of_x = test_system.error_of(x)
            remark = remark or f"its answer leaves a residual of {residual:.2g}"
        else:
            remark = remark or f"its answer is not {len(test_system.b)} finite numbers"
    if residual <= RESIDUAL_SLACK * protocol.rtol:
        status, remark = CONVERGED, ""
    elif answer.out_of_time:  # a factorisation that cannot finish in time does not even start
        status, remark, answer = STOPPED, "too slow", answer._replace(seconds=max(answer.seconds, seconds))
    else:
        status = FAILED
        check_disk(remark.encode(errors="replace"), *([] if name in CANDIDATES else temporary_folders()))
    return Measured(name, status, remark, answer.seconds, answer.iterations, residual, error_of_x)
