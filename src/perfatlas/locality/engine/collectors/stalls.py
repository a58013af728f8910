"""The model that turns a simulated core's events into stall cycles. docs/locality-costs.md states it."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from perfatlas.locality.engine.collectors.machine import HIDDEN, Events
from perfatlas.locality.engine.costs import Costs
from perfatlas.locality.engine.request import CACHE_LINE_SIZE, MIB, Cache

# The cycles of a first-level miss that is hidden, overlapped or exposed, by where its line comes from.
SMALL_CACHE_CYCLES = (2, 4, 12)
LARGE_CACHE_CYCLES = (4, 12, 48)
MEMORY_CYCLES = (10, 60, 240)
LARGEST_SMALL_CACHE = 4 * MIB
WRITE_BACK_CYCLES = 5
TLB_MISS_CYCLES = 20
TRANSFER_CYCLES = 60
# An instruction that has more accesses than this to each miss has no fault worth a remedy.
MOST_ACCESSES_PER_MISS = 32

COST_COLUMNS = tuple(field.name for field in fields(Costs))


def fetch_cycles(levels: Sequence[Cache]) -> NDArray[np.int64]:
    """Give the cycles of a fetch, by its source and its kind."""
    caches = [
        SMALL_CACHE_CYCLES if level.size_bytes <= LARGEST_SMALL_CACHE else LARGE_CACHE_CYCLES
        for level in levels[1:]
    ]
    return np.array([*caches, MEMORY_CYCLES])


def priced(
    events: Events, levels: Sequence[Cache], accesses: NDArray[np.int64], conflicts: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Give the COST_COLUMNS of each row of `events`, whose accesses and conflict misses are also given."""
    by_source_and_kind = events["fetches"]
    fetches = by_source_and_kind.sum(axis=(1, 2))
    waiting = (by_source_and_kind * fetch_cycles(levels)).sum(axis=(1, 2))
    waiting += events["tlb_misses"] * TLB_MISS_CYCLES
    transfers = events["false_sharing"] + events["true_sharing"]
    misses_often = fetches * MOST_ACCESSES_PER_MISS >= accesses

    def cycles_of(some_fetches: NDArray[np.int64]) -> NDArray[np.int64]:
        share = np.where(misses_often, some_fetches / np.maximum(fetches, 1), 0)
        return np.rint(waiting * share).astype(np.int64)

    columns = {
        "stall_cycles": waiting + events["write_backs"] * WRITE_BACK_CYCLES + transfers * TRANSFER_CYCLES,
        "fetched_bytes": fetches * CACHE_LINE_SIZE,
        "used_bytes": events["used_bytes"],
        "unhidden_misses": fetches - by_source_and_kind[:, :, HIDDEN].sum(axis=1),
        "memory_misses": by_source_and_kind[:, -1].sum(axis=1),
        "tlb_misses": events["tlb_misses"],
        "write_backs": events["write_backs"],
        "false_sharing": events["false_sharing"],
        "true_sharing": events["true_sharing"],
        "separating_cycles": events["false_sharing"] * TRANSFER_CYCLES,
        "padding_cycles": cycles_of(np.minimum(conflicts, events["strided_fetches"])),
        "loop_order_cycles": cycles_of(events["column_fetches"]),
        "blocking_cycles": cycles_of(events["blockable_fetches"]),
        "splitting_cycles": cycles_of(events["sparse_fetches"]),
    }
    return np.column_stack([columns[name] for name in COST_COLUMNS])
