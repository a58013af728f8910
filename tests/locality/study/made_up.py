"""Profiles whose answers are known by construction."""

import numpy as np

from perfatlas.locality.engine.histogram import Histogram
from perfatlas.locality.engine.profile import CACHES, Profile
from perfatlas.locality.engine.results import Slice, Timeline
from perfatlas.locality.engine.sites.site import Site


def histogram(cold, reuses):
    return Histogram(
        cold,
        np.array(sorted(reuses), dtype=np.int64),
        np.array([reuses[d] for d in sorted(reuses)], dtype=np.int64),
    )


def sweeps(lines, near=8, passes=10, **fields):
    """A program that sweeps `lines` lines `passes` times, touching each `near` more times while it is hot."""
    by_line = histogram(lines, {1: near * passes * lines, lines - 1: (passes - 1) * lines})
    misses = [lines * (passes if lines * 64 > cache.size_bytes else 1) for cache in CACHES]
    return Profile({1: by_line, 64: by_line}, tuple(misses), **fields)


def phased(ratios, accesses, labels, **fields):
    """Intervals of 1,000 instructions. One of phase p has `accesses[p]`, and `ratios[p]` of them miss."""
    labels = np.array(labels)
    counts = np.array(accesses)[labels]
    misses = np.outer(counts * np.array(ratios)[labels], np.ones(len(CACHES))).round().astype(np.int64)
    slices = [
        Slice(1000 * list(labels).index(p), 1000, float(np.mean(labels == p))) for p in range(len(ratios))
    ]
    return sweeps(100, timeline=Timeline(1000, counts, misses, labels), phases=tuple(slices), **fields)


def attributed(**fields):
    """Of 1,000 misses, line 12 has 900, and 800 of those are conflicts."""
    sites = (
        Site("multiply", "/src/<mm>.c", 12, 2000, {2**15: 100, 2**20: 10}, 900, 800),
        Site("memset", "", 0, 7000, {2**15: 100, 2**20: 100}, 100, 0),
    )
    return sweeps(100, sites={"line": sites}, code=sites, site_cache=CACHES[3], **fields)
