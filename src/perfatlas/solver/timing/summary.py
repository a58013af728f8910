"""From a sweep's runs to one row for each implementation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import product
from statistics import median
from typing import Any

from perfatlas.solver.krylov.names import PRECONDITIONERS, SPMV_KERNELS
from perfatlas.solver.timing.protocol import STOPPED, Trial
from perfatlas.solver.timing.schedule import SCREENING_KERNEL, by_implementation

CENSORED_STATUSES = (STOPPED, "time_limit", "restart_limit")
# Times this close to the best are ties, and so are those within the spread of either, up to a limit.
LEAST_TIE_MARGIN, MOST_TIE_MARGIN = 0.1, 0.5
REPEAT_COLUMNS = ("repeats", "spread", "spent_seconds")

Row = dict[str, Any]


def _row(runs: Sequence[Trial]) -> Row:
    """The first run gives the outcome. Its time counts only if it was too long to repeat."""
    spent_seconds = sum(run.seconds for run in runs)
    if runs[0].status == STOPPED and runs[1:]:
        runs = runs[1:]  # it got a second chance
    timed = [run for run in runs[1:] if run.converged] or runs[:1]
    totals = [run.seconds for run in timed]
    seconds, setup_seconds = median(totals), median(run.setup_seconds for run in timed)
    return asdict(runs[0]) | {
        "converged": runs[0].converged,
        "censored": runs[0].status in CENSORED_STATUSES,
        "seconds": seconds,
        "setup_seconds": setup_seconds,
        "solve_seconds": seconds - setup_seconds,
        "spread": (max(totals) - min(totals)) / seconds if len(totals) > 1 and seconds else math.nan,
        "repeats": len(timed),
        "spent_seconds": spent_seconds,
    }


def _ties(row: Row, best: Row) -> bool:
    spreads = [each["spread"] for each in (row, best) if each["repeats"] > 1]
    margin = min(max([LEAST_TIE_MARGIN, *spreads]), MOST_TIE_MARGIN)
    return row["seconds"] <= (1 + margin) * best["seconds"]


def summarise(runs: Sequence[Trial], replayed: Sequence[Mapping[str, Any]] = ()) -> list[Row]:
    """Give a row for each implementation. One that was not run takes its screening's, with 0 repeats.

    The stored rows that `runs` only `replayed` keep what they say of their repeats.
    """
    measured = {key: _row(group) for key, group in by_implementation(runs).items()}
    for stored in replayed:
        row = measured.get((stored["preconditioner"], stored["spmv"]))
        if row and row["status"] == stored["status"]:
            row |= {key: stored[key] for key in REPEAT_COLUMNS}
    untried = {"repeats": 0, "spread": math.nan, "spent_seconds": 0.0}
    rows = [
        measured.get((name, kernel)) or measured[name, SCREENING_KERNEL] | untried | {"spmv": kernel}
        for name, kernel in product(PRECONDITIONERS, SPMV_KERNELS)
    ]
    candidates = [row for row in rows if row["converged"] and row["repeats"]]
    best = min(candidates, key=lambda row: row["seconds"], default=None)
    return [
        row | {"best": row is best, "near_tie": best is not None and row["converged"] and _ties(row, best)}
        for row in rows
    ]
