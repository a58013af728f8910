import os
import shutil
import subprocess
from pathlib import Path

import pytest

from perfatlas.locality.tracers.profiling import ensure_tracer, trace_program
from perfatlas.locality.tracers.supervisor import Limits, Program

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def subject(tmp_path_factory):
    """programs/subject.c, under a name that a shell would trip over."""
    program = tmp_path_factory.mktemp("subject") / "sub ject$"
    subprocess.run(["cc", "-O2", "-pthread", HERE / "programs/subject.c", "-o", program], check=True)
    return program


@pytest.fixture
def trace(tmp_path):
    def run(*command, tracer=None, seconds=120, accesses=None, **fields):
        program = Program([*map(str, command)], dict(os.environ), tmp_path, **fields)
        return trace_program(program, tracer or ensure_tracer(), limits=Limits(seconds, accesses))

    return run


@pytest.fixture(scope="session")
def reuses_at():
    def count(profile, distance, line_size=1):
        histogram = profile.histograms[line_size]
        return int(histogram.counts[histogram.distances == distance].sum())

    return count


@pytest.fixture
def kit(tmp_path, monkeypatch):
    """A copy of the test double of a Pin kit, with a cache of its own. Both paths have spaces."""
    monkeypatch.setenv("PERFATLAS_CACHE", str(tmp_path / "a cache"))
    return shutil.copytree(HERE / "pin_double", tmp_path / "pin kit")
