"""The study from config to its section and scorecard."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from perfatlas.core.errors import InputError
from perfatlas.core.reporting import findings
from perfatlas.core.reporting.findings import Section
from perfatlas.core.study.plans import Job, Plan
from perfatlas.power.campaign.runs import RUN_FORMAT
from perfatlas.power.data.paper_events import RATIO_EVENTS
from perfatlas.power.data.synthetic import synthetic_table
from perfatlas.power.models import open_model
from perfatlas.power.models.fitting import regressors
from perfatlas.power.models.published import TABLE_1
from perfatlas.power.paper import reproduce
from perfatlas.power.paper.claims import claims, observe
from perfatlas.power.paper.experiment import run_experiment
from perfatlas.power.study.analysis import analyse, read_table
from perfatlas.power.study.config import PowerConfig
from perfatlas.power.study.gather import gather
from perfatlas.power.study.plan import plan
from perfatlas.power.study.section import describe
from tests.power.models.power_tables import lawful_table, source_of


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    """Figures are built but not rendered, which the workflow's tests do, and boosting grows three trees."""
    monkeypatch.setattr(findings, "save_figure", lambda *_: None)
    boosting = regressors.ESTIMATORS["gradient_boosting"]
    monkeypatch.setitem(
        regressors.ESTIMATORS, "gradient_boosting", lambda *a: boosting(*a).set_params(n_estimators=3)
    )


def run(config, folder):
    section = Section(folder / "figures")
    analyse(config, plan(config), folder)
    describe(config, folder, section)
    reproduce(config, plan(config), section)
    section.save()
    return section


def with_tables(folder, *tables):
    paths = [folder / f"table {number}.csv" for number in range(len(tables))]
    for path, table in zip(paths, tables, strict=True):
        table.to_csv(path, index=False)
    return PowerConfig(tables=paths)


def test_the_default_leads_with_shipped_results_and_labels_the_rest_synthetic(tmp_path):
    section = run(PowerConfig(synthetic_programs=3, regressor="svr"), tmp_path)
    shown = {block["name"]: block["synthetic"] for block in section.blocks if "name" in block}
    assert {*(f"figure-{n}" for n in range(1, 6)), "table-1", "errors", "calibration", "energy-front"} <= set(
        shown
    )
    assert all(synthetic != ("public" in name) for name, synthetic in shown.items())
    assert all(metric["synthetic"] for metric in section.metrics)
    assert ["synthetic" in answer for answer in section.answers] == [False, True]
    assert "same direction only" in (verdicts := {claim.verdict for claim in section.claims})
    assert "reproduced" not in verdicts
    for path in tmp_path.glob("*.parquet"):
        assert (pd.read_parquet(path)["synthetic"] != path.stem.startswith("public")).all()
    assert open_model(tmp_path / "models/synthetic/recommended.json").synthetic

    errors = read_table(tmp_path, "errors").set_index(["model", "scheme"])["error_percent"]
    assert section.metrics[1]["value"] == errors["svr", "leave_workload_out"]
    again = PowerConfig(tables=[tmp_path / "samples-synthetic.parquet"])
    assert gather(again, plan(again))[0].synthetic


def test_tables_come_out_equal(tmp_path):
    config = PowerConfig(synthetic_programs=2)
    for name in "ab":
        analyse(config, plan(config), tmp_path / name)
    assert (tmp_path / "a/predictions.parquet").read_bytes() == (
        tmp_path / "b/predictions.parquet"
    ).read_bytes()
    assert not synthetic_table(seed=1).equals(synthetic_table(seed=0))


