"""The options of `estimate` and `measure`. They stand apart, so that `perfatlas --help` stays quick."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import BadInput

WATCH_HELP = {
    "system": "Watch the whole machine until Ctrl-C.",
    "pid": "Watch this process and its descendants until it ends, or Ctrl-C.",
    "seconds": "Stop watching after this long. With --replay: the length of a run whose log does not say it.",
    "repeats": "Run the command this often, and give the means with their 95% confidence intervals.",
    "interval": "Seconds between rows of watts.",
    "series": "Write the time series as CSV; - is standard output.",
    "prometheus": "Keep the latest watts in this text file, for node_exporter.",
    "json": "Write the result as JSON; - is standard output.",
    "quiet": "Show no watts while the program runs.",
}
ESTIMATE_HELP = {
    "replay": "Estimate from this log of perf stat, and run nothing.",
    "models": "For the rbp models: a clone of joular/powermodels, or a mirror's address, in place of GitHub.",
    "board": "Which of the model's boards this is.",
    "frequency_ghz": "The clock, if it cannot be read.",
    "threads": "The thread count. The default is the number of busy cores.",
    "volts": "The core voltage. The default is the model's at that frequency.",
    "utilisation": "The CPUs' busy share, from 0 to 1, for a replay.",
    "event": "COLUMN=EVENT: count this event for a column of the model.",
    "perf": "The perf program.",
}
MEASURE_HELP = {
    "meter": "hwmon, pmic, rapl or command. The default is the first that the machine has.",
    "meter_command": "A shell line that prints watts, once or for as long as it runs.",
    "field": "Where that command's JSON holds the watts, such as ENERGY.Power.",
    "device": "Which hwmon chip, or which RAPL zones to add up, such as package-0,dram.",
    "channel": "The channel of a hwmon chip, or those to add up, such as 1,2,3.",
    "shunt_ohms": "The shunt of an INA chip, where its driver only guesses it. R100 is 0.1.",
    "meter_interval": "Seconds between readings of the meter.",
    "scale": "Watts are this times the reading, plus --offset-watts. 1 gives a Pi 5's bare rails.",
    "offset_watts": "See --scale.",
    "idle_watts": "The idle draw. The default is what the meter reads while the program rests.",
}
OPTION_HELP = {**WATCH_HELP, **ESTIMATE_HELP, **MEASURE_HELP}
POSITIVE = ("pid", "seconds", "frequency_ghz", "threads", "volts", "shunt_ohms", "meter_interval", "scale")
INTERVAL_LIMITS = (0.01, 3600)
MAX_GHZ = 10
MAX_SHUNT_OHMS = 10
MAX_REPEATS = 10_000


class Options(NamedTuple):
    command: Sequence[str] = ()
    system: bool = False
    pid: int | None = None
    seconds: float | None = None
    repeats: int = 1
    interval: float = 1.0
    series: Path | None = None
    prometheus: Path | None = None
    json: str | None = None
    quiet: bool = False
    replay: Path | None = None
    models: str | None = None
    board: str | None = None
    frequency_ghz: float | None = None
    threads: int | None = None
    volts: float | None = None
    utilisation: float | None = None
    event: Sequence[str] = ()
    perf: str = "perf"
    meter: str | None = None
    meter_command: str | None = None
    field: str | None = None
    device: str | None = None
    channel: int | str | Sequence[int] | None = None
    shunt_ohms: float | None = None
    meter_interval: float | None = None
    scale: float | None = None
    offset_watts: float | None = None
    idle_watts: float | None = None

    @property
    def takes_stdout(self) -> bool:
        return "-" in (self.json, str(self.series))

    @property
    def channels(self) -> list[int]:
        if self.channel is None:
            return []
        listed = self.channel if isinstance(self.channel, (list, tuple)) else str(self.channel).split(",")
        if not all(str(each).strip().isdecimal() and int(each) for each in listed):
            raise BadInput(f"--channel takes numbers from 1, such as 2 or 1,2,3, and not {self.channel}.")
        return list(map(int, listed))

    def check_values(self) -> None:
        """Raise `BadInput` for a number that cannot be meant."""
        for name in POSITIVE:
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise BadInput(f"--{name.replace('_', '-')} must be a positive number, not {value}.")
        if (self.frequency_ghz or 0) > MAX_GHZ:
            raise BadInput(f"--frequency-ghz: {self.frequency_ghz:g} is not in GHz; 1200 MHz is 1.2.")
        if (self.shunt_ohms or 0) > MAX_SHUNT_OHMS:
            raise BadInput(f"--shunt-ohms: {self.shunt_ohms:g} is not in ohms; R100 is 0.1.")
        if not 0 <= (self.utilisation or 0) <= 1:
            raise BadInput(f"--utilisation: {self.utilisation:g} is not a share from 0 to 1.")
        if not (0 <= (self.idle_watts or 0) < math.inf and math.isfinite(self.offset_watts or 0)):
            raise BadInput("--idle-watts and --offset-watts must be finite, and the first not negative.")
        if not INTERVAL_LIMITS[0] <= self.interval <= INTERVAL_LIMITS[1]:
            raise BadInput("--interval must be from {} to {} seconds.".format(*INTERVAL_LIMITS))
        if self.repeats not in range(1, MAX_REPEATS + 1):
            raise BadInput(f"--repeats must be a whole number from 1 to {MAX_REPEATS:,}.")
