"""Method versions: what ties a stored measurement to the code that decided its values.

A measurement's path holds a key for each method that it rests on. The key changes when a release raises the
method's version, and while the deciding code differs from the released code, as after a user's own edit.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

from perfatlas.core.caching.digests import digest
from perfatlas.core.caching.meaning import meaning_digest
from perfatlas.core.caching.plans import Earlier
from perfatlas.core.folders import PACKAGE

# Each method's version, and the digest of its code as released. `workflow.seal` writes it.
SEALS = PACKAGE / "core" / "versions.json"


@cache
def read_seals() -> dict[str, dict[str, Any]]:
    return json.loads(SEALS.read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Method:
    """One way of measuring."""

    name: str
    code: tuple[str, ...]
    """Glob patterns of the package's files that decide its values. One that starts with ! takes files out."""
    changes: tuple[str, ...] = ()
    """For version 2, 3 and so on: what was wrong with the values before it, in a sentence for the user."""
    first_key: str = ""
    """The key of version 1, where release 0.1.0 had this method and put another key into its paths."""

    @property
    def version(self) -> int:
        return len(self.changes) + 1

    @property
    def seal(self) -> dict[str, Any]:
        return {"version": self.version, "code": meaning_digest(PACKAGE, *self.code)}

    def history(self) -> list[tuple[str, tuple[str, ...]]]:
        """The key to measure with, then each older one that stays in use, with the changes since."""
        if self.seal != read_seals().get(self.name):
            return [(digest(self.name, self.seal), ())]
        keys = [self.first_key or digest(self.name, 1)]
        keys += [digest(self.name, version) for version in range(2, self.version + 1)]
        return [(key, self.changes[index:]) for index, key in enumerate(keys)][::-1]

    @property
    def key(self) -> str:
        return self.history()[0][0]


def versioned(path: Callable[..., str], methods: Sequence[Method]) -> tuple[str, tuple[Earlier, ...]]:
    """A job's `output` and `earlier`. `path` takes a key of each of `methods`, and gives the output."""
    current, *older = (
        Earlier(path(*(key for key, _ in keys)), " ".join(line for _, changes in keys for line in changes))
        for keys in product(*(method.history() for method in methods))
    )
    return current.output, tuple(older)
