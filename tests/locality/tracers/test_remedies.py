"""Costs and remedies on traced programs: each fault, its mended form, and loops that have no fault."""

import os

import pytest

from perfatlas.locality.engine.recorder import Recorder
from perfatlas.locality.engine.request import Request
from perfatlas.locality.tracers.profiling import trace_program
from perfatlas.locality.tracers.supervisor import Limits, Program

pytestmark = pytest.mark.system

REQUEST = Request(addresses=False, caches=False, by=("line", "function", "data"))
FAULTS = [
    ("columns", "loop order", "rows"),
    ("columns_twice", "loop order", "rows_twice"),
    ("product_ijk", "loop order", "product_ikj"),
    ("transpose", "blocking", "transpose_tiles"),
    ("large_product", "blocking", "large_product_tiles"),
    ("aligned_rows", "padding", "padded_rows"),
    ("aligned_arrays", "padding", "padded_arrays"),
    ("records", "split structure", "fields"),
    ("near_counters", "separate threads' data", "far_counters"),
]


@pytest.fixture
def sites(build, tracer, tmp_path):
    def traced(kernel):
        program = Program([str(build("remedies.c", "-g", "-pthread")), kernel], dict(os.environ), tmp_path)
        profile = trace_program(program, tracer, Recorder(REQUEST), REQUEST.options(), Limits(120))
        assert not profile.failure
        return profile.sites

    return traced


def remedies(sites):
    return {site.costs.remedy.name for kind in sites.values() for site in kind if site.costs.remedy}


@pytest.mark.parametrize(("faulty", "remedy", "mended"), FAULTS)
def test_a_fault_gets_its_remedy_and_the_mended_form_gets_none(sites, faulty, remedy, mended):
    before, after = sites(faulty), sites(mended)
    assert remedies(before) == {remedy}
    assert remedies(after) == set()
    for kind in REQUEST.by:
        assert any(site.costs.remedy for site in before[kind][:2]), kind
    cycles = [sum(site.costs.stall_cycles for site in run["function"]) for run in (before, after)]
    assert cycles[1] < cycles[0]


def test_both_walks_of_a_column_get_the_remedy(sites):
    walks = sites("columns_twice")["line"][:2]
    assert [site.costs.remedy and site.costs.remedy.name for site in walks] == ["loop order"] * 2


@pytest.mark.parametrize("kernel", ["stream", "stencil", "gather", "hash_table"])
def test_an_innocent_loop_gets_no_remedy(sites, kernel):
    traced = sites(kernel)
    assert remedies(traced) == set()
    assert next(site for site in traced["function"] if site.name == kernel).cache_misses > 100_000


def test_true_sharing_is_counted_and_gets_no_remedy(sites):
    traced = sites("one_counter")
    dearest = traced["function"][0]
    assert dearest.name == "count" and dearest.costs.true_sharing > 10_000
    assert dearest.costs.false_sharing < 10 and remedies(traced) == set()


def test_a_pointer_chase_ranks_above_a_stream_with_more_misses(sites):
    functions = {site.name: site for site in sites("sweep_and_chase")["function"]}
    chase, sweep = functions["chase"], functions["sweep"]
    assert next(iter(functions)) == "chase"
    assert sweep.cache_misses > 3.9 * chase.cache_misses
    assert sweep.costs.unhidden_misses < 100 and chase.costs.unhidden_misses > 0.99 * chase.cache_misses
