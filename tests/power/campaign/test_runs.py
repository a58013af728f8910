"""Runs on a local board, through the real agent, with made-up counters and meter."""

import json
import math
import os
import shutil
import signal
import threading
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

from perfatlas.core.errors import Fault, LastingFault
from perfatlas.core.metadata import read_metadata
from perfatlas.power.campaign import connection as sessions
from perfatlas.power.campaign.deploy import local_launch, remote_launch
from perfatlas.power.campaign.schedule import campaign_jobs
from perfatlas.power.onboard.errors import Unavailable
from perfatlas.power.own_tables import read_own_table
from perfatlas.workloads.launch import launch
from perfatlas.workloads.workload import Workload
from tests.jobs import run_job
from tests.power.campaign.rig import (
    CLOCK,
    POLICY,
    campaign,
    collect,
    cpuinfo,
    eventually,
    is_running,
    stubborn,
)

TIMING = campaign().model_dump(mode="json", exclude={"workloads"})


def test_a_run_has_counts_power_and_the_boards_health(pi):
    idle, run = collect(pi.board(), campaign(idle_seconds=0.25, threads=[2])).itertuples()
    assert (idle.workload, idle.threads, idle.usable) == ("idle", 0, True)
    assert (run.threads, run.usable, run.flags, run.core) == (2, True, "", "Cortex-A53")
    assert (run.watts, run.frequency_ghz, run.celsius, run.volts) == pytest.approx((3.2, 1.2, 48.3, 1.2625))
    assert run.seconds > 0.2
    assert pytest.approx((0.75, 0.2), rel=1e-4) == (run.TOT_INS / run.TOT_CYC, run.L2_DCM / run.L2_DCA)
    assert json.loads(run.event_specs)["BR_INS"] == "r12"
    assert pi.clock() == CLOCK


@pytest.mark.parametrize(
    ("line", "work"), [("2.5", 2.5), ("fft 64: verified, 7 run(s)", 7), ("many", math.nan)]
)
def test_the_work_that_each_start_reports_is_recorded(pi, line, work):
    workload = {"name": "w", "command": ["sh", "-c", 'sleep 0.05; echo "$0" >> "$PERFATLAS_WORK"', line]}
    (run,) = collect(pi.board(), campaign(workload)).itertuples()
    assert run.work == pytest.approx(work * run.starts, nan_ok=True)
    assert 0 <= run.utilisation <= 1


def test_a_workload_gets_its_words_threads_input_and_locale_and_repeats_while_short(pi, monkeypatch):
    monkeypatch.setenv("LC_ALL", "POSIX")
    Path("in put").write_text("text")
    word = "$(touch gotcha) '日本語\""
    script = 'echo "$0|$OMP_NUM_THREADS|$LC_ALL|$(cat)" >> seen'
    workload = {"name": "<b>a/b</b>", "command": ["sh", "-c", script, word], "stdin": "in put"}
    (run,) = collect(pi.board(), campaign(workload, threads=[3], min_seconds=0.3)).itertuples()
    lines = Path("seen").read_text().splitlines()
    assert len(lines) > 1
    assert set(lines) == {f"{word}|3|POSIX|text"}
    assert run.workload == "<b>a/b</b>"
    assert run.seconds >= 0.3


@pytest.mark.parametrize(
    ("script", "status", "reason"),
    [
        ("echo wrong sum >&2; exit 3", "failed", "status 3. wrong sum"),
        ("kill -TERM $$", "failed", "signal 15"),
        ("kill -KILL 0", "failed", "killed"),
        ("sleep 600", "time_limit", "more than 1 s"),
    ],
)
def test_a_failed_workload_is_no_sample_and_the_clock_is_restored(pi, script, status, reason):
    board = pi.board(frequencies_ghz=[1.2], governor="performance")
    workload = {
        "name": "bad",
        "command": ["sh", "-c", f'cat "$0"/scaling_[gm]* > during; {script}', str(pi.root / POLICY)],
    }
    settings = campaign(workload, time_limit_seconds=1 if status == "time_limit" else 60)
    (run,) = collect(board, settings).itertuples()
    assert (run.status, run.usable, run.celsius) == (status, False, 48.3)
    assert reason in run.reason
    assert read_metadata(Path(campaign_jobs([board], settings).jobs[0].output))["failed"] == run.reason
    assert Path("during").read_text() == "performance" + "1200000" * 2
    assert pi.clock() == CLOCK


