"""The study from config to its section and scorecard."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from perfatlas.core.errors import InputError
from perfatlas.core.reporting.findings import Section
from perfatlas.core.study.plans import Job, Plan
from perfatlas.power import paper
from perfatlas.power.campaign.runs import RUN_FORMAT
from perfatlas.power.data.synthetic import synthetic_table
from perfatlas.power.models import open_model
from perfatlas.power.study.analysis import analyse, read_table
from perfatlas.power.study.config import PowerConfig
from perfatlas.power.study.gather import gather
from perfatlas.power.study.plan import plan
from perfatlas.power.study.section import describe
from tests.power.models.power_tables import lawful_table

pytestmark = pytest.mark.usefixtures("quick_figures")


def run(config, folder):
    section = Section(folder / "figures")
    analyse(config, plan(config), folder)
    describe(config, folder, section)
    paper.describe(config, paper.analyse(config, plan(config)), section)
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
    real = {*(f"figure-{n}" for n in range(1, 6)), "table-1", "table-2", "public-errors"}
    assert [shown[name] for name in real] == [False] * len(real)
    assert shown["errors"] and shown["calibration"] and shown["energy-front"]
    assert all(metric["synthetic"] for metric in section.metrics)
    assert ["synthetic" in answer for answer in section.answers] == [False, True]
    assert "same direction only" in (verdicts := {claim.verdict for claim in section.claims})
    assert "reproduced" not in verdicts
    for path in tmp_path.glob("*.parquet"):
        assert (pd.read_parquet(path)["synthetic"] != path.stem.startswith("public")).all()
    assert open_model(tmp_path / "models/synthetic/recommended.json").synthetic

    errors = read_table(tmp_path, "errors").set_index(["model", "scheme"])["error_percent"]
    assert section.metrics[1]["method"] == "paper"
    assert np.mean(section.metrics[1]["values"]) == pytest.approx(errors["svr", "leave_workload_out"])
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
