"""Compare the selectors on the shipped timings, with whole matrix families held out.

    python benchmarks/selection.py [--seeds N] [--only SELECTOR ...]

Each seed shuffles the folds and seeds the models. The table is that of seed 0, the default report's.
"""

import argparse

import pandas as pd

from perfatlas.solver.selection.cases import shipped_cases
from perfatlas.solver.selection.judging.comparison import COMPARED_SELECTORS, compare_selectors
from perfatlas.solver.selection.judging.evaluation import summarise
from perfatlas.solver.study.analysis import training_of
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.section.exhibits import selector_table


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=list(COMPARED_SELECTORS), default=[])
    options = parser.parse_args()
    cases = shipped_cases()
    summaries = []
    for seed in range(options.seeds):
        config = SolverConfig(seed=seed)
        summaries.append(
            summarise(compare_selectors(cases, training_of(config), config.folds, options.only), seed)
        )
    first = summaries[0]
    print(f"{first['matrices'][0]} solvable of {len(cases)} matrices, in {first['families'][0]} families")
    print(selector_table(first).to_string(index=False))
    if options.seeds > 1:
        measures = ["slowdown", "preconditioner_slowdown", "not_converging"]
        over_seeds = (
            pd.concat(summaries).groupby("selector", sort=False)[measures].agg(["min", "mean", "max"])
        )
        print(f"\nOver {options.seeds} seeds:\n{over_seeds.round(3).to_string()}")


if __name__ == "__main__":
    main()
