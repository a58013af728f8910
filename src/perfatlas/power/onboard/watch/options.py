"""The options of `estimate` and `measure`. They stand apart, so that `perfatlas --help` stays quick."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

WATCH_HELP = {
    "system": "Watch the whole machine until Ctrl-C.",
    "pid": "Watch this process and its descendants until it ends, or Ctrl-C.",
    "seconds": "Stop watching after this long. With --replay: the length of a run whose log does not say it.",
    "interval": "Seconds between rows of watts.",
    "series": "Write the time series as CSV; - is standard output.",
    "prometheus": "Keep the latest watts in this text file, for node_exporter.",
    "json": "Write the result as JSON; - is standard output.",
    "quiet": "Show no watts while the program runs.",
}
ESTIMATE_HELP = {
    "replay": "Estimate from this log of perf stat, and run nothing.",
    "models": "A clone of joular/powermodels, or a mirror's address, in place of GitHub.",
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
    "device": "Which hwmon chip or RAPL zone, by name or folder.",
    "channel": "The channel of a hwmon chip.",
    "shunt_ohms": "The shunt of an INA chip, if its driver assumes another. R100 is 0.1.",
    "meter_interval": "Seconds between readings of the meter.",
    "scale": "Watts are this times the reading, plus --offset-watts.",
    "offset_watts": "See --scale.",
    "idle_watts": "The idle draw. The default is what the meter reads while the program rests.",
}
OPTION_HELP = {**WATCH_HELP, **ESTIMATE_HELP, **MEASURE_HELP}


class Options(NamedTuple):
    command: Sequence[str] = ()
    system: bool = False
    pid: int | None = None
    seconds: float | None = None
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
    channel: int | None = None
    shunt_ohms: float | None = None
    meter_interval: float | None = None
    scale: float = 1.0
    offset_watts: float = 0.0
    idle_watts: float | None = None

    @property
    def takes_stdout(self) -> bool:
        return "-" in (self.json, str(self.series))
