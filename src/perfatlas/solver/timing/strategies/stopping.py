"""Decide when a run that has not converged yet is not worth finishing."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from perfatlas.solver.timing.protocol import Protocol

SLOWDOWN_LIMIT = 10
# Below this, a hiccup of the machine could pass for a slow run, and stopping saves nothing.
LEAST_DEADLINE_SECONDS = 0.005
WINDOW_RESTARTS = 5
# Restarted GMRES may speed up, so the forecast takes this multiple of the recent rate.
OPTIMISM = 2

HOPELESS, TOO_SLOW = "hopeless", "too slow"


class Progress(NamedTuple):
    """Holds the state after set-up, or after a restart cycle."""

    seconds: float
    residual: float


def deadline(best_seconds: float, protocol: Protocol) -> float:
    """Give how long a run may take, now that another has converged in `best_seconds`."""
    return min(protocol.time_limit, max(SLOWDOWN_LIMIT * best_seconds, LEAST_DEADLINE_SECONDS))


def reason_to_stop(history: Sequence[Progress], seconds: float, protocol: Protocol) -> str | None:
    """Say why a run will not converge within `seconds`, or None. `history[0]` is from after set-up."""
    if len(history) <= WINDOW_RESTARTS:
        return None
    then, now = history[-1 - WINDOW_RESTARTS], history[-1]
    if not 0 < now.residual < then.residual:
        return HOPELESS
    windows = math.log(now.residual / protocol.rtol) / (OPTIMISM * math.log(then.residual / now.residual))
    finish = now.seconds + windows * (now.seconds - then.seconds)
    if len(history) - 1 + windows * WINDOW_RESTARTS > protocol.max_restarts or finish > protocol.time_limit:
        return HOPELESS
    return TOO_SLOW if finish > seconds else None
