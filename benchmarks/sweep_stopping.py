"""What stopping early saves, and whether it changes the winning preconditioner.

    python benchmarks/sweep_stopping.py EARLY.parquet [FULL.parquet]

Both tables come from sweep_matrices.py, with equal limits: the first with `stopping: early`, the second with
`exhaustive` or `screened` (default: the shipped one). A kernel that a screened sweep did not run is charged
the time of the run that failed before it.
"""

import argparse
from pathlib import Path

import pandas as pd

from perfatlas.solver.timing.timings import SHIPPED, TIMINGS

LIMITS = ("restart", "rtol", "threads", "max_restarts", "time_limit", "repeats", "repeat_seconds")


def winners(frame: pd.DataFrame) -> pd.Series:
    return frame[frame["best"]].set_index("matrix")["preconditioner"]


def compare(early: pd.DataFrame, full: pd.DataFrame) -> None:
    common = set(early["matrix"]) & set(full["matrix"])
    early, full = (frame[frame["matrix"].isin(common)] for frame in (early, full))
    cost = early["spent_seconds"].sum()
    measured, charged = full["spent_seconds"].sum(), full.loc[full["repeats"] == 0, "seconds"].sum()
    print(f"{len(common)} matrices, time limit {full['time_limit'].iloc[0]:g} s")
    print(f"early: {cost:.0f} s; exhaustive: {measured:.0f} s measured + {charged:.0f} s charged")
    print(f"share of the exhaustive cost: {cost / (measured + charged):.1%} (goal: 10%)")

    expected = winners(full)
    found = winners(early).reindex(expected.index)
    ties = set(full.loc[full["near_tie"], ["matrix", "preconditioner"]].itertuples(index=False, name=None))
    finished = set(early.loc[early["converged"], ["matrix", "preconditioner"]].itertuples(False, None))
    same, tied = found == expected, [pick in ties for pick in found.items()]
    print(f"of {len(expected)} solvable matrices, the winning preconditioner")
    print(f"  is the same on {same.sum()} ({same.mean():.1%}; goal: 98%)")
    print(f"  is the same or a near-tie on {sum(tied)} ({sum(tied) / len(tied):.1%})")
    print(f"  was stopped on {sum(pick not in finished for pick in expected.items())}")
    for matrix in expected.index[~same]:
        print(f"    {matrix}: {found[matrix]} in place of {expected[matrix]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("early", type=Path)
    parser.add_argument("full", type=Path, nargs="?", default=SHIPPED)
    arguments = parser.parse_args()
    (early, first), (full, second) = TIMINGS.read(arguments.early), TIMINGS.read(arguments.full)
    if differing := [key for key in LIMITS if first["protocol"][key] != second["protocol"][key]]:
        parser.error(f"the tables differ in {', '.join(differing)}")
    compare(early, full)
