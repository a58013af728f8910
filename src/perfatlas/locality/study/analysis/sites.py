"""The table of lines, functions and data with their misses, and the same as Callgrind's files."""

from pathlib import Path

import pandas as pd

from perfatlas.core.files import slug
from perfatlas.locality.engine.export.callgrind import write_callgrind
from perfatlas.locality.methods.features import CURVE_BYTES
from perfatlas.locality.methods.run import Run

MAX_SITES = 200  # of each kind and run; the profile keeps them all
COLUMNS = [
    *("name", "by", "rank", "site", "file", "line", "accesses"),
    *("site_cache_bytes", "site_cache_ways", "cache_misses", "conflict_misses", "cache_bytes", "misses"),
]


def site_tables(runs: list[Run]) -> dict[str, pd.DataFrame]:
    rows = []
    for run in runs:
        cache = run.profile.site_cache
        shape = (cache.size_bytes, cache.ways) if cache else (0, 0)
        for kind, sites in run.profile.sites.items():
            for rank, site in enumerate(sites[:MAX_SITES], start=1):
                named = (run.name, kind, rank, site.name, site.file, site.line, site.accesses)
                simulated = (*shape, site.cache_misses, site.conflict_misses)
                rows += [
                    (*named, *simulated, *by_size)
                    for by_size in site.misses.items()
                    if by_size[0] <= CURVE_BYTES[-1]
                ]
    return {"sites": pd.DataFrame(rows, columns=COLUMNS)}


def write_sites(runs: list[Run], folder: Path) -> None:
    for run in runs:
        if run.profile.code:
            write_callgrind(folder / f"callgrind.out.{slug(run.name)}", run.profile)
