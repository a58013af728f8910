"""Lines of a row, a column and a value, with no banner: plain triplets, and hypre's IJ files."""

import re
import warnings

import numpy as np
from scipy import sparse

from perfatlas.core.reading.streams import BLOCK_BYTES, ByteStream
from perfatlas.solver.matrices.formats import lines
from perfatlas.solver.matrices.formats.entries import MAX_ENTRIES, Values, assemble, check_limits
from perfatlas.solver.matrices.formats.fortran import to_float

DATA_LINE = re.compile(rb"^[ \t]*([^%#\s,;][^%#\n]*|[,;].*[^\s,;].*)", re.MULTILINE)
COMMAS = bytes.maketrans(b',"', b"  ")
SEMICOLONS = bytes.maketrans(b';",', b"  .")
BANNER = "'%%MatrixMarket matrix coordinate real general'"


def _start(head: bytes) -> tuple[list[re.Match[bytes]], bytes | None]:
    """The first lines that hold something, and what turns their separators into blanks."""
    found = [line for _, line in zip(range(3), DATA_LINE.finditer(head), strict=False)]
    last = found[-1][1] if found else b""
    return found, SEMICOLONS if b";" in last else COMMAS if last.count(b",") > 1 else None


def _is_entry(tokens: list[bytes]) -> bool:
    numbers = [to_float(token.replace(b",", b".")) for token in tokens[:5]]
    return (
        3 <= len(tokens) <= 4
        and None not in numbers
        and all((n and n > 0 and n.is_integer()) or n == 0 for n in numbers[:2])
    )


def recognises(stream: ByteStream) -> bool:
    found, blanks = _start(stream.peek(BLOCK_BYTES))
    return bool(found) and all(
        _is_entry(line[1].translate(blanks).split()) for line in found[len(found) > 1 :]
    )


def read(stream: ByteStream) -> sparse.csr_array:
    head = stream.peek(BLOCK_BYTES)
    found, blanks = _start(head)
    first, width = found[0][1].translate(blanks).lower().split(), len(found[-1][1].translate(blanks).split())
    is_header = all(to_float(token) is None for token in first) and not _is_entry(first)
    ranges = list(map(int, first)) if len(first) == 4 > width and all(map(bytes.isdigit, first)) else None
    if is_header and (len(first) != width or (width == 4 and not first[3].startswith(b"im"))):
        raise stream.error(
            "its columns must be a row, a column and a value, or a real and an imaginary part."
        )
    start = found[0].end() if is_header or ranges else 0
    body = stream.skip(start)
    body = ByteStream((block.translate(blanks) for block in body.blocks), stream.place) if blanks else body
    shape = lines.EntryShape(2, width - 2, lowest=0)
    entries = lines.read_entries(body, shape, MAX_ENTRIES, head.count(b"\n", 0, start) + 1)
    lines.refuse_rest(entries, shape, "listed")
    rows, columns, values = entries[:3]
    assert values is not None
    if is_header and first[0].startswith((b"col", b"j")):
        rows, columns = columns, rows
    size = None
    if ranges:
        size = _hypre_size(stream, ranges, rows, columns)
    elif (
        not is_header
        and len(first) == 3
        and all(map(bytes.isdigit, first))
        and _is_size_line(stream, rows, columns, values)
    ):
        size = int(rows[0]), int(columns[0])
        rows, columns, values = rows[1:], columns[1:], values[1:]
    base = ranges[0] if ranges else int(min(rows.min(), columns.min(), 1))
    rows, columns = rows - base, columns - base
    if size and (rows.max() >= size[0] or columns.max() >= size[1]):
        raise stream.error(
            f"it has indices of 0 and of {max(size)}, which a size of {size[0]} × {size[1]} cannot both have."
        )
    size = size or (int(rows.max()) + 1, int(columns.max()) + 1)
    check_limits(stream.place, size, len(rows))
    _doubt(stream, size, rows, columns, width)
    return assemble(stream.place, size, rows, columns, values)


def _hypre_size(stream: ByteStream, ranges: list[int], rows: Values, columns: Values) -> tuple[int, int]:
    """The first line gives the first and last row and column that one process holds."""
    top, bottom, left, right = ranges
    inside = top <= rows.min() <= rows.max() <= bottom and left <= columns.min() <= columns.max() <= right
    if top > 1 or left != top or not inside:
        raise stream.error(
            "this is one process's part of a hypre IJ matrix. Join the parts without their first lines: "
            "tail -qn +2 NAME.0* > matrix.txt"
        )
    return bottom - top + 1, right - left + 1


def _is_size_line(stream: ByteStream, rows: Values, columns: Values, values: Values) -> bool:
    """Whether the first line, of three whole numbers, is that of a Matrix Market file without its banner."""
    if len(rows) < 2 or rows[0] < rows.max() or columns[0] < columns.max():
        return False
    if values[0] == len(values) - 1:
        return True
    comes_again = ((rows[1:] == rows[0]) & (columns[1:] == columns[0])).any()
    if comes_again or values[0] >= len(values) > 2:
        raise stream.error(
            f"if its first line gives the size, it promises {values[0]:.0f} entries, but {len(values) - 1} "
            "follow. "
            f"If that line is an entry, move it to the end."
        )
    return False


def _doubt(stream: ByteStream, size: tuple[int, int], rows: Values, columns: Values, width: int) -> None:
    counts = size[0] != size[1] and (np.diff(rows) == 1).all()
    if (len(rows) == width < max(size)) or (width == 4 and counts):
        raise stream.error(
            f"it may be a list of entries, or a table of another kind. Give it the banner {BANNER} and a "
            "line of sizes."
        )
    if (rows < columns).any() != (rows > columns).any():
        warnings.warn(
            f"{stream.place}: it lists one triangle only, and is read as triangular. If it is symmetric, "
            "give it "
            f"the banner {BANNER.replace('general', 'symmetric')} and a line of sizes.",
            stacklevel=2,
        )
