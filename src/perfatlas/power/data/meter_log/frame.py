"""A meter's log for users of the library."""

import os
from pathlib import Path

import pandas as pd

from perfatlas.power.data.meter_log.read import MeterColumns, load_meter_log


def read_meter_log(
    path: str | os.PathLike[str],
    *,
    time_column: str | int | None = None,
    watts_column: str | int | None = None,
    time_unit: str | None = None,
    watts_unit: str | None = None,
    timezone: str | None = None,
) -> pd.DataFrame:
    """Read a power meter's log into the columns `seconds` and `watts`, in order of time.

    `seconds` counts from 1970 if the log has dates. Columns are found by their headers unless they are given,
    as a header or a number from 1; `watts_column` may also be a product, such as "Bus Voltage * Current".
    `time_unit` (s, ms, us, ns, min, h) and `watts_unit` (W, mW, uW, kW) serve where the log names no unit.
    Dates without a zone are in `timezone`, or else in this machine's.

    Raises ValueError if the log is damaged or ambiguous, naming the argument that settles it.
    """
    log = load_meter_log(Path(path), MeterColumns(time_column, watts_column, time_unit, watts_unit, timezone))
    return pd.DataFrame({"seconds": log.seconds, "watts": log.watts})
