"""Replay `stopping: early` on the clock of a full sweep, so that the machine's noise plays no part.

    python benchmarks/sweep_replay.py MATRICES [FULL.parquet]

The schedule and the stopping rule are the product's, and so are the residuals, which are computed again.
Only time is modelled: set-up and each iteration take what they took in the full sweep, by default the
shipped one.
"""

import argparse
from functools import cache
from pathlib import Path

import pandas as pd
from sweep_stopping import compare

from perfatlas.solver.matrices.sources import MatrixSource
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.listing import list_sources
from perfatlas.solver.timing.attempts import Bench
from perfatlas.solver.timing.protocol import STOPPED, Protocol, Trial
from perfatlas.solver.timing.schedule import remaining_runs
from perfatlas.solver.timing.stopping import TOO_SLOW, Progress, reason_to_stop
from perfatlas.solver.timing.summary import summarise
from perfatlas.solver.timing.test_systems import with_solution
from perfatlas.solver.timing.timings import SHIPPED, TIMINGS

UNHURRIED_SECONDS = 3600


class Replay:
    def __init__(self, source: MatrixSource, rows: pd.DataFrame, protocol: Protocol) -> None:
        self.protocol, self.bench = protocol, cache(lambda: Bench(with_solution(source.load()), protocol))
        self.rows = {(row.preconditioner, row.spmv): row for row in rows.itertuples()}

    def attempt(self, preconditioner: str, spmv: str, deadline: float | None) -> Trial:
        row, restart = self.rows[preconditioner, spmv], self.protocol.restart
        history = [Progress(row.setup_seconds, 1.0)]

        def stopped(seconds: float, reason: str) -> Trial:
            return Trial(
                preconditioner, spmv, STOPPED, 0, seconds, residual=history[-1].residual, reason=reason
            )

        if deadline and row.iterations > restart:
            solve = self.bench().start(preconditioner, spmv, UNHURRIED_SECONDS)
            for iterations in range(restart, row.iterations, restart):
                seconds = row.setup_seconds + row.solve_seconds * iterations / row.iterations
                if seconds > deadline or solve.advance(restart):
                    break
                history.append(Progress(seconds, solve.residual))
                if reason := reason_to_stop(history, deadline, self.protocol):
                    return stopped(seconds, reason)
        if deadline and deadline < min(row.seconds, self.protocol.time_limit):
            return stopped(deadline, TOO_SLOW)
        return Trial(preconditioner, spmv, row.status, row.setup_seconds, row.solve_seconds, row.iterations)


def replay(folder: Path, full: pd.DataFrame, protocol: Protocol) -> pd.DataFrame:
    sources = {source.name: source for source in list_sources(SolverConfig(matrices=[folder]))}
    early = []
    for name, rows in full[full["matrix"].isin(sources)].groupby("matrix"):
        runs = list(remaining_runs(Replay(sources[name], rows, protocol).attempt, protocol))
        early += [row | {"matrix": name} for row in summarise(runs)]
    return pd.DataFrame(early)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("matrices", type=Path)
    parser.add_argument("full", type=Path, nargs="?", default=SHIPPED)
    arguments = parser.parse_args()
    full, metadata = TIMINGS.read(arguments.full)
    compare(replay(arguments.matrices, full, Protocol(**metadata["protocol"] | {"stopping": "early"})), full)
