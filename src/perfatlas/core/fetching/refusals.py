"""Wait out a server's 403, which is how some servers answer too many requests.

Such a block, as Apache's mod_evasive sets it, lasts about ten seconds and starts again with every request.
So the first pause is longer than that, and of the processes that share a cache only one tries at a time.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from perfatlas.core.caching.digests import digest
from perfatlas.core.folders import cache_folder
from perfatlas.core.machine.locks import locked

PAUSES_SECONDS = (15.0, 30.0)
# Where waiting did not help, it is not tried again for this long, or until the server sends a file.
# A thousand forbidden files then cost one wait, and not a thousand.
MEMORY_SECONDS = 600


def _note(url: str) -> Path:
    """Name the file whose date says when waiting for this server last failed."""
    server = urlsplit(url).netloc.rpartition("@")[2]
    return cache_folder() / "refusals" / digest(server)


@contextmanager
def taking_turns(url: str) -> Iterator[None]:
    """Keep other processes that this server has refused from asking it again meanwhile."""
    with locked(_note(url).with_suffix(".lock")):
        yield


def is_waiting_futile(url: str) -> bool:
    try:
        return abs(time.time() - _note(url).stat().st_mtime) < MEMORY_SECONDS
    except OSError:
        return False


def note_futile_wait(url: str) -> None:
    _note(url).touch()


def note_success(url: str) -> None:
    with suppress(OSError):
        _note(url).unlink()
