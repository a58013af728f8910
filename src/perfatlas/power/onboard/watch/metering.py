"""The machine's own meter, followed as it runs."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import BadInput, Unavailable
from ..sensors.load import Busy, Load
from ..sensors.meters import DEFAULT_SHUNT, METERS, Meter, Pmic, Rapl, most_watts, open_meter, sampling
from ..sensors.system import product_name
from .options import Options
from .tally import Show, Tally, ticking

LEAD_IN_SECONDS = 0.5
"""A command waits this long, while the meter reads the idle draw."""
FIRST_READINGS_SECONDS = 0.1
"""Between readings until the first row, so that a short command gets some too."""
RESTING_CORES = 0.05
"""A process that uses less than this share of a core is at rest."""
QUIET_UTILISATION = 0.1
SILENT_METER_SECONDS = 60
MAX_COUNTER_SECONDS = 60
"""RAPL's counter can wrap within a few minutes, and two wraps look like one."""


def _open_named_meter(options: Options) -> Meter:
    given = {
        "command": options.meter_command,
        **{key: getattr(options, key) for key in ("field", "device", "channel", "shunt_ohms")},
    }
    given = {key: value for key, value in given.items() if value is not None}
    if options.meter not in (None, "auto", *METERS):
        raise BadInput(f"--meter: '{options.meter}' is none of {', '.join(METERS)}.")
    named = options.meter if options.meter in METERS else None
    kinds = [name for name, kind in METERS.items() if set(given) <= set(kind.keys) and named in (None, name)]
    if not kinds:
        raise BadInput(f"no one meter{f' of kind {named}' if named else ''} takes {' and '.join(given)}.")
    if kinds == ["command"] and not options.meter_command:
        raise BadInput("give the line that prints watts under --meter-command.")
    kind = kinds[0] if len(kinds) == 1 else "auto"
    meter = open_meter({**given, "kind": kind, "interval_seconds": options.meter_interval})
    meter.interval = options.meter_interval or min(FIRST_READINGS_SECONDS, options.interval)
    return meter


class Metering(Tally):
    def __init__(self, options: Options, warn: Callable[[str], None]) -> None:
        """Raises `Unavailable` now if the machine has no meter that this user can read."""
        super().__init__(warn)
        self._options, self._meter = options, _open_named_meter(options)
        self.origin = self._meter.description
        self._most_watts = most_watts(product_name())
        self._rest: tuple[float, float] | None = (
            None if options.idle_watts is None else (options.idle_watts, 0)
        )
        """The watts and utilisation of the quietest interval in which the process rested."""
        self._busy_seconds = self._process_seconds = 0.0
        self._has_process, self._fresh_readings = False, 0
        if isinstance(self._meter, Rapl):
            self._meter.energies()
            if options.interval > MAX_COUNTER_SECONDS:
                raise BadInput(
                    f"--interval must be at most {MAX_COUNTER_SECONDS} s with RAPL, whose counter wraps."
                )
        if self.origin.endswith(DEFAULT_SHUNT) and not options.shunt_ohms and options.scale == 1:
            self.warn(
                "shunt",
                "The driver assumes a shunt of 0.01 ohm. Most modules have R100: give --shunt-ohms 0.1.",
            )
        if isinstance(self._meter, Pmic) and options.scale == 1:
            self.warn(
                "pmic", "The PMIC misses USB and HAT loads and its own losses, so the board draws more."
            )

    @contextmanager
    def _reader(self) -> Iterator[Callable[[float], float]]:
        """A function that gives the mean reading over the seconds since its last call."""
        meter = self._meter
        if isinstance(meter, Rapl):  # it counts energy, so nothing between two readings is lost
            counters = [meter.energies()]

            def counted(seconds: float) -> float:
                counters.append(meter.energies())
                joules = meter.joules_between(counters.pop(0), counters[0])
                self._fresh_readings += joules > 0
                return joules / seconds

            yield counted
            return
        is_open = False
        try:
            with sampling(meter) as readings:
                is_open = True

                def sampled(_: float) -> float:
                    # The first is the last interval's last, and stands in if there is none since.
                    found = readings[:]
                    del readings[: len(found) - 1]
                    self._fresh_readings += len(found) - 1
                    if (
                        meter.stopped.is_set()
                        or time.monotonic() - found[-1][0] > SILENT_METER_SECONDS + meter.interval
                    ):
                        raise Unavailable(f"the meter ({self.origin}) gives no more readings.")
                    return statistics.fmean(watts for _, watts in found[1:] or found)

                yield sampled
        except Unavailable as error:
            if not is_open:
                raise
            self.warn("meter", f"The meter failed: {error}")

    @contextmanager
    def following(self, process: int | None, show: Show) -> Iterator[None]:
        self._has_process = process is not None
        with self._reader() as read:
            load = Load(process)

            def reading(seconds: float) -> tuple[float, Busy]:
                watts, busy = read(seconds) * self._options.scale + self._options.offset_watts, load.step()
                if not 0 <= watts <= self._most_watts:
                    self.warn("range", f"The meter reads {watts:.3g} W, which this machine cannot draw.")
                rests = (busy.process or 0) * load.cpus < RESTING_CORES and seconds >= LEAD_IN_SECONDS / 5
                if rests and (self._rest is None or busy.utilisation < self._rest[1]):
                    self._rest = (watts, busy.utilisation)
                return watts, busy

            def advance(seconds: float) -> None:
                watts, busy = reading(seconds)
                usual = min(self._meter.usual_interval, self._options.interval)
                self._meter.interval = self._options.meter_interval or usual
                self._busy_seconds += busy.utilisation * seconds
                self._process_seconds += (busy.process or 0) * seconds
                show(self.add(seconds, watts, **self._split(watts, busy)))

            if self._options.command and self._rest is None:
                start = time.monotonic()
                time.sleep(LEAD_IN_SECONDS)
                reading(time.monotonic() - start)
                self._fresh_readings = 0
            with ticking(self._options.interval, advance, self.stop):
                yield

    def _split(self, watts: float, busy: Busy) -> dict[str, float | None]:
        """What is drawn above the rest is shared by the CPU time that has come on top of the rest's."""
        if self._rest is None or (busy.process is None and self._rest[1] > QUIET_UTILISATION):
            return {"idle_watts": None, "process_watts": None}
        idle, background = self._rest
        share = busy.process and busy.process / max(busy.utilisation - background, busy.process)
        return {"idle_watts": idle, "process_watts": share and max(watts - idle, 0) * share}

    def summary(self) -> dict[str, Any]:
        if not self.seconds:
            return {**super().summary(), "meter": self.origin}
        if not self._fresh_readings:
            self.warn("short", "The meter gave no new reading during the run. Run for longer.")
        if self._has_process and self._rest is None:
            self.warn("idle", "The process never rested, so its share is unknown. Give --idle-watts.")
        elif self._has_process and self._rest and self._rest[1] > QUIET_UTILISATION:
            self.warn(
                "idle", f"The idle draw includes other work, which kept the CPUs {self._rest[1]:.0%} busy."
            )
        own = self._process_seconds / self.seconds if self._has_process else None
        # From the means, since the idle draw may have become known only late.
        split = self._split(self.joules / self.seconds, Busy(self._busy_seconds / self.seconds, own))
        joules = split["process_watts"] and split["process_watts"] * self.seconds
        return {**super().summary(), **split, "process_joules": joules, "meter": self.origin}
