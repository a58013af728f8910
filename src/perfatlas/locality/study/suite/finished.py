"""Finding a profile that finished under another time limit, which then made no difference to it.

A profile's path holds a digest of its limit, so that a run which the limit cut is traced again under a new
one. The limit cannot be read from a digest, so each that the run may have had is tried.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from perfatlas.core.caching.digests import DIGEST_LENGTH
from perfatlas.core.caching.plans import FAULT_KIND, Earlier
from perfatlas.core.errors import InputError

CONFIGS = "results/runs/*/config.yaml"
LIMIT = re.compile(r"max_seconds: (\d+(?:\.\d+)?(?:e[+-]\d+)?)")
# A profile of release 0.1.0 does not state its limit, and no stored config holds that of a table's row.
ROUND_LIMITS = frozenset(
    count * unit for count in range(1, 101) for unit in (1, 10, 60, 100, 600, 1000, 3600, 86400)
)


@cache
def _configured_limits(project: Path) -> frozenset[float]:
    texts = (config.read_text("utf-8", "replace") for config in project.glob(CONFIGS))
    return frozenset(float(limit) for text in texts for limit in LIMIT.findall(text))


def finished_earlier(
    stem: str, paths: Callable[[float], Sequence[Earlier]], known: Sequence[Earlier]
) -> list[Earlier]:
    """The profiles `stem`-DIGEST.parquet that no time limit ended, but for those `known`.

    `paths` gives all that the profile may have under a limit.
    """
    files = set(Path(stem).parent.glob(f"{Path(stem).name}-{'?' * DIGEST_LENGTH}.parquet"))
    finished, stated = set(), set()
    for file in files - {Path(other.output) for other in known}:
        from perfatlas.core.metadata import read_metadata  # Arrow is slow to import

        with suppress(InputError):
            metadata = read_metadata(file)
            if metadata.get("kind") != FAULT_KIND and "parts" in metadata:
                whole = metadata["parts"][0]
                if "time limit" not in whole["cut"] + whole["failure"]:
                    finished.add(str(file))
                    stated.add(whole["details"].get("max_seconds"))
    if None in stated:
        stated = (stated - {None}) | _configured_limits(Path.cwd()) | ROUND_LIMITS
    return [path for limit in sorted(stated) for path in paths(limit) if path.output in finished]
