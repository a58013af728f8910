"""The ways of choosing that are compared. Each learns from some matrices, and then ranks for others."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from perfatlas.core import plugins
from perfatlas.core.errors import InputError
from perfatlas.solver.krylov.names import PRECONDITIONERS
from perfatlas.solver.models import features as description_features
from perfatlas.solver.models.candidate_selector import (
    MAX_SLOWDOWN,
    RULES,
    CandidateSelector,
    train_candidate_selector,
)
from perfatlas.solver.models.gmres_selector import IMPLEMENTATIONS
from perfatlas.solver.selection.cases import Cases, shipped_cases
from perfatlas.solver.selection.feature_sets import YOUR_COST, YOURS
from perfatlas.solver.selection.judging.outcomes import Outcomes
from perfatlas.solver.selection.network.protocol import Training
from perfatlas.solver.solving.candidates import CANDIDATES, PAPER
from perfatlas.solver.solving.candidates.candidate import is_small
from perfatlas.solver.solving.system import FEATURES

Array = NDArray[np.float64]
Ranking = tuple[Array, Any]
"""Matrices × candidates, in which less is better, and the seconds that this cost, which broadcast to that."""

SELECTOR_LABELS = {
    "solve": "solve's first pick",
    "ranker": "our ranker",
    "your_features": "our ranker with your features",
    "your_estimator": "your estimator",
    "probing": "our selector with probes",
    "single_best": "the single best candidate",
    "direct": "always a direct solve",
    "cnn": "the paper's CNN",
}
"""Each one's name in the tables, and its label."""
FAST_GMRES = [f"gmres+{name}" for name in PRECONDITIONERS]


@dataclass(frozen=True)
class Selector:
    name: str
    rank: Callable[[Outcomes, pd.DataFrame], Ranking]
    """Gets the training matrices, and only what is known without solving of the others."""
    checks: bool = True
    """Whether it passes over a candidate that does not apply, such as Cholesky without symmetry."""


def our_columns(known: pd.DataFrame) -> list[str]:
    """The features of `solve` or, in a study of the paper's 24 alone, those of the descriptions."""
    return next(
        (list(each) for each in (FEATURES, description_features.FEATURES) if set(each) <= set(known)), []
    )


def your_columns(known: pd.DataFrame) -> list[str]:
    return [name for name in known if name.startswith(YOURS) and name != YOUR_COST]


def _typical(slowdown: pd.DataFrame) -> Array:
    return np.log(slowdown).mean().fillna(np.log(MAX_SLOWDOWN)).to_numpy()


def _single_best(train: Outcomes, test: pd.DataFrame) -> Ranking:
    return np.tile(_typical(train.slowdown), (len(test), 1)), 0.0


def _is_direct(name: str) -> bool:
    return name in CANDIDATES and CANDIDATES[name].direct


def _direct(train: Outcomes, test: pd.DataFrame) -> Ranking:
    """The factorisation that does best where it applies, as MATLAB's backslash would choose one."""
    order = np.where(
        list(map(_is_direct, train.candidates)), _typical(train.slowdown_where_applicable), np.inf
    )
    return np.tile(order, (len(test), 1)), 0.0


def _is_pick(picks: Any, candidates: Sequence[str]) -> NDArray[np.bool_]:
    return np.asarray(picks, str)[:, np.newaxis] == np.array(candidates)


def _has_rules(train: Outcomes) -> bool:
    """Whether the rules of `solve` picked among these candidates, at least mostly."""
    return "rule_pick" in train.known and train.known["rule_pick"].isin(train.candidates).mean() > 0.5


def _seconds(known: pd.DataFrame, *columns: str) -> Array:
    """Their sum, as a column; NaN where one is not known."""
    return known.reindex(columns=list(columns)).to_numpy(float).sum(axis=1, keepdims=True)


def _rules(train: Outcomes, test: pd.DataFrame) -> Ranking:
    """They look at no features of a small matrix, and a factorisation can use their ordering."""
    picked = _is_pick(test["rule_pick"], train.candidates)
    small = np.array([[is_small(*size)] for size in zip(test["rows"], test["nonzeros"], strict=True)])
    iterates = np.array([not _is_direct(name) for name in train.candidates])
    cost = _seconds(test, "rule_seconds") + ~small * _seconds(test, "feature_seconds")
    ranks = np.where(picked, 0, 1 + _typical(train.slowdown_where_applicable))
    return ranks, cost + iterates * _seconds(test, "ordering_seconds")


def train_on_outcomes(train: Outcomes, columns: Sequence[str], seed: int) -> CandidateSelector:
    slowdown = train.slowdown_where_applicable
    if _has_rules(train):
        slowdown[RULES] = slowdown.where(_is_pick(train.known["rule_pick"], train.candidates)).min(axis=1)
    return train_candidate_selector(
        {name: train.known[name] for name in columns}, slowdown.to_numpy(), list(slowdown), seed
    )


