"""What a campaign stores of its meter, and what becomes of the runs of earlier releases."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from perfatlas.core.errors import Fault
from perfatlas.core.tables import TableFormat
from perfatlas.power.campaign.metered import metered_table
from perfatlas.power.campaign.runs import RUN_FORMAT, read_run_folder
from perfatlas.power.campaign.schedule import campaign_jobs
from tests.jobs import pending, run_pending
from tests.power.campaign.rig import CHIP, campaign, collect
from tests.power.campaign.test_campaign import STORED_RUN

PASSWORD = "hunter2"


def test_a_pi_5s_runs_give_its_input_power_and_each_rail_with_an_interval(pi):
    shutil.rmtree(pi.root / "sys/class/hwmon")
    rails = ["A_A current(0)=2.0A", "B_A current(1)=0.5A", "B_V volt(2)=3.0V", "A_V volt(3)=1.0V"]
    pi.write({"bin/pmic_read_adc": "\n".join(rails)})
    meter = {"interval_seconds": 0.01}
    runs = collect(pi.board(meter=meter), campaign(repeats=2))
    table = metered_table(runs).set_index("part")
    assert table.watts.to_dict() == approx({"total": 1.1451 * 3.5 + 0.5879, "A": 2, "B": 1.5})
    assert "input power" in table.meter["total"]
    joules = 2 * runs.seconds / runs.starts
    peer = stats.t.interval(0.95, 1, joules.mean(), stats.sem(joules))
    assert (table.low_joules["A"], table.high_joules["A"]) == approx(peer)
    assert list(collect(pi.board(meter=meter | {"scale": 1}), campaign(repeats=2)).watts) == approx([3.5] * 2)


def test_a_failed_read_does_not_cost_the_run(pi):
    script = 'sleep 0.2; mv "$0" kept; sleep 0.05; mv kept "$0"; sleep 0.2'
    workload = {"name": "w", "command": ["sh", "-c", script, f"{pi.root}/{CHIP}/power1_input"]}
    (run,) = collect(pi.board(), campaign(workload)).itertuples()
    assert (run.watts, run.usable, run.failed_readings > 0) == (approx(3.2), True, True)


def test_a_meter_that_stays_away_stores_no_run(pi):
    command = ["sh", "-c", 'sleep 0.2; rm "$0"; sleep 1.3', f"{pi.root}/{CHIP}/power1_input"]
    with pytest.raises(Fault, match=r"missed .* s of the run, since cannot read"):
        collect(pi.board(), campaign({"name": "w", "command": command}))
    assert not list(Path().glob("results/**/*.parquet"))


def test_no_stored_run_holds_a_meters_password(pi):
    meter = {
        "kind": "command",
        "command": f"echo 3 # -u admin:{PASSWORD} {PASSWORD}",
        "interval_seconds": 0.01,
    }
    assert list(collect(pi.board(meter=meter), campaign()).meter) == ["a command"]
    (file,) = Path("results").rglob("*.parquet")
    frame, metadata = RUN_FORMAT.read(file)
    assert PASSWORD not in f"{frame.to_dict()} {metadata}"


def test_another_time_limit_measures_only_the_runs_that_it_had_cut(pi):
    def plan(seconds):
        workloads = {"name": "short", "command": "true"}, {"name": "long", "command": "sleep 60"}
        return campaign_jobs([pi.board()], campaign(*workloads, time_limit_seconds=seconds))

    run_pending(plan(1.5))
    assert (pending(plan(1.5)), pending(plan(90))) == ([], ["long on pi (threads=1, repeat=1)"])


@pytest.mark.parametrize(
    ("meters", "scale", "watts", "flags"),
    [
        (["hwmon ina219, channel 1, shunt 0.1 ohm"], 1, 3.2, ""),
        (["hwmon ina219, channel 1, shunt 0.01 ohm"], 1, 3.2, "guessed_shunt"),
        (["hwmon ina238, channel 1"], 1, 3.2, "guessed_shunt"),
        (["hwmon ina238, channel 1"], 0.1, 0.32, ""),
        (["hwmon ina3221, channel 1, shunt 0.002 ohm"], 1, 3.2, "older_total"),
        (["RAPL package-0-die-0, package-0-die-1"], 1, 3.2, "older_total"),
        (["RAPL package-0"], 1, 3.2, ""),
        (["RAPL package-0", "RAPL package-0 + package-0/dram"], 1, 3.2, "older_total"),
        (["the Pi 5's PMIC, sum of its rails"], 1, 1.1451 * 3.2 + 0.5879, ""),
        ([f"command `plug -p {PASSWORD}`"], 1, 3.2, ""),
    ],
)
def test_a_run_of_version_1_stays_in_use_with_what_speaks_against_it(tmp_path, meters, scale, watts, flags):
    first_version = TableFormat(RUN_FORMAT.kind)
    row = first_version.read(STORED_RUN)[0].iloc[0].to_dict()
    for repeat, meter in enumerate(meters):
        frame, settings = (
            pd.DataFrame([row | {"meter": meter, "repeat": repeat}]),
            {"scale": scale, "offset_watts": 0},
        )
        (RUN_FORMAT if repeat else first_version).write(tmp_path / f"{repeat}.parquet", frame, meter=settings)
    runs = read_run_folder(tmp_path, exclude=["throttled"])
    assert (runs.watts[0], runs["flags"][0], runs.usable.all()) == (approx(watts), flags, True)
    assert metered_table(runs).watts[0] == approx(watts)
    assert PASSWORD not in str(runs.to_dict())


@pytest.mark.parametrize(
    ("before", "described", "now", "watts"),
    [
        ({}, "hwmon ina219, channel 1, shunt 0.01 ohm", {"shunt_ohms": 0.1}, 0.32),
        ({"kind": "hwmon"}, "hwmon ina219, channel 1, shunt 0.01 ohm", {"shunt_ohms": 0.01}, 3.2),
        ({}, "hwmon ina3221, channel 1, shunt 0.01 ohm", {"shunt_ohms": 0.02, "channel": 1}, 1.6),
        ({}, "hwmon ina3221, channel 1, shunt 0.002 ohm", {"channel": 1}, 3.2),
        ({}, "hwmon ina3221, channel 1, shunt 0.002 ohm", {"channel": [1, 2]}, None),
        ({}, "hwmon ina238, channel 1", {"shunt_ohms": 0.1}, None),
        ({}, "the Pi 5's PMIC, sum of its rails", {"shunt_ohms": 0.1}, None),
    ],
)
def test_naming_the_shunt_or_first_channel_keeps_the_runs_of_version_1(pi, before, described, now, watts):
    settings, first_version = campaign(), TableFormat(RUN_FORMAT.kind)
    old, new = pi.board(meter=before), pi.board(meter={"kind": "hwmon"} | now)
    (job,) = campaign_jobs([old], settings).jobs
    path = Path(job.lookup.earlier[-1].output)
    first_version.write(path, first_version.read(STORED_RUN)[0].assign(board="pi", meter=described))
    assert list(collect(old, settings).usable) == ["0.002" in described or "PMIC" in described]
    assert len(pending(campaign_jobs([new], settings))) == (watts is None)
    if watts:
        (run,) = collect(new, settings).itertuples()
        assert (run.watts, run.flags, run.usable) == (approx(watts), "", True)
