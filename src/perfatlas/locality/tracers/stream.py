"""Decoding the stream of one traced process. `tools/stream.h` defines it."""

import struct
from dataclasses import dataclass
from enum import IntEnum

ANNOUNCE_PIPE = "announce"
PROCESS_ID = struct.Struct("<i")
HEADER = struct.Struct("<HHIQ")
START = struct.Struct("<ii120s")
RECORD_BYTES = 8
FRAME_RECORDS = 32768


class Kind(IntEnum):
    START = 1
    ACCESSES = 2
    THREAD_END = 3
    EXEC = 4
    EXIT = 5


class GarbledStream(Exception):
    """The bytes are not frames: something other than the tool wrote to its pipe."""


@dataclass(frozen=True, eq=False)
class Process:
    """One program image. After exec, the same id belongs to another `Process`."""

    id: int
    program: str
    rank: int | None


@dataclass(frozen=True)
class Frame:
    kind: Kind
    thread: int
    payload: memoryview
    """Valid until the decoder is next written to."""


class Decoder:
    """Makes frames of bytes that arrive in any pieces. Read into `space()`, then call `advance`."""

    def __init__(self) -> None:
        self.process: Process | None = None
        self.last_kind: Kind | None = None
        self._header = memoryview(bytearray(HEADER.size))
        self._payload = memoryview(bytearray(0))
        self._open_frame: Frame | None = None
        self._filled = 0

    @property
    def is_whole(self) -> bool:
        """Whether the stream may end here with nothing lost."""
        return self.last_kind in (Kind.EXIT, Kind.EXEC) and self._open_frame is None and self._filled == 0

    def space(self) -> memoryview:
        return (self._open_frame.payload if self._open_frame else self._header)[self._filled :]

    def advance(self, count: int) -> Frame | None:
        """Take `count` more bytes. Returns the frame that they complete, if any."""
        self._filled += count
        if self._open_frame is None and not self.space():
            self._open_frame, self._filled = self._read_header(), 0
        if self._open_frame is None or self.space():
            return None
        frame, self._open_frame, self._filled = self._open_frame, None, 0
        self.last_kind = frame.kind
        if frame.kind is Kind.START:
            process, rank, name = START.unpack(frame.payload)
            program = name.partition(b"\0")[0].decode(errors="replace")
            program = "".join(mark if mark.isprintable() else "?" for mark in program)
            self.process = Process(process, program, rank if rank >= 0 else None)
        return frame

    def _read_header(self) -> Frame:
        kind, reserved, size, thread = HEADER.unpack(self._header)
        if kind == Kind.ACCESSES:
            fits = 0 < size <= FRAME_RECORDS * RECORD_BYTES and size % RECORD_BYTES == 0
        else:
            fits = kind in iter(Kind) and size == (START.size if kind == Kind.START else 0)
        if not fits or reserved or (kind == Kind.START) != (self.process is None):
            raise GarbledStream(f"a frame of kind {kind} and {size} bytes")
        if size > len(self._payload):
            self._payload = memoryview(bytearray(size))
        return Frame(Kind(kind), thread, self._payload[:size])
