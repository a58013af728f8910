"""What a selector may know of a matrix: the features that `solve` computes, or those of a user's function."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from perfatlas.core import plugins
from perfatlas.core.errors import InputError
from perfatlas.core.tables import TableFormat
from perfatlas.solver.krylov.operands import checked_matrix
from perfatlas.solver.models.candidate_selector import SHIPPED, expected_slowdowns
from perfatlas.solver.selection.descriptions import timed
from perfatlas.solver.selection.images import block_image
from perfatlas.solver.solving.analysis import analyse
from perfatlas.solver.solving.choice import first_choice
from perfatlas.solver.solving.system import System
from perfatlas.solver.timing.kinds import FEATURES_KIND, OUR_FEATURES

FEATURE_ROWS = TableFormat(FEATURES_KIND)
YOURS = "your_"
"""Starts the column of each feature that is the user's."""
YOUR_COST = "your_seconds"


def ranking_seconds(features: Mapping[str, float]) -> float:
    """What the shipped selector's trees take, which stands for any selector's."""
    return timed(lambda: expected_slowdowns(features, SHIPPED))[1]


def _choosing(A: csr_array) -> dict[str, Any]:
    """The features and the pick of the rules, with what each step of choosing costs.

    The survey is left out, since every candidate's time holds it. So does a factorisation's the ordering.
    """

    def seconds_of(step: Callable[[System], Any]) -> float:
        pending = iter(systems)
        return timed(lambda: step(next(pending)))[1]

    systems, tried = [System(A), System(A)], System(A)
    features, pick = tried.features, first_choice(tried)
    seconds_of(lambda system: system.survey)
    costs = {
        "feature_seconds": seconds_of(lambda system: system.features),
        "ordering_seconds": seconds_of(analyse) if tried.analyses else 0.0,
        "rule_seconds": seconds_of(first_choice),
        "ranking_seconds": ranking_seconds(features),
    }
    return features | costs | {"rule_pick": pick}


def _ours(A: csr_array, image_size: int) -> dict[str, Any]:
    """With the paper's second image, so that its CNN can be judged on the same matrices."""
    image, image_seconds = timed(lambda: block_image(A, image_size))
    pictured = {"image_size": image_size, "image_2": image.tobytes(), "image_2_seconds": image_seconds}
    return {"rows": A.shape[0], "nonzeros": A.nnz, **_choosing(A), **pictured}


def _yours(A: csr_array, name: str) -> dict[str, float]:
    function, copies = plugins.load(name, "solver.features"), [A.copy(), A.copy()]
    try:
        values, seconds = timed(lambda: function(copies.pop()))
    except (Exception, SystemExit) as error:
        raise InputError(f"solver.features: {name} raised {type(error).__name__}: {error}") from None
    if not (
        isinstance(values, Mapping) and all(isinstance(each, Real | np.bool_) for each in values.values())
    ):
        raise InputError(f"solver.features: {name} must return a dict of numbers, not {values!r:.80}.")
    named = {f"{YOURS}{name}.{key}": float(value) for key, value in values.items()}
    return {key: value if math.isfinite(value) else math.nan for key, value in named.items()} | {
        YOUR_COST: seconds
    }


def feature_row(matrix: csr_array, feature_set: str, image_size: int) -> dict[str, Any]:
    """`feature_set` is OUR_FEATURES or a `module:function`. Costs are CPU seconds."""
    A = checked_matrix(matrix)
    return _ours(A, image_size) if feature_set == OUR_FEATURES else _yours(A, feature_set)
