"""What the locality study stores since release 0.2.0, from the profiles of `tests.locality.study.made_up`.

`lines` has sites and a hierarchy, `phased` and `steady` have phases, `sampled` has bounds, and `split`
sweeps 8,000 lines with one thread and 1,000 with eight.
"""

import shutil
from pathlib import Path

import pytest

from perfatlas.core.caching.digests import checksum
from perfatlas.core.tables import TableFormat
from perfatlas.locality.study.analysis import read_table
from perfatlas.locality.study.measuring.released import NOTES, changed_programs
from perfatlas.locality.study.tables import TABLES
from perfatlas.workflow.planning.stored import FAULT, read_summary
from perfatlas.workloads.workload import Workload

V1, V2 = Path(__file__).with_name("v1"), Path(__file__).with_name("v2")
LAST_ROWS = {
    "conflicts": {"name": "lines", "cache_bytes": 2**15, "miss_ratio": 1 / 9, "predicted": 1 / 90},
    "levels": {"level": 1, "shared": False, "misses": 1000, "mpki": 1000 / 18},
    "sites": {"by": "line", "site": "memset", "accesses": 7000, "cache_bytes": 2**20, "misses": 100},
    "intervals": {"name": "steady", "start_instruction": 1000, "accesses": 500, "miss_ratio_4096": 0.1},
    "phases": {"name": "steady", "instructions": 1000, "warmup_instructions": 0, "weight": 1},
    "suite_slices": {"name": "phased", "start_instruction": 2000, "weight": 0.375},
    "suite_slice_errors": {"method": "baseline", "error": 0.456, "worst_cache_bytes": 4096},
    "features": {"features": "sharing", "feature": "shared_line_share", "value": 0},
    "feature_sets": {"features": "own", "used": False, "runs_lacking": 6},
    "thread_counts": {"workload": "split", "threads": 8, "curve_distance": 0.3},
    "subset_errors": {"budget": 6, "mean_cache_error": 0, "worst_cache_bytes": 2**16},
    "subset_estimates": {"level": 0, "targeted": True, "held_out": True, "miss_ratio": 1 / 90},
}


@pytest.mark.parametrize("name", LAST_ROWS)
def test_a_table(name):
    row = read_table(V2 / "locality_tables", name)[list(LAST_ROWS[name])].iloc[-1]
    assert row.to_dict() == pytest.approx(LAST_ROWS[name])


def test_the_tables_of_a_sampled_run():
    run, cache = (
        read_table(V2 / "locality_tables", name).query("name == 'sampled'").iloc[0]
        for name in ("runs", "caches")
    )
    assert run[["sampled_share", "instructions", "threads"]].tolist() == [0.05, 100, 1]
    assert cache[["low", "miss_ratio", "high"]].tolist() == [0.15, 0.2, 0.25]


def test_every_table_has_a_fixture():
    assert set(TABLES) <= {file.stem for file in V1.parent.glob("v*/locality_tables/*")}


def test_a_note_of_wrapped_programs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    NOTES.mkdir(parents=True)
    shutil.copy(V2 / "wrapped.json", NOTES / "piped-0123456789ab.json")
    program = Path("prog")
    workload = Workload(name="piped", command=["sh", "-c", "./prog | wc"])
    program.write_text("#!/bin/sh\necho another\n")
    assert changed_programs(workload, "0123456789ab") == {"prog": checksum(program)}
    program.write_text("#!/bin/sh\necho 1\n")
    assert changed_programs(workload, "0123456789ab") == {}


def test_a_tracers_receipt():
    frame, _ = TableFormat("tracer_build").read(V2 / "tracer_build.parquet")
    assert frame.to_dict("records") == [{"tracer": "valgrind", "built_on": "a made-up Valgrind"}]


def test_a_fault():
    summary = read_summary(str(V2 / "fault.parquet"))
    assert (summary.rank, summary.failed) == (FAULT, "the board did not answer")
