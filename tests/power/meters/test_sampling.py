"""From readings to joules: bursts, failed reads, gaps, and a meter's command."""

import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from perfatlas.power.models.export import export_estimator
from perfatlas.power.onboard.errors import BadInput, Unavailable
from perfatlas.power.onboard.meters import command, stretches
from perfatlas.power.onboard.meters.kinds import open_meter
from perfatlas.power.onboard.meters.sampler import Sampler
from perfatlas.power.onboard.watch import metering
from tests.power.campaign.rig import CHIP, eventually, is_running, measured, oldest_python

PASSWORD = "hunter2"


def changing(pi, *steps):
    """A command that gives the chip each value for so many seconds."""
    script = "; ".join(f'echo {value} > new; mv new "$0"; sleep {seconds}' for value, seconds in steps)
    return ["sh", "-c", script, f"{pi.root}/{CHIP}/power1_input"]


def test_each_reading_stands_for_the_time_nearest_to_it():
    rng = random.Random(0)
    grid = np.linspace(1, 3, 20_001)
    for _ in range(20):
        moments = sorted(rng.uniform(0.9, 3.1) for _ in range(rng.randint(1, 9)))
        nearest = np.abs(grid[:, None] - moments).argmin(axis=1)
        naive = np.bincount(nearest, minlength=len(moments)) * 2 / len(grid)
        assert stretches.nearest_seconds(moments, 1, 3) == approx(naive, abs=1e-3)


def test_a_burst_after_the_first_row_is_seen(pi):
    pi.write({f"{CHIP}/power1_input": 20_000_000})
    steps = (20_000_000, 1.1), (100_000_000, 0.6), (20_000_000, 0.1)
    result = measured(command=changing(pi, *steps), shunt_ohms=0.1)
    assert result["joules"] - 2 * result["seconds"] == approx(8 * 0.6, rel=0.35)


def test_failed_reads_are_bridged_and_told(pi):
    result = measured(command=changing(pi, ("", 0.3), (32_000_000, 0.3)), shunt_ohms=0.1, interval=0.1)
    assert (result["joules"], result["status"]) == (approx(3.2 * result["seconds"]), 0)
    assert result["failed_readings"] and "Failed readings" in " ".join(result["warnings"])


@pytest.mark.parametrize("after", [[], [(32_000_000, 0.2)]], ids=["for good", "for a while"])
def test_a_long_gap_leaves_the_energy_unknown_and_the_status_1(pi, monkeypatch, after):
    monkeypatch.setattr(stretches, "BRIDGED_SECONDS", 0.2)
    steps = (32_000_000, 0.2), ("", 0.9), *after
    result = measured(command=changing(pi, *steps), shunt_ohms=0.1, interval=0.05, series=Path("w.csv"))
    assert (result["mean_watts"], result["joules"], result["status"]) == (approx(3.2), None, 1)
    assert Path("w.csv").read_text().splitlines()[-1].split(",")[2] == ("3.2" if after else "")


def test_a_reading_from_before_the_run_is_not_the_runs(pi):
    result = measured(command=["sleep", "0.1"], meter_command="echo 3; sleep 60")
    assert (result["mean_watts"], result["status"]) == (None, 1)


@pytest.mark.parametrize("kind", ["pmic", "command"])
def test_a_read_that_is_under_way_as_the_run_begins_is_not_the_runs(pi, monkeypatch, kind):
    """The meter takes its value halfway through a read, and the run begins in the second half of one."""
    monkeypatch.setattr(metering, "LEAD_IN_SECONDS", 0.45)
    pi.write({"bin/amperes": "2.0"})
    answer = "echo $a" if kind == "command" else 'echo "A_A current(0)=${a}A A_V volt(1)=1.0V"'
    read = 'sleep 0.25; read a < "${0%/*}/amperes"; sleep 0.25'
    pi.program("vcgencmd", f"#!/bin/sh\n[ $1 = pmic_read_adc ] || exit 1\n{read}; {answer}")
    line = "vcgencmd pmic_read_adc" if kind == "command" else None
    busy = ["sh", "-c", 'echo 8.0 > new; mv new "$0"; sleep 0.8', f"{pi.root}/bin/amperes"]
    options = {"meter": kind, "meter_command": line, "scale": 1, "meter_interval": 0.01}
    assert measured(command=busy, **options)["mean_watts"] == approx(8)


