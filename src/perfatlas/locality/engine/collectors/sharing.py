"""Which lines several threads of a process touch."""

import numpy as np
from numpy.typing import NDArray

from perfatlas.locality.engine.results import Sharing


class SharingCounter:
    def __init__(self) -> None:
        self.counts = Sharing(0, 0)
        """Is complete after `close`."""
        self._lines: list[NDArray[np.uint64]] = []
        self._unmerged = 0

    def add(self, lines: NDArray[np.uint64]) -> None:
        """Takes one thread's distinct lines. Merging only once as many are new keeps many threads cheap."""
        self._lines.append(lines)
        self._unmerged += len(lines)
        if self._unmerged > self.counts.lines:
            self._merge()

    def close(self) -> None:
        if self._unmerged:
            self._merge()
        self._lines = []

    def _merge(self) -> None:
        """Afterwards a line stands twice if it is shared, and otherwise once."""
        lines, threads = np.unique(np.concatenate(self._lines), return_counts=True)
        self.counts = Sharing(len(lines), int(np.sum(threads > 1)))
        self._lines, self._unmerged = [np.repeat(lines, np.minimum(threads, 2))], 0