@pytest.mark.parametrize(
    ("behaviour", "flags", "usable"),
    [
        ({"running": 64}, "multiplexed", True),
        ({"modifier": ":u"}, "user_only", True),
        ({"rates": {"r11": 0, "r08": 0}}, "zero_counts", False),
        ({"rates": {"r11": 1e9, "r17": 0}}, "zero_event", True),
    ],
)
def test_doubtful_counts_are_flagged(pi, behaviour, flags, usable):
    pi.perf(**behaviour)
    (run,) = collect(pi.board(), campaign()).itertuples()
    assert (run.flags, run.usable) == (flags, usable)
    assert ("failed" in read_metadata(next(Path("results").rglob("*.parquet")))) != usable


def test_throttling_that_came_and_went_during_the_run_is_flagged(pi):
    pi.write({"bin/get_throttled": "throttled=0x10000"})
    script = f"sleep 0.2; echo throttled=0x50000 > '{pi.root}/bin/get_throttled'"
    settings = campaign({"name": "hot", "command": ["sh", "-c", script]})
    (run,) = collect(pi.board(), settings).itertuples()
    assert (run.flags, run.throttling, run.usable) == ("throttled", "throttled", False)
    assert read_metadata(next(Path("results").rglob("*.parquet")))["failed"] == run.reason
    assert collect(pi.board(), settings.model_copy(update={"exclude": []})).usable.all()


def test_a_wrong_shunt_is_reported_and_a_scale_mends_it_without_measuring(pi):
    meter = {"kind": "hwmon", "shunt_ohms": 0.01, "interval_seconds": 0.01}
    (run,) = collect(pi.board(meter=meter), campaign()).itertuples()
    assert (run.flags, run.usable) == ("implausible_power", False)
    assert "such as 32 W, are outside 0.01 to 15 W" in run.reason
    (mended,) = collect(pi.board(meter=meter | {"scale": 0.1}), campaign()).itertuples()
    assert (mended.watts, mended.started) == (pytest.approx(3.2), run.started)


def test_other_cores_count_generic_events_with_overrides_and_without_unknown_ones(pi):
    pi.write({"proc/cpuinfo": cpuinfo("0xd03", "0xd08")})
    pi.perf(rates={"cycles": 1e9, "instructions": 1e9, "r0c": 1e8, "r1b": 1e8}, unknown=["L1-dcache-stores"])
    meter = {"kind": "command", "command": "echo 2500 mW", "on_host": True, "interval_seconds": 0.01}
    board = pi.board(events={"BR_INS": "r0c", "event_spec": "r1b", "TOT_INS": None}, meter=meter)
    (run,) = collect(board, campaign()).itertuples()
    assert json.loads(run.event_specs) == {"TOT_CYC": "cycles", "BR_INS": "r0c", "event_spec": "r1b"}
    assert (run.core, run.watts, run.usable) == ("Cortex-A53+Cortex-A72", pytest.approx(2.5), True)


@pytest.mark.parametrize(
    ("harm", "settings", "words"),
    [
        (lambda pi: pi.perf(rates={}), {}, "no hardware counters"),
        (lambda pi: pi.perf(complaint="perf_event_paranoid setting is 3"), {}, "sysctl kernel.perf_event"),
        (lambda pi: shutil.rmtree(pi.root / "sys/class/hwmon"), {"meter": {}}, "no power meter"),
        (lambda pi: None, {"meter": {}}, "only guesses.*shunt_ohms"),
        (lambda pi: None, {"perf": "no-such-perf"}, "apt install linux-perf"),
        (lambda pi: None, {"frequencies_ghz": [1.0]}, "from 0.6, 1.2, 1.4"),
        (lambda pi: None, {"meter": {"kind": "command", "command": "no-such-meter"}}, "not found"),
    ],
)
def test_nothing_is_recorded_without_counters_meter_or_clock(pi, harm, settings, words):
    harm(pi)
    with pytest.raises(LastingFault, match=f"board 'pi': .*{words}"):
        collect(pi.board(**settings), campaign())
    assert not Path("results").exists()
    assert pi.clock() == CLOCK


