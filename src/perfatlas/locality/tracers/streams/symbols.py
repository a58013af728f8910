"""The symbols and source lines of programs and libraries, as binutils' nm and addr2line report them."""

import difflib
import os
import re
import struct
import subprocess
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from perfatlas.core.errors import Fault
from perfatlas.core.machine.children import run_child

PROGRAMS = ("nm", "addr2line")
LOOKUP_SECONDS = 3600
ELF_HEADER = struct.Struct("<4s28xQ14xHH")
PROGRAM_HEADER = struct.Struct("<IIQQ16xQ")
LOADED, EXECUTABLE = 1, 1
FUNCTION_KINDS, DATA_KINDS = "TtWw", "BbDdRrGgSsVvu"
SYMBOL_LINE = re.compile(r"^([0-9a-f]{16}) (?:([0-9a-f]{16}) )?(\w) ([^@\n]+)", re.MULTILINE)
FORTRAN_MODULE = re.compile(r"^__(\w+?)_MOD_")
INNERMOST_BRACKETS = re.compile(r"<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]")


class Symbol(NamedTuple):
    address: int
    size: int
    name: str


class Segment(NamedTuple):
    is_code: bool
    offset: int
    address: int
    size: int


class SourceLine(NamedTuple):
    function: str
    file: str
    line: int


def _output(command: list[str], text: str = "") -> str:
    """A file that binutils cannot read has no symbols."""
    plain = os.environ | {"LC_ALL": "C"}
    try:
        done = run_child(
            command, seconds=LOOKUP_SECONDS, environment=plain, data=text.encode(), errors_apart=True
        )
    except subprocess.TimeoutExpired:
        raise Fault(f"{command[0]} did not list the symbols within {LOOKUP_SECONDS} s.") from None
    return done.stdout.decode(errors="replace")


def bare_name(function: str) -> str:
    """Without result type, template arguments, parameters and the suffixes of the compiler's copies.

    >>> bare_name("void grid::fill<double>(int) const [clone .isra.0]"), bare_name("step.constprop.0")
    ('grid::fill', 'step')
    """
    count = 1
    while count:
        function, count = INNERMOST_BRACKETS.subn("", function)
    words = [word for word in function.split() if word not in ("const", "volatile", "&", "&&")]
    return words[-1].partition(".")[0].lstrip(":") if words else ""


def is_called(function: str, wanted: str) -> bool:
    """Whether a user would call this symbol `wanted`. Fortran adds an underscore, and ignores case."""
    if wanted.lower() not in function.lower() or ".cold" in function:
        return False
    name = bare_name(function)
    in_fortran = (
        name == f"{wanted.lower()}_" or name.endswith(f"::{wanted.lower()}") or name == wanted.lower()
    )
    return wanted in (function, name) or name.endswith(f"::{wanted}") or (in_fortran and "(" not in function)


class Binary:
    """An ELF file. Its addresses are those before loading."""

    def __init__(self, path: str) -> None:
        self.path = path

    @cached_property
    def segments(self) -> list[Segment]:
        try:
            with Path(self.path).open("rb") as file:
                magic, table, entry_bytes, count = ELF_HEADER.unpack(file.read(ELF_HEADER.size))
                if magic != b"\x7fELF":
                    return []
                file.seek(table)
                entries = [PROGRAM_HEADER.unpack_from(file.read(entry_bytes)) for _ in range(count)]
        except (OSError, struct.error):
            return []
        return [Segment(bool(flags & EXECUTABLE), *rest) for kind, flags, *rest in entries if kind == LOADED]

    @cached_property
    def _symbols(self) -> list[tuple[str, Symbol]]:
        command = ["nm", "--defined-only", "--print-size", "--demangle"]
        listing = _output([*command, self.path]) or _output([*command, "--dynamic", self.path])
        return [
            (kind, Symbol(int(address, 16), int(size or "0", 16), FORTRAN_MODULE.sub(r"\1::", name)))
            for address, size, kind, name in SYMBOL_LINE.findall(listing)
        ]

    def _of_kinds(self, kinds: str) -> list[Symbol]:
        """By address. Of several names for one, the plainest comes last."""
        symbols = (symbol for kind, symbol in self._symbols if kind in kinds)
        return sorted(symbols, key=lambda symbol: (symbol.address, bool(symbol.size), -len(symbol.name)))

    @cached_property
    def functions(self) -> list[Symbol]:
        return self._of_kinds(FUNCTION_KINDS)

    @cached_property
    def variables(self) -> dict[int, Symbol]:
        return {symbol.address: symbol for symbol in self._of_kinds(DATA_KINDS) if symbol.size}

    def function_at(self, address: int) -> str:
        index = bisect_right(self.functions, address, key=lambda symbol: symbol.address)
        found = self.functions[index - 1] if index else Symbol(0, 0, "")
        return found.name if address < found.address + found.size else ""

    def source_lines(self, addresses: Iterable[int]) -> dict[int, list[SourceLine]]:
        """For each address its line, then the lines that it was inlined at; none if they are unknown."""
        command = ["addr2line", "--addresses", "--functions", "--demangle", "--inlines", "-e", self.path]
        listing = _output(command, "".join(f"{address:x}\n" for address in addresses))
        found = {}
        for address, frames in re.findall(r"^0x([0-9a-f]+)\n((?:(?!0x).*\n)*)", listing, re.MULTILINE):
            places = re.findall(r"^(.*)\n(.*):([1-9]\d*)(?: \(discriminator \d+\))?$", frames, re.MULTILINE)
            found[int(address, 16)] = [
                SourceLine(function, os.path.normpath(file), int(line)) for function, file, line in places
            ]
        return found


class Binaries(dict[str, Binary]):
    """The files of one run by path, each read once for all its processes."""

    def __init__(self, function: str = "") -> None:
        self.function, self.has_function = function, False

    def __missing__(self, path: str) -> Binary:
        self[path] = Binary(path)
        return self[path]

    def entries(self, binary: Binary) -> set[int]:
        """Where the counted function begins in `binary`."""
        wanted = FORTRAN_MODULE.sub(r"\1::", self.function)
        if wanted.startswith("_Z"):
            wanted = _output(["c++filt", wanted]).strip()
        found = (
            {symbol.address for symbol in binary.functions if is_called(symbol.name, wanted)}
            if wanted
            else set()
        )
        self.has_function |= bool(found)
        return found

    def nearest_function(self) -> str:
        """A sentence that offers a name like the one that was not found, or nothing."""
        start = self.function[:2].lower()
        likely = (symbol.name for binary in self.values() for symbol in binary.functions)
        names = {bare_name(name) for name in likely if start in name.lower()}
        nearest = difflib.get_close_matches(self.function, names, n=1, cutoff=0.8)
        return f"Did you mean '{nearest[0]}'? " if nearest else ""
