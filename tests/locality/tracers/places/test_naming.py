import argparse
import sys
from bisect import bisect_right

import pytest

from perfatlas.locality.engine.sites.site import SourceLine
from perfatlas.locality.tracers.places.arrays import Blocks, Call, arrays_of
from perfatlas.locality.tracers.places.own_sources import is_own_source
from perfatlas.locality.tracers.places.scripts import layout_of, line_ranges
from perfatlas.locality.tracers.places.symbols import demangled


def stack(*places, size=100, count=2):
    """From places such as `make:5`, innermost first. A function in capitals is a library's."""
    calls = []
    for place in places:
        function, line = place.split(":")
        source = SourceLine(function, "a.c", int(line), function.islower())
        calls.append(Call(source, function, hash(place), "a.out", function.isupper()))
    return calls, Blocks(count, count * size, size)


def names(*stacks):
    return [
        place.name.removeprefix("heap: ") for _, place in sorted(arrays_of(dict(enumerate(stacks))).items())
    ]


def test_the_nearest_line_that_tells_an_array_apart_names_it():
    assert names(
        stack("NEW:1", "wrap:2", "init:10", "main:20"),
        stack("NEW:1", "wrap:2", "init:11", "main:20"),
        stack("other:7", "main:21"),
    ) == ["init (a.c:10)", "init (a.c:11)", "other (a.c:7)"]


def test_inner_lines_are_named_where_the_outer_one_is_shared():
    stacks = [stack("wrap:2", f"init:{inner}", f"main:{outer}") for outer in (20, 21) for inner in (10, 11)]
    assert names(*stacks) == [
        f"main (a.c:{outer}) > init (a.c:{inner})" for outer in (20, 21) for inner in (10, 11)
    ]


def test_a_recursion_and_a_container_are_one_array_each():
    tree = [stack("grow:3", *path, "main:20") for path in ([], ["grow:4"], ["grow:5", "grow:4"])]
    table = [stack("NODE:1", "main:21"), stack("BUCKETS:1", "REHASH:2", "main:21", size=400)]
    places = arrays_of(dict(enumerate(tree + table)))
    assert places[0] is places[1] is places[2] and places[3] is places[4]
    assert (places[0].allocations, places[3].size_bytes, places[3].allocated_bytes) == (6, 400, 1000)


def test_a_large_block_is_the_first_array_of_its_line():
    places = arrays_of({0: stack("SHAPE:1", "main:4"), 1: stack("DATA:1", "main:4", size=1 << 20, count=1)})
    assert [(places[owner].ordinal, places[owner].size_bytes) for owner in (1, 0)] == [(0, 1 << 20), (1, 100)]


def test_the_buffers_of_a_team_of_threads_are_one_array():
    assert (
        names(stack("f._omp_fn.0:8", "f:6", "main:20"), stack("f._omp_fn.0:8")) == ["f._omp_fn.0 (a.c:8)"] * 2
    )


@pytest.mark.parametrize(
    "file",
    [
        "/usr/include/eigen3/Eigen/src/Core/Matrix.h",
        "/opt/gcc/include/c++/14/bits/stl_tree.h",
        "/rustc/59807616e/library/core/src/ptr/mod.rs",
        "/data/me/.cargo/registry/src/index/ndarray-0.16.1/src/zip.rs",
        "/data/env/lib/python3.12/site-packages/numpy/_core/numeric.py",
        "<frozen importlib._bootstrap>",
    ],
)
def test_sources_of_libraries(file):
    assert not is_own_source(file)


def test_installed_headers_are_told_from_those_of_a_project(tmp_path):
    for folder in ("kokkos/include", "kokkos/lib64", "project/include", "project/lib", "project/src"):
        (tmp_path / folder).mkdir(parents=True)
    assert not is_own_source(f"{tmp_path}/kokkos/include/impl/View.hpp")
    assert is_own_source(f"{tmp_path}/project/include/grid.h") and is_own_source("/gone/include/grid.h")


def test_a_symbol_is_demangled_as_nm_lists_it():
    assert demangled("_Z1fRSo") == "f(std::ostream&)"


def test_pythons_own_line_numbers_are_decoded():
    for function in filter(callable, vars(argparse.ArgumentParser).values()):
        code = function.__code__
        ranges = list(line_ranges(code.co_linetable, code.co_firstlineno))
        for start, _, line in code.co_lines():
            assert line in (None, ranges[bisect_right(ranges, start // 2, key=lambda found: found[0])][1])


def test_only_known_interpreters_are_read():
    assert layout_of(f"/lib/libpython3.{sys.version_info.minor}.so.1.0")
    assert not any(map(layout_of, ["/bin/python3.9", "/bin/python3.13t", "/bin/python3.110", "/bin/blender"]))
