"""The stream of one traced process, as `tools/stream.h` defines it."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from perfatlas.locality import _native
from perfatlas.locality.engine.trace_options import THINNING, TURN_INSTRUCTIONS, Sampling, TraceOptions

ANNOUNCE_PIPE = "announce"
SETTINGS_FILE = "settings"
PROCESS_ID = struct.Struct("<i")
HEADER = struct.Struct("<HHIQqQQ")
RECORD_BYTES = 8
LABEL_BYTES = 4
SLOT_RECORDS = 65536
SLOTS_IN_FLIGHT = 8
CONTROL_BYTES = 4096
SITES_OFFSET = SLOT_RECORDS * RECORD_BYTES
OWNERS_OFFSET = SITES_OFFSET + SLOT_RECORDS * LABEL_BYTES
SLOT_BYTES = OWNERS_OFFSET + SLOT_RECORDS * LABEL_BYTES
MAX_PAYLOAD_BYTES = 1 << 16
WHOLE_SHARE = 1 << 30


class Kind(IntEnum):
    START = 1
    ACCESSES = 2
    THREAD_END = 3
    EXEC = 4
    EXIT = 5
    PULSE = 6
    CODE = 7
    SITES = 8
    OWNERS = 9
    USE = 10
    THINNED = 11
    DOUBT = 12
    TALLIES = 20
    OWN = 21
    SCRIPT = 22


KINDS = frozenset(Kind)
WITH_RECORDS = frozenset({Kind.ACCESSES, Kind.THINNED})
WITH_PAYLOAD = frozenset({Kind.START, Kind.SITES, Kind.OWNERS, Kind.TALLIES, Kind.USE})


class GarbledStream(Exception):
    """The bytes are not frames: something other than the tool wrote to its pipe."""


class Frame(NamedTuple):
    kind: int
    slot: int
    length: int
    thread: int
    value: int
    clock: int
    window: int
    payload: bytes


def packed_settings(options: TraceOptions, reports_uses: bool) -> bytes:
    sampling = options.sampling or Sampling(1)
    numbers = [bool(options.function), options.markers, options.skip]
    numbers += [round(sampling.share * WHOLE_SHARE) if options.sampling else 0]
    numbers += [sampling.window, sampling.growth, sampling.seed % 2**64]
    numbers += [options.interval, options.max_intervals, TURN_INSTRUCTIONS * options.interleaved]
    is_labelled = options.sites or options.owners  # each is found with the help of the other
    numbers += [is_labelled, is_labelled, reports_uses]
    chosen = sum(place * THINNING**run for run, place in enumerate(sampling.chosen_places))
    numbers += [chosen, _native.HAS_AVX2]
    return struct.pack(f"<{len(numbers)}Q", *numbers)


class Decoder:
    """Makes frames of bytes that arrive in any pieces."""

    def __init__(self) -> None:
        self.last_kind: int | None = None
        self._pending = bytearray()

    @property
    def is_whole(self) -> bool:
        """Whether the stream may end here with nothing lost."""
        return self.last_kind in (Kind.EXIT, Kind.EXEC) and not self._pending

    def frames(self, data: bytes) -> Iterator[Frame]:
        """Those that `data` completes."""
        self._pending += data
        while len(self._pending) >= HEADER.size:
            kind, slot, length, *rest = HEADER.unpack_from(self._pending)
            most = MAX_PAYLOAD_BYTES if kind in WITH_PAYLOAD else SLOT_RECORDS if kind in WITH_RECORDS else 0
            if kind not in KINDS or length > most or (kind == Kind.START) != (self.last_kind is None):
                raise GarbledStream(f"a frame of kind {kind} and length {length}")
            end = HEADER.size + (length if kind in WITH_PAYLOAD else 0)
            if len(self._pending) < end:
                return
            frame = Frame._make((kind, slot, length, *rest, bytes(self._pending[HEADER.size : end])))
            del self._pending[:end]
            self.last_kind = kind
            yield frame
