"""Finds the timings that were made under a lower time limit, most of which hold under a higher one."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from perfatlas.core.caching.takes import take_numbers, take_path
from perfatlas.core.errors import InputError
from perfatlas.core.study.plans import Earlier, Lookup
from perfatlas.solver.matrices.sources import MatrixSource
from perfatlas.solver.study.inputs.imported import metadata_of
from perfatlas.solver.study.paths import timing_paths
from perfatlas.solver.timing.candidates.schedule import Measured
from perfatlas.solver.timing.limits import has_cut_candidates, uncut_implementations
from perfatlas.solver.timing.protocol import Protocol


def takes_of(places: Iterable[Earlier]) -> Iterator[str]:
    """Yield the paths of the stored takes at `places`, the newest of each first."""
    for place in places:
        yield from (take_path(place.output, number) for number in take_numbers(place.output))


def about_take(path: str | Path) -> dict[str, Any]:
    """Return a take's metadata, or none if it is damaged or has yet to be made."""
    with suppress(InputError, FileNotFoundError):
        return metadata_of(Path(path))
    return {}


def rows_of(path: str) -> list[dict[str, Any]]:
    """Read a take's rows without pandas, which planning does not import."""
    from perfatlas.core.metadata import open_parquet

    with open_parquet(Path(path)) as file:
        rows = file.read(use_threads=False).to_pylist()
    return [{name: math.nan if value is None else value for name, value in row.items()} for row in rows]


def lower_limits(tables: Iterable[Path], protocol: Protocol) -> list[float]:
    """List the time limits of `tables` that are lower than the protocol's, the highest first."""
    limits = {about["protocol"]["time_limit"] for about in map(about_take, tables) if "protocol" in about}
    return sorted((limit for limit in limits if limit < protocol.time_limit), reverse=True)


def _holds(path: str, protocol: Protocol, codes: Mapping[str, str]) -> bool:
    try:
        rows = rows_of(path)
    except InputError:
        return False
    if "protocol" not in about_take(path):  # a fault, which the lower limit may have caused
        return False
    if not codes:
        return len(uncut_implementations(rows)) == len(rows)
    names = [field.name for field in fields(Measured)]
    return not has_cut_candidates([Measured(**{name: row[name] for name in names}) for row in rows], protocol)


def timing_lookup(
    source: MatrixSource,
    protocol: Protocol,
    codes: Mapping[str, str],
    pin: str | None,
    limits: Iterable[float],
) -> tuple[str, Lookup]:
    """Return the path of a timing, and what else can stand for it. `limits` are from `lower_limits`."""
    today, *earlier = timing_paths(source, protocol, codes, pin)
    lower = [
        place
        for limit in limits
        for place in timing_paths(source, replace(protocol, time_limit=limit), codes, pin)
    ]
    cut = [path for path in takes_of(lower) if not _holds(path, protocol, codes)]
    return today.output, Lookup([*earlier, *lower], unusable=cut)


def lower_paths(
    output: Path, source: MatrixSource, protocol: Protocol, codes: Mapping[str, str]
) -> list[Path]:
    """List the paths that the job which writes `output` had under lower limits, the highest first."""
    shared = output.parent if codes else output
    stem = shared.name.rpartition("-")[0]
    siblings = [path for path in shared.parent.glob("*") if path.name.rpartition("-")[0] == stem]
    tables = [table for path in siblings for table in (path.glob("*.parquet") if codes else [path])]
    limits = lower_limits(tables, protocol)
    return [
        Path(timing_paths(source, replace(protocol, time_limit=limit), codes)[0].output) for limit in limits
    ]


def uncut_rows(output: Path, source: MatrixSource, protocol: Protocol, cpu: str) -> list[Mapping[str, Any]]:
    """Return the rows of the paper's 24 that this CPU model timed to their end under a lower limit."""
    for take in takes_of(Earlier(str(path)) for path in lower_paths(output, source, protocol, {})):
        if about_take(take).get("cpu_model") == cpu:
            with suppress(InputError):
                return [row for row in uncut_implementations(rows_of(take)) if row["repeats"]]
    return []
