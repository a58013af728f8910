"""Tables that describe each run by itself."""

import numpy as np
import pandas as pd

from perfatlas.locality.engine.histogram import Histogram
from perfatlas.locality.engine.profile import CACHES, Profile
from perfatlas.locality.methods.features import CURVE_BYTES, CURVE_LINE_SIZE
from perfatlas.locality.shipped import load_atlas
from perfatlas.locality.shipped.resemblance import resemblances
from perfatlas.locality.suite.runs import Run, Suite

DRAWN_BINS = 30  # as in the paper's figures
COUNTS = ("accesses", "distinct", "max_distance", "footprint_bytes")


def profile_tables(runs: list[Run], suite: Suite) -> dict[str, pd.DataFrame]:
    entries = [*(f"bin_{index}" for index in range(suite.bins)), "first_accesses"]
    histograms = [
        (run.name, *row)
        for run in suite.runs
        for row in binned(run.profile.histograms[suite.line_size]).itertuples(index=False)
    ]
    curves = [
        (name, size, ratio)
        for name, curve in zip(suite.names, suite.curves, strict=True)
        for size, ratio in zip(CURVE_BYTES, curve, strict=True)
    ]
    caches = [
        (name, cache.size_bytes, cache.ways, ratio)
        for name, ratios in zip(suite.names, suite.simulated, strict=True)
        for cache, ratio in zip(CACHES, ratios, strict=True)
    ]
    return {
        "runs": _runs(runs, suite.line_size),
        "threads": _threads(suite),
        "vectors": pd.DataFrame(suite.vectors, pd.Index(suite.names, name="name"), entries).reset_index(),
        "histograms": pd.DataFrame(histograms, columns=["name", "low", "high", "count", "cumulative_share"]),
        "curves": pd.DataFrame(curves, columns=["name", "cache_bytes", "miss_ratio"]),
        "caches": pd.DataFrame(caches, columns=["name", "cache_bytes", "ways", "miss_ratio"]),
        "resemblances": _resemblances(suite),
    }


def binned(histogram: Histogram, bins: int = DRAWN_BINS) -> pd.DataFrame:
    """The reuses in equal bins, with their cumulative share."""
    counts, edges = histogram.binned(bins), histogram.bin_edges(bins)
    share = np.cumsum(counts) / max(counts.sum(), 1)
    return pd.DataFrame({"low": edges[:-1], "high": edges[1:], "count": counts, "cumulative_share": share})


def _counts(profile: Profile, line_size: int) -> tuple[int | None, ...]:
    if line_size not in profile.histograms:
        return (None,) * len(COUNTS)
    histogram = profile.histograms[line_size]
    footprint = profile.histograms[CURVE_LINE_SIZE].distinct * CURVE_LINE_SIZE
    return histogram.accesses, histogram.distinct, histogram.max_distance, footprint


def _runs(runs: list[Run], line_size: int) -> pd.DataFrame:
    rows = []
    for run in runs:
        obstacle = run.obstacle(line_size)
        status = "unusable" if obstacle and not run.profile.failure else run.profile.status
        described = (run.name, run.source, run.program, run.size, run.weight, status)
        warnings = "; ".join(run.profile.details.get("warnings", ()))
        rows.append((*described, obstacle or run.profile.cut, warnings, *_counts(run.profile, line_size)))
    columns = ["name", "source", "program", "size", "weight", "status", "reason", "warnings", *COUNTS]
    types = dict.fromkeys(COUNTS, "Int64") | {"size": "float64", "weight": "float64"}
    return pd.DataFrame(rows, columns=columns).astype(types)


def _threads(suite: Suite) -> pd.DataFrame:
    """Each thread of the runs that have several."""
    rows = [
        (run.name, part.process, part.thread, *_counts(part, suite.line_size))
        for run in suite.runs
        if len(run.profile.parts) > 1
        for part in run.profile.parts
    ]
    return pd.DataFrame(rows, columns=["name", "process", "thread", *COUNTS])


def _resemblances(suite: Suite) -> pd.DataFrame:
    runs = [run for run in suite.runs if run.source != "atlas"]
    found = resemblances([run.profile for run in runs], load_atlas(), count=3) if runs else []
    rows = [
        (run.name, rank, match.name, match.distance, match.closeness)
        for run, matches in zip(runs, found, strict=True)
        for rank, match in enumerate(matches, start=1)
    ]
    return pd.DataFrame(rows, columns=["name", "rank", "benchmark", "distance", "closeness"])
