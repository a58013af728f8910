"""Hold what a candidate says of its own run, before its answer is checked."""

import math
import signal
from typing import Any, NamedTuple

LOADING_SECONDS = 600
"""The time that a candidate's own process has to import what it needs."""


class Reply(NamedTuple):
    """Holds a candidate's x, or None, and its times."""

    x: Any
    seconds: float = math.nan
    waited_seconds: float = math.nan
    iterations: float = math.nan
    remark: str = ""
    """Why it failed, if it did."""
    out_of_time: bool = False
    setup_seconds: float = math.nan
    picks: tuple[str, str] = ("", "")
    """The first and the last candidate of a whole call of `solve`."""


def without_answer(status: int, seconds: float) -> Reply:
    """Say what became of a process that ended with `status` and left no answer."""
    if status == -signal.SIGALRM:
        return Reply(None, seconds, out_of_time=True)
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return Reply(None, remark=f"crashed: {cause}")
