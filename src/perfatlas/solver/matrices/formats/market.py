"""Matrix Market, in its coordinate and array forms."""

import io
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse

from perfatlas.solver.matrices.formats.containers import Content
from perfatlas.solver.matrices.formats.entries import (
    MIRRORS,
    Values,
    assemble,
    bad_index,
    check_limits,
    join_complex,
)
from perfatlas.solver.matrices.formats.fortran import D_AS_E, to_float, with_plain_exponents

BANNER = re.compile(
    rb"^[ \t]*%{1,2}[ \t]*MatrixMarket[ \t]+(?:matrix|vector)\b.*", re.IGNORECASE | re.MULTILINE
)
SIZE_LINE = re.compile(rb"^[ \t]*([^%\s][^%\n]*).*", re.MULTILINE)
BANNER_WITHIN_BYTES = 4096
VALUE_COLUMNS = {"real": 1, "double": 1, "integer": 1, "unsigned-integer": 1, "complex": 2, "pattern": 0}
BANNER_WORDS = (("coordinate", "array"), tuple(VALUE_COLUMNS), ("general", *MIRRORS))


@dataclass(frozen=True)
class _Header:
    coordinate: bool
    field: str
    symmetry: str
    shape: tuple[int, int]
    entries: int
    index_columns: int
    end: int
    """The offset of the entries."""


def recognises(content: Content) -> bool:
    return BANNER.search(content.data, 0, BANNER_WITHIN_BYTES) is not None


def _line_at(content: Content, offset: int) -> int:
    return content.data.count(b"\n", 0, offset) + 1


def _read_header(content: Content) -> _Header:
    banner = BANNER.search(content.data, 0, BANNER_WITHIN_BYTES)
    assert banner is not None
    kind, *words = banner.group().decode("latin-1").lower().partition("matrixmarket")[2].split()
    if len(words) != len(BANNER_WORDS):
        cause = "the banner must read like '%%MatrixMarket matrix coordinate real general'."
        raise content.error(cause, _line_at(content, banner.start()))
    for word, valid in zip(words, BANNER_WORDS, strict=True):
        if word not in valid:
            cause = f"the banner has '{word[:40]}' in place of one of: {', '.join(valid)}."
            raise content.error(cause, _line_at(content, banner.start()))
    coordinate, field, symmetry = words[0] == "coordinate", words[1], words[2]
    if field == "pattern" and not coordinate:
        raise content.error("an array cannot be a pattern.", _line_at(content, banner.start()))
    if not (line := SIZE_LINE.search(content.data, banner.end())):
        raise content.error("the file ends before the line that gives the matrix's size.")
    axes = ["rows"] if kind == "vector" else ["rows", "columns"]
    expected, tokens = axes + ["entries"] * coordinate, line.group(1).split()
    if len(tokens) != len(expected) or not all(token.isdigit() and len(token) < 20 for token in tokens):
        cause = f"expected the numbers of {', '.join(expected)}, but found '{_shown(line.group())}'."
        raise content.error(cause, _line_at(content, line.start()))
    shape = (int(tokens[0]), int(tokens[1]) if kind == "matrix" else 1)
    entries = int(tokens[-1]) if coordinate else _array_entries(shape, symmetry)
    check_limits(content, shape, entries)
    return _Header(coordinate, field, symmetry, shape, entries, len(axes) * coordinate, line.end())


def _array_entries(shape: tuple[int, int], symmetry: str) -> int:
    if symmetry == "general":
        return shape[0] * shape[1]
    return shape[0] * (shape[0] + (-1 if symmetry == "skew-symmetric" else 1)) // 2


def _shown(text: bytes) -> str:
    return text.strip()[:60].decode(errors="replace")


def _entry_lines(content: Content, header: _Header) -> Iterator[tuple[int, list[bytes]]]:
    lines = io.BytesIO(content.data)
    lines.seek(header.end)
    for number, line in enumerate(lines, start=_line_at(content, header.end)):
        if tokens := line.partition(b"%")[0].split():
            yield number, tokens


def _load(body: bytes, width: int) -> Values:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "loadtxt: input contained no data")
        table = np.loadtxt(io.BytesIO(body), comments="%", ndmin=2, encoding="latin-1")
    if table.size and table.shape[1] != width:
        raise ValueError("the lines have another width")
    return table.reshape(-1, width)


def _read_table(content: Content, header: _Header) -> Values:
    """A row of numbers for each entry. Lines are looked at one by one only to say which is wrong."""
    width = header.index_columns + VALUE_COLUMNS[header.field]
    with suppress(ValueError):
        return _load(content.data[header.end :].translate(D_AS_E), width)
    with suppress(ValueError):
        return _load(with_plain_exponents(content.data[header.end :]), width)
    for number, tokens in _entry_lines(content, header):
        if len(tokens) != width:
            found = f"'{_shown(b' '.join(tokens))}' has {len(tokens)}"
            lacking = " Its value is missing." if len(tokens) == header.index_columns else ""
            raise content.error(f"a {header.field} entry has {width} numbers, but {found}.{lacking}", number)
        for token in tokens:
            if to_float(token) is None:
                hint = " Matrix Market needs decimal points." if b"," in token else ""
                raise content.error(f"'{_shown(token)}' is not a number.{hint}", number)
    raise content.error("its entries are not lines of numbers.")


def _refuse_overflow(content: Content, header: _Header) -> None:
    """An infinity is read only where the file spells one."""
    for number, tokens in _entry_lines(content, header):
        for token in tokens:
            if b"inf" not in token.lower() and math.isinf(to_float(token) or 0):
                raise content.error(f"'{_shown(token)}' is too large for double precision.", number)


def _array_positions(header: _Header) -> tuple[Values, Values]:
    """An array lists its columns in turn; with a symmetry, from the diagonal down."""
    if header.symmetry == "general":
        columns, rows = np.divmod(np.arange(header.entries), max(header.shape[0], 1))
    else:
        columns, rows = np.triu_indices(header.shape[0], k=int(header.symmetry == "skew-symmetric"))
    return rows, columns


def read(content: Content) -> sparse.csr_array:
    header = _read_header(content)
    if header.symmetry != "general" and header.shape[0] != header.shape[1]:
        raise content.error(f"a {header.shape[0]} × {header.shape[1]} matrix cannot be {header.symmetry}.")
    table = _read_table(content, header)
    if len(table) != header.entries:
        hint = " Is it cut short?" if len(table) < header.entries else ""
        raise content.error(f"the header promises {header.entries} entries, but {len(table)} follow.{hint}")
    numbers = table[:, header.index_columns :]
    if np.isinf(numbers).any():
        _refuse_overflow(content, header)
    values = join_complex(numbers) if header.field == "complex" else numbers.ravel()
    if not header.coordinate:
        rows, columns = _array_positions(header)
        kept = values != 0
        return assemble(content, header.shape, rows[kept], columns[kept], values[kept], header.symmetry)
    rows, columns = table[:, 0], table[:, 1] if header.index_columns == 2 else np.ones(len(table))
    for indices, size, axis in zip((rows, columns), header.shape, ("row", "column"), strict=True):
        if bad := bad_index(indices, size, axis):
            raise content.error(bad[1], next(islice(_entry_lines(content, header), bad[0], None), (0,))[0])
    given = None if header.field == "pattern" else values
    return assemble(content, header.shape, rows - 1, columns - 1, given, header.symmetry)
