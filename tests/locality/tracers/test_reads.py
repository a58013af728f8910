"""The files, folders and variables that the tracers see a program use."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import pytest

from perfatlas.core.errors import Fault
from perfatlas.core.manifests.reads import Reads
from perfatlas.locality.engine.trace_options import Sampling, TraceOptions
from perfatlas.locality.tracers.profiling import trace_program
from perfatlas.locality.tracers.supervisor import Limits, Program
from perfatlas.locality.tracers.table import ensure_tracer
from perfatlas.workloads.uses.collector import Collector

NOT_UTF8 = os.fsdecode(b"not-utf8-\xff")
FILES = (
    *("read", NOT_UTF8, "behind-link", "updated", "path-only", "folder/read-at", "stat", "renamed-from"),
    *("folder/moved-from", "removed", "linked-from", "behind-new-link", "truncated", "entered/read"),
)


@pytest.fixture
def folder(tmp_path):
    """Holds what programs/uses.c expects."""
    for name in ("folder", "listed", "entered", "removed-folder"):
        (tmp_path / name).mkdir()
    for name in FILES:
        (tmp_path / name).touch()
    (tmp_path / "link").symlink_to("behind-link")
    return tmp_path


@pytest.fixture
def observe(folder, tracer):
    def run(*command, tracer=tracer, options=None, limits=None, variables=(), **fields):
        reads = Reads()
        program = Program([*map(str, command)], os.environ | dict(variables), folder, **fields)
        with suppress(Fault):
            trace_program(program, tracer, options=options, limits=limits or Limits(120), reads=reads)
        return reads

    return run


def below(folder, paths):
    return {path.removeprefix(f"{folder}/") for path in paths if path.startswith(f"{folder}/")}


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], TraceOptions()),
        (["-static"], TraceOptions(markers=True)),
        (["-static-pie"], TraceOptions(function="main", skip=10**9, sampling=Sampling(0.01))),
    ],
    ids=["dynamic", "static, outside the markers", "static-pie, skipped"],
)
def test_each_kind_of_use_is_reported_as_such(observe, build, folder, flags, options):
    program = build("uses.c", *flags)
    reads = observe(program, "everything", options=options)
    assert below(folder, reads.files) == {
        *("read", NOT_UTF8, "link", "updated", "folder/read-at", "entered/read"),
        *("linked-from", "new-link", "behind-new-link"),
    }
    assert below(folder, reads.probed) == {
        *("absent", "path-only", "stat", "lstat", "access", "readlink", "no-program", "never-there"),
        *("folder", "folder/fstatat", "folder/statx", "folder/faccessat", "folder/readlinkat"),
        *("listed", "entered"),
    }
    assert below(folder, reads.written) == {
        *("updated", "created", "creat", "renamed-from", "renamed-to", "folder/moved-from", "moved-to"),
        *("removed", "made-folder", "removed-folder", "linked-to", "new-link", "truncated"),
    }
    assert (reads.listed, reads.searched, reads.programs) == ({f"{folder}/listed"}, set(), {str(program)})
    assert {"ASKED_FOR", "ASKED_FOR_SECURELY", "LC_ALL"} <= reads.variables  # the last by glibc itself
    assert "LD_LIBRARY_PATH" in reads.variables
    assert any("/ld-" in path for path in reads.files) == (not flags)
    assert "perfatlas-trace-" not in str(asdict(reads))


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_files_are_those_that_strace_sees_opened(observe, folder):
    command = ["/bin/sh", "-c", "sort read | gzip | cat - updated; ls listed"]
    log = folder / "strace.log"
    watcher = ["strace", "-f", "-z", "-e", "trace=open,openat,execve", "-o", log]
    if subprocess.run([*watcher, *command], cwd=folder, capture_output=True).returncode:
        pytest.skip("strace may not attach here")
    names = re.findall(r'(?:open|openat|execve)\((?:AT_FDCWD, )?"([^"]+)"', log.read_text())
    expected = {str(folder / name) for name in names if (folder / name).is_file()}
    seen = observe(*command).files
    assert len(expected) > 8 and expected <= seen
    assert all("/ld-" in path for path in seen - expected)  # the kernel opens the loader


def test_scripts_interpreters_and_the_search_of_path_are_seen(observe, folder):
    (folder / "interpreter").symlink_to("/bin/sh")
    script(folder / "folder/inner", f"#!{folder}/interpreter\n")
    script(folder / "folder/outer", "#!/bin/sh\ncd folder && ./inner\n")
    variables = {"PATH": f"{folder}/listed:{folder}/folder"}
    reads = observe(folder / "folder/outer", variables=variables)
    assert below(folder, reads.programs) == {"folder/outer", "folder/inner", "interpreter"}
    assert "/bin/sh" in reads.programs and reads.programs <= reads.files
    (folder / "folder/found").symlink_to(shutil.which("true"))
    reads = observe("found", variables=variables)
    assert below(folder, reads.programs) == {"folder/found"} and "PATH" in reads.variables
    assert below(folder, reads.probed) == {"listed/found"}


def test_a_folder_that_is_entered_by_a_link_is_named_by_it(observe, folder):
    (folder / "current").symlink_to("entered")
    reads = observe("/bin/sh", "-c", "ls current; cd current; read line < read")
    assert "current/read" in below(folder, reads.files) and "current" in below(folder, reads.listed)


@pytest.mark.parametrize(
    ("mode", "limits"),
    [("fail", None), ("killed", None), ("hang", Limits(2)), ("endless", Limits(120, 10**6))],
)
def test_reads_are_kept_however_the_run_ends(observe, build, folder, mode, limits):
    assert below(folder, observe(build("uses.c", "-static"), mode, limits=limits).files) == {"read"}


def test_bad_pointers_do_not_end_the_tool(observe, build, folder):
    assert below(folder, observe(build("uses.c", "-static"), "bad-pointers").files) == {"read"}


def test_a_repeated_use_is_sent_once(observe, build, monkeypatch):
    names = []
    monkeypatch.setattr(Collector, "add", lambda _, process, use: names.append(use.name))
    observe(build("uses.c", "-static"), "repeat", 1000)
    assert (names.count("access"), names.count("ASKED_FOR")) == (1, 1)


def test_observing_changes_no_count(build, folder):
    program = Program([str(build("uses.c")), "repeat", "1000"], dict(os.environ), folder)
    plain, observed = (trace_program(program, ensure_tracer(), reads=reads) for reads in (None, Reads()))
    assert (plain.accesses, plain.instructions) == (observed.accesses, observed.instructions)


def test_variables_of_openmp_and_fortran_are_seen(observe, build):
    reads = observe(build("field.f90", "-fopenmp", "-Wl,--no-as-needed"), limits=Limits(120, 10**6))
    assert {"OMP_NUM_THREADS", "GFORTRAN_STDIN_UNIT"} <= reads.variables


def test_ranks_on_other_nodes_each_add_their_reads(observe, folder):
    srun = script(folder / "srun", '#!/bin/sh\nfor rank in 0 1; do SLURM_PROCID=$rank "$@"; done\n')
    reads = observe("/bin/sh", "-c", "test -e rank-$SLURM_PROCID || true", launcher=[str(srun)])
    assert below(folder, reads.probed) == {"rank-0", "rank-1"}


def test_python_lists_folders_to_import_and_for_the_script(observe, folder):
    (folder / "package").mkdir()
    for name in ("package/__init__.py", "package/part.py", "helper.py"):
        (folder / name).touch()
    (folder / "main.py").write_text(
        "import os, helper, package.part\n"
        "os.mkdir('output'); os.utime('.', (0, 0))\n"  # the importer lists a changed folder again
        "import keyword\n"
        "os.listdir('listed')\n"
        f"os.path.isdir('{folder}/folder') and os.listdir('{folder}/folder')\n"
    )
    subprocess.run([sys.executable, "-m", "compileall", "-q", "helper.py"], cwd=folder, check=True)
    reads = observe(sys.executable, "-S", "main.py")
    assert reads.listed == {f"{folder}/listed", f"{folder}/folder"}
    assert {str(folder), f"{folder}/package", str(Path(os.__file__).parent)} <= reads.searched
    assert {"main.py", "helper.py", "package/part.py"} <= below(folder, reads.files)
