"""`--function` across changes of stack, and the names that it takes."""

import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from perfatlas.locality.engine.trace_options import TraceOptions
from perfatlas.locality.tracers.places import debug_files
from perfatlas.locality.tracers.places.names import is_called, is_called_in_go
from perfatlas.locality.tracers.places.symbols import Binary
from perfatlas.locality.tracers.profiling import trace_program
from perfatlas.locality.tracers.supervisor import Program

PROGRAMS = Path(__file__).with_name("programs")
PLACE = 0x20000000
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="switches stacks in x86-64 assembly")
slow = pytest.mark.system


def words_at_place(recording):
    addresses = recording.records % 2**48
    return int(np.sum((addresses >= PLACE) & (addresses < PLACE + 4096)))


@pytest.fixture
def stacks(build):
    return build("stacks.c", "-static", "-pthread", "-U_FORTIFY_SOURCE")


@pytest.mark.parametrize(
    ("case", "memory", "words"),
    [
        ("yield", "heap", 200),
        ("neighbour", "frame", 200),
        ("signal", "frame", 200),
        *(
            pytest.param(case, memory, words, marks=slow)
            for case, memories, words in [
                ("yield", ["frame"], 200),
                ("neighbour", ["heap"], 200),
                ("signal", ["heap"], 200),
                ("drive", ["heap", "frame"], 200),
                ("jump-in-fibre", ["heap", "frame"], 100),
                ("migrate", ["heap", "frame"], 200),
                ("yield-by-jump", ["heap", "frame"], 200),
                ("in-handler", ["heap", "frame"], 200),
                ("jump-from-handler", ["heap", "frame"], 100),
                ("jump-from-call-in-handler", ["heap", "frame"], 100),
                ("fork", ["heap"], 300),
            ]
            for memory in memories
        ),
        pytest.param("own-switch", "heap", 200, marks=[x86_only, slow]),
        pytest.param("own-switch-and-jump", "heap", 200, marks=[x86_only, slow]),
    ],
)
def test_call_is_counted_from_entry_to_exit(record, stacks, case, memory, words):
    recording = record(stacks, case, memory, function="counted")
    assert (words_at_place(recording), recording.details["region"]) == (words, "inside counted")


@slow
def test_call_that_never_returns_is_named(record, stacks):
    recording = record(stacks, "abandon", "heap", function="counted")
    assert words_at_place(recording) == 107 and "never returned" in recording.details["region"]


@slow
@x86_only
def test_switch_that_cannot_be_followed_cuts_the_profile(tracer, stacks, tmp_path):
    """Between arrays in one frame, a switch of the program's own making looks like a longjmp."""
    program = Program([str(stacks), "own-switch", "frame"], {}, tmp_path)
    assert "not counted to its end" in trace_program(program, tracer, options=TraceOptions("counted")).cut


@slow
@pytest.mark.skipif(not shutil.which("go"), reason="needs go")
def test_go_function_is_followed_through_moves_threads_panics_and_goexit(record, tmp_path):
    subprocess.run(["go", "build", "-o", tmp_path / "grid", PROGRAMS / "stacks.go"], check=True)
    recording = record(tmp_path / "grid", function="Grid.Fill")
    assert (words_at_place(recording), recording.details["region"]) == (1000, "inside Grid.Fill")


@slow
@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_method_is_found_by_its_type(record, tmp_path, flags):
    subprocess.run(["rustc", "-O", *flags, PROGRAMS / "names.rs", "-o", tmp_path / "grid"], check=True)
    assert 3000 <= len(record(tmp_path / "grid", function="Grid::run").records) < 3020


