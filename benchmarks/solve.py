"""Run `solve` on every square, real matrix below a folder, with b = A·1.

    python benchmarks/solve.py FOLDER [--cost] [--min-rows N]

Counts what it solves, checking each answer here. With --cost it times instead, in one run, `solve` and the
fastest of the paper's 24 by the shipped timings, where that takes 50 ms or more. `solve` then uses a
selector that was trained without the matrix's family, and starts SuperLU's process afresh each time.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from perfatlas.solver import gmres, solve
from perfatlas.solver.config import SolverConfig
from perfatlas.solver.matrices.sources import MatrixSource, list_sources
from perfatlas.solver.paper import shipped_cases
from perfatlas.solver.selection.comparison import train_on
from perfatlas.solver.selection.evaluation import family_folds
from perfatlas.solver.selection.selector import IMPLEMENTATIONS, load_selector
from perfatlas.solver.solving.superlu.client import end_idle_workers

RTOL = 1e-8
LONG_SECONDS = 0.05


def count_solved(matrices: Iterator[tuple[str, csr_array]], time_limit: float) -> None:
    outcomes: Counter[str] = Counter()
    for name, A in matrices:
        b = A @ np.ones(A.shape[0])
        solution = solve(A, b, time_limit=time_limit)
        holds = np.linalg.norm(b - A @ solution.x) <= RTOL * np.linalg.norm(b)
        outcome = (solution.method if holds else "FALSE SUCCESS") if solution.converged else "not solved"
        outcomes[outcome] += 1
        seconds = solution.setup_seconds + solution.solve_seconds
        print(f"{name:32} {outcome:16} residual {solution.residual:8.1e} {seconds:8.3f} s", flush=True)
    solved = outcomes.total() - outcomes["not solved"] - outcomes["FALSE SUCCESS"]
    print(f"Solved {solved} of {outcomes.total()}; false successes: {outcomes['FALSE SUCCESS']}")
    print(", ".join(f"{outcome}: {count}" for outcome, count in outcomes.most_common()))


def time_one(A: csr_array, best: int, selector: Path) -> dict[str, object]:
    b = A @ np.ones(A.shape[0])
    preconditioner, spmv = IMPLEMENTATIONS[best]
    calls = {
        "best": lambda: gmres(A, b, preconditioner=preconditioner, spmv=spmv),
        "best_auto": lambda: gmres(A, b, preconditioner=preconditioner),
        "solve": lambda: solve(A, b, selector=selector),
    }
    row: dict[str, object] = {"preconditioner": preconditioner}
    load_selector(selector)
    end_idle_workers()
    for name, call in calls.items():
        start = perf_counter()
        result = call()
        row[name] = perf_counter() - start if result.converged else np.nan
    return row | {"method": getattr(result, "method", "")}


def compare_cost(sources: list[MatrixSource], folder: Path) -> None:
    cases, config = shipped_cases(), SolverConfig()
    cases = cases[cases.solvable]
    folds = family_folds(cases.families, config.folds, config.seed)
    for fold in range(config.folds):
        train_on(cases[folds != fold], config.seed).save(folder / f"{fold}.npz")
    by_name = {source.name: source for source in sources}
    rows = {
        name: time_one(by_name[name].load(), best, folder / f"{fold}.npz")
        for name, best, seconds, fold in zip(
            cases.names, cases.best, cases.seconds.min(axis=1), folds, strict=True
        )
        if name in by_name and seconds >= LONG_SECONDS
    }
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.round(3).to_string())
    for column, label in (("best", "the best of the 24"), ("best_auto", "its preconditioner with spmv=auto")):
        ratios = (table["solve"] / table[column]).dropna()
        mean = np.exp(np.log(ratios).mean())
        print(f"solve over {label}: {mean:.2f}× (geometric mean of {len(ratios)}; worst {ratios.max():.1f}×)")
    print(f"solve failed on {table['solve'].isna().sum()} of {len(table)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cost", action="store_true")
    parser.add_argument("--min-rows", type=int, default=100)
    parser.add_argument("--time-limit", type=float, default=60)
    options = parser.parse_args()
    sources = list_sources(SolverConfig(matrices=[options.folder]))
    if options.cost:
        with tempfile.TemporaryDirectory() as folder:
            compare_cost(sources, Path(folder))
    else:
        loaded = ((source.name, source.load()) for source in sources)
        square = ((name, A) for name, A in loaded if options.min_rows <= A.shape[0] == A.shape[1])
        count_solved(((name, A) for name, A in square if A.dtype.kind != "c"), options.time_limit)


if __name__ == "__main__":
    main()
