"""What is watched: a command that we start, a running process, or the machine.

A command is our own child, and perf attaches to it from another session. As perf's child it would lose its
exit status and its locale, and Ctrl-C or Ctrl-Z would end the counting before the program.
"""

from __future__ import annotations

import math
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from ..sensors.load import process_fields
from .options import Options
from .tally import Show, Tally

CANNOT_RUN_STATUS = 126
KILLED_STATUS = 128
ALIVE_POLL_SECONDS = 0.25


def watch(tally: Tally, options: Options, show: Show) -> int:
    """A command's exit status, as a shell gives it; 0 without a command; 1 if the watts stopped coming."""
    if options.command:
        return _run_command(tally, options, show)
    signals: list[int] = []
    with _on_signals(signals.append), tally.following(options.pid, show):
        deadline = time.monotonic() + (options.seconds or math.inf)
        while not (signals or tally.has_stopped) and (left := deadline - time.monotonic()) > 0:
            if options.pid and not is_alive(options.pid):
                break
            time.sleep(min(left, ALIVE_POLL_SECONDS))
    return int(tally.has_stopped)


def is_alive(process: int) -> bool:
    return process_fields(process)[:1] not in ([], ["Z"])


def _run_command(tally: Tally, options: Options, show: Show) -> int:
    child, gate = _fork_waiting(options.command, options.takes_stdout)

    def pass_on(number: int) -> None:  # the terminal sends Ctrl-C to both of us anyway
        if number in (signal.SIGTERM, signal.SIGHUP):
            with suppress(ProcessLookupError):
                os.kill(child, number)

    with _on_signals(pass_on):
        with ExitStack() as stack:
            try:
                stack.enter_context(tally.following(child, show))
                with suppress(BrokenPipeError):
                    os.write(gate, b"go")
            finally:
                os.close(gate)
                # Not reaped yet, so that the last row can still read its time on the CPUs.
                os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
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
def _on_signals(act: Callable[[int], None]) -> Iterator[None]:
    """Outlive the signals that end a program, to give the summary. Under nohup, a hang-up stays ignored."""
    numbers = [signal.SIGINT, signal.SIGQUIT, signal.SIGTERM]
    numbers += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)
    before = {number: signal.signal(number, lambda number, _: act(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
