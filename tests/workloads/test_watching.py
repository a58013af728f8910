"""What the preloaded observer sees of builds."""

import os
import re
import shutil
import subprocess

import pytest

from perfatlas.core.manifests.reads import Reads
from perfatlas.workloads.watching import watched

MAIN = "int main(void) { return 0; }\n"


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {missing}")


pytestmark = needs("cc")


@pytest.fixture
def watch(tmp_path):
    def run(line, files=(), **variables):
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        reads = Reads()
        with watched(os.environ | variables, reads) as environment:
            done = subprocess.run(["/bin/sh", "-c", line], cwd=tmp_path, env=environment, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return reads

    return run


def below(folder, paths):
    return {path.removeprefix(f"{folder}/") for path in paths if path.startswith(f"{folder}/")}


@pytest.mark.parametrize(
    "compiler", [pytest.param(name, marks=needs(name)) for name in ("gcc", "g++", "clang")]
)
def test_compiler_headers_and_libraries_are_seen(watch, tmp_path, compiler):
    files = {"main.c": f"#include <a.h>\n#include <b.h>\n{MAIN}", "first/a.h": "", "second/b.h": ""}
    files |= {"lib/libempty.a": "!<arch>\n", "second/unused.h": ""}
    line = f"{compiler} -Ifirst -x c main.c -Llib -lempty -o main"
    reads = watch(line, files, CPATH=f"{tmp_path}/second")
    inputs = reads.files - reads.written
    assert below(tmp_path, inputs) == {"main.c", "first/a.h", "second/b.h", "lib/libempty.a"}
    assert {"first/b.h", "lib/libempty.so"} <= below(tmp_path, reads.probed)
    assert f"{tmp_path}/main" in reads.written and "CPATH" in reads.variables
    assert shutil.which(compiler) in reads.programs
    assert compiler == "clang" or any(re.search("/cc1(plus)?$", path) for path in reads.programs)
    assert all(map(os.path.exists, inputs))  # the compiler's temporary files count as written


@needs("gfortran")
def test_fortran_includes_are_seen(watch, tmp_path):
    files = {"main.f90": "include 'size.inc'\nend\n", "parts/size.inc": "integer n\n"}
    reads = watch("gfortran -Iparts -c main.f90", files)
    assert below(tmp_path, reads.files - reads.written) == set(files)


@needs("make", "strace")
def test_parallel_make_reads_what_strace_sees(watch, tmp_path):
    files = {f"{name}.c": f"#include <stdio.h>\nint {name};\n" for name in "abcd"}
    files |= {"main.c": MAIN, "Makefile": "include rules.mk\n", "rules.mk": "main: main.o a.o b.o c.o d.o\n"}
    reads = watch("make -j4", files, LC_ALL="C", PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
    assert below(tmp_path, reads.files - reads.written) == set(files)
    assert "bin/cc" in below(tmp_path, reads.probed)

    watcher = ["strace", "-ff", "-z", "-e", "trace=open,openat,execve", "-o", "strace"]
    command = [*watcher, "make", "-B"]
    if subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"LC_ALL": "C"}, capture_output=True
    ).returncode:
        pytest.skip("strace may not attach here")
    log = "".join(path.read_text() for path in tmp_path.glob("strace.*"))
    names = re.findall(r'(?:open|openat|execve)\((?:AT_FDCWD, )?"([^"]+)"', log)
    expected = {(tmp_path / name).resolve() for name in names if (tmp_path / name).is_file()}
    seen = {(tmp_path / path).resolve() for path in reads.files | reads.written}
    assert len(expected) > 40 and {path.name for path in expected - seen} <= {"ld.so.cache"}


@needs("cmake", "make")
def test_cmake_is_seen(watch, tmp_path):
    lists = "cmake_minimum_required(VERSION 3.10)\nproject(p C)\ninclude(more.cmake)\n"
    files = {"CMakeLists.txt": lists, "more.cmake": "add_executable(main main.c)\n", "main.c": MAIN}
    reads = watch("cmake -B out && cmake --build out", files)
    assert set(files) <= below(tmp_path, reads.files - reads.written)
    assert {"CC", "CFLAGS"} <= reads.variables


def test_a_build_can_run_a_program_with_the_address_sanitiser(watch, tmp_path):
    (tmp_path / "main.c").write_text('#include <stdio.h>\nint main(void) { return !fopen("input", "r"); }\n')
    if subprocess.run(
        "cc -fsanitize=address main.c && touch input && ./a.out", shell=True, cwd=tmp_path
    ).returncode:
        pytest.skip("needs the address sanitiser")
    assert f"{tmp_path}/input" in watch("./a.out", ASAN_OPTIONS="detect_leaks=0").files


def test_own_preload_is_kept_and_awkward_folders_work(watch, tmp_path, monkeypatch):
    monkeypatch.setenv("PERFATLAS_CACHE", str(tmp_path / "my cache: 1"))
    monkeypatch.setenv("PERFATLAS_SCRATCH", str(tmp_path / "my scratch: 1"))
    watch("cc -shared -fPIC own.c -o own.so", {"own.c": "long gethostid(void) { return 0x4242; }\n"})
    (library,) = tmp_path.glob("my cache: 1/observers/*/*.so")
    library.write_bytes(b"")
    reads = watch('test "$(hostid)" = 00004242', LD_PRELOAD=f"{tmp_path}/own.so")
    assert below(tmp_path, reads.files) == {"own.so"}


def test_reads_are_added_when_the_block_raises(tmp_path):
    reads = Reads()
    with pytest.raises(subprocess.CalledProcessError), watched(os.environ, reads) as environment:
        subprocess.run(["cat", "absent"], cwd=tmp_path, env=environment, capture_output=True, check=True)
    assert below(tmp_path, reads.probed) == {"absent"}


@pytest.mark.parametrize("compiler", [None, "#!/bin/sh\nexit 1\n"], ids=["none", "broken"])
def test_without_a_compiler_nothing_changes(tmp_path, monkeypatch, compiler):
    monkeypatch.setenv("PERFATLAS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    if compiler:
        (tmp_path / "cc").write_text(compiler)
        (tmp_path / "cc").chmod(0o755)
    reads = Reads()
    with watched({"A": "1"}, reads) as environment:
        assert environment == {"A": "1"}
    assert reads == Reads()