@pytest.mark.parametrize("link", ["-static", pytest.param("-Wl,-z,lazy", marks=slow)])
def test_function_chosen_at_load_time(record, build, link):
    program = build("chosen.c", "-fno-builtin", link)
    assert len(record(program, function="fill").records) == 1001
    lines = np.unique(record(program, function="memcpy").records % 2**48 // 64)
    assert 2048 <= len(lines) < 2400


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debug_file_is_found_where_gdb_looks(build, tmp_path, monkeypatch, build_id):
    def run(*command):
        return subprocess.run(command, check=True, cwd=tmp_path, capture_output=True, text=True).stdout

    def has_symbols():
        return "plain" in {symbol.name for symbol in Binary(str(tmp_path / "a")).functions}

    system = tmp_path / "system"
    monkeypatch.setattr(debug_files, "SYSTEM_FOLDER", system)
    program = build("chosen.c", f"-Wl,--build-id={build_id}")
    run("objcopy", "--only-keep-debug", program, "a.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=a.debug", program, "a")
    places = [tmp_path / ".debug/a.debug", system.joinpath(*tmp_path.parts[1:], "a.debug")]
    if build_id != "none":
        digits = run("readelf", "-n", "a").split("Build ID: ")[1].split()[0]
        places.append(system / ".build-id" / digits[:2] / f"{digits[2:]}.debug")
    file = tmp_path / "a.debug"
    for place in [file, *places]:
        place.parent.mkdir(parents=True, exist_ok=True)
        file = file.rename(place)
        assert has_symbols(), place
    run("objcopy", "--only-keep-debug", build("chosen.c", f"-Wl,--build-id={build_id}", "-O0"), file)
    assert not has_symbols()


@pytest.mark.parametrize(
    ("symbol", "names", "others"),
    [
        ("void grid::fill<double>(int) [clone .isra.0]", ["fill", "fill<double>"], ["fill<float>", "grid"]),
        ("grid::fill(int) const", ["grid::fill", "fill(int)", "::grid::fill"], ["fill(long)", "Fill"]),
        ("a::(anonymous namespace)::step(int)", ["a::step", "step"], ["a"]),
        ("step.constprop.0", ["step"], []),
        ("daxpy_", ["DAXPY", "daxpy_"], []),
        ("physics::relax", ["Relax", "Physics::Relax"], []),
        ("step.cold", [], ["step"]),
        ("substep", [], ["step", "", "()"]),
        ("run(step const&)", ["run"], ["step"]),
        ("Kernel::operator()(int) const", ["Kernel::operator()", "operator ()"], ["operator[]", "operator"]),
        ("Row<int>::operator[](long)", ["Row::operator[]", "Row<int>::operator[]"], ["Row::operator()"]),
        ("bool operator< <int>(A<int>, A<int>)", ["operator<"], ["operator<<"]),
        ("operator<<(std::ostream&, A const&)", ["operator<<"], ["operator<"]),
        ("A::operator->() &&", ["A::operator->"], ["A::operator-"]),
        ("A::operator*=(double)", ["operator*="], ["operator*"]),
        ("A::operator double() const", ["A::operator double"], ["double"]),
        ("operator new[](unsigned long)", ["operator new[]"], ["operator new"]),
        ("A::f(int) const::{lambda(int)#1}::operator()(int) const", ["operator()"], ["f", "A::f"]),
        ("void apply<&K::operator()>(int)", ["apply"], ["operator()"]),
        (
            "<app::Grid<T> as app::Kernel>::run",
            ["run", "Grid::run", "Kernel::run", "<Grid as Kernel>::run"],
            ["Mesh::run", "<Mesh as Kernel>::run", "Grid"],
        ),
        ("<app::Grid<fn() -> u8>>::own::<u32>", ["Grid::own", "own"], []),
        ("app::far::<impl app::Kernel for &app::Grid<u32>>::run", ["Grid::run", "Kernel::run"], []),
        ("<[u8; 4] as app::Kernel>::run", ["Kernel::run", "run"], []),
        ("app::step::{{closure}}", ["step::{{closure}}"], ["step"]),
        ("app::step::h0123456789abcdef.llvm.12", ["step", "app::step"], []),
    ],
)
def test_function_names_as_users_write_them(symbol, names, others):
    assert [name for name in [symbol, *names, *others] if is_called(symbol, name)] == [symbol, *names]


def test_go_names_as_users_write_them():
    names = ["Fill", "Mesh.Fill", "(*Mesh).Fill", "grid.Mesh.Fill", "example.org/grid.(*Mesh).Fill"]
    symbol = "example.org/grid.(*Mesh[go.shape.int]).Fill"
    assert [name for name in [*names, "grid", "Mesh", "ill"] if is_called_in_go(symbol, name)] == names
    assert not is_called_in_go("main.fill.func1", "fill")
