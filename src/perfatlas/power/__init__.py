"""Watts from performance counters: collection on boards, models and their validation, and live estimates."""

from typing import TYPE_CHECKING

from perfatlas.core.exports import lazy_exports

if TYPE_CHECKING:
    from perfatlas.power.data.meter_log.frame import read_meter_log
    from perfatlas.power.data.perf import read_perf
    from perfatlas.power.models.predict import load_model
    from perfatlas.power.models.tracking import track

__all__ = ["load_model", "read_meter_log", "read_perf", "track"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "load_model": "models.predict",
        "read_meter_log": "data.meter_log.frame",
        "read_perf": "data.perf",
        "track": "models.tracking",
    },
)
