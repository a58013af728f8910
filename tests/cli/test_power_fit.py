import json

import pytest

from perfatlas.cli.power_fit import fit_table
from perfatlas.core.errors import InputError
from perfatlas.power.models import open_model
from tests.power.models.power_tables import held_out_error, lawful_table

TABLE = lawful_table(workloads=5, ghz=(1.2,))


@pytest.fixture
def table(tmp_path):
    TABLE.to_csv(tmp_path / "my runs.csv", index=False)
    return tmp_path / "my runs.csv"


def test_fit_then_calibrate(perfatlas, table, tmp_path):
    fitted = perfatlas("power", "fit", table, "-o", tmp_path / "m.json", "--json", "-")
    result = json.loads(fitted.stdout)
    for model in ("no_counters", "paper", "physical", "recommended"):
        for scheme in ("leave_one_out", "leave_workload_out"):
            assert result["errors"][model][scheme] == pytest.approx(held_out_error(model, TABLE, scheme))
        assert result["errors"][model]["leave_board_out"] is None
    assert result["missing_events"] == ["L2_DCA", "SR_INS", "BR_INS"]
    assert "L2_DCA, SR_INS, BR_INS are missing" in fitted.stderr

    TABLE.assign(watts=TABLE["watts"] + 1, board="new").iloc[[0, 4, 8, 11]].to_csv(table, index=False)
    carried = perfatlas(
        "power", "calibrate", table, "--model", tmp_path / "m.json", "-o", tmp_path / "n.json"
    )
    run = TABLE.iloc[7].to_dict()
    assert carried.returncode == 0
    assert open_model(tmp_path / "n.json").predict(run, run["seconds"]) == pytest.approx(
        run["watts"] + 1, rel=0.03
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "phisical"}, "Did you mean 'physical'"),
        ({"regressors": ["svm"]}, "Did you mean 'svr'"),
        ({"level": 90}, "not a share"),
        ({"output": "my runs.csv"}, "would overwrite the table"),
        ({"json_file": "my runs.csv"}, "would overwrite the table"),
    ],
)
def test_bad_options_lose_nothing(table, monkeypatch, changes, message):
    monkeypatch.chdir(table.parent)
    options = {
        "output": None,
        "model": "recommended",
        "regressors": [],
        "level": 0.9,
        "seed": 0,
        "json_file": None,
    }
    before = table.read_bytes()
    with pytest.raises(InputError, match=message):
        fit_table(table, **options | changes | ({"output": table} if "output" in changes else {}))
    assert table.read_bytes() == before


def test_too_few_runs_are_refused(table):
    TABLE.head(3).to_csv(table, index=False)
    with pytest.raises(InputError, match=r"too few usable runs \(3\)"):
        fit_table(table, None, "recommended", [], 0.9, 0, None)
