"""The real perf on an emulated Cortex-A53. Cycles and instructions count, and the other events read 0."""

import json
import shlex
import shutil
import threading
from contextlib import nullcontext

import pytest

from perfatlas.power.campaign.connection import BOOTSTRAP, Connection
from perfatlas.power.campaign.settings import BoardSettings
from perfatlas.power.models import open_model
from perfatlas.power.models.export import export_estimator
from perfatlas.power.study import doctor
from perfatlas.power.study import jobs as run
from tests.power.campaign.rig import campaign, collect, model_file
from tests.system.emulated_board import boot

pytestmark = [
    pytest.mark.system,
    pytest.mark.skipif(
        not (shutil.which("qemu-system-aarch64") and shutil.which("apt-get")), reason="needs Debian and QEMU"
    ),
]

TIME_LIMIT_SECONDS = 1800
# The command stands in for a meter, so that the runs are recorded.
METER = {"kind": "command", "command": "while echo 3; do sleep 0.005; done"}
BOARD = BoardSettings(name="a53", host="emulated", meter=METER)
SCRIPT = f"""
estimate="python3 /estimate.py --interval 0.02 --quiet --json - -- sh /count.sh 2000 7"
su user -c "PATH=$PATH $estimate"; echo "status $?"; echo next
echo 2 > /proc/sys/kernel/perf_event_paranoid
su user -c "PATH=$PATH $estimate" 2>/dev/null; echo next
echo listening
python3 -I -c {shlex.quote(BOOTSTRAP)}
"""
COUNT = 'i=0; while [ $i -lt "$1" ]; do i=$((i + 1)); done; exit "$2"\n'


def counting(name, turns, status=0):
    return {"name": name, "command": f"sh /count.sh {turns} {status}"}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """What two runs of the exported estimator printed, and a connection with the agent."""
    folder = tmp_path_factory.mktemp("qemu")
    terms = [{"coefficient": 2, "powers": {}}, {"coefficient": 0.5, "powers": {"TOT_INS": 1}}]
    export_estimator(open_model(model_file(folder / "model.json", terms=terms)), folder / "estimate.py")
    qemu = boot(folder, SCRIPT, {"estimate.py": (folder / "estimate.py").read_text(), "count.sh": COUNT})
    limit = threading.Timer(TIME_LIMIT_SECONDS, qemu.kill)
    limit.start()
    try:
        printed = ""
        while (line := qemu.stdout.readline().decode(errors="replace")).strip() != "listening":
            assert line, printed + qemu.stderr.read().decode()
            printed += line
        connection = Connection(BOARD, qemu)
        connection.start(silence_seconds=TIME_LIMIT_SECONDS)
        yield printed.split("next\n"), connection
    finally:
        limit.cancel()
        qemu.kill()
        qemu.wait()


def test_a_user_whom_the_kernel_refuses_is_told_the_fix(guest):
    (refused, *_), _ = guest
    assert "perf_event_paranoid is 3" in refused
    assert "sudo sysctl kernel.perf_event_paranoid=1" in refused
    assert "status 1" in refused


def test_the_exported_file_estimates_from_real_counts(guest):
    (_, printed, _), _ = guest
    result = json.loads(printed)
    assert (result["exit_status"], result["events"]["TOT_INS"]) == (7, "r08")
    # The emulated core retires at most one instruction a nanosecond.
    assert 2.1 < result["mean_watts"] <= 2.51
    assert ["Only user mode" in warning for warning in result["warnings"]] == [True]


def test_runs_counts_the_work_and_flags_what_reads_zero(guest, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "connect", lambda _: nullcontext(guest[1]))
    workloads = [counting("double", 8000), counting("failing", 10, status=3), counting("single", 4000)]
    runs = collect(BOARD, campaign(*workloads, min_seconds=0))
    double, failing, single = runs.itertuples()
    assert (single.core, single.usable, single.flags) == ("Cortex-A53", True, "zero_event")
    assert single.frequency_ghz == pytest.approx(1, abs=0.02)
    assert pytest.approx(2, rel=0.1) == double.TOT_INS / single.TOT_INS
    assert runs[["L2_DCA", "L2_DCM", "SR_INS", "BR_INS"]].isna().all(axis=None)
    assert (failing.usable, failing.reason) == (False, "it ended with status 3.")


def test_the_doctor_finds_the_dead_events_and_the_missing_compiler(guest, monkeypatch):
    monkeypatch.setattr(doctor, "connect", lambda _: nullcontext(guest[1]))
    checks = {check.name: check for check in doctor.check_board(BOARD, campaign(), ["compiler", "counters"])}
    assert "SR_INS=r07" in checks["counters"].detail
    assert checks["events"].detail == "L2_DCA, L2_DCM, SR_INS, BR_INS read 0 in a trial run."
    assert "build-essential" in checks["compiler"].fix
    assert "multiplexing" not in checks
