"""Running a program under a tracer, with its accesses streamed into the engine."""

from typing import TYPE_CHECKING

from perfatlas.core.exports import lazy_exports

if TYPE_CHECKING:
    from perfatlas.locality.tracers.table import TracerName

__all__ = ["TracerName"]

__getattr__, __dir__ = lazy_exports(__name__, {"TracerName": "table"})
