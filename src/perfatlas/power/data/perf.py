"""Reads the saved output of `perf stat`."""

import os
import warnings
from pathlib import Path

import pandas as pd

from perfatlas.core.reading.streams import place_of
from perfatlas.power.bundle import board_errors
from perfatlas.power.onboard.perf_text import Count, PerfParser, perf_lines

ALWAYS_GIVEN = ["event", "value", "unit", "running_percent"]
WHERE_GIVEN = ["time", "cpu", "place", "pmu", "cgroup", "variance_percent"]


def read_perf(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read perf's CSV (`-x`), JSON (`-j`) or human output, in any locale, into a row per line of counts.

    The columns are `event` (as perf wrote it), `value` (NaN where not counted or not supported), `unit` and
    `running_percent` (under 100 if the event was multiplexed; perf has already scaled such a value). Where
    the file gives them, there are also `time` (seconds, at the interval's end), `cpu`, `place` (a socket,
    core or thread), `pmu` (a kind of core), `cgroup` and `variance_percent`. A clock in nanoseconds becomes
    milliseconds. `attrs["seconds"]` is the elapsed time, if printed.

    Raises ValueError if the file holds no counts, or a damaged line of them.
    """
    parser = PerfParser(place_of(Path(path)))
    with board_errors():
        frame = pd.DataFrame(list(parser.parse(perf_lines(Path(path)))), columns=Count._fields)
    for notice in parser.unread:
        warnings.warn(notice, stacklevel=2)
    frame["pmu"] = frame["pmu"].where(frame["pmu"] != "")
    frame = frame[ALWAYS_GIVEN + [column for column in WHERE_GIVEN if frame[column].notna().any()]]
    if parser.elapsed_seconds is not None:
        frame.attrs["seconds"] = parser.elapsed_seconds
    return frame
