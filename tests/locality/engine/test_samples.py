"""Estimates from samples, held against the exact counts of the same runs. The runs here are synthetic."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import stdtrit

from perfatlas.locality.engine import estimates
from perfatlas.locality.engine.changes import run_misses
from perfatlas.locality.engine.export.text import describe
from perfatlas.locality.engine.recorder import Recorder
from perfatlas.locality.engine.request import CACHES, MIB, Request
from perfatlas.locality.engine.store import read_profile, write_profile
from perfatlas.locality.engine.trace_options import SET_CLASSES
from perfatlas.locality.methods.run import Run
from perfatlas.locality.study.analysis.profiles import cache_tables
from tests.locality.engine.batches import batch, in_pieces, packed, process, record

LARGE = [place for place, cache in enumerate(CACHES) if cache.sets >= SET_CLASSES]


def sampled(records, share, window, seed=0):
    """Does a tool's part, for records that each lie in one line."""
    request, rng = Request(addresses=False, sample=share, seed=seed), np.random.default_rng(seed)
    period, recorder, only = int(window / share), Recorder(request), process()
    is_chosen = np.isin(records // 64 % SET_CLASSES, request.options().sampling.chosen_classes)
    starts = np.arange(0, len(records), period) + rng.integers(0, period - window + 1, len(records) // period)
    done = 0
    for number, start in enumerate([*starts.tolist(), len(records)]):
        between = slice(done, start)
        recorder.between_windows(only, batch(records[between][is_chosen[between]]), touched=start - done)
        if start < len(records):
            recorder.batch(only, batch(records[start : start + window], window=number))
        done = start + window
    only.instructions = 2 * len(records)
    return recorder.finish()


def exact_ratios(records):
    return record(Request(addresses=False), in_pieces(records)).cache_miss_ratios()


def covers(profile, exact):
    return [one.low <= ratio <= one.high for one, ratio in zip(profile.estimates, exact, strict=True)]


@pytest.fixture(scope="module")
def phased():
    """A small loop, a stream, and random accesses to 128 KiB, twice over."""
    rng = np.random.default_rng(0)
    phases = [
        np.arange(700_000) % 200 * 8,
        (1 << 30) + np.arange(300_000) * 16,
        rng.integers(0, 2048, 500_000) * 64,
    ]
    return packed(np.concatenate(phases * 2))


def test_intervals_of_a_sample_cover_the_exact_ratios(phased):
    exact, profile = exact_ratios(phased), sampled(phased, 0.1, 5000)
    assert all(covers(profile, exact))
    assert [one.miss_ratio for one in profile.estimates[:4]] == pytest.approx(exact[:4], rel=0.1)
    assert all(one.high - one.low < 0.4 * one.miss_ratio for one in profile.estimates[:4])


def test_caches_that_no_window_fills_are_estimated_as_well():
    """Windows alone would take every line for new, or else for kept since the last window."""
    rng = np.random.default_rng(1)
    sweeps, scattered = np.arange(600_000) % 100_000 * 64, (1 << 30) + rng.integers(0, 50_000, 400_000) * 64
    records = packed(np.concatenate([sweeps[:300_000], scattered, sweeps[300_000:]]))
    exact, covered = exact_ratios(records), []
    assert exact[LARGE[0]] > 6 * exact[-1]
    for seed in range(3):
        profile = sampled(records, 0.05, 2500, seed)
        assert profile.supported_miss_ratios()[LARGE] == pytest.approx(exact[LARGE], rel=0.03)
        covered += covers(profile, exact)
    assert np.mean(covered) >= 0.9


def test_misses_that_crowd_a_few_sets_are_not_overlooked():
    """Half the accesses walk a column, whose lines are all of one class. Most samples lack that class."""
    steps = np.arange(1_000_000)
    records = packed(np.where(steps % 2, steps // 2 % 40 << 21, (1 << 30) + steps * 4))
    exact = exact_ratios(records)
    assert exact[-1] > 0.5
    for seed in range(3):
        profile = sampled(records, 0.05, 5000, seed)
        assert profile.cache_miss_ratios()[LARGE] == pytest.approx(exact[LARGE], rel=0.1)


def test_a_sample_does_not_scale_up_the_first_touches_of_data_that_fits():
    records = packed(np.arange(1_000_000) % 1000 * 64)
    ratios = sampled(records, 0.05, 5000).cache_miss_ratios()
    assert ratios[5:] == pytest.approx(exact_ratios(records)[5:], rel=0.15)


def test_one_window_says_nothing_and_all_windows_say_everything(phased):
    assert {(one.low, one.high) for one in sampled(phased, 0.01, 30_000, seed=1).estimates} == {(0, 1)}
    everything = sampled(phased, 1, 500_000).estimates
    assert [(one.low, one.miss_ratio, one.high) for one in everything] == [
        (r, r, r) for r in exact_ratios(phased)
    ]


def test_a_few_windows_that_agree_support_no_estimate_of_a_small_cache():
    profile = sampled(packed(np.arange(400_000) * 32), 0.1, 5000)
    assert [one.is_supported for one in profile.estimates] == [False] * 6 + [True] * 8


def test_an_estimate_with_a_wide_interval_is_shown_nowhere():
    profile = sampled(packed(np.arange(800_000) * 64), 0.5, 20_000)
    assert all(one.is_supported for one in profile.estimates) and "dash" not in describe(profile, 64)
    wide = replace(profile.estimates[-1], miss_ratio=0.3456, low=0.1, high=0.4)
    profile = replace(profile, estimates=(*profile.estimates[:-1], wide))
    *others, row = profile.summary(64)["caches"]
    assert [row[key] for key in ("miss_ratio", "misses", "mpki", "low")] == [None, None, None, 0.1]
    assert [other["miss_ratio"] for other in others] == pytest.approx([1] * 13, rel=0.02)
    assert "34.56" not in describe(profile, 64) and "10.00% to 40.00%" in describe(profile, 64)
    tables = cache_tables([Run("sweep", "traced", profile)], 64)
    assert tables["caches"][["miss_ratio", "mpki"]].isna().sum().tolist() == [1, 1]
    assert tables["curves"].dropna()["cache_bytes"].max() == 16 * MIB


def test_counts_of_the_whole_run_rest_on_its_own_accesses(tmp_path):
    """Here the instructions between the windows make fewer accesses each than those within."""
    records = packed(np.arange(800_000) * 64)
    write_profile(tmp_path / "sweep.parquet", sampled(records, 0.5, 20_000))
    profile = read_profile(tmp_path / "sweep.parquet")
    profile = replace(profile, skipped_instructions=4_000_000 - profile.instructions)
    assert run_misses(profile)[-1] == pytest.approx(800_000, rel=0.02)
    assert profile.summary(64)["caches"][-1]["mpki"] == pytest.approx(200, rel=0.02)


def test_the_expansion_of_students_t_is_close():
    degrees = [estimates.LEAST_WINDOWS - 1, 5, 24, 500]
    assert list(map(estimates._student, degrees)) == pytest.approx(stdtrit(degrees, 0.975), rel=0.01)
