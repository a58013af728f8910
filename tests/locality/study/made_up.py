"""Profiles whose answers are known by construction."""

import numpy as np

from perfatlas.locality.engine.histogram import Histogram
from perfatlas.locality.engine.profile import CACHES, Profile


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
