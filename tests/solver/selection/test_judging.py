"""What a first pick is charged, on timings small enough to work out by hand."""

import numpy as np
import pandas as pd
import pytest

from perfatlas.solver.models.candidate_selector import RULES, SHIPPED, load_candidate_selector
from perfatlas.solver.selection.judging.outcomes import join_outcomes
from perfatlas.solver.selection.judging.scores import LONG, SHORT, make_choices, score
from perfatlas.solver.selection.judging.selectors import Selector, possible_selectors
from perfatlas.solver.selection.network.protocol import Training
from perfatlas.solver.solving.candidates import OURS
from perfatlas.solver.solving.system import FEATURES
from perfatlas.solver.study.analysis.corpus import shipped_corpus
from perfatlas.solver.timing.candidates.schedule import Measured
from perfatlas.solver.timing.candidates.table import tidy_frame, tidy_row

CANDIDATES = ("cholmod", "lu", "cg+ic0")
RUNS = {
    "a": [("converged", 1, 0), ("converged", 3, 0), ("converged", 0.1, 0.5)],
    "b": [("not_applicable", np.nan, 0), ("converged", 2, 0), ("stopped", 20, 0)],
    "c": [("converged", 0.004, 0), ("not_timed", np.nan, 0), ("converged", 0.001, 0)],
    "singular": [("failed", 1, 0), ("converged", 1, 9), ("failed", 1, 0)],
}
TIMINGS = tidy_frame(
    tidy_row(matrix, Measured(name, status, "", seconds, forward_error=error), synthetic=matrix == "c")
    for matrix, runs in RUNS.items()
    for name, (status, seconds, error) in zip(CANDIDATES, runs, strict=True)
)
OUTCOMES = join_outcomes(TIMINGS, pd.DataFrame({"matrix": list(RUNS)}))


def choices_of(ranks, cost=0.0, checks=True):
    def rank(train, test):
        assert not set(train.known["family"]) & set(test["family"])
        return np.tile(np.array(ranks, float), (len(test), 1)), cost

    return make_choices(OUTCOMES, [Selector("tried", rank, checks)], folds=3, seed=0).set_index("chooser")


def test_wrong_and_stopped_answers_fail_and_the_cost_of_choosing_is_charged():
    tried = choices_of([2, 1, 0], cost=0.5).loc["tried"]
    assert tried["status"].tolist() == ["inaccurate", "stopped", "converged"]
    assert tried["slowdown_with_cost"].tolist() == [100.5, 100.25, 501]
    assert tried["least_slowdown_with_cost"].tolist() == [100.5, 10.25, 501]


def test_a_candidate_that_was_not_timed_is_passed_over_and_never_fails():
    choices = choices_of([1, 0, 2])
    assert choices.loc["tried", "candidate"].tolist() == ["lu", "lu", "cholmod"]
    assert choices.loc["always lu", ["matrix", "fails"]].to_numpy().tolist() == [["a", False], ["b", False]]


def test_only_a_selector_that_checks_avoids_what_does_not_apply():
    assert choices_of([0, 1, 2]).loc["tried", "slowdown"].tolist() == [1, 1, 4]
    assert choices_of([0, 1, 2], checks=False).loc["tried", "slowdown"].tolist() == [1, 100, 4]


def test_scores_keep_origins_and_size_classes_apart():
    scores = score(choices_of([1, 0, 2]).reset_index(), 0).query("chooser == 'tried'")
    found = scores.set_index(["origin", "size_class"])["slowdown"]
    expected = {("real", LONG): 3**0.5, ("generated", SHORT): 4, ("all", "all"): 12 ** (1 / 3)}
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert ("real", SHORT) not in found


def first_picks(rows, rule_picks):
    """On twelve families that look alike. The fastest is lu, but cg+ic0 on every fourth."""
    names = [letter * 2 for letter in "abcdefghijkl"]
    timings = tidy_frame(
        tidy_row(matrix, Measured(name, "converged", "", seconds, forward_error=0), synthetic=False)
        for place, matrix in enumerate(names)
        for name, seconds in zip(CANDIDATES, (2, 1, 0.1 if place % 4 == 3 else 4), strict=True)
    )
    costs = {"feature_seconds": 0.25, "ranking_seconds": 0.25, "rule_seconds": 0.125, "ordering_seconds": 2.0}
    known = {"matrix": names, "rows": rows, "nonzeros": 100, "rule_pick": rule_picks * 3}
    outcomes = join_outcomes(timings, pd.DataFrame(known | costs | dict.fromkeys(FEATURES, 0.0)))
    choices = make_choices(
        outcomes, possible_selectors(outcomes, pd.DataFrame(), Training(1, 1, 0), None), 2, 0
    )
    return choices.query("chooser == 'solve'")[["candidate", "cost_seconds"]].head(4).to_numpy().tolist()


def test_solve_is_judged_by_the_pick_of_its_rules_and_what_they_cost():
    assert first_picks(10**6, ["lu", "lu", "lu", "cg+ic0"]) == [["lu", 0.375]] * 3 + [["cg+ic0", 2.375]]
    assert first_picks(10**6, ["cg+ic0"] * 4) == [["cg+ic0", 2.375]] * 4
    assert first_picks(100, ["lu"] * 4) == [["lu", 0.125]] * 4


def test_the_shipped_choices_and_candidate_selector_rest_on_the_shipped_timings():
    corpus, shipped = shipped_corpus(), load_candidate_selector(SHIPPED)
    outcomes = join_outcomes(corpus.timings, corpus.features)
    picked = pd.MultiIndex.from_frame(corpus.choices[["matrix", "candidate"]])
    assert outcomes.slowdown.stack().loc[picked].tolist() == corpus.choices["slowdown"].tolist()
    assert (corpus.choices["chooser"] == "ranker").sum() == len(outcomes) == shipped.about["matrices"]
    assert set(shipped.about["candidates"]) == {*corpus.timings["candidate"], RULES} <= {*OURS, RULES}
    assert shipped.about["features"] == list(FEATURES)
