"""Watts from performance counters: collection on boards, models and their validation, and live estimates."""

from typing import TYPE_CHECKING

from perfatlas.core.exports import lazy_exports

if TYPE_CHECKING:
    from perfatlas.power.data.perf import read_perf

__all__ = ["read_perf"]

__getattr__, __dir__ = lazy_exports(__name__, {"read_perf": "data.perf"})
