"""Stored footprints of threads, and checks of slices, open with their values."""

from pathlib import Path

import pytest

from perfatlas.locality.engine.store import read_profile
from perfatlas.locality.study.analysis import read_table

V3 = Path(__file__).with_name("v3")


def test_two_threads_that_sweep_the_same_100_lines():
    profile = read_profile(V3 / "threads_profile.parquet")
    assert (profile.footprint(1).lines, profile.histogram(1).cold) == (100, 200)
    ratios = [error.miss_ratio for error in profile.slice_errors()]
    table = read_table(V3 / "locality_tables", "slice_errors")
    assert ratios == table["miss_ratio"].tolist() == pytest.approx([100 / 4000] * 3)
