"""Tells which stored runs a time limit had cut, so that a higher limit repeats those alone."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from perfatlas.solver.timing.candidates.schedule import Measured, allowed_seconds
from perfatlas.solver.timing.protocol import STOPPED, Protocol
from perfatlas.solver.timing.stopping import HOPELESS, SLOWDOWN_LIMIT

Row = Mapping[str, Any]


def _ran_out_of_time(row: Row, best_seconds: float) -> bool:
    if row["status"] != STOPPED or row["reason"] != HOPELESS:
        return row["status"] == "time_limit"
    if SLOWDOWN_LIMIT * best_seconds <= row["time_limit"]:
        return False  # it could not win under any limit
    # A forecast stopped it, which the limit decided only if all its restarts would not have fitted.
    most_iterations = row["restart"] * row["max_restarts"]
    longest = row["setup_seconds"] + row["solve_seconds"] * most_iterations / max(row["iterations"], 1)
    return longest > row["time_limit"]


def uncut_implementations(rows: Sequence[Row]) -> list[Row]:
    """Pick those rows of one matrix's timings of the paper's 24 that hold under any higher time limit."""
    best_seconds = min((row["seconds"] for row in rows if row["converged"]), default=math.inf)
    return [row for row in rows if not _ran_out_of_time(row, best_seconds)]


def has_cut_candidates(rows: Sequence[Measured], protocol: Protocol) -> bool:
    """Say whether `protocol` allows one of a matrix's stopped candidates more time than it had."""
    allowed = allowed_seconds(rows, protocol)
    return any(row.status == STOPPED and row.allowed_seconds < allowed for row in rows)
