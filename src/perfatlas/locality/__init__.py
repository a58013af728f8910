"""Memory locality: exact reuse distances, and which programs stand for a suite."""

from typing import TYPE_CHECKING

from perfatlas.core.exports import lazy_exports

if TYPE_CHECKING:
    from perfatlas.locality.engine.histogram import Histogram
    from perfatlas.locality.engine.profiler import Profiler, reuse_distances, reuse_histogram
    from perfatlas.locality.engine.store import read_profile
    from perfatlas.locality.methods.own_table import pick_representatives
    from perfatlas.locality.tracers.markers import region

__all__ = [
    "Histogram",
    "Profiler",
    "pick_representatives",
    "read_profile",
    "region",
    "reuse_distances",
    "reuse_histogram",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "Histogram": "engine.histogram",
        "Profiler": "engine.profiler",
        "pick_representatives": "methods.own_table",
        "read_profile": "engine.store",
        "region": "tracers.markers",
        "reuse_distances": "engine.profiler",
        "reuse_histogram": "engine.profiler",
    },
)
