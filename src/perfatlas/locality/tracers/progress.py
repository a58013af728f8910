"""Progress of a traced run, in whole lines: a bar would be torn by the program's own output."""

import sys
import time

FIRST_SECONDS = 4.0
LONGEST_GAP_SECONDS = 30.0


class ProgressLines:
    """Call it with the accesses so far. It prints them on standard error, at gaps that double at first."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._due = FIRST_SECONDS

    def __call__(self, accesses: int) -> None:
        if (elapsed := time.monotonic() - self._started) >= self._due:
            self._due = elapsed + min(elapsed, LONGEST_GAP_SECONDS)
            print(f"perfatlas: {accesses:,} accesses after {elapsed:.0f} s", file=sys.stderr, flush=True)
