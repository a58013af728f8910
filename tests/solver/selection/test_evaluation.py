from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfatlas.core.reporting.verdicts import Evidence
from perfatlas.solver.models.features import FEATURES
from perfatlas.solver.paper.claims import PUBLISHED, protocol_claims
from perfatlas.solver.selection.cases import Cases, join_cases
from perfatlas.solver.selection.judging.comparison import train_on
from perfatlas.solver.selection.judging.evaluation import (
    family_folds,
    held_out_picks,
    judge,
    single_best,
    summarise,
)
from perfatlas.solver.selection.network.protocol import table_row

NONE_ROWS, NONE_BALANCED, JACOBI_ROWS, SSOR_ROWS = 0, 1, 4, 8


def cases_of(timings):
    """`timings` gives each matrix's converging implementations with their seconds."""
    seconds = np.full((len(timings), 24), np.inf)
    for row, times in zip(seconds, timings.values(), strict=True):
        row[list(times)] = list(times.values())
    near_tie = seconds <= 1.1 * seconds.min(axis=1, keepdims=True)
    described = pd.DataFrame({"matrix": list(timings)} | dict.fromkeys(FEATURES, 0.0))
    return Cases(described, seconds, near_tie, np.isfinite(seconds))


CASES = cases_of(
    {
        "G/a1": {NONE_ROWS: 1.0, NONE_BALANCED: 1.05, JACOBI_ROWS: 9},
        "G/a2": {NONE_ROWS: 2.0, NONE_BALANCED: 8.0, JACOBI_ROWS: 3},
        "G/b": {JACOBI_ROWS: 4.0},
        "G/c": {NONE_BALANCED: 1000.0, SSOR_ROWS: 1.0, JACOBI_ROWS: 2},
    }
)
PICKS = np.full(4, NONE_BALANCED)


def test_picks_are_judged_as_worked_out_on_paper():
    judged = judge(CASES, PICKS, np.full(4, 0.5))
    assert judged["slowdown"].tolist() == [1.05, 4, 100, 100]
    assert judged["preconditioner_slowdown"].tolist() == [1, 1, 100, 100]
    assert judged["slowdown_with_cost"].tolist() == [1.55, 4.25, 100.125, 100.5]
    assert judged["both_right"].tolist() == [True, False, False, False]
    assert judged["preconditioner_right"].tolist() == [True, True, False, False]
    summary = summarise(judged.assign(selector="s"), seed=0).iloc[0]
    assert summary["slowdown"] == pytest.approx((1.05 * 4 * 100 * 100) ** 0.25)
    assert (summary["families"], summary["not_converging"]) == (3, 0.25)
    # Drawing family a three times has a chance of 1/27, so it is the interval's lower end.
    assert (summary["slowdown_low"], summary["slowdown_high"]) == pytest.approx((4.2**0.5, 100))


def test_the_papers_measures_leave_failed_picks_out_of_the_time_error():
    assert table_row(CASES, PICKS) == pytest.approx(
        {"both_right": 0, "spmv_right": 0, "preconditioner_right": 0.5, "not_converging": 0.25}
        | {"best_seconds": 8, "converging_best_seconds": 4, "converging_chosen_seconds": 1009.05}
        | {"error_seconds": 1005.05}
    )


def test_the_single_best_choice_is_charged_for_its_failures():
    assert single_best(CASES, CASES).tolist() == [JACOBI_ROWS] * 4


@given(st.lists(st.sampled_from("abcdefgh"), min_size=1), st.integers(2, 10), st.integers(0, 9))
def test_folds_keep_families_whole_and_are_all_used(families, folds, seed):
    fold_of = family_folds(np.array(families), folds, seed)
    assert len(set(zip(families, fold_of, strict=True))) == len(set(families))
    assert len(set(fold_of)) == min(folds, len(set(families)))


def test_a_selector_sees_neither_the_family_nor_the_timings_of_what_it_picks_for():
    asked = []

    def selector(train, test):
        assert not set(train.families) & set(test.families)
        assert np.isinf(test.seconds).all() and not test.near_tie.any()
        asked.extend(test.names)
        return np.full(len(test), len(train))

    assert held_out_picks(CASES, selector, folds=5, seed=0).tolist() == [2, 2, 3, 3]
    assert sorted(asked) == sorted(CASES.names)


