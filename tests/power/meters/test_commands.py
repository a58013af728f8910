"""Repeats, throttling, the files that are not overwritten, and `track`."""

import ctypes
import inspect
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from perfatlas.core.errors import Fault
from perfatlas.power import track
from perfatlas.power.models import open_model
from perfatlas.power.onboard.errors import BadInput
from perfatlas.power.onboard.watch.commands import estimate
from perfatlas.power.onboard.watch.options import OPTION_HELP, Options
from perfatlas.power.onboard.watch.repeats import confidence_interval
from tests.power.campaign.rig import CHIP, measured, model_file

pytestmark = pytest.mark.filterwarnings(
    "ignore:The run (had under|ended before)", "ignore:The process.s share"
)


@pytest.mark.parametrize("count", [2, 3, 4, 5, 10, 31, 1000])
def test_the_interval_is_students(count):
    values = np.random.default_rng(count).normal(5, 1, count)
    peer = stats.t.interval(0.95, count - 1, values.mean(), stats.sem(values))
    assert confidence_interval(list(values)) == approx(peer)


def test_repeats_give_the_means_of_a_run_and_one_series(pi):
    result = measured(
        command=["sh", "-c", "echo >> ran; sleep 0.1"], shunt_ohms=0.1, repeats=3, series=Path("s")
    )
    joules = [run["joules"] for run in result["runs"]]
    assert (Path("ran").read_text(), result["repeats"]) == ("\n" * 3, 3)
    assert (result["joules"], result["mean_watts"]) == approx((np.mean(joules), 3.2))
    assert result["confidence"]["joules"] == approx(confidence_interval(joules))
    assert pd.read_csv("s").time_seconds.iloc[-1] == approx(3 * result["seconds"], abs=1e-5)


def test_a_failed_repeat_ends_them_and_is_left_out(pi):
    script = 'echo >> ran; test "$(wc -l < ran)" -lt 3 || exit 7'
    result = measured(command=["sh", "-c", script], shunt_ohms=0.1, repeats=5)
    assert ([run["exit_status"] for run in result["runs"]], result["repeats"]) == ([0, 0, 7], 2)
    assert (result["status"], "Only 2 of the 5" in " ".join(result["warnings"])) == (7, True)


def test_each_repeat_reads_the_same_input(pi):
    Path("input").write_text("words\n")
    command = [sys.executable, "-m", "perfatlas", "power", "measure", "--shunt-ohms=0.1", "--idle-watts=1"]
    with Path("input").open() as file:
        done = subprocess.run([*command, "--repeats=2", "--", "cat"], stdin=file, capture_output=True)
    assert done.stdout == b"words\n" * 2


def test_an_estimate_is_repeated_and_notices_throttling_that_came_and_went(pi, tmp_path):
    command = ["sh", "-c", 'sleep 0.1; echo throttled=0x10000 > "$0"', f"{pi.root}/bin/get_throttled"]
    model = open_model(model_file(tmp_path / "m.json"))
    assert estimate([model], None, Options(command=command, repeats=2, json="out.json")) == 0
    result = json.loads(Path("out.json").read_text())
    assert [run["throttling"] for run in result["runs"]] == [["under-voltage"], []]
    assert result["watts_interval"] == approx([0.9 * result["mean_watts"], 1.2 * result["mean_watts"]])


@pytest.mark.parametrize(
    ("files", "causes"),
    [
        ({}, None),
        ({"hwmon/hwmon3/name": "rpi_volt", "hwmon/hwmon3/in0_lcrit_alarm": 1}, ["under-voltage"]),
        ({"thermal/cooling_device0/type": "cpufreq-cpu0", "thermal/cooling_device0/cur_state": 0}, []),
        ({"thermal/cooling_device0/type": "pwm-fan", "thermal/cooling_device0/cur_state": 2}, None),
        (
            {"thermal/cooling_device0/type": "cpufreq-cpu0", "thermal/cooling_device0/cur_state": 2},
            ["thermal throttling"],
        ),
    ],
)
def test_throttling_is_noticed_without_the_firmware(pi, files, causes):
    (pi.root / "bin/get_throttled").unlink()
    pi.write({f"sys/class/{name}": value for name, value in files.items()})
    result = measured(system=True, seconds=0.05, shunt_ohms=0.1)
    assert (result["throttling"], "was throttled" in " ".join(result["warnings"])) == (causes, bool(causes))


@pytest.mark.parametrize(
    ("options", "output"),
    [
        ({"command": ["the pi/bin/prog"]}, "the pi/bin/prog"),
        ({"command": ["env", "prog"]}, "the pi/bin/prog"),
        ({"command": ["prog", "my data"]}, "linked"),
        ({"command": ["prog", "--in=my data"]}, "my data"),
        ({"command": ["prog", "-imy data"]}, "my data"),
        ({"command": ["sh", "-c", "prog <'my data'|wc"]}, "my data"),
        ({"command": ["prog", "."]}, "my data"),
        ({"command": ["sh", "-c", "prog *data"]}, "my data"),
        ({"command": ["sh", "job.sh"]}, "my data"),
        ({"system": True, "meter_command": "sh job.sh"}, "linked"),
        ({"system": True, "meter_command": "cat linked"}, "my data"),
        ({"system": True}, f"the pi/{CHIP}/power1_input"),
    ],
)
def test_no_output_replaces_what_is_read(pi, options, output):
    pi.program("prog", "#!/bin/sh")
    Path("my data").write_text("mine")
    Path("job.sh").write_text("wc <'my data'")
    os.link("my data", "linked")
    before = Path(output).read_text()
    for name, value in (("json", output), ("series", Path(output)), ("prometheus", Path(output))):
        with pytest.raises(BadInput, match="would overwrite"):
            measured(**options, **{name: value})
    assert Path(output).read_text() == before


