"""The costs of sites: each counter against a naive version and against counting by hand, and the model."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from perfatlas.locality import _native
from perfatlas.locality.engine.collectors import stalls
from perfatlas.locality.engine.collectors.chunk import Chunk
from perfatlas.locality.engine.collectors.machine import COUNTERS, Machine
from perfatlas.locality.engine.costs import Costs
from perfatlas.locality.engine.request import Request, parse_levels
from tests.locality.engine.batches import STACK, batch, packed, record
from tests.locality.engine.naive_costs import simulate

HIERARCHIES = [["1K:2"], ["1536:4", "6K:2"], ["2K:2", "4K:4", "24K:8:shared"], ["1K:16:shared"]]
BASE = 1 << 20


def loop(rng):
    """Up to three instructions, each of which walks, walks columns, stays, or jumps about."""
    steps, columns = np.arange(rng.integers(20, 300)), []
    for _ in range(rng.integers(1, 4)):
        offsets = [
            steps * rng.choice([8, 24, 64, 72, -64, 4160]),
            steps % 40 * 192 + steps // 40 * 8,
            steps % 20 * 1024 + steps // 20 * 8,
            steps % 110 * 64,
            steps % 2 * 8,
            rng.integers(0, 1 << rng.choice([8, 14, 24]), len(steps)),
        ][rng.integers(6)]
        origin = int(rng.integers(6)) * 1024, int(rng.integers(2))
        start = BASE + int(rng.choice([0, 16, 1 << 16, rng.integers(1 << 24)]))
        size, is_write = int(rng.choice([0, 4, 8, 8, 8, 32, 70])), bool(rng.random() < 0.4)
        columns.append([(origin, start + int(offset), size, is_write) for offset in offsets])
    return [access for step in zip(*columns, strict=True) for access in step]


def native_counts(levels, turns):
    machine = Machine(levels)
    for source, accesses in turns:
        origins, addresses, sizes, writes = zip(*accesses, strict=True)
        sites, owners = (np.array(numbers, np.uint32) for numbers in zip(*origins, strict=True))
        machine.take(Chunk(packed(addresses, sizes, writes), sites=sites, owners=owners, source=source))
    return {
        source: {
            divmod(int(row["key"]), 1 << 32): counts
            for row in machine.thread_ended(source)
            if (
                counts := +Counter(
                    {name: row[name] for name in COUNTERS} | dict(np.ndenumerate(row["fetches"]))
                )
            )
        }
        for source in dict(turns)
    }


@pytest.mark.parametrize("hierarchy", HIERARCHIES, ids=" ".join)
def test_every_counter_equals_the_naive_one(hierarchy, monkeypatch):
    rng, levels = np.random.default_rng(len(str(hierarchy))), parse_levels(hierarchy)
    sources = [(0, 0), (0, 1), (0, 2), (1, 0)]
    turns = [(sources[rng.integers(4)], loop(rng)) for _ in range(40)]
    expected = simulate(levels, turns)
    assert native_counts(levels, turns) == expected
    monkeypatch.setattr(_native, "HAS_AVX2", False)
    assert native_counts(levels, turns) == expected
    seen = {name for rows in expected.values() for counts in rows.values() for name in counts}
    assert seen == {*COUNTERS, *np.ndindex(len(levels), 3)}


def test_a_lone_thread_s_counts_do_not_depend_on_how_its_accesses_are_cut():
    rng, levels = np.random.default_rng(0), parse_levels(HIERARCHIES[2])
    accesses = [access for _ in range(10) for access in loop(rng)]
    cut = [((0, 0), accesses[start : start + 37]) for start in range(0, len(accesses), 37)]
    assert native_counts(levels, cut) == native_counts(levels, [((0, 0), accesses)])


def test_many_pairs_keep_their_own_rows():
    pairs = [(site, owner) for site in range(100) for owner in range(60)] * 2
    accesses = [(pair, BASE + 64 * number, 8, False) for number, pair in enumerate(pairs)]
    rows = native_counts(parse_levels(["1K:2"]), [((0, 0), accesses)])[0, 0]
    assert {pair: counts["used_bytes"] for pair, counts in rows.items()} == dict.fromkeys(pairs, 16)


def one_site(records, thread=0):
    return batch(records, thread, np.zeros(len(records)), np.zeros(len(records)))


def costs_of(*batches, levels=(), **fields):
    request = Request(addresses=False, caches=False, by=("line",), levels=parse_levels(levels), **fields)
    (site,) = record(request, batches).sites["line"]
    return site.costs


def test_a_written_stream_is_hidden_and_goes_to_memory_and_back():
    lines, (hidden, overlapped, _) = 6400, stalls.MEMORY_CYCLES
    assert costs_of(one_site(packed(BASE + 16 * np.arange(4 * lines), 8, 1))) == Costs(
        stall_cycles=(lines - 2) * hidden
        + 2 * overlapped
        + lines * stalls.WRITE_BACK_CYCLES
        + 100 * stalls.TLB_MISS_CYCLES
        + 4 * lines * stalls.ACCESS_CYCLES,
        access_cycles=4 * lines * stalls.ACCESS_CYCLES,
        fetched_bytes=64 * lines,
        used_bytes=32 * lines,
        unhidden_misses=2,
        memory_misses=lines,
        tlb_misses=100,
        write_backs=lines,
    )


def test_hits_cost_cycles_but_not_on_the_stack():
    """Line 1 hits an array, line 2 hits the stack more often, and line 3 streams through another array."""
    counts = [5000, 50_000, 100]
    addresses = np.concatenate([np.full(counts[0], 64), np.full(counts[1], 128), BASE + 64 * np.arange(100)])
    accesses = batch(packed(addresses), 0, np.repeat([0, 1, 2], counts), np.repeat([0, STACK, 1], counts))
    sites = record(Request(addresses=False, caches=False, by=("line", "data")), [accesses]).sites
    assert [(site.line, site.costs.access_cycles) for site in sites["line"]] == [(1, 5000), (3, 100), (2, 0)]
    assert [site.name for site in sites["data"]] == ["array0", "array1", "stack"]
    assert [site.arrays[0].stall_cycles for site in sites["line"]] == [
        site.stall_cycles for site in sites["data"]
    ]


def test_the_user_s_hierarchy_says_what_a_miss_costs():
    lines = np.random.default_rng(0).permutation(4096)
    rounds = one_site(packed(BASE + 192 * np.tile(lines, 10)))
    small, large = (costs_of(rounds, levels=["32K:8", last]) for last in ("64K:8", "1M:8"))
    assert (small.memory_misses, large.memory_misses) == (40_960, 4096)
    saved = stalls.MEMORY_CYCLES[2] - stalls.SMALL_CACHE_CYCLES[2]
    assert small.stall_cycles - large.stall_cycles == pytest.approx(9 * 4096 * saved, rel=0.03)


def test_costs_are_counted_in_64_byte_lines_at_any_line_size():
    stream = one_site(packed(BASE + 72 * np.arange(3000)))
    assert costs_of(stream, line_size=4096) == costs_of(stream, line_size=1) == costs_of(stream)


@pytest.mark.parametrize(
    ("gap", "writes", "false", "true"), [(8, 1, 8000, 0), (0, 1, 0, 8000), (64, 1, 0, 0), (8, 0, 0, 0)]
)
def test_false_sharing_is_told_from_true_and_from_none(gap, writes, false, true):
    """The first turn has no rival yet, and so the second has nothing to answer."""
    turns = [one_site(packed(np.full(1000, BASE + gap * thread), 8, writes), thread) for thread in (0, 1)]
    costs = costs_of(*turns * 5)
    assert (costs.false_sharing, costs.true_sharing) == (false, true)
    assert (costs.remedy and costs.remedy.name) == ("separate threads' data" if false else None)


def test_threads_that_write_a_line_at_different_times_do_not_share_it():
    def turn(thread, address):
        return one_site(packed(np.full(1000, address), 8, 1), thread)

    early = [turn(0, 64), turn(1, 128), turn(0, BASE), turn(0, 64)]
    assert costs_of(*early, turn(1, BASE + 8)).false_sharing == 0


def test_a_remedy_needs_most_of_a_site_s_cycles_and_enough_of_them():
    faulty = Costs(stall_cycles=100_000, loop_order_cycles=80_000)
    assert faulty.remedy.name == "loop order"
    assert replace(faulty, padding_cycles=60_000).remedy.name == "padding"
    assert replace(faulty, loop_order_cycles=25_000, blocking_cycles=30_000).remedy.name == "blocking"
    assert (faulty + Costs(stall_cycles=100_000)).remedy is None
    assert (faulty + Costs(stall_cycles=500_000, access_cycles=500_000)).remedy.name == "loop order"
    assert (faulty + Costs(stall_cycles=900_000, access_cycles=900_000)).remedy is None
    assert Costs(stall_cycles=1000, loop_order_cycles=1000).remedy is None
