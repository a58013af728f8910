"""The selectors that the study compares, and what each must compute from a matrix before it can pick."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from perfatlas.solver.models.gmres_selector import GmresSelector, train_gmres_selector
from perfatlas.solver.selection.cases import Cases, Indices
from perfatlas.solver.selection.judging.evaluation import MIN_FAMILIES, held_out_picks, judge, single_best
from perfatlas.solver.selection.network.protocol import Training


@dataclass(frozen=True)
class ComparedSelector:
    costs: tuple[str, ...]
    """The descriptions' columns of seconds that it pays."""
    pick: Callable[[Training, Cases, Cases], Indices]


def train_on(cases: Cases, seed: int, probes: bool = True) -> GmresSelector:
    """From the accurate answers. With none at all, there is only the residual to go by."""
    cases = cases.by_accuracy() or cases
    return train_gmres_selector(cases.descriptions, cases.slowdown, cases.families, seed, probes)


COMPARED_SELECTORS = {
    "single_best": ComparedSelector((), lambda _, train, test: single_best(train, test)),
    "cnn_image_1": ComparedSelector(
        ("image_1_seconds",),
        lambda training, train, test: training.picks(train, test.descriptions, image=1),
    ),
    "cnn_image_2": ComparedSelector(
        ("image_2_seconds",),
        lambda training, train, test: training.picks(train, test.descriptions, image=2),
    ),
    "features_only": ComparedSelector(
        ("feature_seconds",),
        lambda training, train, test: train_on(train, training.seed, probes=False).pick(test.descriptions),
    ),
    "recommended": ComparedSelector(
        ("feature_seconds", "probe_seconds"),
        lambda training, train, test: train_on(train, training.seed).pick(test.descriptions),
    ),
}


def judged(cases: Cases, picks: Indices, selector: str, paying_as: str) -> pd.DataFrame:
    """What came of a selector's `picks`, on the solvable matrices."""
    paid = list(COMPARED_SELECTORS[paying_as].costs)
    cost = cases.descriptions[paid].sum(axis=1, skipna=False).to_numpy(float)
    kept = cases.solvable
    outcomes = judge(cases[kept], picks[kept], cost[kept])
    outcomes.insert(0, "selector", selector)
    return outcomes


def compare_selectors(cases: Cases, training: Training, folds: int, only: Sequence[str] = ()) -> pd.DataFrame:
    """A row for each selector and solvable matrix, its family held out; none with too few families."""
    cases = cases[cases.solvable]
    if len(np.unique(cases.families)) < MIN_FAMILIES:
        return pd.DataFrame()
    frames = []
    for name in only or COMPARED_SELECTORS:
        picks = held_out_picks(cases, partial(COMPARED_SELECTORS[name].pick, training), folds, training.seed)
        frames.append(judged(cases, picks, name, paying_as=name))
    return pd.concat(frames, ignore_index=True)
