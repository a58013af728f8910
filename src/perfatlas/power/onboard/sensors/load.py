"""How busy the CPUs are, and how much of that is one process and its descendants. It needs no privilege."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .system import file_text, system_paths

# Of a line of /proc/stat: user, nice, system, idle, iowait, irq, softirq and steal. Guests are within user.
STAT_FIELDS, IDLE_FIELDS = 8, slice(3, 5)
# Of /proc/PID/stat, after the name: its own ticks in user and kernel mode, and its ended children's.
TICK_FIELDS = slice(11, 15)


class Busy(NamedTuple):
    """Shares of all the CPUs' time, from 0 to 1."""

    utilisation: float
    process: float | None

    @property
    def share(self) -> float | None:
        """The process's part of the busy time."""
        return self.process and self.process / self.utilisation


def process_fields(process: int) -> list[str]:
    """Those of /proc/PID/stat from the state on; none if there is no such process."""
    return file_text(Path(f"/proc/{process}/stat")).rpartition(")")[2].split()


def _tree_ticks(process: int) -> int:
    ticks, waiting = 0, [process]
    while waiting:
        process = waiting.pop()
        ticks += sum(map(int, process_fields(process)[TICK_FIELDS]))
        with suppress(OSError):
            for task in Path(f"/proc/{process}/task").iterdir():
                waiting += map(int, file_text(task / "children").split())
    return ticks


class Load:
    """Each `step` covers the time since the one before. `cpus` are those to watch; the default is all."""

    def __init__(self, process: int | None = None, cpus: Sequence[int] = ()) -> None:
        self._file = [*system_paths("proc/stat"), Path("/proc/stat")][0]
        self._process, self._names = process, {f"cpu{cpu}" for cpu in cpus} or {"cpu"}
        listed = [line for line in file_text(self._file).splitlines() if line[:3] == "cpu" and line[3] != " "]
        self.cpus = len(cpus) or len(listed) or os.cpu_count() or 1
        self._before = self._read()

    def _read(self) -> tuple[float, int, int, int]:
        lines = (line.split() for line in file_text(self._file).splitlines() if line.startswith("cpu"))
        rows = [list(map(int, words[1 : STAT_FIELDS + 1])) for words in lines if words[0] in self._names]
        own = _tree_ticks(self._process) if self._process else 0
        return time.monotonic(), sum(map(sum, rows)), sum(sum(row[IDLE_FIELDS]) for row in rows), own

    def step(self) -> Busy:
        now = self._read()
        seconds, ticks, idle, own = (new - old for new, old in zip(now, self._before))
        self._before = now
        share = min(max(own / os.sysconf("SC_CLK_TCK") / max(seconds, 1e-6) / self.cpus, 0), 1)
        # The two accounts round to ticks apart, and the whole is never less than its part.
        utilisation = min(max(1 - idle / ticks if ticks > 0 else 0, share), 1)
        return Busy(utilisation, share if self._process else None)
