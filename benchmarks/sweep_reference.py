"""Compare a sweep's outcomes and iteration counts with those of an independent GMRES.

    python benchmarks/sweep_reference.py REFERENCE.tsv [TIMINGS.parquet]

The reference has the columns matrix, preconditioner, status and iterations. The timings default to the
shipped ones; a run's `implementations.parquet` will do too.
"""

import argparse
from pathlib import Path

import pandas as pd

from perfatlas.core.tables import read_parquet
from perfatlas.solver.timing.schedule import SCREENING_KERNEL
from perfatlas.solver.timing.timings import SHIPPED

SHORT_ITERATIONS = 300
TOLERANCE = 0.05


def compare(timings: pd.DataFrame, reference: pd.DataFrame) -> None:
    ours = timings[timings["spmv"] == SCREENING_KERNEL]
    both = ours.merge(reference, on=["matrix", "preconditioner"], suffixes=("", "_reference"))
    print(pd.crosstab(both["status_reference"], both["status"]).to_string(), end="\n\n")
    converged = both[(both["status_reference"] == "converged") & (both["status"] != "stopped")]
    short = converged["iterations_reference"] <= SHORT_ITERATIONS
    for label, runs in ((f"up to {SHORT_ITERATIONS}", converged[short]), ("more", converged[~short])):
        gap = (runs["iterations"] - runs["iterations_reference"]).abs().where(runs["converged"])
        close = gap <= (TOLERANCE * runs["iterations_reference"]).clip(lower=1)
        print(
            f"{label} iterations: {len(runs)} runs, {(gap == 0).sum()} equal, "
            f"{close.sum()} ({close.mean():.1%}) within one iteration or {TOLERANCE:.0%}"
        )
        columns = ["matrix", "preconditioner", "status", "iterations", "iterations_reference"]
        print(runs.loc[~close, columns].to_string(index=False) if not close.all() else "", end="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("reference", type=Path)
    parser.add_argument("timings", type=Path, nargs="?", default=SHIPPED)
    arguments = parser.parse_args()
    compare(read_parquet(arguments.timings), pd.read_csv(arguments.reference, sep="\t"))
