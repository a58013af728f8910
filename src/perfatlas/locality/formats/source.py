"""What every format's reader works from, and what it yields."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from perfatlas.core.errors import InputError
from perfatlas.core.reading.streams import ByteStream

Accesses = tuple[NDArray[np.uint64], NDArray[np.uint32]]
"""Start addresses, and sizes in bytes."""


@dataclass
class Reading:
    """One reading of a trace: its bytes, and what has been learned of it."""

    stream: ByteStream
    format: str = ""
    skipped_lines: int = 0
    warnings: list[str] = field(default_factory=list)

    def error(self, cause: str, place: str = "") -> InputError:
        return self.stream.error(cause, place)

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        warnings.warn(f"{self.stream.place}: {message}", stacklevel=2)


@dataclass(frozen=True)
class TraceFormat:
    name: str
    fit: Callable[[bytes], float]
    """How well the start of a file fits: the lines that do, or infinity for a binary format's mark."""
    read: Callable[[Reading], Iterator[Accesses]]
