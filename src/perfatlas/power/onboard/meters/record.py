"""Keeps every reading of a meter during one run of a campaign."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from .meter import Meter
from .sampler import Sampler

NO_RECORD: dict[str, Any] = {"meter": "", "readings": [], "summed": [], "doubts": {}, "failed_readings": 0}


@contextmanager
def recording(meter: Meter, settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Read `meter` while the block lasts. After it, the yielded dict has the readings, fit for JSON."""
    record: dict[str, Any] = {"meter": meter.description}
    with Sampler(meter, settings["interval_seconds"]).running() as sampler:
        yield record
    record.update(
        readings=[(each.moment, each.watts, each.parts) for each in sampler.readings],
        summed=list(meter.summed),
        doubts=meter.doubts,
        failed_readings=sampler.failures,
    )
