"""Meters that are read while a run lasts. A new kind is a class here and a line in `METERS`."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import Lacking, Unavailable
from ..meter_text import pmic_watts, watts_in
from .ina import ina_steps
from .system import file_text, product_name, system_paths, vcgencmd

FIRST_READING_SECONDS = 15
MAX_METER_LINE = 2**16
MICRO = 1e-6
CANNOT_START = (126, 127)
OTHER_METERS = "Or name a command that prints watts: `kind: command` in a config, or --meter-command."
MAX_WATTS = 2000
# A little over what each one's official supply gives.
PI_MAX_WATTS = {"Raspberry Pi 3": 15, "Raspberry Pi 4": 20, "Raspberry Pi 5": 30}
DEFAULT_SHUNT = "shunt 0.01 ohm"

Reading = tuple[float, float]
"""Seconds on the monotonic clock, and watts."""


class Absent(Lacking):
    """The board has no meter of this kind."""


def _no_meter_fix() -> str:
    steps = ina_steps() if product_name().startswith("Raspberry Pi") else []
    first = next(
        (f"{step.finding} {step.fix}" for step in steps if step.fix),
        "Attach an INA chip and load its driver.",
    )
    return f"{first} {OTHER_METERS}"


def most_watts(product: str) -> float:
    return next((watts for name, watts in PI_MAX_WATTS.items() if product.startswith(name)), MAX_WATTS)


def _sensor(path: Path, fix: str = "Check the meter's wiring and driver.") -> int:
    try:
        return int(path.read_text())
    except (OSError, ValueError) as error:
        lasting = isinstance(error, (PermissionError, FileNotFoundError))
        raise Unavailable(f"cannot read {path}: {getattr(error, 'strerror', error)}.", fix, lasting) from None


class Meter:
    description = ""
    keys: tuple[str, ...] = ()
    """The settings that only this kind has."""
    sought = ""
    """What `kind: auto` looks for; empty if the kind must be asked for."""
    usual_interval = 1.0
    """Seconds between readings at which watching costs well under 1% of a core."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.interval = settings.get("interval_seconds") or self.usual_interval
        self.stopped = threading.Event()

    def watts(self) -> float:
        raise NotImplementedError

    def readings(self) -> Iterator[Reading]:
        """Readings until `stop` is called."""
        while True:
            before = time.monotonic()
            watts = self.watts()
            yield (before + time.monotonic()) / 2, watts
            if self.stopped.wait(self.interval):
                return

    def stop(self) -> None:
        self.stopped.set()


class Hwmon(Meter):
    keys, sought = ("device", "channel", "shunt_ohms"), "INA chip under hwmon"
    usual_interval = 0.25

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        chip, channel = self._chip(settings.get("device")), settings.get("channel") or 1
        powers = [
            path for path in (chip / f"power{channel}_{end}" for end in ("input", "average")) if path.exists()
        ]
        # µW, or mV × mA. The current is negative where the shunt is wired the other way round.
        self._factors = powers[:1] or [chip / f"in{channel}_input", chip / f"curr{channel}_input"]
        self._scale = MICRO
        self.description = f"hwmon {file_text(chip / 'name')}, channel {channel}"
        assumed = file_text(chip / f"shunt{channel}_resistor") or file_text(chip / "shunt_resistor")
        if assumed.isdigit():
            ohms = settings.get("shunt_ohms") or int(assumed) * MICRO
            self._scale *= int(assumed) * MICRO / ohms if ohms else 1
            self.description += f", shunt {ohms:g} ohm"
        elif settings.get("shunt_ohms"):
            raise Lacking(f"{chip} does not say which shunt it assumes.", "Use `scale` for `shunt_ohms`.")

    @staticmethod
    def _chip(device: str | None) -> Path:
        chips = [Path(device)] if device and "/" in device else system_paths("sys/class/hwmon/hwmon*")
        names = {
            chip: [file_text(chip / "name"), (chip / "device").resolve().name, str(chip)] for chip in chips
        }
        # Other chips with a power reading, such as a battery or a graphics card, are not the board's.
        found = [
            chip for chip in chips if (device in names[chip] if device else names[chip][0].startswith("ina"))
        ]
        if len(found) == 1:
            return found[0]
        listed = ", ".join("{} ({})".format(*names[chip]) for chip in found or chips) or "none"
        if found:
            raise Lacking(f"there are several hwmon meters: {listed}.", "Choose one under `device`.")
        raise Absent(
            f"there is no hwmon meter{f' {device}' if device else ''}; its chips: {listed}.", _no_meter_fix()
        )

    def watts(self) -> float:
        watts = self._scale
        for path in self._factors:
            watts *= abs(_sensor(path))
        return watts


