"""Random and corrupt systems through the solver's C code, under ASan and UBSan."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from perfatlas.core.folders import PACKAGE

pytestmark = pytest.mark.system

NATIVE = PACKAGE / "solver/krylov/native"


def test_random_systems_raise_no_sanitiser_report(tmp_path):
    library = tmp_path / "_native.abi3.so"
    flags = ["-std=gnu11", "-D_GNU_SOURCE", "-O1", "-fopenmp", "-fPIC", "-shared", "-Wno-psabi"]
    flags += [
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
        f"-I{sysconfig.get_path('include')}",
    ]
    subprocess.run(["gcc", *flags, f"-I{NATIVE}", *NATIVE.rglob("*.c"), "-lm", "-o", library], check=True)
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    finished = subprocess.run(
        [sys.executable, "-m", "tests.solver.krylov.fuzz", library, "300"],
        env=os.environ | {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    for outcome in ("converged", "setup_failed", "breakdown", "restart_limit", "refused"):
        assert outcome in finished.stdout
