"""Memory locality: exact reuse distances, and which programs stand for a suite."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from perfatlas.locality.engine import reuse_distances, reuse_histogram
    from perfatlas.locality.histogram import Histogram

__all__ = ["Histogram", "reuse_distances", "reuse_histogram"]


def __getattr__(name: str) -> Any:
    """Import NumPy and the engine on first use: reading the config needs neither."""
    if name in __all__:
        return getattr(import_module("perfatlas.locality.engine"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