class Rapl(Meter):
    keys, sought = ("device",), "RAPL"
    FIX = "Only root may read RAPL: run `sudo chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj`."

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        device = settings.get("device")
        # The mmio zones and a package's parts would count the same energy twice.
        zones = (
            [Path(device)] if device and "/" in device else system_paths("sys/class/powercap/intel-rapl:*")
        )
        names = {zone: [file_text(zone / "name"), zone.name, str(zone)] for zone in zones}
        self._zones = [
            z for z in zones if (device in names[z] if device else names[z][0].startswith("package"))
        ]
        if not self._zones:
            raise Absent(f"there is no RAPL zone{f' {device}' if device else ''}.", _no_meter_fix())
        self._ranges = [_sensor(zone / "max_energy_range_uj", self.FIX) for zone in self._zones]
        self.description = f"RAPL {', '.join(names[zone][0] for zone in self._zones)}"

    def energies(self) -> list[int]:
        return [_sensor(zone / "energy_uj", self.FIX) for zone in self._zones]

    def joules_between(self, before: list[int], after: list[int]) -> float:
        return MICRO * sum((new - old) % (wrap + 1) for old, new, wrap in zip(before, after, self._ranges))

    def readings(self) -> Iterator[Reading]:
        then, before = time.monotonic(), self.energies()
        while not self.stopped.wait(self.interval):
            now, after = time.monotonic(), self.energies()
            yield (then + now) / 2, self.joules_between(before, after) / (now - then)
            then, before = now, after


class Pmic(Meter):
    sought = "Pi 5 PMIC"
    description = "the Pi 5's PMIC, sum of its rails"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        self.watts()

    def watts(self) -> float:
        watts = pmic_watts(vcgencmd("pmic_read_adc"))
        if watts is None:
            raise Absent(
                "`vcgencmd pmic_read_adc` gives no rails.", "It needs a Pi 5, and the `video` group."
            )
        return watts


class Command(Meter):
    """Each line of output is a reading. A command that ends is started again."""

    keys = ("command", "field", "on_host")

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        self._line, self._field = settings["command"], settings.get("field")
        self._process: subprocess.Popen[str] | None = None
        self._starting = threading.Lock()
        self.description = f"command `{self._line}`"

    def readings(self) -> Iterator[Reading]:
        ever_read = False
        while True:
            unread = ""
            for line in self._lines():
                watts = watts_in(line, self._field)
                if watts is None:
                    unread = (unread + line)[-MAX_METER_LINE:]
                else:
                    ever_read = True
                    yield time.monotonic(), watts
            watts = watts_in(unread, self._field) if unread.lstrip().startswith("{") else None
            if watts is not None:  # JSON over several lines
                ever_read = True
                yield time.monotonic(), watts
            if not ever_read and not self.stopped.is_set():
                raise Unavailable(
                    f"the meter's {self.description} printed no watts, but {unread.strip()[-200:]!r}.",
                    "Have it print one number a line, or name the JSON's key under `field`.",
                    lasting=bool(self._process and self._process.returncode in CANNOT_START),
                )
            if self.stopped.wait(self.interval):
                return

    def _lines(self) -> Iterator[str]:
        with self._starting:
            if self.stopped.is_set():
                return
            self._process = process = subprocess.Popen(
                self._line,
                shell=True,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=dict(os.environ, PYTHONUNBUFFERED="1"),
                errors="replace",
                start_new_session=True,
            )
        with process:
            assert process.stdout
            while line := process.stdout.readline(MAX_METER_LINE):
                yield line

    def stop(self) -> None:
        with self._starting:
            super().stop()
            if self._process and self._process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)


METERS: dict[str, type[Meter]] = {"hwmon": Hwmon, "pmic": Pmic, "rapl": Rapl, "command": Command}


def open_meter(settings: Mapping[str, Any]) -> Meter:
    if settings["kind"] != "auto":
        return METERS[settings["kind"]](settings)
    kinds = [kind for kind in METERS.values() if kind.sought]
    for kind in kinds:
        with suppress(Absent):
            return kind(settings)
    raise Absent(
        f"there is no power meter: no {', no '.join(kind.sought for kind in kinds)}.", _no_meter_fix()
    )


@contextmanager
def sampling(meter: Meter) -> Iterator[list[Reading]]:
    """A list that grows by the meter's readings. It has one from the start, or `Unavailable` is raised."""
    readings: list[Reading] = []
    failures: list[Exception] = []
    answered = threading.Event()

    def sample() -> None:
        try:
            for reading in meter.readings():
                readings.append(reading)
                answered.set()
        except (Unavailable, OSError) as error:
            failures.append(error)
            meter.stopped.set()
        answered.set()

    thread = threading.Thread(target=sample, daemon=True)
    thread.start()
    try:
        if not answered.wait(FIRST_READING_SECONDS + meter.interval):
            raise Unavailable(
                f"the meter ({meter.description}) gave no watts in {FIRST_READING_SECONDS} s.",
                "A command must print one number a line, and flush it: try `stdbuf -oL COMMAND`.",
            )
        if failures:
            raise failures[0]
        yield readings
    finally:
        meter.stop()
        thread.join(FIRST_READING_SECONDS)
    if failures:
        raise failures[0]
