"""The options of `estimate`. Apart from the rest, so that `perfatlas --help` need not import it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

OPTION_HELP = {
    "replay": "Estimate from this log of perf stat, and run nothing.",
    "seconds": "The length of a replayed run whose log does not say it.",
    "interval": "Seconds between estimates.",
    "series": "Write the time series as CSV.",
    "json": "Write the result as JSON; - is standard output.",
    "quiet": "Show no watts while the program runs.",
    "board": "Which of the model's boards this is.",
    "frequency_ghz": "The clock, if it cannot be read.",
    "threads": "The thread count. The default is the number of busy cores.",
    "volts": "The core voltage. The default is the model's at that frequency.",
    "event": "COLUMN=EVENT: count this event for a column of the model.",
    "perf": "The perf program.",
}


class Options(NamedTuple):
    command: Sequence[str] = ()
    replay: Path | None = None
    seconds: float | None = None
    interval: float = 1.0
    series: Path | None = None
    json: str | None = None
    quiet: bool = False
    board: str | None = None
    frequency_ghz: float | None = None
    threads: int | None = None
    volts: float | None = None
    event: Sequence[str] = ()
    perf: str = "perf"
