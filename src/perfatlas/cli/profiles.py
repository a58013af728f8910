"""What `trace` and `reuse` share: their options, and how they show a profile."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from perfatlas.locality.engine.profile import Profile

SHOWN_CACHE_BYTES = (32 << 10, 256 << 10, 1 << 20, 8 << 20, 32 << 20)
SHOWN_PERCENTILES = (50, 90, 99)

LineSizeOption = Annotated[
    int,
    typer.Option("--line-size", metavar="N", help="Bytes in a line, a power of two; 1 means raw addresses."),
]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Store the profile as Parquet.")
]


def describe_profile(profile: "Profile", line_size: int) -> str:
    from perfatlas.locality.engine.profile import CACHES

    histogram = profile.histograms[line_size]
    rows = {"accesses": f"{histogram.accesses:,}"}
    if line_size == 1:
        rows["distinct addresses"] = f"{histogram.distinct:,}"
    else:
        footprint = _in_units(histogram.distinct * line_size)
        rows["distinct lines"] = f"{histogram.distinct:,} of {line_size} bytes ({footprint})"
    if len(histogram.distances):
        shares = [f"{share}% within {histogram.percentile(share):,}" for share in SHOWN_PERCENTILES]
        rows["reuse distances"] = f"{', '.join(shares)}, largest {histogram.max_distance:,}"
    else:
        rows["reuse distances"] = "none, since nothing is used twice"
    if profile.cache_misses:
        rows["cache miss ratios"] = ", ".join(
            f"{_in_units(cache.size_bytes)} {ratio:.2%}"
            for cache, ratio in zip(CACHES, profile.cache_miss_ratios(), strict=True)
            if cache.size_bytes in SHOWN_CACHE_BYTES
        )
    return "\n".join(f"{name:<20}{value}" for name, value in rows.items())


@contextmanager
def counting_accesses() -> Iterator[Callable[[int], None]]:
    """Yield a function that shows a running count of accesses on standard error, if that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (SpinnerColumn(), "{task.completed:,.0f} accesses", TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=None)
        yield lambda accesses: progress.update(task, completed=accesses)


def _in_units(size: float) -> str:
    for unit in ("bytes", "KiB", "MiB"):
        if size < 1024:
            return f"{size:.4g} {unit}"
        size /= 1024
    return f"{size:,.1f} GiB"
