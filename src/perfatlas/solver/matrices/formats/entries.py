"""From a file's list of entries to a matrix: limits, symmetry and repeated entries, for every format."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from perfatlas.solver.matrices.formats.containers import Content

MAX_DIMENSION = 100_000_000
MAX_ENTRIES = 500_000_000

Values = NDArray[Any]
# How the entry at (j, i) follows from the one at (i, j).
MIRRORS: dict[str, Callable[[Values], Values]] = {
    "symmetric": np.positive,
    "skew-symmetric": np.negative,
    "hermitian": np.conjugate,
}


def check_limits(content: Content, shape: tuple[int, int], entries: int) -> None:
    if max(shape) > MAX_DIMENSION or entries > MAX_ENTRIES:
        raise content.error(
            f"a {shape[0]:,} × {shape[1]:,} matrix with {entries:,} entries is beyond the limit of "
            f"{MAX_DIMENSION:,} rows or columns and {MAX_ENTRIES:,} entries."
        )


def bad_index(indices: Values, size: int, axis: str) -> tuple[int, str] | None:
    """The position of the first of the one-based `indices` that is not valid, and why it isn't."""
    wrong = np.flatnonzero(~((indices >= 1) & (indices <= size) & (indices == np.floor(indices))))
    if not wrong.size:
        return None
    index = indices[wrong[0]]
    hint = " Indices in this format start at 1, and this file's seem to start at 0." if index == 0 else ""
    return int(wrong[0]), f"{axis} index {index:.15g} is not a whole number from 1 to {size}.{hint}"


def join_complex(pairs: Values) -> Values:
    """Complex numbers from their parts side by side. Arithmetic would turn an infinite part into NaN."""
    return np.ascontiguousarray(pairs, dtype=np.float64).view(np.complex128).ravel()


def assemble(
    content: Content,
    shape: tuple[int, int],
    rows: Values,
    columns: Values,
    values: Values | None,
    symmetry: str = "general",
) -> sparse.csr_array:
    """The matrix with these valid zero-based entries. Without `values`, each entry is 1."""
    data = np.ones(len(rows)) if values is None else values
    indices = (rows.astype(np.int32), columns.astype(np.int32))
    matrix = sparse.coo_array((data, indices), shape=shape).tocsr()
    if values is None:
        matrix.data[:] = 1
    elif repeated := len(rows) - matrix.nnz:
        message = f"{content.place}: {repeated} entries repeat an earlier position; their values were added."
        warnings.warn(message, stacklevel=2)
    return matrix if symmetry == "general" else _mirrored(content, matrix.tocoo(), symmetry)


def _mirrored(content: Content, half: sparse.coo_array, symmetry: str) -> sparse.csr_array:
    if half.shape[0] != half.shape[1]:
        raise content.error(f"a {half.shape[0]} × {half.shape[1]} matrix cannot be {symmetry}.")
    rows, columns, values = half.row, half.col, half.data
    missing = rows != columns
    if symmetry == "skew-symmetric" and values[~missing].any():
        raise content.error("it is declared skew-symmetric, but its diagonal is not zero.")
    if (rows < columns).any() and (rows > columns).any():
        missing &= ~_listed_twice(content, half, symmetry)
    data = np.concatenate([values, MIRRORS[symmetry](values[missing])])
    indices = (np.concatenate([rows, columns[missing]]), np.concatenate([columns, rows[missing]]))
    return sparse.coo_array((data, indices), shape=half.shape).tocsr()


def _listed_twice(content: Content, half: sparse.coo_array, symmetry: str) -> NDArray[np.bool_]:
    """Which entries, sorted by position, have their mirror image in the file too. The two must agree."""
    rows, columns = half.row.astype(np.int64), half.col.astype(np.int64)
    positions, mirrored = rows * half.shape[0] + columns, columns * half.shape[0] + rows
    partner = np.searchsorted(positions, mirrored).clip(max=half.nnz - 1)
    twice = (positions[partner] == mirrored) & (rows != columns)
    differing = np.flatnonzero(twice & (half.data[partner] != MIRRORS[symmetry](half.data)))
    if differing.size:
        i, j = rows[differing[0]] + 1, columns[differing[0]] + 1
        raise content.error(
            f"it is declared {symmetry}, but entries ({i}, {j}) and ({j}, {i}) contradict that. "
            "Declare it general, or list one triangle only."
        )
    if twice.any():
        message = f"{content.place}: declared {symmetry}, but lists both triangles; each entry was read once."
        warnings.warn(message, stacklevel=2)
    return twice
