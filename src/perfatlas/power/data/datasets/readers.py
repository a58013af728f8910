"""Turns each public data set's files into a power table."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from perfatlas.core.errors import InputError
from perfatlas.core.reading.sheets import column_key, read_sheet
from perfatlas.power.data.datasets import (
    ARMPM_FILE,
    KEPLER_FILE,
    PI_COUNTERS,
    PI_MEGAHERTZ,
    PI_METER,
    POWMON_FILE,
)
from perfatlas.power.data.meter_log import MeterColumns, estimate_lag, load_meter_log, window_means
from perfatlas.power.data.perf import read_perf
from perfatlas.power.data.samples import EVENT_PREFIX, event_columns
from perfatlas.power.onboard.model import CYCLES, RATE_UNIT

XU3 = ("ODROID-XU3", "Cortex-A15")
POWMON_CORES = 4
POWMON_COLUMNS = {
    "Workload Name": "workload",
    "Core Mask": "masks",
    "Frequency A15": "mhz",
    "Workload Duration": "seconds",
    "Power A15": "watts",
    "Voltage A15": "volts",
    "A15 Average Utilisation": "utilisation",
    "Average A15 CycleCount": CYCLES,
    "Average A15 Event 0x1b": "TOT_INS",
    "Average A15 Event 0x50": "L2_DCA",
    "Average A15 Event 0x19": "L2_DCM",
    "Average A15 Event 0x6a": "event_r6a",
    "Average A15 Event 0x73": "event_r73",
    "Average A15 Event 0x14": "event_r14",
}
# With their codes in the Armv7 architecture.
ARMPM_OTHER_EVENTS = {
    "L1I_CACHE_REFILL": "r01",
    "L1I_TLB_REFILL": "r02",
    "L1D_CACHE_ACCESS": "r04",
    "L1D_TLB_REFILL": "r05",
    "EXCEPTION_TAKEN": "r09",
    "EXCEPTION_RETURN": "r0a",
    "BRANCH_MISPRED": "r10",
    "L1I_CACHE_ACCESS": "r14",
}
ARMPM_COLUMNS = {
    "Benchmark": "workload",
    "#Timestamp": "nanoseconds",
    "Run(#)": "repeat",
    "Cores(#)": "threads",
    "CPU(4) Frequency(MHz)": "mhz",
    "A15 Power(W)": "watts",
    "A15 Voltage(V)": "volts",
    "CPU_CYCLES": CYCLES,
    "INST_RETIRED": "TOT_INS",
    "BRANCH_PRED": "BR_INS",
    "L2D_CACHE_ACCESS": "L2_DCA",
    "DATA_MEM_ACCESS": "SR_INS",
    **{event: EVENT_PREFIX + event.lower() for event in ARMPM_OTHER_EVENTS},
}
ARMPM_RUN = ["workload", "threads", "frequency_ghz", "repeat"]
PI_EVENTS = {
    "cpu-cycles": CYCLES,
    "instructions": "TOT_INS",
    "branch-instructions": "BR_INS",
    "L1-dcache-stores": "SR_INS",
    "cache-misses": "L2_DCA",
}
KEPLER_COLUMNS = {
    "timestamp": "time",
    "package_power": "watts",
    "cpu_cycles": CYCLES,
    "cpu_instructions": "TOT_INS",
    "cache_miss": "L2_DCM",
}
KEPLER_SECONDS, KEPLER_BLOCK_MINUTES = 3.0, 5
PI_CORES = 4
PI_BLOCK_SECONDS = 15
# Both logs were started by hand.
PI_MAX_LAG_SECONDS = 2


def _columns(path: Path, names: Mapping[str, str]) -> pd.DataFrame:
    sheet = read_sheet(path, names)
    if not len(sheet):
        raise InputError(f"{path}: there are no runs under the header.")
    table = pd.DataFrame()
    for header, column in names.items():
        if column in ("workload", "masks"):
            table[column] = sheet.texts(header)
            continue
        table[column] = values = sheet.numbers(header)
        possible = values >= 0 if column in event_columns(table) else values > 0
        if not possible.all():
            raise InputError(f"{sheet.place(int(possible.argmin()), header)}: missing or impossible.")
    return table.assign(frequency_ghz=table.pop("mhz") / 1e3) if "mhz" in table else table


def _measured_on(table: pd.DataFrame, board: str, core: str, events: Mapping[str, str]) -> pd.DataFrame:
    """`events` are perf's names for the PAPI columns, so that a live estimate counts the same stand-ins."""
    return table.assign(board=board, core=core, scope="system", event_specs=json.dumps(events))


