"""Select among any candidates, by trees that predict from cheap features how slow each will be.

Its file, its stored kind and the report call this selector the ranker.

Each leaf names one training matrix, so the forest finds a matrix's nearest relatives, and a prediction is the
mean of their timings. A candidate that was not timed on a relative is left out of that mean.

The rules of `solve` also pick a candidate. How well their picks did on the relatives is learnt in the same
way, so the selector favours another candidate only if that did better there.
"""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perfatlas.core.folders import PACKAGE
from perfatlas.solver.models.forest import LEAF, Forest, grow_relatives
from perfatlas.solver.models.model_files import (
    CANDIDATE_SELECTOR_KIND,
    SELECTOR_VARIABLE,
    load_model,
    save_model,
)

SHIPPED = PACKAGE / "solver" / "shipped" / "ranker.npz"
MAX_SLOWDOWN = 100.0
RULES = "the pick of the rules"
"""Among a selector's candidates, and then the last."""

Array = NDArray[np.float64]


@dataclass(frozen=True)
class CandidateSelector:
    forest: Forest
    logs: NDArray[np.float32]
    """Training matrices × candidates: the logarithm of the slowdown; NaN where it did not run."""
    about: dict[str, Any]
    """The names of the `features` and `candidates`, the features' `medians`, and what it was trained on."""

    def slowdowns(self, features: Array) -> Array:
        """Matrices × candidates, from matrices × features. A missing feature is taken at its median."""
        rows = np.where(np.isnan(features), self.about["medians"], features)
        logs = self.logs[self.forest.leaves(rows).astype(np.intp)]
        known = ~np.isnan(logs)
        # One failure is added to the relatives, so that a candidate which ran on few of them is not trusted.
        return np.exp((logs.sum(axis=1, where=known) + math.log(MAX_SLOWDOWN)) / (known.sum(axis=1) + 1))

    def ranks(self, features: Array, rule_picks: Sequence[str | None]) -> Array:
        """`slowdowns` without RULES, whose figure goes to each matrix's pick where that is the better one."""
        slowdowns, names = self.slowdowns(features), self.about["candidates"]
        if names[-1] != RULES:
            return slowdowns
        picked = np.array([[name == pick for name in names[:-1]] for pick in rule_picks], bool)
        return np.where(picked, np.minimum(slowdowns[:, :-1], slowdowns[:, -1:]), slowdowns[:, :-1])

    def save(self, path: Path, **about: Any) -> None:
        save_model(path, CANDIDATE_SELECTOR_KIND, self.about | about, vars(self.forest) | {"logs": self.logs})


def train_candidate_selector(
    features: Mapping[str, Any], slowdown: Array, candidates: Sequence[str], seed: int
) -> CandidateSelector:
    """Learn from columns of `features`, and `slowdown` as matrices × candidates: NaN if it did not run."""
    rows = np.column_stack([np.asarray(column, float) for column in features.values()])
    medians = [float(np.median(known)) if len(known := each[~np.isnan(each)]) else 0.0 for each in rows.T]
    logs = np.log(np.minimum(slowdown, MAX_SLOWDOWN))
    forest = grow_relatives(
        np.where(np.isnan(rows), medians, rows), np.nan_to_num(logs, nan=math.log(MAX_SLOWDOWN)), seed
    )
    about = {
        "features": list(features),
        "medians": medians,
        "candidates": list(candidates),
        "matrices": len(rows),
    }
    return CandidateSelector(forest, logs.astype(np.float32), about)


def _parse(stored: Any, about: dict[str, Any]) -> CandidateSelector:
    forest, logs = Forest(*(stored[field.name] for field in fields(Forest))), stored["logs"]
    if not (
        forest.is_sound(len(about["features"]))
        and np.array(about["medians"], float).shape == (len(about["features"]),)
        and logs.shape == (about["matrices"], len(about["candidates"]))
        and logs.size
        and logs.dtype == np.float32
        and np.isin(forest.number[forest.feature == LEAF], np.arange(len(logs))).all()
    ):
        raise ValueError
    return CandidateSelector(forest, logs, about)


def load_candidate_selector(path: str | os.PathLike[str] | None = None) -> CandidateSelector:
    """The selector at `path` or in PERFATLAS_SELECTOR. Without one there, the shipped one."""
    return load_model(path, CANDIDATE_SELECTOR_KIND, SHIPPED, _parse)


def is_ranker(path: str | os.PathLike[str] | None) -> bool:
    """Tell whether the selector at `path`, or else in PERFATLAS_SELECTOR, is of this kind."""
    model = load_candidate_selector(path)
    named = Path(path or os.environ[SELECTOR_VARIABLE]).expanduser()
    return model is not load_candidate_selector(SHIPPED) or SHIPPED.samefile(named)


def expected_slowdowns(
    features: Mapping[str, float],
    selector: str | os.PathLike[str] | None = None,
    rule_pick: str | None = None,
) -> dict[str, float]:
    """For each candidate that the selector knows, its time over the best, a failure counting MAX_SLOWDOWN."""
    model = load_candidate_selector(selector)
    row = np.array([[features.get(name, math.nan) for name in model.about["features"]]])
    return dict(zip(model.about["candidates"], model.ranks(row, [rule_pick])[0].tolist(), strict=False))
