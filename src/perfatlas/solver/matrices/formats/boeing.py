"""Harwell-Boeing and Rutherford-Boeing: compressed columns in Fortran's fixed-width fields."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from perfatlas.solver.matrices.formats.containers import Content
from perfatlas.solver.matrices.formats.entries import Values, assemble, bad_index, check_limits, join_complex
from perfatlas.solver.matrices.formats.fortran import D_AS_E, to_float

HEADER = re.compile(
    rb"[^\n]*\n(?P<cards>(?:[ \t]*+\d{1,14}+){4,5})[ \t]*\n"
    rb"[ \t]*(?P<type>[rcpiq][suhzr][ae])(?P<sizes>(?:[ \t]+\d{1,14}){3,4})[ \t]*\n(?P<formats>[ \t]*\(.*)\n",
    re.IGNORECASE,
)
# Such as (16I5), (1P,4D20.12), (1P5E16.8) and (3(1X,E24.16)), without blanks.
FORMAT = re.compile(
    r"\((?:(?P<scale>-?\d)P,?)?(?P<count>[1-9]\d{0,3})?(?:\((?:(?P<gap>\d)X,)?(?:(?P<inner>-?\d)P,?)?)?"
    r"(?P<letter>ES|EN|[IEDFG])(?P<width>[1-9]\d{0,2})(?:\.(?P<decimals>\d{1,2}))?(?:E\d)?\){1,2}"
)
BRACKETED = re.compile(r"\((?:[^()]|\([^()]*\))*\)")
SYMMETRIES = {"u": "general", "r": "general", "s": "symmetric", "z": "skew-symmetric", "h": "hermitian"}
FORMATS_LINE = 4


@dataclass(frozen=True)
class _Format:
    per_line: int
    width: int
    decimals: int
    """Fortran puts a missing decimal point this many digits from the right."""
    scale: int
    """Fortran divides a number without an exponent by ten to this power."""


def recognises(content: Content) -> bool:
    return HEADER.match(content.data) is not None


class _Cards:
    """The file's lines, read one block of numbers after another."""

    def __init__(self, content: Content) -> None:
        header = HEADER.match(content.data)
        assert header is not None
        self.content = content
        self.lines = content.data.rstrip().split(b"\n")
        self.type = header["type"].decode().lower()
        rows, columns, self.entries = map(int, header["sizes"].split()[:3])
        self.shape = (rows, columns)
        self.formats = BRACKETED.findall(header["formats"].decode("latin-1").replace(" ", "").upper())
        self.has_rhs = any(map(int, header["cards"].split()[4:]))
        self.next_line = FORMATS_LINE + self.has_rhs

    def _format(self, position: int, what: str) -> _Format:
        text = self.formats[position] if self.formats[position:] else ""
        if not (found := FORMAT.fullmatch(text)):
            raise self.content.error(f"cannot read the Fortran format '{text}' of the {what}.", FORMATS_LINE)
        real = found["letter"] != "I"
        return _Format(
            per_line=int(found["count"] or 1),
            width=int(found["width"]) + int(found["gap"] or 0),
            decimals=int(found["decimals"] or 0) * real,
            scale=int(found["inner"] or found["scale"] or 0) * real,
        )

    def block(self, position: int, count: int, what: str) -> Values:
        """The next `count` numbers, in the format that the header lists at `position`."""
        layout, first = self._format(position, what), self.next_line
        self.next_line += -(-count // layout.per_line)
        if self.next_line > len(self.lines):
            raise self.content.error(f"the file ends before its {count} {what} do. Is it cut short?")
        lines = self.lines[first : self.next_line]
        text = b" ".join(lines).translate(D_AS_E)
        # Blanks are trusted before widths, because some writers' fields are not as wide as they declare.
        if len(fields := text.split()) == count:
            plain = not layout.scale and (not layout.decimals or text.count(b".") == count)
            with suppress(ValueError):
                if plain and b"_" not in text:
                    return np.array([float(field) for field in fields])
        if len(fields) != count or None in map(to_float, fields):
            starts = range(0, layout.per_line * layout.width, layout.width)
            fields = [line[start : start + layout.width] for line in lines for start in starts][:count]
        return np.array(
            [self._number(field, layout, first + 1 + i // layout.per_line) for i, field in enumerate(fields)]
        )

    def _number(self, field: bytes, layout: _Format, line: int) -> float:
        # Old compilers wrote a blank for an exponent's plus sign; any other inner blank is damage.
        token = re.sub(rb"(?<=[EeDd]) (?=\d)", b"+", field.strip())
        shown = token.decode(errors="replace")
        if (value := to_float(token)) is None:
            raise self.content.error(f"'{shown}' is not a number." if token else "a number is missing.", line)
        if layout.decimals and b"." not in token and value and np.isfinite(value):
            cause = f"'{shown}' is ambiguous: Fortran would divide it by 1e{layout.decimals}. Add its point."
            raise self.content.error(cause, line)
        has_exponent = re.search(rb".[EeDd+-]", token)
        return value if has_exponent else value / 10.0**layout.scale

    def values(self, position: int, count: int, what: str) -> Values:
        if self.type[0] == "c":
            return join_complex(self.block(position, 2 * count, what))
        return self.block(position, count, what)

    def matrix(self) -> sparse.csr_array:
        content = self.content
        if self.type[2] == "e":
            raise content.error("this is an elemental (unassembled) matrix. Assemble it first.")
        if self.type[0] == "q":
            raise content.error("this file holds a pattern whose values are in another file.")
        check_limits(content, self.shape, self.entries)
        pointers = self.block(0, self.shape[1] + 1, "column pointers")
        rising = not bad_index(pointers, self.entries + 1, "") and (np.diff(pointers) >= 0).all()
        if not rising or pointers[0] != 1 or pointers[-1] != self.entries + 1:
            raise content.error(f"the column pointers do not rise from 1 to {self.entries + 1}.")
        rows = self.block(1, self.entries, "row indices")
        if bad := bad_index(rows, self.shape[0], "row"):
            raise content.error(f"entry {bad[0] + 1}: {bad[1]}")
        values = None if self.type[0] == "p" else self.values(2, self.entries, "values")
        columns = np.repeat(np.arange(self.shape[1]), np.diff(pointers).astype(np.int64))
        return assemble(content, self.shape, rows - 1, columns, values, SYMMETRIES[self.type[1]])


def read(content: Content) -> sparse.csr_array:
    return _Cards(content).matrix()


def read_rhs(content: Content) -> Values:
    """The right-hand sides that follow the matrix, as columns."""
    cards = _Cards(content)
    cards.matrix()
    kind = re.match(rb"\s*F[A-Z ]{0,2}\s*(\d{1,9})", cards.lines[FORMATS_LINE].upper())
    if not cards.has_rhs or not kind:
        raise content.error("this file holds a matrix, and no right-hand side in full storage.")
    count, rows = int(kind.group(1)), cards.shape[0]
    return cards.values(-1, count * rows, "right-hand sides").reshape(count, rows).T
