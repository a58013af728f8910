"""Find which of a sheet's columns is which column of a power table."""

import re
from collections.abc import Iterable, Mapping

from perfatlas.core.errors import InputError, suggestion
from perfatlas.core.reading.sheets import Sheet, column_key
from perfatlas.power.data.logs.events import event_places, is_event_column, perf_name
from perfatlas.power.data.paper_events import PAPER_EVENTS
from perfatlas.power.data.samples import EVENT_PREFIX
from perfatlas.power.data.table import QUANTITIES

LABELS = ("workload", "board", "run", "core", "scope")
# Each way to name a column of numbers: the table's name for it, and how many of its unit make one of ours.
NUMBERS: dict[str, tuple[str, float]] = {
    **{
        spelling: (name, per)
        for name, each in QUANTITIES.items()
        for spelling, per in each.spellings().items()
    },
    **{name: (name, 1.0) for name in QUANTITIES},
    "idle_percent": ("idle", 100.0),
    "busy_percent": ("busy", 100.0),
    "cores": ("cores", 1.0),
}
OTHER_HEADERS = {
    "workload": ("benchmark", "workload_name", "program", "application", "app"),
    "board": ("host", "hostname", "machine"),
    "run": ("run", "repeat", "series"),
    "idle_percent": ("cpu_idle", "idle_percent"),
    "utilisation_percent": ("cpu_percent",),
}
USUAL_HEADERS = ("timestamp", "time", "power", "cycles", "cpu-cycles", "instructions", "benchmark", "cores")
# Several columns of these add up. Those of any other quantity are averaged, as the load of each core is.
ADDED = ("watts", "threads", "work", "busy")
# The states in which a CPU works, as Ganglia, sar, mpstat and psutil name them. Waiting for a disk is none.
BUSY_STATE = re.compile(r"(?:cpu_)?(user|usr|system|sys|nice|s?intr|irq|soft(?:irq)?)(?:_percent)?")
IDLE_STATE = re.compile(r"(?:cpu_)?idle(?:_percent)?")

Found = dict[str, list[str]]
"""For each name, such as `frequency_mhz`: the sheet's columns that hold it."""


def checked_name(name: str, setting: str) -> str:
    """Spell a key of `columns`, `values` or `files` as a power table does."""
    key = column_key(name)
    if key.upper() in PAPER_EVENTS:
        return key.upper()
    if key in (*LABELS, *NUMBERS, "time") or key.startswith(EVENT_PREFIX):
        return key
    known = [*LABELS, "time", *QUANTITIES, "frequency_mhz", "utilisation_percent", "busy_percent", "cores"]
    raise InputError(
        f"{setting}: '{name}' is no column of a power table. {suggestion(name, [*known, *PAPER_EVENTS])} "
        "Another event's name starts with event_."
    )


def quantity_of(name: str) -> str:
    """Name the table's column that `name` fills, whatever its unit."""
    return NUMBERS[name][0] if name in NUMBERS else name


def matching(wanted: str, headers: Iterable[str], place: object) -> list[str]:
    """Pick the header that is `wanted`, or else all that it matches as a regular expression."""
    headers = list(headers)
    if same := [header for header in headers if header.strip().casefold() == wanted.strip().casefold()]:
        return same[:1]
    try:
        found = [header for header in headers if re.fullmatch(wanted, header)]
    except re.error:
        found = []
    found = found or [header for header in headers if column_key(header) == column_key(wanted)]
    if not found:
        raise InputError(f"{place}: nothing is named '{wanted}'. {suggestion(wanted, headers[:100])}")
    return found


def mapped_columns(sheet: Sheet, mapping: Mapping[str, str]) -> Found:
    """Find the columns that the user has named."""
    column_of = {header: column for column, header in sheet.headers.items()}
    return {
        checked_name(name, "columns"): [
            column_of[header] for header in matching(wanted, column_of, sheet.path)
        ]
        for name, wanted in mapping.items()
    }


def counted_columns(sheet: Sheet, found: Found) -> tuple[Found, dict[str, str]]:
    """Find the columns of counts that `found` leaves, and perf's name for each event that has one."""
    used = {column for columns in found.values() for column in columns}
    free = [column for column in sheet.columns if column not in used]
    counted = {column: [column] for column in free if is_event_column(column) and column not in found}
    named = {column: perf_name(sheet.headers[column]) for column in sheet.columns}
    events = {column: event for column in free if column not in counted and (event := named[column])}
    usual = event_places(events.values(), {})
    events = {column: event for column, event in events.items() if usual[event] not in counted}  # no copies
    places = event_places(events.values(), found | counted)
    for column, event in events.items():
        if places[event] not in found:
            # Kinds of core add up; two spellings of one count do not.
            if places[event] in counted and "/" not in event:
                continue
            counted.setdefault(places[event], []).append(column)
    firsts = {name: named[columns[0]] for name, columns in (found | counted).items() if is_event_column(name)}
    return counted, {name: event for name, event in firsts.items() if event}


def _busy_states(columns: list[str]) -> list[str]:
    """Pick the shares of the CPUs' time that add up to the load, if the sheet divides the time so."""
    states = {column: found[1] for column in columns if (found := BUSY_STATE.fullmatch(column))}
    names = set(states.values())
    is_divided = names & {"user", "usr"} and names & {"system", "sys"}
    return list(states) if is_divided and any(map(IDLE_STATE.fullmatch, columns)) else []


def other_columns(sheet: Sheet, found: Found) -> Found:
    """Find the labels and loads that go by other usual headers, where nothing else gives them."""
    have = {quantity_of(name) for name in (*found, *sheet.columns) if name != "idle_percent"}
    used = {column for columns in found.values() for column in columns}
    more: Found = {}
    has_load = bool({"utilisation", "busy"} & have) or "idle_percent" in found
    # What is not idle includes the wait for a disk, which a live estimate does not count as load.
    if not has_load and (states := _busy_states([each for each in sheet.columns if each not in used])):
        more["busy_percent"], has_load = states, True
    if has_load:
        have |= {"utilisation", "idle"}
    for name, headers in OTHER_HEADERS.items():
        present = [header for header in headers if header in sheet and header not in used]
        is_own_name = name in LABELS and name in present[:1]
        if present and (quantity_of(name) not in have or is_own_name) and name not in found:
            more[name] = present[:1]
    if "frequency_ghz" not in have:
        clock = re.compile(r"(?:cpu|core|arm)\w*?_(?:frequency|freq|clock)_([gmk]hz)")
        clocks = [each for column in sheet.columns if (each := clock.fullmatch(column))]
        if len({each[1] for each in clocks}) == 1:
            more[f"frequency_{clocks[0][1]}"] = [each[0] for each in clocks]
    return more
