"""Tables without threads or clock, utilisation, the choice of events, and a user's own estimator."""

import json

import numpy as np
import pandas as pd
import pyarrow
import pytest
import yaml
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from perfatlas.cli.power_calibrate import calibrate_model
from perfatlas.cli.power_fit import fit_table, score_model
from perfatlas.power import load_model
from perfatlas.power.campaign.settings import BoardSettings
from perfatlas.power.data.samples import Samples
from perfatlas.power.models.fitting.choice import choose_events
from perfatlas.power.models.fitting.validation import hold_out
from perfatlas.power.study.config import PowerConfig
from perfatlas.power.study.plan import plan
from tests.power.campaign.rig import model_file
from tests.power.models.power_tables import lawful_table

TABLE = lawful_table(workloads=6, ghz=(1.2,))


def fitted(folder, table, model="recommended", **options):
    table.to_csv(folder / "runs.csv", index=False)
    return fit_table(folder / "runs.csv", folder / "m.json", model, [], 0.9, 0, None, **options)


@pytest.mark.parametrize("model", ["recommended", "utilisation"])
def test_utilisation_alone_fits_and_the_model_predicts_and_is_scored(tmp_path, model):
    busy = np.linspace(0, 1, 12)
    table = pd.DataFrame(
        {"workload": list("abcd") * 3, "seconds": 1, "utilisation": busy, "watts": 2 + 3 * busy}
    )
    text, _ = fitted(tmp_path, table, model)
    assert "no intervals" in text
    stored = load_model(tmp_path / "m.json")
    assert stored.predict(pd.DataFrame({"Utilization_percent": [10, None]})) == pytest.approx(
        [2.3, np.nan], rel=0.01, nan_ok=True
    )
    table.drop(columns="watts").to_csv(tmp_path / "new.csv")
    assert stored.predict(tmp_path / "new.csv") == pytest.approx(table["watts"], rel=0.01)
    table.assign(watts=1.25 * table["watts"]).to_csv(tmp_path / "new.csv")
    result = score_model(str(tmp_path / "m.json"), tmp_path / "new.csv", None)[1]
    assert (result["error"], result["bias_percent"]) == pytest.approx((20, -20), abs=0.3)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (TABLE, "needs counts of L2_DCA"),
        (TABLE.assign(frequency_ghz=1200), "row 1: frequency_ghz cannot be '1200'"),
        (TABLE.assign(TOT_CYC="many"), "TOT_CYC cannot be 'many'"),
    ],
)
def test_a_table_that_cannot_be_predicted_is_named(table, words):
    with pytest.raises(ValueError, match=words):
        load_model("paper-table-1").predict(table)


def test_the_events_that_cost_power_are_chosen_and_the_line_suits_a_board(tmp_path):
    specs = json.dumps({"L2_DCM": "r17", "TOT_INS": "r08"})
    text, result = fitted(
        tmp_path, TABLE.assign(event_specs=specs).drop(columns=["threads", "frequency_ghz"]), max_events=2
    )
    assert set(result["selected_events"]) == {"L2_DCM", "TOT_INS"}
    assert set(load_model(tmp_path / "m.json").events) == {"TOT_CYC", "L2_DCM", "TOT_INS"}
    errors = [row["error_percent"] for row in result["event_choice"]]
    assert errors[2] == result["errors"]["recommended"]["leave_workload_out"] < errors[0] / 2
    events = BoardSettings(
        name="pi", **yaml.safe_load(text[text.index("events: {") :].splitlines()[0])
    ).events
    assert events == {"L2_DCM": "r17", "TOT_INS": "r08", "L2_DCA": None, "SR_INS": None, "BR_INS": None}


