"""What traces a workload again where a build, Pin or an earlier release has a say."""

import shutil
import subprocess
from pathlib import Path

import pytest

from perfatlas.core.caching.takes import stored_takes
from perfatlas.core.errors import InputChanged
from perfatlas.core.study.plans import UNRECORDED
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.engine.store import read_profile, write_profile
from perfatlas.locality.formats import profile_file
from perfatlas.locality.study.config import LocalityConfig
from perfatlas.locality.study.measuring import jobs
from perfatlas.locality.study.plan import plan
from tests.jobs import fill_temporary_folder, pending, run_job, run_pending, settled, write_files
from tests.locality.formats.samples import drmemtrace
from tests.locality.tracers.test_pin import add_pinatrace

# What release 0.2.0 stores for the command ./wrapper, by the time limit, and its note of wrapped programs.
PROFILES = "results/locality/measurements/profiles/valgrind_line_sizes=1+64"
RELEASED = {77.5: "w-ba37d31a4f7b", 1234.5: "w-7cf8ab2ed03d", 5400: "w-6544a2fb7d99"}
RELEASED_AFTER_AN_EDIT = "w-03104b1c38a6"
NOTE = "results/locality/measurements/wrapped/w-be204ed842cc.json"
WRAPPED = {"wrapper": "#!/bin/sh\n./prog\n", "prog": "#!/bin/sh\necho 1\n"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    write_files(WRAPPED)


def planned(command="./wrapper", fields=(), **settings):
    stored_takes.cache_clear()
    return plan(LocalityConfig(workloads={"name": "w", "command": command, **dict(fields)}, **settings))


def test_a_failed_build_is_mended_by_a_header_outside_its_sources(monkeypatch, tmp_path):
    def traced():
        return read_profile(Path(run_pending(planned("main", fields)).jobs[-1].output))

    write_files({"main.c": '#include "value.h"\nint main(void) { return VALUE; }', "include/other.h": ""})
    monkeypatch.setenv("CPATH", str(Path("include").absolute()))
    fields = {"sources": "main.c", "build": f"cc -static main.c -o main # {tmp_path.name}"}
    assert "value.h" in traced().failure
    assert pending(planned("main", fields)) == []
    write_files({"include/value.h": "#define VALUE 0"})
    assert traced().status == "ok"
    write_files({"include/value.h": "#define VALUE 3"})
    assert "status 3" in traced().failure
    write_files({"include/value.h": "#define VALUE 0"})
    assert pending(planned("main", fields)) == []


@pytest.fixture
def under_pin(kit):
    """Plans a command for the stand-in of pinatrace, which here also runs it."""
    add_pinatrace(kit, "SimpleExamples")
    tool = kit / "source/tools/SimpleExamples/obj-intel64/pinatrace.py"
    tool.write_text(tool.read_text() + "import subprocess; subprocess.run(sys.argv[split + 1 :])")
    return lambda command: planned(command, tracer="pinatrace", pin_root=kit)


def test_under_pin_all_that_the_command_leads_to_counts(under_pin, monkeypatch):
    files = {"prog": "#!/bin/sh\ncat data.txt $MORE", "data.txt": "1", "meshes/a": "1", "named.txt": "1"}
    write_files(files)
    command = "./wrapper meshes named.txt later.txt"
    assert read_profile(Path(run_pending(under_pin(command)).jobs[-1].output)).status == "ok"
    for name in [*files, "meshes/b", "later.txt"]:
        write_files({name: files.get(name, "") + "\n"})
        assert pending(under_pin(command)) == ["w"], name
        Path(name).unlink()
        write_files(files)
    write_files({"notes.md": "unrelated"})
    assert pending(under_pin(command)) == []
    monkeypatch.setenv("MORE", "1")
    assert pending(under_pin(command)) == ["w"]


def compiled(source, *flags):
    subprocess.run(["cc", "-xc", "-", *flags, "-o", "solve"], input=source, text=True, check=True)


def retraced_after(files, plan_it):
    """Whether editing each of `files` would trace again."""
    found = {}
    for name, text in files.items():
        write_files({name: text + "\n"})
        found[name] = pending(plan_it()) == ["w"]
        write_files({name: text})
    return found


def test_under_pin_the_files_that_a_program_names_or_computes_count(under_pin, tmp_path):
    far = str(tmp_path / "far/table.bin")
    read = ["input.dat", "mesh_12.dat", "cases/a/1.dat", far]
    files = dict.fromkeys([*read, "unrelated.md", "config/config.yaml", "config.yaml"], "1")
    write_files(files)
    names = ", ".join(f'"{name}"' for name in ["input.dat", "mesh_%d.dat", "cases/", far, "config"])
    compiled(f"const char *names[] = {{{names}}}; int main(void) {{}}")
    run_pending(under_pin("./solve"))
    assert retraced_after(files, lambda: under_pin("./solve")) == {name: name in read for name in files}


def test_under_pin_files_count_by_an_argument_an_extension_or_the_start_of_a_path(under_pin, tmp_path):
    read = ["cube.mesh", "007.raw", ".solverc", str(tmp_path / "格子/part_3.bin"), "../above/zones.txt"]
    unread = ["sphere.mesh", "007.md", str(tmp_path / "格子/other.bin"), "../above/unrelated.txt"]
    files = dict.fromkeys(read + unread, "1")
    write_files(files)
    held = ["%s.mesh", "%03d.raw", ".solverc", tmp_path / "格子/part_%d.bin", "../above/zones.txt"]
    names = ", ".join(f'"{name}"' for name in held)
    compiled(f"const char *names[] = {{{names}}}; int main(void) {{}}")
    run_pending(under_pin("./solve cube"))
    assert retraced_after(files, lambda: under_pin("./solve cube")) == {name: name in read for name in files}


def test_under_pin_the_variables_of_the_systems_libraries_count(under_pin, monkeypatch):
    compiled("int main(void) {}")
    run_pending(under_pin("./solve"))
    monkeypatch.setenv("UNRELATED_SETTING", "1")
    assert pending(under_pin("./solve")) == []
    monkeypatch.setenv("POSIXLY_CORRECT", "1")
    assert pending(under_pin("./solve")) == ["w"]


def test_a_run_that_sets_up_io_uring_depends_on_what_it_could_open():
    files = {"input.dat": "1", "unrelated.md": "1"}
    write_files(files)
    body = 'static char *name = "input.dat", settings[120]; syscall(425, 1, settings); return !name;'
    compiled(f"#include <unistd.h>\nint main(void) {{ {body} }}")
    run_pending(planned("./solve"))
    assert retraced_after(files, lambda: planned("./solve")) == {"input.dat": True, "unrelated.md": False}


@pytest.mark.parametrize("language", ["c", pytest.param("go", marks=pytest.mark.system)])
def test_variables_count_where_no_getenv_is_seen(monkeypatch, language):
    if language == "c":
        compiled('#include <stdlib.h>\nint main(void) { getenv("GRID_SIZE"); }', "-static", "-s")
    elif shutil.which("go"):
        write_files({"solve.go": 'package main\nimport "os"\nfunc main() { os.Getenv("GRID_SIZE") }'})
        subprocess.run(["go", "build", "-o", "solve", "solve.go"], check=True)
    else:
        pytest.skip("needs go")
    run_pending(planned("./solve"))
    monkeypatch.setenv("UNRELATED_SETTING", "1")
    assert pending(planned("./solve")) == []
    monkeypatch.setenv("GRID_SIZE", "1")
    assert pending(planned("./solve")) == ["w"]


def test_under_pin_a_named_output_does_not_trace_for_ever(under_pin):
    write_files({"prog": '#!/bin/sh\ndate +%N > "$1"', "out.txt": "old"})
    run_pending(under_pin("./prog out.txt"))
    assert Path("out.txt").read_text() != "old"
    assert pending(under_pin("./prog out.txt")) == []


@pytest.mark.parametrize(("limit", "is_stated"), [(77.5, True), (1234.5, False), (5400, False)])
def test_a_released_profile_serves_under_another_time_limit_unless_that_cut_it(limit, is_stated):
    write_files({"results/runs/first/config.yaml": "locality:\n  max_seconds: 1234.5\n"})
    stored = f"{PROFILES}/{RELEASED[limit]}.parquet"

    def is_kept(command="./wrapper", max_seconds=9999, **fields):
        write_profile(
            Path(stored), Profile({}, details={"max_seconds": limit} if is_stated else {}, **fields)
        )
        return settled(planned(command, max_seconds=max_seconds)).jobs[-1].output == stored

    assert is_kept() and is_kept(cut="the limit of 5 accesses was reached.")
    assert is_kept(max_seconds=limit, cut="the time limit of 9 s was reached.")
    assert not is_kept(cut="the time limit of 9 s was reached.")
    assert not is_kept(failure="it hung: at the time limit, no accesses had arrived")
    assert not is_kept("./wrapper changed")


def test_a_released_profile_is_older_and_follows_its_wrapped_program():
    def chosen():
        return settled(planned(max_seconds=77.5)).jobs[-1]

    first, edited = (f"{PROFILES}/{name}.parquet" for name in (RELEASED[77.5], RELEASED_AFTER_AN_EDIT))
    write_profile(Path(first), Profile({}))
    Path(NOTE).parent.mkdir()
    shutil.copy(Path(__file__).parents[2] / "formats/v2/wrapped.json", NOTE)
    assert (chosen().output, chosen().outdated) == (first, UNRECORDED)
    assert pending(planned(max_seconds=77.5), older=True) == ["w"]
    write_files({"prog": "#!/bin/sh\necho 2\n"})
    assert chosen().pending
    write_profile(Path(edited), Profile({}))
    assert chosen().output == edited
    write_files(WRAPPED)
    assert chosen().output == first


@pytest.mark.parametrize("when", ["waits", "runs"])
def test_a_trace_that_is_edited_while_its_job_waits_or_runs_is_not_stored(monkeypatch, when):
    def edit_and_read(*arguments, **options):
        write_files({"t.din": "0 80\n"})
        return profile_file(*arguments, **options)

    write_files({"t.din": "0 40\n"})
    (job,) = plan(LocalityConfig(traces="t.din")).jobs
    if when == "waits":
        write_files({"t.din": "0 80\n"})
    else:
        monkeypatch.setattr(jobs, "profile_file", edit_and_read)
    with pytest.raises(InputChanged, match=r"t\.din"):
        run_job(job)
    assert not Path(job.output).exists()


def test_a_folder_of_threads_that_gains_one_while_its_job_waits_is_not_stored():
    folder = Path("drmemtrace.app.1.1.dir/trace")
    folder.mkdir(parents=True)
    (folder / "drmemtrace.app.1.1.trace").write_bytes(drmemtrace())
    (job,) = plan(LocalityConfig(traces=folder.parent)).jobs
    (folder / "drmemtrace.app.2.1.trace").write_bytes(drmemtrace())
    with pytest.raises(InputChanged, match="gained"):
        run_job(job)
    assert not Path(job.output).exists()


def test_a_trace_that_is_refused_while_the_temporary_folder_is_full_is_not_stored(monkeypatch, tmp_path):
    write_files({"t.din": "nonsense"})
    (job,) = plan(LocalityConfig(traces="t.din")).jobs
    fill_temporary_folder(monkeypatch, tmp_path / "tmp")
    with pytest.raises(OSError, match="No space"):
        run_job(job)
    assert not Path(job.output).exists()
