"""The written files that the tracers see a program leave as they were, or read before it changes them."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from perfatlas.core.errors import Fault
from perfatlas.core.manifests.reads import Reads
from perfatlas.locality.tracers.profiling import trace_program
from perfatlas.locality.tracers.supervisor import Limits, Program

FORTRAN = """
integer :: n
open(10, file='input'); read(10, *) n
open(11, file='output'); write(11, *) n
open(12, file='new'); write(12, *) n; rewind(12); read(12, *) n
open(13, file='counter'); read(13, *) n; rewind(13); write(13, *) n + 1
end
"""
PYTHON = """
import mmap, os, sqlite3
sqlite3.connect("queried").execute("select * from t").fetchall()
for name in ("grown", "fresh"):
    with sqlite3.connect(name) as database:
        database.execute("create table u (n)")
def both(name):
    return os.open(name, os.O_RDWR)
mmap.mmap(both("mapped"), 0)[0] = 50
mmap.mmap(both("private"), 0, mmap.MAP_PRIVATE)[0] = 50
os.sendfile(both("sent"), both("source"), 0, 1)
os.writev(os.dup(both("duplicated")), [b"2"])
both("truncated"), os.truncate("truncated", 0)
os.closerange(3, 100)
os.write(both("reused"), b"2")
"""
SHELL = """
n=$(cat counter); echo $n > counter
sed -i s/1/2/ edited
sort -o sorted sorted
echo 2 > output; cat output
echo 2 >> appended
: >> touched
cat <> input
exec 3<> inherited; /bin/echo 2 >&3
: <> link; echo 2 > target
: <> hard; echo 2 > twin
: <> removed; rm removed
echo 2 > temporary; mv temporary moved; cat moved
"""


@pytest.fixture
def observe(tmp_path, tracer):
    """Return a function that gives the names of a command's unwritten files and of its updated ones."""

    def run(*command, existing, limits=None):
        for name in existing.split():
            (tmp_path / name).write_text("1\n")
        reads = Reads()
        with suppress(Fault):
            program = Program([*map(str, command)], os.environ, tmp_path)
            trace_program(program, tracer, limits=limits or Limits(120), reads=reads)
        assert reads.unwritten | reads.updated <= reads.written
        return [
            {path.removeprefix(f"{tmp_path}/") for path in paths}
            for paths in (reads.unwritten, reads.updated)
        ]

    return run


@pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
def test_fortrans_inputs_are_told_from_its_outputs(observe, tmp_path):
    (tmp_path / "main.f90").write_text(FORTRAN)
    subprocess.run(["gfortran", "main.f90", "-o", "main"], cwd=tmp_path, check=True)
    assert observe(tmp_path / "main", existing="input output counter") == [{"input"}, {"counter"}]


def test_databases_mappings_and_descriptors_are_followed(observe, tmp_path):
    for name in ("queried", "grown"):
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute("create table t (n)")
    existing = "mapped private sent source duplicated truncated reused"
    unwritten, updated = observe(sys.executable, "-BSc", PYTHON, existing=existing)
    assert (unwritten, updated) == ({"queried", "private", "source"}, {"grown", "mapped"})


def test_reads_and_changes_are_ordered_across_processes(observe, tmp_path):
    (tmp_path / "link").symlink_to("target")
    (tmp_path / "hard").touch()
    (tmp_path / "twin").hardlink_to(tmp_path / "hard")
    existing = "counter edited sorted output appended touched input inherited target removed moved"
    assert observe("/bin/sh", "-c", SHELL, existing=existing) == [{"input"}, {"counter", "edited", "sorted"}]


@pytest.mark.parametrize(
    "ending", ["/bin/sh -c 'kill -9 $PPID'", "while :; do :; done"], ids=["killed", "cut short"]
)
def test_no_file_is_unwritten_if_reports_may_be_missing(observe, ending):
    command = f": <> input; {ending}; :"
    assert observe("/bin/sh", "-c", command, existing="input", limits=Limits(120, 10**7)) == [set(), set()]


@pytest.mark.parametrize("order", [1, -1])
def test_a_file_that_any_rank_changed_is_not_unwritten(order):
    ranks = [Reads(written={"/a", "/b"}, unwritten={"/a", "/b"}), Reads(written={"/a"}), Reads(files={"/b"})]
    joined = Reads()
    for rank in ranks[::order]:
        joined.update(rank)
    assert joined.unwritten == {"/b"}
