"""Traces of fixed-size binary records: DynamoRIO's drmemtrace, and ChampSim's."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perfatlas.locality.formats.source import Accesses, Reading

DRMEMTRACE = np.dtype([("type", "<u2"), ("size", "<u2"), ("address", "<u8")])
WRITE, HEADER, FOOTER = 1, 25, 26  # a read is 0
# DynamoRIO has about 50 types of entry and 10 versions, and adds to both.
MAX_TYPE = MAX_VERSION = 127

CHAMPSIM = np.dtype(
    [("ip", "<u8"), ("flags", "<u2"), ("registers", "u1", 6), ("stores", "<u8", 2), ("loads", "<u8", 4)]
)
# The two bytes of `flags`, "is a branch" and "taken", are each 0 or 1.
NO_FLAG_BITS = 0xFEFE
RECORDS_TO_DETECT = 4


def fit_drmemtrace(head: bytes) -> float:
    first = _whole_records(head, DRMEMTRACE)[:1]
    return math.inf if any((first["type"] == HEADER) & (first["address"] <= MAX_VERSION)) else 0


def read_drmemtrace(reading: Reading) -> Iterator[Accesses]:
    last_type, count = HEADER, 0
    for first, entries in _records(DRMEMTRACE, reading):
        types = entries["type"]
        data = entries[types <= WRITE]
        _refuse_any(types > MAX_TYPE, "its type is unknown", first, DRMEMTRACE, reading)
        blank = (types == 0) & (entries["size"] == 0) & (entries["address"] == 0)
        _refuse_any(blank, "it is all zeros", first, DRMEMTRACE, reading)
        yield data["address"].astype(np.uint64), data["size"].astype(np.uint32)
        last_type, count = types[-1], first + len(entries)
    if last_type != FOOTER:
        raise reading.error("there is no footer, so the trace is truncated", _place(count - 1, DRMEMTRACE))


def fit_champsim(head: bytes) -> float:
    records = _whole_records(head, CHAMPSIM)[:RECORDS_TO_DETECT]
    return math.inf if len(records) and not _no_instruction(records).any() else 0


def read_champsim(reading: Reading) -> Iterator[Accesses]:
    """An instruction's loads come before its stores. The format has no sizes."""
    for first, records in _records(CHAMPSIM, reading):
        _refuse_any(_no_instruction(records), "it is no instruction", first, CHAMPSIM, reading)
        slots = np.hstack([records["loads"], records["stores"]])
        addresses = slots[slots != 0].astype(np.uint64, copy=False)
        yield addresses, np.ones(len(addresses), np.uint32)


def _no_instruction(records: NDArray[Any]) -> NDArray[np.bool_]:
    return (records["ip"] == 0) | (records["flags"] & NO_FLAG_BITS != 0)


def _whole_records(data: bytes, layout: np.dtype) -> NDArray[Any]:
    return np.frombuffer(data, layout, len(data) // layout.itemsize)


def _records(layout: np.dtype, reading: Reading) -> Iterator[tuple[int, NDArray[Any]]]:
    """Batches of records, none empty, each with the index of its first."""
    rest, count = b"", 0
    for block in reading.stream.blocks:
        data = rest + block
        records = _whole_records(data, layout)
        rest = data[records.nbytes :]
        if len(records):
            yield count, records
        count += len(records)
    if rest:
        cause = f"only {len(rest)} of its {layout.itemsize} bytes are there, so the trace is truncated"
        raise reading.error(cause, _place(count, layout))


def _refuse_any(bad: NDArray[np.bool_], why: str, first: int, layout: np.dtype, reading: Reading) -> None:
    if bad.any():
        cause = f"{why}, so this {reading.format} trace is garbled"
        raise reading.error(cause, _place(first + int(bad.argmax()), layout))


def _place(index: int, layout: np.dtype) -> str:
    return f"record {index + 1:,} (byte {index * layout.itemsize:,})"
