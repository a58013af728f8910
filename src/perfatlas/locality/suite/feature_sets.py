"""The one table of feature sets: what runs can be compared by."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from scipy.spatial.distance import cdist

from perfatlas.locality.methods.features import Floats, curve_distances

if TYPE_CHECKING:
    from perfatlas.locality.suite.runs import Suite

# Each gives the distance between every two runs.
FEATURE_SETS: dict[str, Callable[["Suite"], Floats]] = {
    "vectors": lambda suite: cdist(suite.vectors, suite.vectors),
    "curves": lambda suite: curve_distances(suite.curves, suite.curves),
}
