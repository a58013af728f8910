"""Time a block, and find how long other load kept it waiting. PETSc's process uses this file too."""

import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import perf_counter, process_time, sleep
from typing import Any

# A new process runs slowly at first, so a short run is made twice, and the alarm leaves room for that.
COLD_SECONDS = GRACE_SECONDS = 0.05
NAP_SECONDS, MOST_NAPS = 0.005, 100


def _is_running(thread: Path) -> bool:
    with suppress(OSError):  # it may have ended
        return (thread / "stat").read_bytes().rpartition(b")")[2].split()[0] == b"R"
    return False


def wait_for_idle_threads() -> None:
    """Wait until our other threads sleep. OpenBLAS's spin for about 0.1 s after their start or last task."""
    for _ in range(MOST_NAPS):
        if sum(map(_is_running, Path("/proc/self/task").glob("*"))) <= 1:
            return
        sleep(NAP_SECONDS)


def _queued_seconds() -> float:
    """Add up how long our threads have been ready to run without a CPU, as far as the kernel tells."""
    nanoseconds = 0
    for file in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):
            nanoseconds += int(file.read_bytes().split()[1])
    return nanoseconds / 1e9


def _childrens_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Stopwatch:
    """Times a `with` block that has so many CPUs to itself."""

    seconds: float
    waited: float
    """How much of that it was ready to run, while another process had its CPU."""

    def __init__(self, cpus: int) -> None:
        self._cpus = cpus

    def __enter__(self) -> "Stopwatch":
        self._queued, self._children, self._own = _queued_seconds(), _childrens_seconds(), process_time()
        self._began = perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds = perf_counter() - self._began
        own, children = process_time() - self._own, _childrens_seconds() - self._children
        if children:  # the kernel keeps no count of how long they waited
            self.waited = max(self.seconds - own - children, 0)
        else:  # our own threads may have waited for each other
            self.waited = max(min(_queued_seconds() - self._queued, self._cpus * self.seconds - own), 0)


def warm_run(run: Callable[[], tuple[Any, Stopwatch]], seconds: float) -> tuple[Any, Stopwatch]:
    """Give what `run` returns in a new process. SIGALRM ends the process if it takes over `seconds`."""
    for _ in range(2):
        signal.setitimer(signal.ITIMER_REAL, seconds + GRACE_SECONDS)
        result, watch = run()
        signal.setitimer(signal.ITIMER_REAL, 0)
        if watch.seconds >= COLD_SECONDS:
            break
    return result, watch
