"""Reads the saved output of `perf stat`."""

import os
from pathlib import Path

import pandas as pd

from perfatlas.power.campaign.bundle import board_errors
from perfatlas.power.onboard.perf_text import Count, PerfParser, perf_lines

ALWAYS_GIVEN = ["event", "value", "unit", "running_percent"]
WHERE_GIVEN = ["time", "cpu", "place", "cgroup", "variance_percent"]


def read_perf(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read perf's CSV (`-x`), JSON (`-j`) or human output, in any locale, into a row per line of counts.

    The columns are `event` (as perf wrote it), `value` (NaN where not counted or not supported), `unit` and
    `running_percent` (under 100 if the event was multiplexed; perf has already scaled such a value). Where
    the file gives them, there are also `time` (seconds, at the interval's end), `cpu`, `place` (a socket,
    core or thread), `cgroup` and `variance_percent`. `attrs["seconds"]` is the elapsed time, if printed.

    Raises ValueError if the file holds no counts, or a damaged line of them.
    """
    parser = PerfParser(os.fspath(path))
    with board_errors():
        frame = pd.DataFrame(list(parser.parse(perf_lines(Path(path)))), columns=Count._fields)
    frame = frame[ALWAYS_GIVEN + [column for column in WHERE_GIVEN if frame[column].notna().any()]]
    if parser.elapsed_seconds is not None:
        frame.attrs["seconds"] = parser.elapsed_seconds
    return frame