def test_repeats_do_not_read_at_the_same_moments(pi):
    meter = open_meter({"kind": "hwmon", "shunt_ohms": 0.1})
    assert Sampler(meter, 1)._jitter.random() != Sampler(meter, 1)._jitter.random()


def test_waiting_for_a_slow_meter_does_not_lengthen_the_run(pi):
    line = "echo 3; until test -e ended; do sleep 0.02; done; sleep 0.3; echo 5; sleep 60"
    started = ["sh", "-c", "date +%s.%N > began; sleep 0.1; date +%s.%N > ended"]
    result = measured(command=started, meter_command=line, interval=0.05)
    seconds = float(Path("ended").read_text()) - float(Path("began").read_text())
    assert (result["mean_watts"], result["seconds"]) == (approx(5), approx(seconds, abs=0.2))
    assert "from just after it" in " ".join(result["warnings"]) and result["process_watts"] is None


@pytest.mark.parametrize(
    "settings",
    [
        {"command": "printf 3.5"},
        {"command": "echo time watts; printf '3.5\\r3.5\\r'; sleep 600"},
        {"command": """printf '{\\n "a": {"x": 3.5},\\n "power": 9\\n}\\n'""", "field": "a.x"},
        {"command": "test -e asked && echo 3.5; touch asked"},
        {"command": "test -e asked && echo 3.5 && exit; touch asked; sleep 600"},
    ],
    ids=["once", "stream", "JSON", "fails at first", "hangs at first"],
)
def test_a_command_is_read_until_it_is_stopped(pi, monkeypatch, settings):
    monkeypatch.setattr(command, "HUNG_SECONDS", 0.4)
    meter = open_meter({"kind": "command"} | settings)
    with Sampler(meter, 0.005).running() as sampler:
        eventually(lambda: len(sampler.readings) >= 2)
    assert {reading.watts for reading in sampler.readings} == {3.5}
    assert not is_running(meter._process.pid)


def test_no_message_repeats_a_meters_line_or_its_words(pi):
    for options in ({"meter_command": f"{PASSWORD} -u admin"}, {"meter": f"plug -p {PASSWORD}"}):
        with pytest.raises((Unavailable, BadInput)) as raised:
            measured(system=True, seconds=0.1, **options)
        assert PASSWORD not in str(raised.value)


def test_the_exported_file_repeats_a_command_and_shares_no_password(pi):
    export_estimator(None, Path("watts.py"))
    line = f"test -e fails && rm fails && echo denied for {PASSWORD} || echo 4"
    files = ["--json", "w.json", "--prometheus", "w.prom", "--series", "w.csv"]
    arguments = ["--meter-command", line, "--idle-watts=3", *files, "--repeats", "2", "--", "sh", "-c"]
    start = [oldest_python(), "-I", "watts.py"]
    done = subprocess.run([*start, "measure", *arguments, "touch fails; sleep 0.5"], capture_output=True)
    result = json.loads(Path("w.json").read_text())
    assert (done.returncode, result["repeats"], result["mean_watts"]) == (0, 2, approx(4))
    assert result["failed_readings"] and b"95% confidence" in done.stderr
    mistaken = subprocess.run(
        [sys.executable, "-I", "watts.py", f"--meter-command={line}"], capture_output=True
    )
    shared = [done.stdout, done.stderr, mistaken.stderr, *(Path(name).read_bytes() for name in files[1::2])]
    assert not [text for text in shared if PASSWORD.encode() in text]
