"""Telling a full disk, which is a fault of the surroundings, from a failure of a program or its build."""

import errno
import os
import shutil
from pathlib import Path

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
# A compiler removes what it could not finish, so a disk that it filled has a little room again.
LEAST_FREE_BYTES = 1 << 20


def check_disk(printed: bytes, *folders: Path) -> None:
    """After a failure: raise `OSError` if the command said that a disk is full, or one of `folders` is."""
    for number in DISK_FULL:
        for line in printed.decode(errors="replace").splitlines():
            if os.strerror(number) in line:
                raise OSError(number, line.strip()[-300:])
    for folder in folders:
        if folder.is_dir() and shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
