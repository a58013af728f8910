"""Runs a library's solver in a forked process, so that its crash or runaway is only a failed attempt.

A fork sees the matrix and the imported libraries at no cost; a new interpreter would take longer to start
than most factorisations take.
"""

import faulthandler
import gc
import math
import os
import signal
import warnings
import weakref
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from perfatlas.solver.solving.outcome import Answer, GaveUp, Goal, OutOfTime

MAX_SECONDS = 1e6  # timers take no infinity
# An iteration stops by itself at the deadline, and gets this share of its time to hand over what it has.
GRACE = 0.05


class Isolated:
    """A Solver that `set_up` makes in another process. The process lives as long as this object.

    With `hand_over`, `set_up` may make anything, and a copy of it becomes `made`.
    """

    def __init__(self, set_up: Callable[[], Any], goal: Goal, hand_over: bool = False) -> None:
        self._owner = os.getpid()
        try:
            self._line, far_end = Pipe()
            with far_end, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                if not (child := os.fork()):
                    _serve(far_end, set_up, goal, hand_over)
        except OSError as error:
            raise GaveUp(f"its process could not start: {error}") from None
        self._end = weakref.finalize(self, _end, child, self._owner, self._line)
        self.made = self._ask(None, goal.seconds_left())

    @property
    def lost(self) -> bool:
        """Whether the process has ended since its last answer, or serves one that this was forked from."""
        return os.getpid() != self._owner or not self._end.alive or self._line.poll()

    def solve(self, right_hand_sides: np.ndarray, starts: np.ndarray | None, goal: Goal) -> list[Answer]:
        return self._ask((right_hand_sides, starts, goal), (1 + GRACE) * goal.seconds_left())

    def _ask(self, request: Any, seconds: float) -> Any:
        try:
            if request is not None:
                self._line.send(request)
            if not self._line.poll(min(seconds, MAX_SECONDS)):
                raise OutOfTime
            if isinstance(reply := self._line.recv(), GaveUp):
                raise reply
        except (EOFError, OSError):
            raise GaveUp(f"its process crashed or ran out of memory (status {self._end()})") from None
        except BaseException:
            self._end()
            raise
        return reply


def _end(child: int, owner: int, line: Connection) -> int | None:
    """Gives the child's exit status. A fork of the owner must leave the child alone."""
    line.close()
    if os.getpid() == owner:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(child, signal.SIGKILL)
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return None


def _leave_parent(line: Connection) -> None:
    """Let go of the caller's files, signal handlers and finalisers."""
    gc.freeze()
    faulthandler.disable()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in (signal.SIGALRM, signal.SIGTERM, signal.SIGSEGV):
        signal.signal(number, signal.SIG_DFL)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for standard in {0, 1, 2} - {line.fileno()}:
        os.dup2(nowhere, standard)
    os.closerange(3, line.fileno())
    os.closerange(max(line.fileno() + 1, 3), os.sysconf("SC_OPEN_MAX"))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")  # if memory runs out, this process goes first


def _serve(line: Connection, set_up: Callable[[], Any], goal: Goal, hand_over: bool) -> NoReturn:
    def within_time(goal: Goal, work: Callable[..., Any], *arguments: Any) -> Any:
        # The alarm ends a runaway even if the caller is no longer there to.
        signal.alarm(math.ceil(min(2 * goal.seconds_left(), MAX_SECONDS)) + 1)
        result = work(*arguments)
        signal.alarm(0)
        return result

    try:
        _leave_parent(line)
        solver = within_time(goal, set_up)
        line.send(solver if hand_over else None)
        while True:
            right_hand_sides, starts, goal = line.recv()
            line.send(within_time(goal, solver.solve, right_hand_sides, starts, goal))
    except GaveUp as failure:
        line.send(failure)
    except Exception as error:
        line.send(GaveUp("out of memory" if isinstance(error, MemoryError) else repr(error)))
    finally:
        os._exit(0)
