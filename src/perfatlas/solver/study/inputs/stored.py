"""Find the stored timings that can stand for a job, or that it can take runs from.

Beside those of older methods, these are the timings under a lower time limit, most of which hold under a
higher one.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from perfatlas.core.caching.takes import stored_takes, take_numbers, take_path
from perfatlas.core.errors import InputError
from perfatlas.core.study.plans import Earlier, Lookup
from perfatlas.solver.study.inputs.imported import metadata_of
from perfatlas.solver.study.inputs.lineups import Lineup
from perfatlas.solver.study.paths import timing_paths
from perfatlas.solver.timing.names import RACE
from perfatlas.solver.timing.protocol import Order, Protocol
from perfatlas.solver.timing.records import timing_in
from perfatlas.solver.timing.strategies import STRATEGIES


def takes_of(places: Iterable[Earlier]) -> Iterator[str]:
    """Yield the paths of the stored takes at `places`, the newest of each first."""
    for place in places:
        yield from (take_path(place.output, number) for number in take_numbers(place.output))


def about_take(path: str | Path) -> dict[str, Any]:
    """Return a take's metadata, or none if it is damaged or has yet to be made."""
    with suppress(InputError, FileNotFoundError):
        return metadata_of(Path(path))
    return {}


def lower_limits(tables: Iterable[Path], protocol: Protocol) -> list[float]:
    """List the time limits of `tables` that are lower than the protocol's, the highest first."""
    limits = {about["protocol"]["time_limit"] for about in map(about_take, tables) if "protocol" in about}
    return sorted((limit for limit in limits if limit < protocol.time_limit), reverse=True)


def _under(order: Order, limit: float) -> Order:
    return replace(order, protocol=replace(order.protocol, time_limit=limit))


def _holds(path: str, order: Order) -> bool:
    """Tell whether a lower limit has cut nothing. This reads without pandas, as all of planning does."""
    from perfatlas.core.metadata import open_parquet

    if "protocol" not in (about := about_take(path)):  # a fault, which the lower limit may have caused
        return False
    try:
        with open_parquet(Path(path)) as file:
            stored = list(map(timing_in, file.read(use_threads=False).to_pylist()))
    except InputError:
        return False
    strategy = STRATEGIES[order.strategy](list(order.codes), order.protocol)
    return strategy.holds(stored, Protocol(**about["protocol"]))


def _places(order: Order, lineup: Lineup, pin: str | None) -> Iterator[Earlier]:
    """Yield where an order's timings may be. An older race may have had other candidates for this config."""
    for place in timing_paths(order, pin):
        yield place
        if order.strategy == RACE and place.outdated:
            for other in sorted(stored_takes(place.output.rpartition("/")[0]).keys() - {place.output}):
                about = about_take(other)
                if not about.get("candidates") or not lineup.lacking_in(about):  # none: nothing could run
                    yield replace(place, output=other)


def timing_lookup(
    order: Order, lineup: Lineup, pin: str | None, limits: Iterable[float]
) -> tuple[str, Lookup]:
    """Return the path of a timing, and what else can stand for it. `limits` are from `lower_limits`."""
    today, *earlier = _places(order, lineup, pin)
    lower = [place for limit in limits for place in _places(_under(order, limit), lineup, pin)]
    cut = [path for path in takes_of(lower) if not _holds(path, order)]
    return today.output, Lookup([*earlier, *lower], unusable=cut, machine=pin or "")


def related_tables(output: Path, order: Order) -> list[Path]:
    """List the tables that the job which writes `output` can take runs from."""

    def tables_at(path: Path) -> list[Path]:
        if order.strategy == RACE:
            return sorted(path.parent.glob("[!.]*.parquet"))
        return [Path(take) for take in takes_of([Earlier(str(path))])]

    shared = output.parent if order.strategy == RACE else output
    stem = shared.name.rpartition("-")[0]
    siblings = [path for path in shared.parent.glob("*") if path.name.rpartition("-")[0] == stem]
    tables = [table for path in siblings for table in (path.glob("*.parquet") if path.is_dir() else [path])]
    paths = [
        Path(timing_paths(_under(order, limit))[0].output) for limit in lower_limits(tables, order.protocol)
    ]
    own = tables_at(output) if order.strategy == RACE else []
    return [*(table for path in paths for table in tables_at(path)), *own]
