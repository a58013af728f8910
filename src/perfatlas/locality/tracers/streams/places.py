"""Naming a process's sites and owners, and answering its questions about code. See `tools/places.h`."""

import mmap
import os
import re
import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from perfatlas.locality.engine.receiver import Place, PlaceNames, Process
from perfatlas.locality.tracers.streams.symbols import Binaries, Binary, SourceLine, bare_name

SITE = struct.Struct("<Q8x")
OWNER = struct.Struct("<9Q")
ANSWER = struct.Struct("<3Q")
OTHER, STACK, HEAP, GLOBAL, STATICS = range(5)
ANSWER_CODE, ANSWER_GLOBAL, ANSWER_STATICS = range(3)
PROBE_FUNCTION, SIZE_FIRST, SIZE_SECOND, CALLOC, POSIX_MEMALIGN = 4, 8, 16, 32, 64
ALLOCATORS = {
    **dict.fromkeys(["malloc", "valloc", "pvalloc"], SIZE_FIRST),
    **dict.fromkeys(["realloc", "memalign", "aligned_alloc", "mmap", "mmap64"], SIZE_SECOND),
    **{"calloc": CALLOC, "posix_memalign": POSIX_MEMALIGN},
    **{
        f"operator new{array}(unsigned long{alignment}{nothrow})": SIZE_FIRST
        for array in ("", "[]")
        for alignment in ("", ", std::align_val_t")
        for nothrow in ("", ", std::nothrow_t const&")
    },
}
# Code that allocates on behalf of its caller.
RUNTIME_LIBRARY = re.compile(r"(ld-|lib(c|stdc\+\+|c\+\+|gfortran|gomp|omp)[.-])")
SYSTEM_HEADER = re.compile(r"^/usr/include/|/include/c\+\+/|/lib/(gcc|clang)/")
ALLOCATING_FUNCTION = re.compile(r"^(std|__gnu_cxx)::|(alloc|memalign|\ballocate)$", re.IGNORECASE)
MAPS_LINE = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) \S+ ([0-9a-f]+) \S+ \d+ *(.*)$", re.MULTILINE)


class _Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    path: str


class _Address(NamedTuple):
    """Within a file, or in code that the program has made itself."""

    binary: Binary | None
    address: int


class Places(PlaceNames):
    """Those of one process. Each address is read against the mappings at the time when it was sent."""

    def __init__(self, process_id: int = 0, binaries: Binaries | None = None) -> None:
        self._process_id, self._binaries = process_id, Binaries() if binaries is None else binaries
        self._mappings = self._read_mappings() if process_id else []
        self._sites: list[tuple[list[_Mapping], int]] = []
        self._owners: list[tuple[list[_Mapping], tuple[int, ...]]] = []

    def _read_mappings(self) -> list[_Mapping]:
        with suppress(OSError):  # the process may have been killed
            text = os.fsdecode(Path(f"/proc/{self._process_id}/maps").read_bytes())
            return [
                _Mapping(int(start, 16), int(end, 16), int(offset, 16), path)
                for start, end, offset, path in MAPS_LINE.findall(text)
            ]
        return []

    def add_sites(self, rows: bytes) -> None:
        self._sites += [(self._mappings, address) for (address,) in SITE.iter_unpack(rows)]

    def add_owners(self, rows: bytes) -> None:
        self._owners += [(self._mappings, row) for row in OWNER.iter_unpack(rows)]

    # ---- Questions ----

    def answer(self, address: int, with_data: bool) -> bytes:
        """The range of code around `address`, the entries to watch in it, and the data of its file."""
        self._mappings = self._read_mappings()
        mapping = _mapping_at(self._mappings, address)
        binary, unloaded = self._in_file(self._mappings, address)
        probes: list[tuple[int, int, int]] = []
        data: list[tuple[int, int, int]] = []
        if binary:
            probes = [(PROBE_FUNCTION, entry, 0) for entry in self._binaries.entries(binary)]
        if binary and with_data:
            allocators = (symbol for symbol in binary.functions if symbol.name in ALLOCATORS)
            probes += [(ALLOCATORS[symbol.name], symbol.address, 0) for symbol in allocators]
            data = [(ANSWER_STATICS, segment.address, segment.size) for segment in binary.segments]
            data += [(ANSWER_GLOBAL, symbol.address, symbol.size) for symbol in binary.variables.values()]
        answers = [(ANSWER_CODE | len(probes) << 32, mapping.start, mapping.end - mapping.start)]
        answers += [(kind, start + address - unloaded, size) for kind, start, size in probes + data]
        return b"".join(ANSWER.pack(*answer) for answer in answers)

    def _in_file(self, mappings: list[_Mapping], address: int) -> _Address:
        """For an address of code."""
        mapping = _mapping_at(mappings, address)
        if mapping.path.startswith("/"):
            binary, offset = self._binaries[mapping.path], address - mapping.start + mapping.offset
            for segment in binary.segments:
                if segment.is_code and 0 <= offset - segment.offset < segment.size:
                    return _Address(binary, offset - segment.offset + segment.address)
        return _Address(None, address)

    # ---- Names ----

    def sites(self, numbers: Iterable[int]) -> list[Place]:
        addresses = [self._in_file(*self._sites[number]) for number in numbers]
        lines = _source_lines(addresses)
        return [_code_place(address, lines[address]) for address in addresses]

    def owners(self, numbers: Iterable[int]) -> list[Place]:
        rows = [self._owners[number] for number in numbers]
        callers = [
            [self._in_file(mappings, word) for word in words if word and kind == HEAP]
            for mappings, (kind, *words) in rows
        ]
        lines = _source_lines(address for addresses in callers for address in addresses)
        return [
            _heap_place(addresses, lines) if kind == HEAP else self._plain_place(kind, mappings, words)
            for (mappings, (kind, *words)), addresses in zip(rows, callers, strict=True)
        ]

    def _plain_place(self, kind: int, mappings: list[_Mapping], words: list[int]) -> Place:
        if kind == STACK:
            return Place("stack", "stack")
        code, variable, *_ = words
        binary, unloaded = self._in_file(mappings, code)
        if kind == OTHER or binary is None:
            return Place("other", "other")
        symbol = binary.variables.get(variable - code + unloaded) if kind == GLOBAL else None
        name = symbol.name if symbol else f"static data of {Path(binary.path).name}"
        return Place(name, "global", library=binary.path)


