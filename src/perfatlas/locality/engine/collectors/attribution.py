"""Reuse distances, and so the misses at every cache size, by instruction and by data."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from perfatlas.locality import _native
from perfatlas.locality.engine.collectors.chunk import Chunk
from perfatlas.locality.engine.collectors.hierarchy import empty_tags
from perfatlas.locality.engine.request import Request
from perfatlas.locality.engine.results import Site, merged_sites

if TYPE_CHECKING:
    from perfatlas.locality.engine.receiver import Place

# The last columns of a ledger's row. The others count reuses by the bit length of their distance.
FIRST, MISSES, CONFLICTS, OWNER = range(_native.LEDGER_COLUMNS - 4, _native.LEDGER_COLUMNS)
# Misses are given for caches from one line up to this many doublings of it: 64 GiB, at 64-byte lines.
DOUBLINGS = 30

Ledger = NDArray[np.int64]


class Attribution:
    """Feeds `engine`, which then keeps a ledger of the instructions and one of the data."""

    def __init__(self, engine: _native.Engine, request: Request) -> None:
        self._engine, cache = engine, request.site_cache
        self._cache = (empty_tags(cache), cache.ways) if cache else ()

    def take(self, chunk: Chunk) -> None:
        self._engine.attribute(chunk.words, chunk.sites, chunk.owners, *self._cache)

    def ledgers(self) -> list[Ledger]:
        return [np.frombuffer(rows, np.int64).reshape(-1, OWNER + 1) for rows in self._engine.ledgers()]


def named_sites(
    ledgers: Sequence[Ledger], name: Callable[[list[int]], list["Place"]], line_size: int
) -> Iterator[Site]:
    """The sites in the ledgers of a process's threads. `name` tells what their numbers stand for."""
    rows = np.concatenate(ledgers)
    if not len(rows):
        return
    numbers, number_of_row = np.unique(rows[:, OWNER], return_inverse=True)
    places: dict[Place, int] = {}
    place_of_number = np.array([places.setdefault(place, len(places)) for place in name(numbers.tolist())])
    sums = np.zeros((len(places), OWNER), np.int64)
    np.add.at(sums, place_of_number[number_of_row], rows[:, :OWNER])
    # A cache of 2^n lines holds the distances of up to n bits.
    at_least = np.cumsum(sums[:, FIRST::-1], axis=1)[:, ::-1]
    sizes = [line_size << doubling for doubling in range(DOUBLINGS + 1)]
    in_cache = sums[:, [MISSES, CONFLICTS]].tolist()
    for place, counts, (missed, conflicts) in zip(places, at_least.tolist(), in_cache, strict=True):
        misses = dict(zip(sizes, counts[1:], strict=False))
        yield Site(place.name, place.file, place.line, counts[0], misses, missed, conflicts, place.library)


def site_fields(request: Request, code: list[Site], data: list[Site]) -> dict[str, object]:
    """The fields of a profile that tell where its accesses arise."""
    return {
        "sites": {kind: merged_sites(data if kind == "data" else code, kind) for kind in request.by},
        "code": merged_sites(code, "code"),
        "site_cache": request.site_cache,
    }
