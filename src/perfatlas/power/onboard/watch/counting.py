"""Runs a program, and estimates its power as it goes.

The program is our own child, and perf attaches to it from another session. As perf's child it would lose its
exit status and its locale, and Ctrl-C or Ctrl-Z would end the counting before the program.
"""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..errors import BadInput, Unavailable
from ..model import CYCLES
from ..perf_text import Count, PerfParser
from ..sensors.counters import Perf
from ..sensors.events import TASK_CLOCK, Totals, event_key
from ..sensors.system import clock_files, clock_ghz
from .estimator import Estimate, Estimator

CANNOT_RUN_STATUS = 126
KILLED_STATUS = 128
# perf counts for as long as its own child lives, which is until we close its standard input.
WAITING_SCRIPT = "echo ready; read -r line; exit 0"


def prepare(estimator: Estimator, perf: Perf, command: Sequence[str]) -> None:
    """Raise now, before the program runs, whatever would leave the run without an estimate."""
    if not shutil.which(command[0]):
        raise BadInput(f"{command[0]}: no such program, or it is not executable.")
    columns = dict.fromkeys([*estimator.model.events, CYCLES])
    try:
        countable, trial = perf.probe({column: estimator.candidates(column)[0] for column in columns})
    except Unavailable:
        if estimator.model.events:
            raise
        countable, trial = {}, Totals({}, 100, user_only=False)  # a model without counters needs none
    estimator.choose_events(list(countable.values()), "perf on this machine")
    estimator.check_conditions(trial, not perf.system_wide, clock_ghz(clock_files()))


def run_live(
    estimator: Estimator,
    perf: Perf,
    command: Sequence[str],
    interval_seconds: float,
    stdout_to_stderr: bool,
    show: Callable[[Estimate], None],
) -> int:
    """The program's exit status, as a shell gives it."""
    child, gate = _fork_waiting(command, stdout_to_stderr)
    with ExitStack() as stack:
        stack.enter_context(_passing_signals(child))
        try:
            stack.enter_context(_counting(estimator, perf, child, interval_seconds, show))
            os.write(gate, b"go")
        finally:
            os.close(gate)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return status if status >= 0 else KILLED_STATUS - status


def _fork_waiting(command: Sequence[str], stdout_to_stderr: bool) -> tuple[int, int]:
    """A child that becomes `command` when the returned descriptor is written to, and ends if it is closed."""
    waiting, gate = os.pipe()
    child = os.fork()
    if child:
        os.close(waiting)
        return child, gate
    try:
        os.close(gate)
        # Python ignores these, and a program would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        if stdout_to_stderr:
            os.dup2(2, 1)
        if os.read(waiting, 1):
            os.execvp(command[0], list(command))
    except OSError as error:
        os.write(2, os.fsencode(f"{command[0]}: {error.strerror}\n"))
    finally:
        os._exit(CANNOT_RUN_STATUS)


@contextmanager
def _passing_signals(child: int) -> Iterator[None]:
    """Outlive the program, to give its summary. The terminal sends Ctrl-C to both of us anyway."""

    def pass_on(number: int, _: object) -> None:
        if number in (signal.SIGTERM, signal.SIGHUP):
            with suppress(ProcessLookupError):
                os.kill(child, number)

    numbers = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)
    before = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _counting(
    estimator: Estimator, perf: Perf, child: int, interval_seconds: float, show: Callable[[Estimate], None]
) -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="perfatlas-") as folder:
        fifo, complaints = Path(folder, "counts"), Path(folder, "complaints")
        os.mkfifo(fifo)
        # Held until perf has ended, so that the reader sees no end of file before perf opens the pipe.
        holder = os.open(fifo, os.O_RDWR)
        reader = threading.Thread(target=_follow, args=(estimator, perf, fifo.open(errors="replace"), show))
        reader.start()
        more = ["-I", str(round(interval_seconds * 1000)), *([] if perf.system_wide else ["-p", str(child)])]
        pipe = subprocess.PIPE
        try:
            with complaints.open("wb") as stderr, perf.start(
                estimator.events, fifo, WAITING_SCRIPT, [], os.environ, more,
                stdin=pipe, stdout=pipe, stderr=stderr, start_new_session=True,
            ) as process:  # fmt: skip
                if not (process.stdout and process.stdout.readline()):
                    said = complaints.read_text(errors="replace")
                    raise Unavailable(f"perf did not start: {' '.join(said.split())[:300]}")
                yield
                if process.poll() is not None:
                    estimator.warn("perf", "perf ended before the program, so the end of the run is missing.")
        finally:
            os.close(holder)
            reader.join()


def _follow(estimator: Estimator, perf: Perf, lines: Iterable[str], show: Callable[[Estimate], None]) -> None:
    clocks = clock_files()
    before = 0.0
    try:
        for counts in _finished_intervals(lines, len(set(estimator.events.values()))):
            end = counts[0].time or 0.0
            if end > before:
                show(estimator.step(counts, end - before, not perf.system_wide, clock_ghz(clocks)))
                before = end
    except (BadInput, OSError) as error:
        estimator.warn("stopped", f"The estimate stops here: {error}")
        for _ in lines:  # or perf would block on a full pipe
            pass


def _finished_intervals(lines: Iterable[str], events: int) -> Iterator[list[Count]]:
    """Each interval as soon as it is whole: the task clock is asked for last, and so printed last."""
    counts: list[Count] = []
    for count in filter(None, map(PerfParser("perf's output").feed, lines)):
        if counts and count.time != counts[0].time:
            yield counts
            counts = []
        counts.append(count)
        if len(counts) > events and event_key(count.event) == event_key(TASK_CLOCK):
            yield counts
            counts = []
    if counts:
        yield counts
