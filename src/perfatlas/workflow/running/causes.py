"""Why a job or a step failed, in one line, noted so that it stands at the end of the run."""

import errno
import sys
import traceback
from contextlib import suppress

from perfatlas.core.caching.digests import digest
from perfatlas.core.errors import Fault, InputError
from perfatlas.core.files import write_text
from perfatlas.workflow import layout

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
FULL_DISK_LINE = "The disk is full{}. Free some space, and run the same command again."
ERRORS = layout.STATE / "errors"


def disk_is_full(error: BaseException | None) -> bool:
    while error is not None:
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            return True
        error = error.__cause__ or error.__context__
    return False


def reason_for(error: Exception) -> str:
    """One line for the user. What is no bad input and no fault is a bug, and its traceback is printed."""
    if disk_is_full(error):
        return FULL_DISK_LINE.format(f" ({error})")
    if isinstance(error, InputError | Fault | OSError):
        return str(error)
    traceback.print_exception(error)
    return "out of memory" if isinstance(error, MemoryError) else f"{type(error).__name__}: {error}"


def note_error(reason: str, log: str = "") -> None:
    print(reason, file=sys.stderr)
    cause = digest(reason.partition(" (")[0] if reason.startswith("The disk is full") else reason)
    with suppress(OSError):
        write_text(ERRORS / cause, f"{reason}\n  (log: {log})" if log else reason)


def noted_errors() -> list[str]:
    return [path.read_text(encoding="utf-8") for path in sorted(ERRORS.glob("[!.]*"))]