def test_our_own_outputs_are_replaced_and_a_model_or_log_is_not(pi, tmp_path):
    for _ in range(2):
        files = {"series": Path("w.csv"), "prometheus": Path("w.prom")}
        assert measured(command=["ls", "."], shunt_ohms=0.1, **files)["status"] == 0
    model = model_file(tmp_path / "m.json")
    for options in (Options(system=True, json="m.json"), Options(replay=Path("w.csv"), json="./w.csv")):
        with pytest.raises(BadInput, match="would overwrite"):
            estimate([open_model(model)], model, options)
    with pytest.raises(ValueError, match="would overwrite the model"), track(model, series="m.json"):
        pass


def test_track_takes_every_option_but_the_subjects():
    subjects = {"system", "pid", "seconds", "replay"}
    assert set(inspect.signature(track).parameters) == {*OPTION_HELP, "model"} - subjects


def test_track_reads_the_meter_or_else_a_model(pi, tmp_path):
    with track(shunt_ohms=0.1, scale=2, idle_watts=6, json="w.json", series="w.csv") as metered:
        time.sleep(0.3)
    assert (metered.mean_watts, metered.joules) == approx((6.4, 6.4 * metered.seconds))
    assert metered.seconds >= 0.3 and metered.idle_watts == 6
    assert json.loads(Path("w.json").read_text()) == metered.result
    assert pd.read_csv("w.csv").watts.tolist() == [6.4]
    with pytest.raises(KeyError), track(model_file(tmp_path / "m.json")) as estimated:
        time.sleep(0.2)
        raise KeyError
    assert estimated.mean_watts == approx(2.85, rel=1e-3)
    shutil.rmtree(pi.root / "sys/class/hwmon")
    pi.write({"proc/device-tree/model": "Other"})
    with pytest.raises(ValueError, match=r"no power meter.*no model for this machine"), track():
        pass


def test_track_repeats_the_body_of_a_loop(pi):
    with track(shunt_ohms=0.1, repeats=3) as power:
        for repeat in power:
            pi.write({f"{CHIP}/power1_input": (repeat + 1) * 10_000_000})
            time.sleep(0.25)
    assert [run["mean_watts"] for run in power.result["runs"]] == approx([1, 2, 3], abs=0.4)
    assert power.confidence["mean_watts"] == approx([2 - 2.48, 2 + 2.48], abs=1)
    with pytest.raises(ValueError, match="for _ in power"), track(shunt_ohms=0.1, repeats=2) as power:
        pass
    assert math.isnan(power.mean_watts)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "only guesses"),
        ({"shunt_ohms": -0.1}, "positive"),
        ({"meter": "rapl"}, "no RAPL zone"),
        ({"meter_command": "echo 3", "model": "pi-3b"}, "is for a meter"),
    ],
)
def test_track_estimates_nothing_in_place_of_a_meter_that_is_meant(pi, options, words):
    with pytest.raises(ValueError, match=words), track(**options):
        pass


def test_track_says_when_it_cannot_use_the_meter_that_is_there(pi):
    pi.write({"proc/device-tree/model": "Raspberry Pi 3 Model B Rev 1.2"})
    pi.write({"sys/class/hwmon/hwmon2/name": "ina226"})
    with pytest.warns(UserWarning) as said, track() as estimated:
        pass
    assert estimated.origin.startswith("model")
    assert any("not measured, since there are several" in str(each.message) for each in said)


def test_track_sees_a_burst_while_a_call_holds_the_interpreter_lock(pi):
    sensor = pi.root / CHIP / "power1_input"
    Path("high").write_text("100000000")
    shutil.copy(sensor, "low")
    burst = f"sleep 0.2; mv high '{sensor}'; sleep 1; mv low '{sensor}'; sleep 0.2"
    with track(shunt_ohms=0.1, interval=0.2) as power:
        ctypes.PyDLL(None).system(burst.encode())  # PyDLL keeps the lock
    assert power.joules - 3.2 * power.seconds == approx(6.8, rel=0.3)


def test_track_gives_no_energy_if_its_reader_is_killed(pi):
    with (
        pytest.warns(UserWarning, match="has ended"),
        track(meter_command="echo $PPID >> pid; echo 3") as power,
    ):
        os.kill(int(Path("pid").read_text().split()[0]), signal.SIGKILL)
    assert math.isnan(power.joules)


def test_track_raises_what_its_reader_meets(pi):
    with pytest.raises(Fault, match="was not found"), track(meter_command="no-such-plug"):
        pass
