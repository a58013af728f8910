"""Exact reuse distances, of an array of keys or of a stream of accesses. The work is done in native/."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perfatlas.core.errors import Fault, InputError
from perfatlas.locality import _native
from perfatlas.locality.engine.histogram import Counts, Histogram
from perfatlas.locality.engine.profile import (
    CACHE_LINE_SIZE,
    CACHES,
    Profile,
    check_line_size,
    line_sizes_for,
)

# Keys go to C in slices, so that converting them takes little memory and Ctrl-C is heard.
SLICE_LENGTH = 1 << 16
# Tables of 2 KiB that are made before the keys have shown that they are dense. A program's stack and
# globals are sparse but hot, and worth more of them.
FREE_PAGES_FOR_KEYS = 256
FREE_PAGES_FOR_PROGRAMS = 4096
RECORD_BYTES = 8
# Fewer accesses than this are not worth waking another thread for.
MIN_SHARED_ACCESSES = 1 << 13


def reuse_distances(keys: ArrayLike) -> Counts:
    """For each access, the number of distinct keys since the last access to its key; -1 if there was none.

    `keys` is a one-dimensional array or sequence of integers of up to 64 bits, signed or not.
    This is the LRU stack distance of Mattson, Gecsei, Slutz and Traiger (1970), counted from 0.

    >>> reuse_distances([7, 8, 9, 7, 7]).tolist()
    [-1, -1, -1, 2, 0]
    """
    array = _integers(keys, "keys")
    distances = np.empty(len(array), np.int64)
    with _engine_limits():
        engine = _new_engine(1, FREE_PAGES_FOR_KEYS)
        for part in _slices(array):
            engine.distances(_words(array[part]), distances[part])
    return distances


def reuse_histogram(keys: ArrayLike) -> Histogram:
    """The counts of `reuse_distances(keys)`, in memory that follows the distinct keys alone.

    >>> reuse_histogram([7, 8, 9, 7, 7]).cold
    3
    """
    array = _integers(keys, "keys")
    with _engine_limits():
        engine = _new_engine(1, FREE_PAGES_FOR_KEYS)
        for part in _slices(array):
            engine.feed(_words(array[part]))
        return _drain(engine)[0]


class Profiler:
    """Profiles one thread's accesses as they come: line sizes 1, 64 and `line_size`, and the caches.

    With `only`, it measures `line_size` alone and simulates no cache.
    """

    def __init__(self, line_size: int = CACHE_LINE_SIZE, only: bool = False) -> None:
        self.accesses = 0
        self._has_cores = len(os.sched_getaffinity(0)) > 1
        self._helpers = ThreadPoolExecutor(2)  # which starts threads only when they are needed
        sizes = (check_line_size(line_size),) if only else line_sizes_for(line_size)
        with _engine_limits():
            self._engines = {size: _new_engine(size, FREE_PAGES_FOR_PROGRAMS) for size in sizes}
            for cache in () if only else CACHES:
                self._engines[CACHE_LINE_SIZE].add_cache(cache.sets, cache.ways)

    def feed(self, addresses: ArrayLike, sizes: ArrayLike | None = None) -> None:
        """Take accesses of `sizes` bytes each. A size that is 0 or not given counts as 1."""
        starts = _integers(addresses, "addresses")
        lengths = None if sizes is None else _access_sizes(sizes, len(starts))
        for part in _slices(starts):
            words = _words(starts[part])
            self._feed_each(
                _native.Engine.feed, len(words), words, None if lengths is None else lengths[part]
            )

    def feed_packed(self, records: bytes | bytearray | memoryview) -> None:
        """Take a buffer of native 64-bit words, each `size << 48 | address`."""
        self._feed_each(_native.Engine.feed_packed, memoryview(records).nbytes // RECORD_BYTES, records)

    def _feed_each(self, feed: Callable[..., None], count: int, *buffers: Any) -> None:
        """The engines share nothing, so each can have a core of its own."""
        engines = list(self._engines.values())
        here = engines[:1] if self._has_cores and count >= MIN_SHARED_ACCESSES else engines
        elsewhere = [self._helpers.submit(feed, engine, *buffers) for engine in engines[len(here) :]]
        with _engine_limits():
            try:
                for engine in here:
                    feed(engine, *buffers)
            finally:
                wait(elsewhere)
            for feeding in elsewhere:
                feeding.result()
        self.accesses += count

    def finish(self, **fields: Any) -> Profile:
        """The profile, with any other `fields` of it. No accesses may follow."""
        self._helpers.shutdown()
        with _engine_limits():
            drained = {size: _drain(engine) for size, engine in self._engines.items()}
        misses = drained[CACHE_LINE_SIZE][1] if CACHE_LINE_SIZE in drained else ()
        return Profile({size: histogram for size, (histogram, _) in drained.items()}, misses, **fields)


def _new_engine(line_size: int, free_pages: int) -> _native.Engine:
    return _native.Engine(int(line_size).bit_length() - 1, free_pages, _native.HAS_AVX2)


def _drain(engine: _native.Engine) -> tuple[Histogram, tuple[int, ...]]:
    cold, used, cache_misses = engine.close()
    distances, counts = np.empty(used, np.int64), np.empty(used, np.int64)
    engine.drain(distances, counts)
    return Histogram(cold, distances, counts), cache_misses


@contextmanager
def _engine_limits() -> Iterator[None]:
    try:
        yield
    except OverflowError:
        raise InputError(
            f"more than {_native.MAX_KEYS:,} distinct addresses, which is the limit. Use a smaller input."
        ) from None
    except MemoryError:
        raise Fault("out of memory: reuse distances need 10 to 50 bytes per distinct address") from None


def _slices(array: NDArray[Any]) -> Iterator[slice]:
    return (slice(start, start + SLICE_LENGTH) for start in range(0, len(array), SLICE_LENGTH))


def _words(array: NDArray[Any]) -> NDArray[Any]:
    """Contiguous 64-bit words, which differ exactly where the integers of `array` do."""
    return np.ascontiguousarray(array, np.uint64 if array.dtype.kind == "u" else np.int64)


def _integers(values: ArrayLike, name: str) -> NDArray[Any]:
    if np.ma.is_masked(values):
        raise InputError(f"{name} must be integers, but some are masked")
    try:
        array = np.asarray(values)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} must be a one-dimensional sequence of integers: {error}") from None
    if array.ndim != 1:
        found = f"{array.ndim}-dimensional" if array.ndim else f"a {type(values).__name__}"
        raise InputError(f"{name} must be a one-dimensional sequence of integers, not {found}")
    if array.dtype.kind in "iu":
        return array
    if not len(array):
        return np.zeros(0, np.int64)
    # NumPy makes floats, and loses bits, of a list that has integers on both sides of 2^63.
    if array.dtype == object or (array.dtype.kind == "f" and not hasattr(values, "dtype")):
        return _from_objects(np.asarray(values, object), name)
    raise InputError(f"{name} must be integers, not {array.dtype}")


def _from_objects(items: NDArray[Any], name: str) -> NDArray[Any]:
    for index, item in enumerate(items):
        if not isinstance(item, Integral) or isinstance(item, bool):
            raise InputError(f"{name} must be integers, but item {index} is {item!r:.40}")
    numbers = [int(item) for item in items]
    try:
        return np.array(numbers, np.int64 if min(numbers) < 0 else np.uint64)
    except OverflowError:
        raise InputError(f"{name} must all fit in 64 bits, either signed or unsigned") from None


def _access_sizes(sizes: ArrayLike, count: int) -> NDArray[np.uint32]:
    array = _integers(sizes, "sizes")
    if len(array) != count:
        raise InputError(f"there are {count} addresses but {len(array)} sizes")
    if count and not 0 <= int(array.min()) <= int(array.max()) <= _native.MAX_ACCESS_BYTES:
        raise InputError(f"sizes must be from 0 to {_native.MAX_ACCESS_BYTES} bytes")
    return np.ascontiguousarray(array, np.uint32)
