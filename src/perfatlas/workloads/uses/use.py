"""One use of a file, a folder or a variable, as `uses.h` reports it."""

import os
from enum import IntEnum
from typing import NamedTuple, Self

TEXTS = 3


class Way(IntEnum):
    """Names the bits of `Use.ways`."""

    PROBED = 1
    READ = 2
    WRITTEN = 4
    RUN = 8
    LISTED = 16
    ENTERED = 32
    LINKED = 64
    VARIABLE = 128


def joined(folder: str, name: str) -> str:
    """Make an absolute path of `name`. A `..` stays, since its meaning depends on the links before it.

    >>> joined("/work", "./data//../n.txt"), joined("/work", "/etc/")
    ('/work/data/../n.txt', '/etc')
    """
    path = name if name.startswith("/") else f"{folder}/{name}"
    return "/" + "/".join(part for part in path.split("/") if part not in ("", "."))


class Use(NamedTuple):
    """Holds the fields of a report. `uses.h` explains them."""

    ways: int
    probes: int
    folder: str
    name: str
    target: str

    @classmethod
    def decode(cls, ways: int, probes: int, texts: bytes) -> Self:
        """Make a use of its numbers and its three texts, each of which ends with a zero."""
        folder, name, target = os.fsdecode(texts).split("\0")[:TEXTS]
        return cls(ways, probes, folder, name, target)

    @property
    def path(self) -> str:
        return joined(self.folder, self.name)
