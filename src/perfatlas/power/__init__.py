"""Watts from performance counters: collection on boards, models and their validation, and live estimates."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from perfatlas.power.perf import read_perf

__all__ = ["read_perf"]


def __getattr__(name: str) -> Any:
    # pandas is slow to import, and planning needs none.
    if name == "read_perf":
        from perfatlas.power.perf import read_perf

        return read_perf
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
