"""The tables are of a made-up suite: a sweep over 1,000, 2,000 and 4,000 lines, and a run of two threads."""

from pathlib import Path

import pytest

from perfatlas.core.tables import TableFormat
from perfatlas.locality.study.analysis import read_table

V1 = Path(__file__).with_name("v1")
LAST_ROWS = {
    "runs": {"name": "sweep_4", "status": "ok", "accesses": 360_000, "distinct": 4000, "max_distance": 3999},
    "threads": {"name": "pair", "thread": 2, "footprint_bytes": 6400},
    "vectors": {"bin_1": 0, "bin_2": 4.5563146, "first_accesses": 3.6021686},
    "histograms": {"high": 3999, "count": 36_000, "cumulative_share": 1},
    "curves": {"cache_bytes": 2**30, "miss_ratio": 1 / 90},
    "caches": {"cache_bytes": 2**25, "ways": 16, "miss_ratio": 1 / 90},
    "resemblances": {"rank": 3, "benchmark": "ft_S", "closeness": "distant"},
    "clusters": {"method": "curves", "cluster": 2, "seed_stability": 1, "resampling_stability": 2 / 3},
    "silhouettes": {"clusters": 2, "silhouette": 0.7178272},
    "neighbours": {"nearest": "sweep_2", "distance": 0.1, "siblings": 2, "nearest_is_sibling": True},
    "representatives": {"budget": 4, "method": "paper", "weight": 0.25},
    "subset_errors": {"budget": 4, "method": "baseline", "error": 0},
    "subset_estimates": {"method": "paper", "miss_ratio": 1 / 48},
    "predictions": {"size": 8, "held_out": False, "predicted": 1 / 90},
    "prediction_errors": {"from_sizes": "1, 2", "error": 0, "unchanged_error": 0.133829},
}


@pytest.mark.parametrize("name", LAST_ROWS)
def test_locality_tables_of_version_1(name):
    row = read_table(V1 / "locality_tables", name)[list(LAST_ROWS[name])].iloc[-1]
    assert row.to_dict() == pytest.approx(LAST_ROWS[name])


def test_a_build_receipt_of_version_1():
    frame, _ = TableFormat("workload_build").read(V1 / "workload_build.parquet")
    assert frame.to_numpy().tolist() == [["lu", "cc -O2 -fopenmp ./lu.c -o lu -lm", ""]]
