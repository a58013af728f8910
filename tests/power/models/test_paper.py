"""The paper's experiment on pairs of boards, and its verdicts."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from perfatlas.core.reporting.findings import Section
from perfatlas.power import paper
from perfatlas.power.data.paper_events import RATIO_EVENTS
from perfatlas.power.data.synthetic import synthetic_table
from perfatlas.power.models.published import TABLE_1
from perfatlas.power.paper.claims import claims, observe
from perfatlas.power.paper.experiment import run_experiments
from perfatlas.power.paper.tables import paper_tables
from perfatlas.power.study.config import PowerConfig
from tests.power.models.power_tables import lawful_table, source_of

pytestmark = pytest.mark.usefixtures("quick_figures")
THREADS = "Adding the threads lowers it further"


def run_experiment(source, seed):
    (experiment,) = run_experiments(source, seed)
    return experiment


def test_model_0_is_fitted_on_the_slow_board_and_carried():
    experiment = run_experiment(source_of(synthetic_table(programs=6)), seed=0)
    runs = experiment.runs
    ratios = runs[list(RATIO_EVENTS)].div(runs["TOT_CYC"], axis=0)
    home, away = (runs["frequency_ghz"] == 1.2) & (runs["threads"] != 2), runs["frequency_ghz"] == 1.4
    carried = LinearRegression(tol=1e-12).fit(ratios[home], runs["watts"][home]).predict(ratios[away])
    np.testing.assert_allclose(
        experiment.errors["paper_model_0"][away], 100 * abs(carried / runs["watts"][away] - 1)
    )


def test_two_frequencies_stand_in_for_two_boards():
    experiment = run_experiment(source_of(lawful_table(workloads=2, ghz=(0.6, 1.2, 1.4, 1.8))), seed=0)
    assert experiment.boards == ["1.2 GHz", "1.4 GHz"]
    assert "stand in" in experiment.stand_in


def test_verdicts_follow_the_data():
    table = synthetic_table(programs=4).drop(columns="synthetic")
    ratios = sum(TABLE_1[event] * table[event] / table["TOT_CYC"] for event in RATIO_EVENTS)
    table["watts"] = -2.656 + ratios + 0.221 * table["threads"] + 3.546 * table["frequency_ghz"]
    experiment = run_experiment(source_of(table), seed=0)

    def verdicts(runs):
        return {
            claim.claim: claim.verdict for claim in claims(list(observe([replace(experiment, runs=runs)])))
        }

    alike = verdicts(experiment.runs)
    assert alike["Coefficients of model 2"] == alike["The faster board draws more"] == "reproduced"
    assert alike["Error of model 2"] == "differs"
    assert verdicts(experiment.runs.assign(core="Cortex-A72"))["Error of model 2"] == "not testable"
    assert (
        verdicts(experiment.runs.assign(watts=9 - experiment.runs["watts"]))["The faster board draws more"]
        == "differs"
    )


def test_a_verdict_needs_two_boards_a_clear_change_and_the_papers_size():
    experiment = run_experiment(source_of(lawful_table(workloads=6, ghz=(1.2, 1.4))), seed=0)
    by_workload = experiment.runs["workload"].str[1].astype(int)

    def verdicts(*model_2_errors):
        tried = (
            replace(experiment, errors=experiment.errors.assign(paper_model_1=55.0, paper=e))
            for e in model_2_errors
        )
        return {
            claim.claim: claim.verdict for claim in claims([each for one in tried for each in observe([one])])
        }

    assert verdicts(42.0)["The faster board draws more"] == "not testable"
    assert verdicts(42.0)[THREADS] == "same direction only"
    assert verdicts(54.0 + 20 * (-1) ** by_workload)[THREADS] == "inconclusive"
    assert verdicts(70.0)[THREADS] == "differs"
    assert verdicts(42.0, 70.0)[THREADS] == "inconclusive"


@pytest.mark.parametrize(
    ("model_2_errors", "verdict"),
    [
        ((42, 42, 42), "same direction only"),
        ((42, 42, 70), "inconclusive"),
        ((42, 55, 55), "inconclusive"),
        ((70, 70, 55), "differs"),
    ],
)
def test_one_agreeing_pair_decides_nothing(model_2_errors, verdict):
    experiment = run_experiment(source_of(lawful_table(workloads=4, ghz=(1.2,), boards=2)), seed=0)
    noise = 0.1 * (-1) ** experiment.runs["workload"].str[1].astype(int)
    pairs = [
        replace(experiment, errors=experiment.errors.assign(paper_model_1=55.0, paper=error + noise))
        for error in model_2_errors
    ]
    assert {claim.claim: claim.verdict for claim in claims(list(observe(pairs)))}[THREADS] == verdict


def test_every_pair_is_tested_with_the_events_that_both_boards_count(tmp_path):
    table = lawful_table(workloads=4, ghz=(1.2,), boards=3)
    table["L2_DCM"] = table["L2_DCM"].mask(table["board"] == "b2")
    table.attrs["machines"] = "servers"
    tables = paper_tables([source_of(table)], seed=0)
    pairs = tables["pairs"].set_index("pair")
    assert list(pairs.index) == ["b0 → b1", "b0 → b2", "b1 → b2"]
    assert set(tables["coefficients"].query("predictor == 'L2_DCM'")["pair"]) == {"b0 → b1"}
    two = table[table["board"] != "b1"]
    predicted = cross_val_predict(LinearRegression(), two[["threads"]], two["watts"], cv=LeaveOneOut())
    expected = 100 * np.mean(abs(predicted / two["watts"] - 1))
    assert pairs.loc["b0 → b2", "threads_and_clock"] == pytest.approx(expected)

    section = Section(tmp_path)
    paper.describe(PowerConfig(), tables, section)
    captions = {block["name"]: block["caption"] for block in section.blocks if "name" in block}
    assert "3 servers" in captions["figure-1"] and "each pair of servers" in captions["figure-4"]


def test_synthetic_data_carries_no_number_of_the_papers_and_tests_nothing(tmp_path):
    section = Section(tmp_path)
    paper.describe(PowerConfig(), paper_tables([source_of(synthetic_table(programs=4))], seed=0), section)
    assert not [path for path in tmp_path.iterdir() if path.name.startswith(("figure", "table"))]
    assert {claim.verdict for claim in section.claims} == {"not testable"}