def _cost(known: pd.DataFrame, columns: Sequence[str]) -> Array:
    return _seconds(known, *{YOUR_COST if name.startswith(YOURS) else "feature_seconds" for name in columns})


def _candidate_selector(columns: Sequence[str], seed: int, train: Outcomes, test: pd.DataFrame) -> Ranking:
    ranks = train_on_outcomes(train, columns, seed).ranks(
        test[list(columns)].to_numpy(float), [None] * len(test)
    )
    return ranks, _cost(test, columns) + np.nan_to_num(_seconds(test, "ranking_seconds"))


def _fit_and_rank(model: Any, rows: Array, logs: Array, unseen: Array) -> Array:
    from sklearn.base import is_classifier  # slow to import
    from sklearn.multioutput import MultiOutputRegressor

    if not is_classifier(model):
        return MultiOutputRegressor(model).fit(rows, logs).predict(unseen)
    winners, labels = np.unique(logs.argmin(axis=1), return_inverse=True)
    ranks = np.tile(logs.mean(axis=0), (len(unseen), 1))
    ranks[np.arange(len(unseen)), winners[model.fit(rows, labels).predict(unseen)]] = -1
    return ranks


def _estimator(name: str, columns: Sequence[str], seed: int, train: Outcomes, test: pd.DataFrame) -> Ranking:
    """A classifier learns the fastest candidate, and a regressor each candidate's log slowdown."""
    make, medians = plugins.load(name, "solver.estimator"), train.known[list(columns)].median().fillna(0)
    rows, unseen = (known[list(columns)].fillna(medians).to_numpy(float) for known in (train.known, test))
    try:
        model = make()
        unseeded = (key for key, value in model.get_params().items() if value is None)
        model.set_params(**{key: seed for key in unseeded if key.endswith("random_state")})
        ranks = _fit_and_rank(model, rows, np.log(train.slowdown.fillna(MAX_SLOWDOWN).to_numpy()), unseen)
    except Exception as error:
        raise InputError(f"solver.estimator: {name} raised {type(error).__name__}: {error}") from None
    return ranks, _cost(test, columns)


def _only(picked: Sequence[str], train: Outcomes) -> Array:
    return np.where(_is_pick(picked, train.candidates), 0, np.inf)


def _among_the_24(picks: pd.DataFrame, train: Outcomes, test: pd.DataFrame) -> Ranking:
    """From the comparison on the paper's 24. Where that has no pick, none of them converges."""
    mine = picks.set_index("matrix").reindex(test.index)
    names = ("gmres+" + mine["preconditioner"] + "/" + mine["spmv"]).fillna(PAPER[0])
    return _only(names.tolist(), train), np.where(mine[["spmv"]].isna(), 0, _seconds(mine, "cost_seconds"))


def _shipped_cnn(shipped: Cases, training: Training, train: Outcomes, test: pd.DataFrame) -> Ranking:
    """It learns from the shipped timings of the 24, and its preconditioner runs with our faster kernel."""
    lessons = shipped[shipped.solvable & ~np.isin(shipped.families, test["family"])]
    picks = training.picks(lessons, test, image=2)
    return _only([f"gmres+{IMPLEMENTATIONS[pick][0]}" for pick in picks], train), _seconds(
        test, "image_2_seconds"
    )


def possible_selectors(
    outcomes: Outcomes, picks: pd.DataFrame, training: Training, estimator: str | None
) -> Iterator[Selector]:
    """Those that these candidates and features allow. `picks` is from the comparison on the paper's 24."""
    known, seed = outcomes.known, training.seed
    yield Selector("single_best", _single_best, checks=False)
    if any(map(_is_direct, outcomes.candidates)):
        yield Selector("direct", _direct)
    if _has_rules(outcomes):
        yield Selector("solve", _rules)
    if len(picks):
        for name, selector in (("cnn", "cnn_image_2"), ("probing", "recommended")):
            yield Selector(name, partial(_among_the_24, picks[picks["selector"] == selector]), checks=False)
    elif set(FAST_GMRES) <= set(outcomes.candidates) and "image_2" in known:
        shipped = shipped_cases()
        if (known["image_size"] == shipped.descriptions["image_size"].iloc[0]).all():
            yield Selector("cnn", partial(_shipped_cnn, shipped, training), checks=False)
    ours, yours = our_columns(known), your_columns(known)
    if ours or yours:
        yield Selector("ranker", partial(_candidate_selector, ours or yours, seed))
    if ours and yours:
        yield Selector("your_features", partial(_candidate_selector, ours + yours, seed))
    if estimator and (ours or yours):
        yield Selector("your_estimator", partial(_estimator, estimator, ours + yours, seed))
