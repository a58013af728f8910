"""Tracing with a real MPI, and with the Valgrind of envs/."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from perfatlas.locality.engine.store import read_profile
from perfatlas.locality.study.doctor import check_tracer

pytestmark = pytest.mark.system

needs_dynamorio = pytest.mark.skipif(
    not os.environ.get("DYNAMORIO_HOME"), reason="needs a release or build of DynamoRIO in DYNAMORIO_HOME"
)

SUBJECT = Path(__file__).parents[1] / "locality/tracers/programs/subject.c"
WORDS = 900_000
MPI_VARIABLES = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    # Ranks talk through shared memory, and the launcher on loopback.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


@pytest.mark.skipif(not shutil.which("mpicc"), reason="needs Open MPI")
@pytest.mark.parametrize("words", [["--", "mpirun", "-n", "2"], ["--launcher", "mpirun -n 2", "--"]], ids=str)
@pytest.mark.parametrize("tracer", ["valgrind", pytest.param("dynamorio", marks=needs_dynamorio)])
def test_two_ranks_have_a_profile_each(perfatlas, tmp_path, words, tracer):
    program, stored = tmp_path / "ranks", tmp_path / "profile.parquet"
    subprocess.run(["mpicc", "-O2", "-DWITH_MPI", SUBJECT, "-o", program], check=True)
    options = ["--tracer", tracer, "--json", "-", "-o", stored]
    done = perfatlas("trace", *options, *words, program, "sweep", WORDS, env=os.environ | MPI_VARIABLES)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["status"] == "ok"
    assert {thread["process"] for thread in result["threads"]} == {"ranks rank 0", "ranks rank 1"}
    histogram = read_profile(stored).histograms[1]
    for swept in (WORDS, WORDS + 100):
        assert histogram.counts[histogram.distances == swept - 1].sum() == pytest.approx(2 * swept, abs=10)


@needs_dynamorio
def test_the_tracers_agree_on_a_real_program(perfatlas, tmp_path):
    (tmp_path / "text").write_text("".join(f"{number**3}\n" for number in range(20_000)))
    without_avx512 = os.environ | {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW"}

    def counts(tracer):
        command = ["trace", "--tracer", tracer, "--caches", "--json", "-", "--", "gzip", "-kf", "text"]
        result = json.loads(perfatlas(*command, cwd=tmp_path, env=without_avx512).stdout)
        return [result["accesses"], result["instructions"], result["caches"][3]["misses"]]

    assert counts("dynamorio") == pytest.approx(counts("valgrind"), rel=0.02)


def test_valgrind_is_installed_where_the_machines_is_unusable(tmp_path, monkeypatch):
    unusable = tmp_path / "bin/valgrind"
    unusable.parent.mkdir()
    unusable.symlink_to(shutil.copy(shutil.which("false"), tmp_path / "bin/false"))
    monkeypatch.setenv("PATH", f"{unusable.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("PERFATLAS_CACHE", str(tmp_path / "a cache"))
    monkeypatch.delenv("PERFATLAS_VALGRIND", raising=False)
    check = check_tracer("valgrind")
    assert check.status == "ok", check.detail
    (environment,) = (tmp_path / "a cache/environments").glob("valgrind-*")
    shutil.rmtree(environment)  # as on a compute node that sees the tracer alone
    assert check_tracer("valgrind") == check
