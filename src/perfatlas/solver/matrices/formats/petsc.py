"""PETSc's binary files: big-endian matrices and vectors, one after another.

A file says neither how wide its integers are nor what its scalars are. The first class id shows the one, and
where an object ends shows the other.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from perfatlas.core.reading.streams import ByteStream
from perfatlas.solver.matrices.formats.containers import MAX_BYTES
from perfatlas.solver.matrices.formats.entries import Values, assemble, check_limits

VECTOR, MATRIX, DENSE = 1211214, 1211216, -1
CLASS_IDS = range(1211200, 1211300)
SCALARS = (">f8", ">c16", ">f4")


def _integer_bytes(head: bytes) -> int | None:
    return next((size for size in (4, 8) if int.from_bytes(head[:size]) in (VECTOR, MATRIX)), None)


def recognises(stream: ByteStream) -> bool:
    return _integer_bytes(stream.peek(8)) is not None


class _Objects:
    def __init__(self, stream: ByteStream) -> None:
        self._stream, self._width = stream, _integer_bytes(stream.peek(8)) or 4
        self._data, self._at = stream.whole(MAX_BYTES), 0

    def _take(self, kind: str, count: int) -> Values:
        if count < 0 or self._at + count * np.dtype(kind).itemsize > len(self._data):
            raise self._stream.error("this PETSc file ends before its numbers do. Is it cut short?")
        taken = np.frombuffer(self._data, kind, count, self._at)
        self._at += taken.nbytes
        return taken

    def _integers(self, count: int) -> Values:
        return self._take(f">i{self._width}", count)

    def _scalars(self, count: int) -> Values:
        ends = {kind: self._at + count * np.dtype(kind).itemsize for kind in SCALARS}
        followed = (
            kind
            for kind, end in ends.items()
            if int.from_bytes(self._data[end : end + self._width]) in CLASS_IDS
        )
        if kind := next(followed, None) or next(
            (kind for kind in ends if ends[kind] == len(self._data)), None
        ):
            values = self._take(kind, count)
            if kind != ">f4" or self._at < len(self._data) or not _are_doubles(values):
                with np.errstate(invalid="ignore"):
                    return values.astype(np.complex128 if kind == ">c16" else np.float64)
        raise self._stream.error("this PETSc file does not end where its values should. Is it cut short?")

    def _matrix(self) -> sparse.csr_array:
        rows, columns, count = self._integers(3).tolist()
        if min(rows, columns) < 0:
            raise self._stream.error(f"this PETSc file is damaged: its size is {rows} × {columns}.")
        check_limits(self._stream.place, (rows, columns), rows * columns if count == DENSE else count)
        if count == DENSE:
            return sparse.csr_array(self._scalars(rows * columns).reshape(rows, columns))
        lengths, indices = self._integers(rows), self._integers(count)
        if (
            ((lengths < 0) | (lengths > count)).any()
            or lengths.sum() != count
            or ((indices < 0) | (indices >= columns)).any()
        ):
            raise self._stream.error("this PETSc file is damaged: its indices do not fit its size.")
        row_indices = np.repeat(np.arange(rows, dtype=np.int32), lengths.astype(np.intp))
        return assemble(self._stream.place, (rows, columns), row_indices, indices, self._scalars(count))

    def __iter__(self) -> Iterator[Any]:
        while self._at < len(self._data) and (kind := self._integers(1)[0]) in (VECTOR, MATRIX):
            yield self._matrix() if kind == MATRIX else self._scalars(int(self._integers(1)[0]))


def _are_doubles(singles: Values) -> bool:
    """Whether these are the halves of doubles in a file that was cut just there. Every other is then wild."""
    low = np.abs(singles[1::2])
    return not ((low > 1e-20) & (low < 1e20)).any() or bool((~np.isfinite(low) | (low > 1e30)).any())


def read(stream: ByteStream) -> sparse.csr_array:
    for matrix in filter(sparse.issparse, _Objects(stream)):
        return matrix
    raise stream.error("this PETSc file holds vectors, and no matrix.")


def read_rhs(stream: ByteStream) -> Any:
    """The first vector, which by custom follows its matrix; or else a matrix that is not square."""
    found = list(_Objects(stream))
    for vector in (each for each in found if each.ndim == 1):
        return vector
    for matrix in (each for each in found if each.shape[0] != each.shape[1]):
        return matrix
    raise stream.error("this PETSc file holds a matrix, and no right-hand side.")
