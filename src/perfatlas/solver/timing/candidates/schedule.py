"""Which candidates run on a matrix, for how long and how often."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from perfatlas.solver.timing.protocol import STOPPED, Protocol
from perfatlas.solver.timing.stopping import SLOWDOWN_LIMIT, deadline

CONVERGED, FAILED, NOT_APPLICABLE, NOT_TIMED = "converged", "failed", "not_applicable", "not_timed"
MAX_FORWARD_ERROR = 0.01
# One that is this much slower than the best so far is timed once, unless that took next to no time.
REPEATED_SLOWDOWN, REPEATED_SECONDS = 2, 0.002


@dataclass(frozen=True)
class Measured:
    """What came of one candidate on one matrix."""

    candidate: str
    status: str
    reason: str = ""
    seconds: float = math.nan
    iterations: float = math.nan
    residual: float = math.nan
    forward_error: float = math.nan
    repeats: int = 1
    spread: float = math.nan
    allowed_seconds: float = math.nan
    code: str = ""
    """A digest of a candidate of the user's."""


# Runs a candidate once, for at most so many seconds.
Run = Callable[[str, float], Measured]


def allowed_seconds(so_far: Collection[Measured], protocol: Protocol) -> float:
    """Ten times the best accurate answer's time. An answer that is not accurate allows ten times more."""
    if protocol.stopping != "early":
        return protocol.time_limit
    times = (
        each.seconds * (1 if each.forward_error <= MAX_FORWARD_ERROR else SLOWDOWN_LIMIT)
        for each in so_far
        if each.status == CONVERGED
    )
    return deadline(min(times, default=math.inf), protocol)


def _measure(run: Run, name: str, allowed: float, protocol: Protocol) -> Measured:
    """The first run gives the outcome. Its time counts only if it was not worth repeating."""
    first = run(name, allowed)
    near_best = max(REPEATED_SLOWDOWN * allowed / SLOWDOWN_LIMIT, REPEATED_SECONDS)
    if first.status != CONVERGED or (protocol.stopping == "early" and first.seconds > near_best):
        return first
    times: list[float] = []
    while len(times) < protocol.repeats and first.seconds + sum(times) < protocol.repeat_seconds:
        if (again := run(name, protocol.time_limit)).status != CONVERGED:
            break
        times.append(again.seconds)
    if not times:
        return first
    spread = (max(times) - min(times)) / median(times) if len(times) > 1 else math.nan
    return replace(first, seconds=median(times), repeats=len(times), spread=spread)


def remaining(
    run: Run, codes: Mapping[str, str], protocol: Protocol, earlier: Sequence[Measured]
) -> Iterator[Measured]:
    """Time, in their order, the candidates in `codes` that `earlier` does not settle.

    It does not settle one that was stopped because of a faster one which is no longer among them.
    """
    done = usable(earlier, codes)
    for name in [*(name for name in codes if name not in done), *done]:
        allowed = allowed_seconds(done.values(), protocol)
        if name not in done or (done[name].status == STOPPED and done[name].allowed_seconds < allowed):
            done[name] = replace(
                _measure(run, name, allowed, protocol), allowed_seconds=allowed, code=codes[name]
            )
            yield done[name]


def usable(measured: Sequence[Measured], codes: Mapping[str, str]) -> dict[str, Measured]:
    """For each candidate in `codes`, what was measured of today's code: a finished run, or the longest."""
    ordered = sorted(measured, key=lambda each: math.inf if each.status != STOPPED else each.allowed_seconds)
    return {
        each.candidate: each
        for each in ordered
        if codes.get(each.candidate) == each.code and each.status != NOT_TIMED
    }