@dataclass(eq=False)
class TracedProcess(Process):
    """A process whose places are learnt from its stream."""

    places: Places = field(default_factory=Places, repr=False)


def _mapping_at(mappings: list[_Mapping], address: int) -> _Mapping:
    index = bisect_right(mappings, address, key=lambda mapping: mapping.start)
    if index and address < mappings[index - 1].end:
        return mappings[index - 1]
    page = address - address % mmap.PAGESIZE
    return _Mapping(page, page + mmap.PAGESIZE, 0, "")


def _source_lines(addresses: Iterable[_Address]) -> dict[_Address, list[SourceLine]]:
    lines: dict[_Address, list[SourceLine]] = {address: [] for address in addresses}
    by_binary: dict[Binary, list[int]] = {}
    for binary, address in sorted(lines, key=lambda address: address.address):
        if binary:
            by_binary.setdefault(binary, []).append(address)
    for binary, wanted in by_binary.items():
        lines |= {_Address(binary, at): found for at, found in binary.source_lines(wanted).items()}
    return lines


def _code_place(address: _Address, lines: list[SourceLine]) -> Place:
    """The innermost line and the function that it was compiled into, as Cachegrind gives them."""
    if address.binary is None:
        return Place("generated code")
    function = address.binary.function_at(address.address) or (lines[-1].function if lines else "")
    _, file, line = lines[0] if lines else ("", "", 0)
    return Place(
        function or Path(address.binary.path).name, "code", function, file, line, address.binary.path
    )


def _calls(callers: list[_Address], lines: dict[_Address, list[SourceLine]]) -> Iterator[Place]:
    for caller in callers:
        place = _code_place(caller, lines[caller])
        for function, file, line in lines[caller] or [SourceLine(place.function, "", 0)]:
            yield replace(place, function=function, file=file, line=line)


def _heap_place(callers: list[_Address], lines: dict[_Address, list[SourceLine]]) -> Place:
    """The innermost call that is the program's own, and not that of a container or of a wrapper of malloc."""

    def is_helper(call: Place) -> tuple[bool, bool]:
        is_system = RUNTIME_LIBRARY.match(Path(call.library).name) or SYSTEM_HEADER.search(call.file)
        return bool(is_system), bool(ALLOCATING_FUNCTION.search(bare_name(call.function)))

    call = min(_calls(callers, lines), key=is_helper, default=Place("unknown code"))
    where = f" ({Path(call.file).name}:{call.line})" if call.file else ""
    return replace(call, name=f"heap: {bare_name(call.function) or call.name}{where}", kind="heap")
