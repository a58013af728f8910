"""Every selector, judged on matrix families that it has never seen."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from perfatlas.solver.models.gmres_selector import GRID, IMPLEMENTATIONS
from perfatlas.solver.selection.cases import Cases, Indices

MIN_FAMILIES = 3
RESAMPLES = 2000
CONFIDENCE = 0.95
SHARES = ("both_right", "preconditioner_right", "not_converging")
RATIOS = ("slowdown", "preconditioner_slowdown", "slowdown_with_cost")

TrainAndPick = Callable[[Cases, Cases], Indices]
"""Learns from the first cases, and picks for the second, whose timings are blank."""


def family_folds(families: NDArray[np.str_], folds: int, seed: int) -> Indices:
    """Each matrix's fold. Whole families go, the largest first, to the fold that is smallest so far."""
    _, family_of, sizes = np.unique(families, return_inverse=True, return_counts=True)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    fold_of, filled = np.zeros(len(sizes), np.int64), np.zeros(folds, np.int64)
    for family in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold_of[family] = filled.argmin()
        filled[fold_of[family]] += sizes[family]
    return fold_of[family_of]


def single_best(train: Cases, test: Cases) -> Indices:
    """The one implementation with the least slowdown over the training matrices, whatever the matrix."""
    return np.full(len(test), np.log(train.slowdown).mean(axis=0).argmin())


def judge(cases: Cases, picks: Indices, cost_seconds: NDArray[np.float64]) -> pd.DataFrame:
    """A row for each matrix: what was picked, and what came of it."""
    matrix = np.arange(len(cases))
    preconditioner, spmv = np.unravel_index(picks, GRID)
    best, slowdown = cases.seconds.min(axis=1), cases.slowdown[matrix, preconditioner, spmv]
    return pd.DataFrame(
        {
            "matrix": cases.names,
            "family": cases.families,
            "preconditioner": [IMPLEMENTATIONS[pick][0] for pick in picks],
            "spmv": [IMPLEMENTATIONS[pick][1] for pick in picks],
            "both_right": cases.near_tie[matrix, picks],
            "preconditioner_right": cases.near_tie.reshape(-1, *GRID)[matrix, preconditioner].any(axis=1),
            "not_converging": np.isinf(cases.seconds[matrix, picks]),
            "slowdown": slowdown,
            "preconditioner_slowdown": cases.slowdown[matrix, preconditioner].min(axis=1),
            "slowdown_with_cost": slowdown + cost_seconds / best,
            "cost_seconds": cost_seconds,
            "best_seconds": best,
        }
    )


def held_out_picks(cases: Cases, selector: TrainAndPick, folds: int, seed: int) -> Indices:
    """The pick for each matrix, made after learning from the other folds alone."""
    fold_of = family_folds(cases.families, folds, seed)
    picks = np.zeros(len(cases), np.int64)
    for fold in np.unique(fold_of):
        train, test = cases[fold_of != fold], cases[fold_of == fold]
        nothing = np.zeros_like(test.near_tie)
        blank = Cases(test.descriptions, np.full_like(test.seconds, np.inf), nothing, nothing)
        picks[fold_of == fold] = selector(train, blank)
    return picks


def family_means(values: pd.DataFrame, families: Any, seed: int) -> pd.DataFrame:
    """A row for each column of `values`, with its mean (the column "") and an interval, `_low` to `_high`.

    Families are resampled whole: their members are too alike to count as separate evidence.
    """
    by_family = values.groupby(np.asarray(families))
    sums, sizes = by_family.sum().to_numpy(), by_family.count().to_numpy(float)
    drawn = np.random.default_rng(seed).multinomial(len(sums), np.ones(len(sums)) / len(sums), RESAMPLES)
    means, counts = values.mean().to_numpy(), drawn @ sizes
    resampled = np.where(counts > 0, drawn @ sums / np.maximum(counts, 1), means)
    tail = (1 - CONFIDENCE) / 2
    low, high = np.quantile(resampled, [tail, 1 - tail], axis=0)
    return pd.DataFrame({"": means, "_low": low, "_high": high}, values.columns)


def _summary(judged: pd.DataFrame, seed: int) -> dict[str, float]:
    values = judged[list(SHARES)].astype(float).join(np.log(judged[list(RATIOS)]))
    values.loc[:, values.isna().any()] = np.nan  # a cost that is known of only some matrices
    summary = {
        "matrices": len(judged),
        "families": judged["family"].nunique(),
        "cost_seconds": judged["cost_seconds"].median(),
    }
    for measure, figures in family_means(values, judged["family"], seed).iterrows():
        summary |= (np.exp(figures) if measure in RATIOS else figures).add_prefix(str(measure)).to_dict()
    return summary


def summarise(judged: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A row for each `selector`: shares, and geometric means of ratios, each with a bootstrap interval."""
    groups = judged.groupby("selector", sort=False)
    return pd.DataFrame([{"selector": name} | _summary(rows, seed) for name, rows in groups])
