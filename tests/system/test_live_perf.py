"""The live estimate with this machine's real perf, on software events that every machine has."""

import json
import os
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest

from perfatlas.power.models import open_model
from perfatlas.power.models.export import export_estimator
from tests.power.campaign.rig import model_file

pytestmark = [pytest.mark.system, pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")]

SPIN = "import time\nwhile time.process_time() < 0.5: pass"


@pytest.fixture
def estimator(tmp_path):
    """1 W, and 2 W more for each busy core."""
    # perf gives cpu-clock in milliseconds, and a model's rates are in billions a second.
    terms = [{"coefficient": 1}, {"coefficient": 2e6, "powers": {"event_cpu_clock": 1}}]
    model = model_file(tmp_path / "model.json", terms=terms, trained={})
    export_estimator(open_model(model), tmp_path / "estimate.py")
    return [sys.executable, tmp_path / "estimate.py", "--interval", "0.1", "--json", tmp_path / "out", "--"]


def test_the_energy_of_a_programs_children_is_counted(estimator, tmp_path):
    script = '"$0" -Sc "$1" & "$0" -Sc "$1"; wait; sleep 0.3; exit 9'
    assert subprocess.run([*estimator, "sh", "-c", script, sys.executable, SPIN]).returncode == 9
    result = json.loads((tmp_path / "out").read_text())
    assert result["joules"] - result["seconds"] == pytest.approx(2 * 2 * 0.5, rel=0.25)


def test_counting_outlasts_a_suspension_and_an_interrupt_that_the_program_handles(estimator, tmp_path):
    script = 'trap "exec \\"\\$0\\" -Sc \\"\\$1\\"" INT; echo ready; for i in $(seq 300); do sleep 0.1; done'
    command = [*estimator, "sh", "-c", script, sys.executable, SPIN]
    # Tests that a shell runs in the background ignore SIGINT, and so would the program.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, start_new_session=True, preexec_fn=heed
    ) as process:
        process.stdout.readline()
        for number in (signal.SIGSTOP, signal.SIGCONT, signal.SIGINT):
            os.killpg(process.pid, number)
    result = json.loads((tmp_path / "out").read_text())
    assert (process.returncode, result["warnings"]) == (0, [])
    assert result["joules"] - result["seconds"] == pytest.approx(2 * 0.5, rel=0.25)
