import numpy as np
from numpy.typing import NDArray

_Indices = NDArray[np.int32]

def parse_entries(
    text: bytes | memoryview,
    index_columns: int,
    value_columns: int,
    lowest: int,
    highest: tuple[int, int],
    rows: _Indices,
    columns: _Indices,
    values: NDArray[np.float64],
    /,
) -> tuple[int, int, int]:
    """Parse whole lines up to the first that is no entry. Returns the bytes, lines and entries taken."""

def group_by_row(
    rows: _Indices, columns: _Indices, values: NDArray[np.inexact], pointers: _Indices, /
) -> None:
    """Put `columns` and `values` in the order of CSR, in place, and write `pointers`. `rows` is used up."""