def read_powmon(folder: Path) -> pd.DataFrame:
    table = _columns(folder / POWMON_FILE, POWMON_COLUMNS)
    for event in event_columns(table):  # given as a rate, and as the mean of the cores
        table[event] *= POWMON_CORES * table["seconds"]
    table["utilisation"] = (table["utilisation"] / 100).clip(upper=1)
    table["threads"] = table.pop("masks").str.count(":") + 1
    return _measured_on(table, *XU3, {CYCLES: "r11", "TOT_INS": "r1b", "L2_DCA": "r50", "L2_DCM": "r19"})


def read_armpm_samples(folder: Path) -> pd.DataFrame:
    """A row for each half-second sample."""
    table = _columns(folder / ARMPM_FILE, ARMPM_COLUMNS)
    steps = table.groupby(ARMPM_RUN)["nanoseconds"].diff() / 1e9
    table = table.drop(columns="nanoseconds").assign(seconds=steps.fillna(steps.median()))
    events = {CYCLES: "r11", "TOT_INS": "r08", "BR_INS": "r12", "L2_DCA": "r16", "SR_INS": "r13"}
    events |= {ARMPM_COLUMNS[name]: code for name, code in ARMPM_OTHER_EVENTS.items()}
    return _measured_on(table, *XU3, events)


def read_armpm(folder: Path) -> pd.DataFrame:
    samples = read_armpm_samples(folder)
    runs = samples.groupby([*ARMPM_RUN, "board", "core", "scope", "event_specs"])
    totals, means = runs[["seconds", *event_columns(samples)]].sum(), runs[["watts", "volts"]].mean()
    return totals.join(means).reset_index().assign(work=1.0)  # each program runs to its end


def _pi_capture(folder: Path, mhz: int) -> pd.DataFrame:
    path = folder / PI_COUNTERS.format(mhz)
    counts = read_perf(path)
    if "time" not in counts or "cpu-cycles" not in set(counts["event"]):
        raise InputError(f"{path}: expected intervals of `perf stat -I` that count cpu-cycles.")
    table = counts.pivot_table(index="time", columns="event", values="value")
    table = table.rename(columns=lambda event: PI_EVENTS.get(event, EVENT_PREFIX + column_key(event)))
    ends = table.index.to_numpy()
    starts = np.append(0, ends[:-1])
    busy_cores = table[CYCLES].to_numpy() / (ends - starts) / RATE_UNIT / (mhz / 1e3)
    log = load_meter_log(folder / PI_METER.format(mhz), MeterColumns("time_stamp", "mul"))
    lag = estimate_lag(log, starts, ends, busy_cores, PI_MAX_LAG_SECONDS).seconds
    # A block has one name at both frequencies, so that the same stretch of the load is held out of both.
    blocks = (starts // PI_BLOCK_SECONDS * PI_BLOCK_SECONDS).astype(int)
    table = table.rename_axis(columns=None).assign(
        workload=[f"{start:03}-{start + PI_BLOCK_SECONDS:03} s" for start in blocks],
        threads=np.round(busy_cores),
        utilisation=np.minimum(busy_cores / PI_CORES, 1),
        frequency_ghz=mhz / 1e3,
        seconds=ends - starts,
        watts=window_means(log, starts + lag, ends + lag),
    )
    return table.dropna(subset=["watts", "threads"])


def read_pi(folder: Path) -> pd.DataFrame:
    table = pd.concat([_pi_capture(folder, mhz) for mhz in PI_MEGAHERTZ], ignore_index=True)
    return _measured_on(table, "Raspberry Pi 3B", "Cortex-A53", {v: k for k, v in PI_EVENTS.items()})


def read_kepler(folder: Path) -> pd.DataFrame:
    table = _columns(folder / KEPLER_FILE, KEPLER_COLUMNS)
    table[event_columns(table)] *= KEPLER_SECONDS  # given as rates
    times = table.pop("time")
    blocks = ((times - times.min()) // (60 * KEPLER_BLOCK_MINUTES)).astype(int) * KEPLER_BLOCK_MINUTES
    names = [f"{start:03}-{start + KEPLER_BLOCK_MINUTES:03} min" for start in blocks]
    events = {CYCLES: "cycles", "TOT_INS": "instructions", "L2_DCM": "cache-misses"}
    return _measured_on(table.assign(workload=names, seconds=KEPLER_SECONDS), "Kepler's server", "", events)


READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    "powmon": read_powmon,
    "armpm": read_armpm,
    "rpi3b": read_pi,
    "kepler": read_kepler,
}
