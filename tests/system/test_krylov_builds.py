"""The solver's C code in other builds: under ASan and UBSan, and for AArch64."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from perfatlas.core.folders import PACKAGE
from perfatlas.solver.krylov.iterative import KrylovSolver
from perfatlas.solver.krylov.multigrid import build_hierarchy
from perfatlas.solver.krylov.names import METHODS
from perfatlas.solver.krylov.options import PRECONDITIONER_CODES
from tests.solver import textbook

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
    for fuzzer in ("solving.fuzz_frontal", "krylov.fuzz"):
        finished = subprocess.run(
            [sys.executable, "-m", f"tests.solver.{fuzzer}", library, "500"],
            env=os.environ | {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0"},
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
        )
        assert finished.returncode == 0, finished.stderr
    for outcome in ("converged", "setup_failed", "breakdown", "restart_limit", "refused"):
        assert outcome in finished.stdout


def test_the_kernels_work_on_aarch64_without_openmp(tmp_path):
    compiler, emulator = shutil.which("aarch64-linux-gnu-gcc"), shutil.which("qemu-aarch64")
    if not (compiler and emulator):
        pytest.skip("needs Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user")
    sources = [file for file in NATIVE.rglob("*.c") if file.parent.name != "python"]
    flags = ["-std=gnu11", "-D_GNU_SOURCE", "-O2", "-fopenmp-simd", "-ffp-contract=fast", "-static"]
    flags += ["-Wall", "-Wextra", "-Werror", "-Wno-psabi", f"-I{NATIVE}"]
    main = Path(__file__).with_name("krylov_main.c")
    subprocess.run([compiler, *flags, main, *sources, "-lm", "-o", tmp_path / "main"], check=True)
    lines = subprocess.check_output([emulator, tmp_path / "main"], text=True).splitlines()
    assert len(lines) == 83
    A, b = textbook.stencil(23), np.arange(23**2) ** 2 % 7 - 2
    hierarchies = {
        "classical": build_hierarchy(A, "classical"),
        "aggregation": build_hierarchy(A, "aggregation"),
        "modes": build_hierarchy(A, "aggregation", (np.arange(23**2)[:, None] % 23) ** [0, 1]),
    }
    for system, method, preconditioner, _, converged, iterations, residual in map(str.split, lines):
        assert bool(int(converged)) == (float(residual) <= 1e-10) == (system != "inconsistent")
        if system != "inconsistent":
            given = hierarchies.get(system) or PRECONDITIONER_CODES[int(preconditioner)]
            here = KrylovSolver(A, list(METHODS)[int(method)], given)
            assert int(iterations) == pytest.approx(here.solve(b, rtol=1e-10).iterations, rel=0.15)