SMALL = lawful_table(workloads=3, ghz=(1.2,))
AWKWARD = {
    "no usable run": (SMALL.assign(usable=False), "too few usable runs (0)"),
    "one run": (SMALL.head(1), "too few usable runs (1)"),
    "one workload": (SMALL.assign(workload="<b>$x$ 行列"), "runs of the same workload"),
    "no events": (SMALL.iloc[:, :6], "recommended model errs"),
    "no threads or clock": (SMALL.drop(columns=["threads", "frequency_ghz"]), "recommended model errs"),
    "watts alone": (SMALL[["workload", "seconds", "watts"]], "recommended model errs"),
    "nothing varies": (SMALL.iloc[[4] * 5], "errs by 0.0%"),
    "only idle runs": (SMALL.assign(threads=0), "recommended model errs"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_get_an_answer(tmp_path, name):
    table, words = AWKWARD[name]
    section = run(with_tables(tmp_path, table), tmp_path)
    assert words in section.answers[0]
    assert not section.synthetic


@pytest.mark.parametrize("runs", [0, 1, 6])
def test_runs_from_a_board_are_never_replaced_by_synthetic_ones(tmp_path, runs):
    run, metadata = RUN_FORMAT.read(Path(__file__).parents[2] / "formats/v1/power_run.parquet")
    jobs = [Job("collect_power", "run", str(tmp_path / f"{n}.parquet"), "") for n in range(runs)]
    for n, job in enumerate(jobs):
        varied = run.assign(workload=f"w{n // 2}", TOT_INS=run["TOT_INS"] * (1 + n))
        RUN_FORMAT.write(Path(job.output), varied.assign(throttling="capped" if n == 5 else ""), **metadata)
    config, section = PowerConfig(boards=[{"name": "pi"}]), Section(tmp_path / "figures")
    analyse(config, Plan(tuple(jobs)), tmp_path)
    describe(config, tmp_path, section)
    assert not section.synthetic
    if runs < 6:
        assert f"too few usable runs ({runs})" in section.answers[0]
    else:
        assert list(read_table(tmp_path, "flagged")["flags"]) == ["throttled"]
        model = open_model(tmp_path / "models/boards/physical.json")
        assert (model.cores, model.event_specs["pi"]["L2_DCM"]) == ({"pi": "Cortex-A53"}, "r17")


def test_tables_with_the_same_events_are_pooled(tmp_path):
    config = with_tables(tmp_path, SMALL, SMALL.assign(board="other"), SMALL.drop(columns="L2_DCM"))
    sources = gather(config, plan(config))
    assert [(source.name, len(source.runs)) for source in sources] == [
        ("table 0 and 1 more", 18),
        ("table 2", 9),
    ]


def test_a_bad_table_stops_the_plan(tmp_path):
    with pytest.raises(InputError, match=r"line 2.*MHz"):
        plan(with_tables(tmp_path, SMALL.assign(frequency_ghz=1200)))
    with pytest.raises(InputError, match="twice"):
        plan(PowerConfig(tables=with_tables(tmp_path, SMALL).tables * 2))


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
    assert "stand in" in experiment.data


def test_verdicts_follow_the_data():
    table = synthetic_table(programs=4).drop(columns="synthetic")
    ratios = sum(TABLE_1[event] * table[event] / table["TOT_CYC"] for event in RATIO_EVENTS)
    table["watts"] = -2.656 + ratios + 0.221 * table["threads"] + 3.546 * table["frequency_ghz"]
    experiment = run_experiment(source_of(table), seed=0)

    def verdicts(runs):
        return {claim.claim: claim.verdict for claim in claims(list(observe(replace(experiment, runs=runs))))}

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
            claim.claim: claim.verdict for claim in claims([each for one in tried for each in observe(one)])
        }

    threads = "Adding the threads lowers it further"
    assert verdicts(42.0)["The faster board draws more"] == "not testable"
    assert verdicts(42.0)[threads] == "same direction only"
    assert verdicts(54.0 + 20 * (-1) ** by_workload)[threads] == "inconclusive"
    assert verdicts(70.0)[threads] == "differs"
    assert verdicts(42.0, 70.0)[threads] == "inconclusive"
