"""Writes a solution vector, to full precision, in the format that the file's suffix names."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from perfatlas.core.files import atomic_file

DIGITS = "%.17g"


def _market(file: BinaryIO, x: np.ndarray) -> None:
    np.savetxt(file, x, DIGITS, header=f"%%MatrixMarket matrix array real general\n{len(x)} 1", comments="")


def _matlab(file: BinaryIO, x: np.ndarray) -> None:
    from scipy.io import savemat  # slow to import

    savemat(file, {"x": x}, oned_as="column")


def _text(file: BinaryIO, x: np.ndarray) -> None:
    np.savetxt(file, x, DIGITS)


WRITERS: dict[str, Callable[..., None]] = {
    ".mtx": _market,
    ".mm": _market,
    ".mat": _matlab,
    ".npy": np.save,
    ".npz": lambda file, x: np.savez(file, x=x),
}


def write_solution(path: Path, x: np.ndarray) -> None:
    """Any suffix but those of WRITERS gives text with a value a line."""
    with atomic_file(path) as partial, partial.open("wb") as file:
        WRITERS.get(path.suffix.lower(), _text)(file, x)
