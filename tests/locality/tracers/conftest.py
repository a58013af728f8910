import os
import shutil
import subprocess
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from perfatlas.locality.engine.receiver import Receiver
from perfatlas.locality.engine.trace_options import TraceOptions
from perfatlas.locality.tracers.builders.toolchain import SOURCES
from perfatlas.locality.tracers.profiling import trace_program
from perfatlas.locality.tracers.supervisor import Limits, Program
from perfatlas.locality.tracers.table import ensure_tracer

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def subject(tmp_path_factory):
    """programs/subject.c, under a name that a shell would trip over."""
    program = tmp_path_factory.mktemp("subject") / "sub ject$"
    subprocess.run(["cc", "-O2", "-pthread", HERE / "programs/subject.c", "-o", program], check=True)
    return program


@pytest.fixture(scope="session", params=["valgrind", "dynamorio"])
def tracer(request):
    if request.param == "dynamorio" and not os.environ.get("DYNAMORIO_HOME"):
        pytest.skip("needs a release or build of DynamoRIO in DYNAMORIO_HOME")
    return ensure_tracer(request.param)


@pytest.fixture
def trace(tmp_path):
    def run(*command, tracer=None, seconds=120, accesses=None, **fields):
        program = Program([*map(str, command)], dict(os.environ), tmp_path, **fields)
        return trace_program(program, tracer or ensure_tracer(), limits=Limits(seconds, accesses))

    return run


class Recording(Receiver):
    """Keeps every batch."""

    def __init__(self):
        self.batches, self.thinned = [], []

    def between_windows(self, process, batch, touched):
        self.thinned.append((replace(batch, records=np.frombuffer(batch.records, np.uint64).copy()), touched))

    def batch(self, process, batch):
        def kept(buffer, kind):
            return None if buffer is None else np.frombuffer(buffer, kind).copy()

        labels = {"sites": kept(batch.sites, np.uint32), "owners": kept(batch.owners, np.uint32)}
        self.batches.append((process, replace(batch, records=kept(batch.records, np.uint64), **labels)))

    @property
    def records(self):
        return np.concatenate([batch.records for _, batch in self.batches])

    @property
    def instructions(self):
        return sum(batch.instructions for _, batch in self.batches)

    def accesses_by(self, labels, key):
        """The accesses of each site or owner, under `key(place)`."""
        counts = Counter()
        for process in {process for process, _ in self.batches}:
            own = [getattr(batch, labels) for its, batch in self.batches if its is process]
            numbers, accesses = np.unique(np.concatenate(own), return_counts=True)
            for place, count in zip(getattr(process, f"name_{labels}")(numbers), accesses, strict=True):
                counts[key(place)] += int(count)
        return counts


@pytest.fixture
def record(tmp_path, tracer):
    def run(*command, tracer=tracer, **options):
        program, recording = Program([*map(str, command)], dict(os.environ), tmp_path), Recording()
        profile = trace_program(program, tracer, recording, TraceOptions(**options), Limits(120))
        recording.failure, recording.details = profile.failure, profile.details
        assert not profile.cut and (recording.batches or profile.failure)
        return recording

    return run


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a file of programs/. Static programs start soonest under a tracer."""

    @cache
    def compiled(name, *flags):
        compiler = {".c": "cc", ".cpp": "c++", ".f90": "gfortran"}[Path(name).suffix]
        if not shutil.which(compiler):
            pytest.skip(f"needs {compiler}")
        program = tmp_path_factory.mktemp("built") / Path(name).stem
        command = [compiler, "-O2", f"-I{SOURCES}", HERE / "programs" / name, *flags, "-o", program]
        subprocess.run(command, check=True, cwd=program.parent)
        return program

    return compiled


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
