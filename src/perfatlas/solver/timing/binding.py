"""Binding a timing's threads to CPUs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from perfatlas.core.errors import Fault

TOPOLOGY = Path("/sys/devices/system/cpu")


def cores() -> list[int]:
    """The CPUs that we may use, with a core's further hardware threads after every core's first.

    The highest numbers lead, because the kernel does much of its own work on CPU 0.
    """
    if not hasattr(os, "sched_getaffinity"):
        return list(range(os.cpu_count() or 1))
    by_core: dict[str, list[int]] = {}
    for cpu in sorted(os.sched_getaffinity(0), reverse=True):
        siblings = TOPOLOGY / f"cpu{cpu}/topology/thread_siblings_list"
        by_core.setdefault(siblings.read_text() if siblings.exists() else str(cpu), []).append(cpu)
    deepest = max(map(len, by_core.values()))
    return [cpus[depth] for depth in range(deepest) for cpus in by_core.values() if depth < len(cpus)]


@contextmanager
def bound_threads(threads: int) -> Iterator[list[int]]:
    """Bind this thread, and OpenMP's, to a CPU each. OpenMP reads its places when the kernels are loaded."""
    chosen = cores()[:threads]
    if len(chosen) < threads:
        raise Fault(f"solver.threads is {threads}, but this job may use only {len(chosen)} CPUs.")
    if not hasattr(os, "sched_setaffinity"):
        yield []
        return
    places = ",".join(f"{{{cpu}}}" for cpu in chosen)
    settings = {"OMP_PLACES": places, "OMP_PROC_BIND": "close", "OMP_DYNAMIC": "false"}
    affinity, before = os.sched_getaffinity(0), {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    os.sched_setaffinity(0, chosen)
    try:
        yield chosen
    finally:
        os.sched_setaffinity(0, affinity)
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
