"""Slices state their error on caches that they were not fitted to."""

from collections import OrderedDict, defaultdict

import numpy as np
import pytest

from perfatlas.core.reporting.findings import Section
from perfatlas.locality.engine.export.text import describe
from perfatlas.locality.engine.receiver import Batch, Process
from perfatlas.locality.engine.recorder import Recorder
from perfatlas.locality.engine.request import UNSEEN_LEVELS, Request
from perfatlas.locality.engine.store import read_profile, write_profile
from perfatlas.locality.methods.run import Run
from perfatlas.locality.study.analysis.phases import phase_tables, suite_slice_tables
from perfatlas.locality.study.section.phases import describe_phases
from perfatlas.locality.study.suite.runs import Suite

INTERVAL = 1000


def missed_levels(lines):
    """For each access, whether it misses each level of a naive LRU hierarchy."""
    levels = [defaultdict(OrderedDict) for _ in UNSEEN_LEVELS]
    missed = np.zeros((len(lines), len(levels)), bool)
    for place, line in enumerate(lines.tolist()):
        for number, (cache, sets) in enumerate(zip(UNSEEN_LEVELS, levels, strict=True)):
            held = sets[line % cache.sets]
            missed[place, number] = held.pop(line, True)
            held[line] = False
            if len(held) > cache.ways:
                held.popitem(last=False)
            if not missed[place, number]:
                break
    return missed


def test_errors_are_those_of_a_naive_simulation(tmp_path):
    generator = np.random.default_rng(0)
    lines = np.concatenate([generator.integers(0, span, 20 * INTERVAL) for span in (700, 30_000, 2000)])
    recorder = Recorder(Request(phases=3))
    records = (lines * 64 | 8 << 48).astype(np.uint64)
    recorder.batch(Process(1, "phased", None), Batch(0, memoryview(records), len(lines)))
    write_profile(tmp_path / "run.parquet", recorder.finish())
    profile, missed = read_profile(tmp_path / "run.parquet"), missed_levels(lines)

    estimates = sum(
        part.weight * missed[part.start_instruction :][:INTERVAL].mean(axis=0) for part in profile.phases
    )
    errors = np.abs(estimates / missed.mean(axis=0) - 1)
    stated = profile.summary(64)["slice_errors"]
    assert [row["miss_ratio"] for row in stated] == pytest.approx(missed.mean(axis=0))
    assert [row["error"] for row in stated] == pytest.approx(errors)
    assert "not fitted to" in describe(profile, 64)

    runs = [Run("phased", "profile", profile)]
    assert phase_tables(runs)["slice_errors"]["error"].tolist() == pytest.approx(errors)
    section = Section(tmp_path)
    describe_phases(phase_tables(runs), section)
    assert section.blocks[-1]["rows"] == [["phased", *np.round(100 * errors, 1)]]
    of_suite = suite_slice_tables(Suite(runs), 3, 0)["suite_slice_errors"]
    assert of_suite["unseen_error"][0] == pytest.approx(errors.max())
