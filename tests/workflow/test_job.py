import errno
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from perfatlas.workflow.stored import failure_of
from perfatlas.workflow.terminal.launch import _split

from perfatlas.core.caching.plans import Job, Plan
from perfatlas.core.errors import Fault, InputError, LastingFault
from perfatlas.core.metadata import read_metadata
from perfatlas.core.tables import TableFormat
from perfatlas.workflow.running import job as runner

JOB = Job("time_matrix", "a matrix", "out.parquet", "any:function")


@pytest.fixture
def script(tmp_path, monkeypatch):
    """The errors that the job's function raises, one a call, before it succeeds."""
    monkeypatch.chdir(tmp_path)
    errors = []

    def function(output):
        if errors:
            raise errors.pop(0)
        TableFormat("timings").write(output, pd.DataFrame({"seconds": [1.0]}))

    monkeypatch.setattr(runner.pkgutil, "resolve_name", lambda _: function)
    return errors


def failure():
    return read_metadata(Path(JOB.output)).get("failed")


def test_a_passing_fault_is_retried(script):
    script += [Fault("ssh dropped"), MemoryError()]
    assert [runner.run(JOB, 3) for _ in range(3)] == [1, 1, 0]
    assert Plan((JOB,)).completed("time_matrix") == [JOB]


def test_after_the_last_attempt_the_study_goes_on_without_it(script):
    script += [Fault("first"), Fault("second")]
    assert [runner.run(JOB, 2) for _ in range(2)] == [1, 0]
    assert failure() == "second"
    assert Plan((JOB,)).completed("time_matrix") == []


def test_bad_input_is_not_tried_again(script):
    script.append(InputError("a.mtx, line 3: no value"))
    assert (runner.run(JOB, 3), failure()) == (0, "a.mtx, line 3: no value")


def test_killed_attempts_count(script):
    script += [SystemExit(), SystemExit()]
    for _ in range(2):
        with pytest.raises(SystemExit):
            runner.run(JOB, 2)
    assert (runner.run(JOB, 2), failure()) == (0, runner.KILLED)


def test_a_full_disk_is_never_given_up_on(script, capsys):
    script += [OSError(errno.ENOSPC, "No space left on device")] * 3
    assert [runner.run(JOB, 1) for _ in range(4)] == [1, 1, 1, 0]
    assert failure() is None
    assert "The disk is full" in capsys.readouterr().err


def test_a_full_disk_leaves_the_count_of_attempts_as_it_was(script):
    script += [Fault("first"), OSError(errno.ENOSPC, "No space left on device"), Fault("second")]
    assert [runner.run(JOB, 2) for _ in range(3)] == [1, 1, 0]
    assert failure() == "second"


def test_a_lasting_fault_stops_its_rig_and_no_other(script):
    script += [LastingFault("no meter"), Fault("must not be reached")]
    first, second, other = (replace(JOB, output=f"{n}.parquet", rig=rig) for n, rig in enumerate("aab"))
    assert [runner.run(job, 3) for job in (first, second)] == [0, 0]
    assert [failure_of(job.output) for job in (first, second)] == ["no meter", "no meter"]
    assert script.pop()
    assert (runner.run(other, 3), failure_of(other.output)) == (0, None)


def test_a_fault_never_replaces_the_readings_of_a_failed_run(script):
    TableFormat("power_run").write(Path(JOB.output), pd.DataFrame({"watts": [2.5]}), failed="it crashed")
    before = Path(JOB.output).read_bytes()
    script.append(Fault("ssh dropped"))
    assert runner.run(JOB, 1, again=True) == 0
    assert (Path(JOB.output).read_bytes(), script) == (before, [])


def test_a_failed_download_fails_what_needs_it(script):
    script.append(Fault("404"))
    runner.run(Job("retrieve_matrix", "a matrix", "download.parquet", "any:function"), 1)
    assert runner.run(Job(JOB.rule, JOB.name, JOB.output, JOB.function, needs=("download.parquet",)), 3) == 0
    assert failure() == "404"


def test_a_finished_measurement_is_not_repeated(script):
    runner.run(JOB, 1)
    script.append(Fault("must not be reached"))
    assert (runner.run(JOB, 1), failure(), len(script)) == (0, None, 1)


@pytest.mark.parametrize(
    ("arguments", "files", "rest"),
    [
        ("-n --configfile a.yaml b.yaml solver", ["a.yaml", "b.yaml"], "solver -n"),
        ("power --configfile=a.yaml -c 1 --configfile b.yaml", ["a.yaml", "b.yaml"], "power -c 1"),
        ("--config attempts=1 locality", [], "locality --config attempts=1"),
        ("--until solver power", [], "--until solver power"),
    ],
)
def test_a_target_may_follow_a_flag(arguments, files, rest):
    assert _split(arguments.split()) == (files, rest.split())
