"""Runs one factorisation in a worker process, and ends the worker if it overruns its time."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

WORKER = Path(__file__).with_name("worker.py")
MAX_SECONDS = 1e9  # timers take no infinity

# Starting a worker costs a hundred small factorisations, so those that answered are kept for the next call.
_idle: list[subprocess.Popen[bytes]] = []


@dataclass(frozen=True)
class Reply:
    x: NDArray[np.float64] | None = None
    iterations: int = 0
    failure: str = ""
    """Why there is no x."""
    timed_out: bool = False


def _end(worker: subprocess.Popen[bytes]) -> None:
    worker.kill()
    with suppress(OSError), worker:  # closes the pipes, and waits
        pass


@atexit.register
def end_idle_workers() -> None:
    while _idle:
        _end(_idle.pop())


os.register_at_fork(after_in_child=_idle.clear)  # a forked child must not share its parent's pipes


def _take_worker() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (worker := _idle.pop()).poll() is not None:
            _end(worker)
        return worker
    return subprocess.Popen(
        [sys.executable, "-P", WORKER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )


def run_superlu(method: str, A: csr_array, b: NDArray[np.float64], rtol: float, seconds: float) -> Reply:
    """Solve by one of the worker's FACTORISATIONS, within `seconds`. The caller checks the residual."""
    seconds = min(seconds, MAX_SECONDS)
    try:
        worker = _take_worker()
    except OSError as error:
        return Reply(failure=f"SuperLU's process could not start: {error}")
    assert worker.stdin and worker.stdout
    overran = threading.Event()

    def end_overrun() -> None:
        overran.set()
        worker.kill()  # closes its end of both pipes, which frees a blocked read or write below

    timer = threading.Timer(seconds, end_overrun)
    answer = None
    try:
        timer.start()
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            pickle.dump((seconds, (method, A, b, rtol)), worker.stdin, pickle.HIGHEST_PROTOCOL)
            worker.stdin.flush()
            answer = pickle.load(worker.stdout)
    finally:
        timer.cancel()
        timer.join()
        if answer is None or overran.is_set():
            _end(worker)
        else:
            _idle.append(worker)
    if answer is not None:
        return Reply(failure=answer) if isinstance(answer, str) else Reply(*answer)
    if overran.is_set():
        return Reply(failure="out of time", timed_out=True)
    return Reply(failure=f"SuperLU's process crashed or ran out of memory (status {worker.returncode})")
