"""Ending every process of a traced run, even after perfatlas itself has been killed outright."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

# Holds the run's folder. It marks the processes that leave the command's session, as daemons do.
RUN_VARIABLE = "PERFATLAS_TRACE"
TERMINATE_SECONDS = 2.0
POLL_SECONDS = 0.01
# A shell waits at no cost. Its input ends without a second line only if we have died.
WAIT_FOR_OUR_END = 'read -r leader && ! read -r _ && exec "$@" "$leader"'


def _members(leader: int, folder: Path) -> list[int]:
    mark, members = os.fsencode(f"{RUN_VARIABLE}={folder}\0"), []
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208, for speed
        with suppress(OSError, ValueError):
            state, _, _, session = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()[:4]
            if state != b"Z" and (
                int(session) == leader or mark in Path("/proc", name, "environ").read_bytes()
            ):
                members.append(int(name))
    return members


def end_run(leader: int, folder: Path, after_signal: Callable[[], None] = lambda: None) -> None:
    """End the session that `leader` began: launchers put ranks in process groups of their own."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        deadline, signalled = time.monotonic() + TERMINATE_SECONDS, set[int]()
        while (members := _members(leader, folder)) and time.monotonic() < deadline:
            for member in set(members) - signalled:
                with suppress(OSError):
                    os.kill(member, number)
            signalled.update(members)
            after_signal()
            time.sleep(POLL_SECONDS)
        if not members:
            return


class Guard:
    """A process that outlives us, and then ends the run and removes its folder."""

    def __init__(self, folder: Path) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", WAIT_FOR_OUR_END, "perfatlas-guard", sys.executable, "-I", __file__, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def watch(self, leader: int) -> None:
        assert self._shell.stdin is not None
        self._shell.stdin.write(b"%d\n" % leader)

    def dismiss(self) -> None:
        self._shell.communicate(b"\n\n")


if __name__ == "__main__":
    end_run(int(sys.argv[2]), Path(sys.argv[1]))
    shutil.rmtree(sys.argv[1], ignore_errors=True)