def test_a_meter_that_may_answer_later_is_tried_again_and_the_stored_run_stays(pi):
    Path("answer").write_text("3.5")
    board = pi.board(meter={"kind": "command", "command": "cat answer", "interval_seconds": 0.01})
    (job,) = campaign_jobs([board], campaign()).jobs
    run_job(job)
    stored = Path(job.output).read_bytes()
    Path("answer").write_text("timed out")
    with pytest.raises(Fault, match="printed no watts") as raised:
        run_job(job)
    assert not isinstance(raised.value, LastingFault)
    assert Path(job.output).read_bytes() == stored


def test_a_folder_of_stored_runs_is_a_table_in_which_the_later_run_counts(pi):
    meter = {"kind": "hwmon", "interval_seconds": 0.01, "scale": 0.1}
    collect(pi.board(meter=meter), campaign())
    later = collect(pi.board(meter=meter), campaign({"name": "nap", "command": "sleep 0.2"}, threads=[1, 2]))
    found = read_own_table(Path("results"))
    pd.testing.assert_frame_equal(found, later)
    assert list(found.watts) == pytest.approx([3.2, 3.2])
    assert "1 of its runs were measured again" in found.attrs["notes"][0]
    with pytest.raises(ValueError, match="holds no stored board runs"):
        read_own_table(pi.root)


@pytest.mark.parametrize("ending", ["hang up", "silence", "worker killed", "supervisor killed"])
def test_however_a_session_ends_nothing_runs_on_and_the_clock_is_restored(pi, tmp_path, ending):
    workload, ids = stubborn(tmp_path)
    start = local_launch(launch(Workload(**workload), 1))

    def measure():
        with suppress(Unavailable):
            session.call("measure", launch=start, events={"TOT_CYC": "r11"}, ghz=0.6, timing=TIMING)

    with sessions.connect(pi.board(), silence_seconds=2 if ending == "silence" else 60) as session:
        session.call("reserve")
        threading.Thread(target=measure).start()
        processes = ids()
        assert pi.clock()["scaling_max_freq"] == "600000"
        if ending == "silence":
            session._closed.set()
        elif ending == "worker killed":
            os.kill(os.getsid(processes[0]), signal.SIGKILL)
        elif ending == "supervisor killed":
            session._process.kill()
        if ending in ("hang up", "supervisor killed"):
            session.close()
        eventually(lambda: not any(map(is_running, processes)) and pi.clock() == CLOCK)


def test_a_second_agent_waits_for_the_first(pi):
    with sessions.connect(pi.board()) as second:
        second.call("describe")
        with sessions.connect(pi.board()) as first:
            first.call("reserve")
            with pytest.raises(Unavailable, match="did not answer"):
                second.call("reserve", wait=0.3)
        assert second._replies.get(timeout=60).strip() == '{"result": null}'


def test_sources_and_inputs_are_copied_and_built_once(pi):
    Path("suite/run").mkdir(parents=True)
    Path("suite/big data").write_bytes(data := os.urandom(600_000))
    Path("suite/run/env.sh").write_text("export GREETING=hello")
    Path("suite/run/check.sh").write_text(f'cat "$1" - > "{pi.root}/out"; echo $GREETING >> "{pi.root}/out"')
    workload = Workload(
        name="check",
        command="check '../big data'",
        folder="suite/run",
        stdin="env.sh",
        sources="check.sh",
        build=f"(echo '#!/bin/sh'; cat check.sh) > check; chmod +x check; echo built >> '{pi.root}/builds'",
        setup=". ./env.sh",
    )
    with sessions.connect(pi.board()) as session:
        home = session.call("describe")["folder"]
        launch = remote_launch(session, home, workload, 1)
        assert remote_launch(session, home, workload, 1) == launch
        shutil.rmtree("suite")
        run = session.call("measure", launch=launch, events={"TOT_CYC": "r11"}, ghz=None, timing=TIMING)
    assert "status" not in run
    assert (pi.root / "out").read_bytes() == data + b"export GREETING=hello" + b"hello\n"
    assert (pi.root / "builds").read_text() == "built\n"