def test_a_stopped_run_has_no_time_and_an_undescribed_matrix_is_left_out():
    timings = pd.DataFrame(
        [
            ["b", "jacobi", "rows", True, 2.0, True],
            ["b", "none", "rows", False, 0.1, False],
            ["a", "none", "rows", False, 1.0, False],
            ["c", "none", "rows", True, 1.0, True],
        ],
        columns=["matrix", "preconditioner", "spmv", "converged", "seconds", "near_tie"],
    )
    cases = join_cases(timings.assign(forward_error=0.0), pd.DataFrame({"matrix": ["b", "untimed", "a"]}))
    assert (cases.names.tolist(), cases.solvable.tolist()) == (["a", "b"], [False, True])
    assert np.flatnonzero(np.isfinite(cases.seconds[1])).tolist() == [JACOBI_ROWS]


def verdicts(change=0.0, noise=0.0, synthetic=False, costly_splits=0, machine="", timed=1429):
    """Of eight splits that give the published figures, but for image 2's share of right preconditioners."""
    table = PUBLISHED.rename_axis("image").reset_index()
    shifts = ([0, change + noise * (-1) ** split] for split in range(8))
    splits = [
        table.assign(split=split, preconditioner_right=table["preconditioner_right"] + shift)
        for split, shift in enumerate(shifts)
    ]
    for split in splits[:costly_splits]:
        split["error_seconds"] = 100
    claims = protocol_claims(pd.concat(splits), Evidence("", synthetic, unlike=machine), timed, 1058)
    return {claim.claim: claim.verdict for claim in claims if "best time" not in claim.claim}


def test_the_published_figures_reproduce_themselves_but_not_on_synthetic_matrices():
    assert set(verdicts().values()) == {"reproduced"}
    assert set(verdicts(synthetic=True).values()) == {"not testable"}


@pytest.mark.parametrize(
    ("change", "noise", "share", "gain"),
    [
        (0, 0.02, "reproduced", "reproduced"),
        (0, 0.2, "inconclusive", "inconclusive"),
        (-0.15, 0.02, "differs", "same direction only"),
        (-0.21, 0.02, "differs", "differs"),
        (-0.215, 0, "differs", "differs"),  # a gain of less than one test matrix
    ],
)
def test_a_verdict_follows_the_spread_over_splits(change, noise, share, gain):
    found = verdicts(change, noise)
    assert found["Image 2: preconditioner right"] == share
    assert found["Image 2 does better than image 1: preconditioner right"] == gain


def test_stand_ins_test_directions_and_no_numbers():
    assert set(verdicts(timed=308).values()) == {"not testable", "same direction only"}
    elsewhere = verdicts(machine="a laptop")
    assert elsewhere["Image 2: SpMV right"] == "not testable"
    assert elsewhere["Image 2: preconditioner right"] == "reproduced"
    gain = "Image 2 does better than image 1: preconditioner right"
    assert [verdicts(change, 0.02, timed=308)[gain] for change in (-0.21, -0.4)] == [
        "inconclusive",
        "differs",
    ]


def test_the_time_lost_must_be_small_on_every_split():
    found = [
        verdicts(costly_splits=each)["Picks that converge lose about 1% of the time at most"]
        for each in (1, 8)
    ]
    assert found == ["inconclusive", "differs"]


def test_only_accurate_answers_teach_our_selector_while_the_papers_label_follows_the_residual():
    accurate = CASES.accurate.copy()
    accurate[0, NONE_ROWS] = accurate[2, JACOBI_ROWS] = False
    cases = replace(CASES, accurate=accurate)
    assert cases.best.tolist() == [NONE_ROWS, NONE_ROWS, JACOBI_ROWS, SSOR_ROWS]
    assert cases.by_accuracy().best.tolist() == [NONE_BALANCED, NONE_ROWS, SSOR_ROWS]
    assert train_on(cases, seed=0, probes=False).about["matrices"] == 3
