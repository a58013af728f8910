"""What the power study stores since release 0.2.0.

The tables and `model.json` are from the synthetic table of seed 0, with three programs and `max_events: 2`.
The one row of `public_errors` is from it too.
"""

from pathlib import Path

import pytest

from perfatlas.power.campaign.runs import RUN_FORMAT
from perfatlas.power.models import open_model
from perfatlas.power.study.analysis import FORMATS, read_table

V1, V2 = Path(__file__).with_name("v1"), Path(__file__).with_name("v2")
STUDY = V2 / "power_study"
LAST_ROWS = {
    "samples": {"workload": "synthetic-03", "threads": 4, "seconds": 10.3954, "watts": 3.4373, "work": 1},
    "event_choice": {"events": 5, "error_percent": 4.628413, "selected": False},
    "energy": {"threads": 1, "joules_per_work": 2.6211 * 28.4466, "on_front": False},
    "advice": {"objective": "energy_delay", "threads": 4, "joules_per_work": 3.4373 * 10.3954},
    "picks": {"picker": "best_of_others", "cases": 6, "right": 6, "mean_loss_percent": 0},
    "public_errors": {"model": "recommended", "scheme": "leave_workload_out", "error_percent": 2.294155},
}


@pytest.mark.parametrize("name", LAST_ROWS)
def test_a_table(name):
    row = read_table(STUDY, name).to_dict("records")[-1]
    assert {column: row[column] for column in LAST_ROWS[name]} == pytest.approx(LAST_ROWS[name])
    assert row["synthetic"]


def test_every_table_has_a_fixture():
    assert set(FORMATS) <= {file.stem for file in V1.parent.glob("v*/power_study/*")}


def test_a_run_with_its_work_and_utilisation():
    """The tests' made-up Pi was a quarter busy, and the workload reported 2.5 units of work."""
    frame, metadata = RUN_FORMAT.read(V2 / "power_run.parquet")
    (run,) = frame.itertuples()
    assert (run.status, run.starts, run.work, run.utilisation) == ("ok", 1, 2.5, pytest.approx(0.25))
    assert metadata["meter"] == {"scale": 1, "offset_watts": 0, "min_watts": 0.01, "max_watts": None}


def test_a_model_with_chosen_events():
    model, run = open_model(STUDY / "model.json"), read_table(STUDY, "samples").iloc[-1].to_dict()
    assert (model.name, model.events) == ("recommended", ["TOT_CYC", "SR_INS", "TOT_INS"])
    assert model.error_percent == pytest.approx(2.294155)
    watts = model.predict(run, run["seconds"], board=run["board"], frequency_ghz=1.4, threads=4)
    assert watts == pytest.approx(3.425864)


def test_a_calibrated_model_of_utilisation():
    """It gave 2 + 3 × utilisation, and was calibrated on nine runs that drew twice that."""
    model = open_model(STUDY / "calibrated.json")
    assert model.predict({}, 1, utilisation=0.5) == pytest.approx(7, rel=1e-3)
    assert model.interval(10) == pytest.approx((9, 11))
    assert (model.cpus, model.takes_top_clock) == ([4, 5, 6, 7], True)
    assert model.about.startswith("Calibrated on 9 runs.")
    assert model.error_percent == pytest.approx(0.06074585)
