"""Memory locality: exact reuse distances, and which programs stand for a suite."""

from typing import TYPE_CHECKING

from perfatlas.core.exports import lazy_exports

if TYPE_CHECKING:
    from perfatlas.locality.engine import reuse_distances, reuse_histogram
    from perfatlas.locality.histogram import Histogram

__all__ = ["Histogram", "reuse_distances", "reuse_histogram"]

__getattr__, __dir__ = lazy_exports(
    __name__, {"Histogram": "histogram", "reuse_distances": "engine", "reuse_histogram": "engine"}
)
