"""The board's temperature, clock and throttling over a run, and the rest before one."""

from __future__ import annotations

import statistics
import time
from typing import Any

from .system import (
    OCCURRED_SHIFT,
    celsius,
    clock_files,
    clock_ghz,
    core_volts,
    throttle_bits,
    throttle_causes,
    throttle_count,
)

COOLING_POLL_SECONDS = 1.0
SLOWED_SHARE = 0.95
"""A fixed clock that reads under this share of its setting was slowed by the kernel."""


def cool_down(seconds: float, below_celsius: float, at_most_seconds: float) -> None:
    deadline = time.monotonic() + at_most_seconds
    time.sleep(seconds)
    while (celsius() or 0) > below_celsius and time.monotonic() < deadline:
        time.sleep(COOLING_POLL_SECONDS)


class Health:
    """Make it just before a run, `poll` it during the run, and take its `summary` just after."""

    def __init__(self) -> None:
        self._bits_before, self._count_before = throttle_bits(), throttle_count()
        self._bits = 0
        self._start_celsius = celsius()
        self._celsius: list[float | None] = [self._start_celsius]
        self._clock_files = clock_files()
        self._clocks: list[float | None] = []
        self._volts: list[float | None] = []

    def poll(self) -> None:
        self._clocks.append(clock_ghz(self._clock_files))
        self._celsius.append(celsius())
        if self._bits_before is not None:
            self._bits |= throttle_bits() or 0
            self._volts.append(core_volts())

    def summary(self, fixed_ghz: float | None) -> dict[str, Any]:
        """`throttling` is empty if there was none, and None if the board does not tell."""
        clocks = [clock for clock in self._clocks if clock]
        volts = [value for value in self._volts if value]
        temperatures = [value for value in (*self._celsius, celsius()) if value is not None]
        causes = []
        if self._bits_before is not None:
            bits = self._bits | (throttle_bits() or 0)
            # A cause that came and went between two polls shows only as a new "has occurred" bit.
            causes = throttle_causes(bits | (bits & ~self._bits_before) >> OCCURRED_SHIFT)
        if throttle_count() != self._count_before:
            causes.append("thermal throttling")
        if fixed_ghz and clocks and min(clocks) < SLOWED_SHARE * fixed_ghz:
            causes.append(f"clock fell to {min(clocks):g} GHz")
        tells = self._bits_before is not None or self._count_before is not None or (fixed_ghz and clocks)
        return {
            "start_celsius": self._start_celsius,
            "celsius": max(temperatures, default=None),
            "observed_ghz": statistics.median_high(clocks) if clocks else None,
            "volts": statistics.median_high(volts) if volts else None,
            "throttling": ", ".join(causes) if tells else None,
        }