def test_a_workload_has_no_say_in_its_own_events():
    own = (TABLE["workload"] == "w3").to_numpy()
    marked = TABLE.assign(event_mark=own * TABLE["TOT_CYC"])
    before, after = Samples.of(marked), Samples.of(marked.assign(watts=TABLE["watts"] * (1 + 2 * own)))
    assert choose_events(before, 1) != choose_events(after, 1) == ["event_mark"]
    held = [
        hold_out("recommended", s, "leave_workload_out", 0, max_events=1).predicted for s in (before, after)
    ]
    np.testing.assert_array_equal(held[0][own], held[1][own])


@pytest.mark.parametrize("name", ["sklearn.neighbors:KNeighborsRegressor", "mine.py:make", "mine:MADE"])
def test_an_estimator_of_ones_own_is_validated_as_scikit_learn_does(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "from sklearn.neighbors import KNeighborsRegressor as make\nMADE = make()"
    )
    assert len(plan(PowerConfig(regressor=name)).inputs) == name.startswith("mine")
    predictors = TABLE[["L2_DCM", "TOT_INS"]].div(TABLE["TOT_CYC"], axis=0).join(TABLE["threads"])
    pipeline = make_pipeline(StandardScaler(), KNeighborsRegressor())
    expected = cross_val_predict(
        pipeline, predictors, TABLE["watts"], groups=TABLE["workload"], cv=LeaveOneGroupOut()
    )
    np.testing.assert_allclose(hold_out(name, Samples.of(TABLE), "leave_workload_out", 0).predicted, expected)


@pytest.mark.parametrize("name", ["absent:Thing", "os:getcwd", "sklearn.preprocessing:StandardScaler", "svm"])
def test_what_is_no_regressor_stops_the_plan(name):
    with pytest.raises(ValueError, match=name):
        plan(PowerConfig(regressor=name))


def test_a_table_to_predict_may_be_spelt_as_a_file_may(tmp_path):
    terms = [{"coefficient": 2, "powers": {"TOT_INS": 1, "frequency_ghz": 1}}]
    model = load_model(model_file(tmp_path / "m.json", terms=terms))
    for table in (
        {"TOT_INS": [6e9], "seconds": [2], "frequency_khz": [500_000]},
        pd.DataFrame({"TOT_INS": 6e9, "seconds": pd.to_timedelta([2000], unit="ms"), "Freq (MHz)": 500}),
        pyarrow.table({"TOT_INS": [6e9], "duration_ms": [2000], "frequency_ghz": [0.5], "freq_mhz": [9]}),
    ):
        assert model.predict(table) == pytest.approx([3])
    with pytest.raises(ValueError, match="each run's seconds"):
        model.predict({"TOT_INS": [6e9]})
    (tmp_path / "loads.csv").write_text("utilisation\n0\n0.25\n")
    terms = [{"coefficient": 4, "powers": {"utilisation": 1}}]
    model = load_model(model_file(tmp_path / "m.json", terms=terms))
    for table in (tmp_path / "loads.csv", {"Utilization (%)": [0, 25]}):
        assert model.predict(table) == pytest.approx([0, 1])


def test_only_a_gap_in_the_models_own_inputs_costs_calibration_a_run(tmp_path):
    terms = [{"coefficient": 2}, {"coefficient": 3, "powers": {"utilisation": 1}}]
    model, path = str(model_file(tmp_path / "m.json", terms=terms)), tmp_path / "runs.csv"
    table = pd.DataFrame({"workload": list("abcdef"), "seconds": 1, "watts": 3.5, "utilisation": 0.5})
    table.assign(utilisation=[None] + [0.5] * 5, TOT_INS=[1] * 5 + [None]).to_csv(path)
    text, record = calibrate_model(model, path, None, 0.9, None)
    assert (record["runs"], record["error_before"]) == (5, 0)
    assert "1 of 6 runs are left out" in text

    model = str(model_file(tmp_path / "m.json"))
    table.assign(TOT_INS=1e9, L2_DCM=0).to_csv(path)
    with pytest.raises(ValueError, match="L2_DCM, which is 0 in every run"):
        calibrate_model(model, path, None, 0.9, None)
    assert "L2_DCM is 0 in every run" in score_model(model, path, None)[0]
