import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from perfatlas.core.folders import PACKAGE
from perfatlas.locality.engine.profiler import Profiler

pytestmark = pytest.mark.system

HERE = Path(__file__).parent


def test_counts_past_32_bits():
    profiler, frame = Profiler(64, only=True), bytes(1 << 18)
    while profiler.accesses < 2**32 + 1000:
        profiler.feed_packed(frame)
    profiler.feed([64, 0])
    histogram = profiler.finish().histograms[64]
    assert (histogram.cold, histogram.distances.tolist()) == (2, [0, 1])
    assert histogram.counts.tolist() == [profiler.accesses - 3, 1]
    assert histogram.counts.dtype == np.int64


def test_bad_input_under_the_sanitisers(tmp_path):
    library = tmp_path / "_native.so"
    options = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-shared", "-fPIC"]
    sources = sorted((PACKAGE / "locality" / "engine" / "native").rglob("*.c"))
    subprocess.run(
        ["gcc", *options, "-I", sysconfig.get_path("include"), *sources, "-o", library], check=True
    )
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    variables = {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0", "PYTHONPATH": str(HERE.parents[1])}
    command = [sys.executable, HERE / "locality_fuzz.py", library, "5"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_running_out_of_memory_is_a_fault_and_no_crash():
    script = """
import resource, numpy as np
from perfatlas.core.errors import Fault
from perfatlas.locality import reuse_distances, reuse_histogram
keys = np.arange(3_000_000) << 20
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 30_000_000,) * 2)
try:
    reuse_histogram(keys)
except Fault as fault:
    print(fault, reuse_distances([1, 2, 1]))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.startswith("out of memory") and output.endswith("[-1 -1  1]\n")
