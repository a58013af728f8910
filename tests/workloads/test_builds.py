"""When a workload is built again. Each program prints the value that it was built with."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from perfatlas.core.folders import cache_folder
from perfatlas.workloads.build import cached_build, ensure_built
from perfatlas.workloads.launch import launch
from perfatlas.workloads.receipts import build_workloads, received_build
from perfatlas.workloads.workload import Workload
from tests.jobs import compile_c, fill_temporary_folder, write_files

SHOW = """\
#include <stdio.h>
#ifndef VALUE
#define VALUE 0
#endif
int main(void) { printf("%d", VALUE); }
"""
WITH_HEADER = '#include "value.h"\n' + SHOW
WITH_LIBRARY = "int value(void);\n#define VALUE value()\n" + SHOW
MAKE = {"sources": "src/show.c", "build": "make show"}

needs_make = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, own_cache):
    shutil.rmtree(cache_folder() / "builds", ignore_errors=True)
    for name in ("CC", "CFLAGS", "CPATH"):
        monkeypatch.delenv(name, raising=False)
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    write_files({"src/show.c": SHOW})
    return folder


def workload(**fields):
    return Workload(**{"name": "w", "command": "show", "sources": "src/show.c"} | fields)


def printed(built=None, **fields):
    start = launch(workload(**fields), build=built)
    return int(subprocess.check_output(start.argv, env=start.environment))


@needs_make
@pytest.mark.parametrize(("name", "value"), [("CFLAGS", "-DVALUE=7"), ("CC", "cc -DVALUE=7")])
def test_makes_variables_build_again_and_undoing_that_builds_nothing(monkeypatch, name, value):
    assert printed(**MAKE) == 0
    first = cached_build(workload(**MAKE))
    monkeypatch.setenv(name, value)
    assert printed(**MAKE) == 7
    monkeypatch.delenv(name)
    assert cached_build(workload(**MAKE)) == first


def test_variables_that_the_default_build_line_does_not_use_build_nothing(monkeypatch):
    first = ensure_built(workload())
    monkeypatch.setenv("CFLAGS", "-DVALUE=7")
    monkeypatch.setenv("TERM", "another")
    assert cached_build(workload()) == first


@pytest.mark.parametrize("way", ["-I", "CPATH"])
def test_a_header_outside_the_sources_counts(monkeypatch, tmp_path, way):
    header, fields = tmp_path / "include/value.h", {}
    write_files({"src/show.c": WITH_HEADER, header: "#define VALUE 1"})
    if way == "-I":
        fields["build"] = f"cc -I{header.parent} show.c -o show"
    else:
        monkeypatch.setenv("CPATH", str(header.parent))
    assert printed(**fields) == 1
    first = cached_build(workload(**fields))
    header.write_text("#define VALUE 2")
    assert printed(**fields) == 2
    header.write_text("#define VALUE 1")
    assert cached_build(workload(**fields)) == first


def test_a_static_library_counts(project):
    write_files({"src/show.c": WITH_LIBRARY})
    for value in (1, 2):
        compile_c("lib/value.o", f"int value(void) {{ return {value}; }}", "-c")
        subprocess.run(["ar", "rcs", "lib/libvalue.a", "lib/value.o"], check=True)
        assert printed(build=f"cc show.c -L{project}/lib -lvalue -o show") == value


def test_another_compiler_on_the_path_builds_again(monkeypatch, project):
    assert printed() == 0
    compiler = shutil.which("cc")
    monkeypatch.setenv("PATH", f"{project}/bin:{os.environ['PATH']}")
    assert cached_build(workload())
    for value in (1, 2):
        write_files({"bin/cc": f'#!/bin/sh\nexec {compiler} -DVALUE={value} "$@"'})
        assert printed() == value


@needs_make
def test_two_projects_on_one_cache_each_get_their_own_flags(monkeypatch, project):
    other = shutil.copytree(project, project.with_name("other"))
    folders = []
    for folder, value in [(project, 1), (other, 2), (other, 1)]:
        monkeypatch.chdir(folder)
        monkeypatch.setenv("CFLAGS", f"-DVALUE={value}")
        assert printed(**MAKE) == value
        folders.append(cached_build(workload(**MAKE)).folder)
    assert folders[0] == folders[2] != folders[1]


def test_a_copied_project_follows_the_header_that_its_build_really_reads(monkeypatch, project):
    write_files({"src/show.c": f'#include "{project}/value.h"\n{SHOW}', "value.h": "#define VALUE 1"})
    assert printed() == 1
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy")))
    (project / "value.h").write_text("#define VALUE 2")
    assert printed() == 2


def test_a_program_with_the_projects_path_in_it_is_built_again_after_a_move(monkeypatch, project):
    write_files({"src/show.c": WITH_LIBRARY})
    compile_c("lib/libvalue.so", "int value(void) { return 3; }", "-shared")
    fields = {"setup": "export LIB=$PWD/lib", "build": "cc show.c -L$LIB -Wl,-rpath,$LIB -lvalue -o show"}
    assert printed(**fields) == 3
    monkeypatch.chdir(shutil.move(project, project.with_name("moved")))
    assert printed(**fields) == 3


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(bytes(path.stat().st_size))])
def test_a_damaged_program_is_built_again(harm):
    harm(ensure_built(workload()).folder / "show")
    assert printed() == 0


@needs_make
def test_a_receipt_is_not_taken_for_another_build_in_the_same_folder(monkeypatch):
    receipt = Path("receipt.parquet")
    build_workloads(receipt, {"key": workload(**MAKE).model_dump(mode="json")})
    shutil.rmtree(cache_folder() / "builds")
    with monkeypatch.context() as other_project:
        other_project.setenv("CFLAGS", "-DVALUE=7")
        assert printed(**MAKE) == 7
    assert printed(received_build(receipt, "key", workload(**MAKE)), **MAKE) == 0


def test_a_build_that_fails_while_the_temporary_folder_is_full_is_no_outcome(monkeypatch, tmp_path):
    fill_temporary_folder(monkeypatch, tmp_path / "tmp")
    with pytest.raises(OSError, match="No space"):
        ensure_built(workload(build="false"))
