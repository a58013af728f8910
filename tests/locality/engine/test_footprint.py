"""A process's footprint counts each line once, however many threads touch it."""

from dataclasses import replace

import numpy as np
import pytest

from perfatlas.locality.engine.export.text import describe
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.engine.receiver import Batch, Process
from perfatlas.locality.engine.recorder import Recorder
from perfatlas.locality.engine.request import Request
from perfatlas.locality.engine.store import read_profile, write_profile
from perfatlas.locality.formats import ReadOptions, profile_file
from perfatlas.locality.methods.run import Run
from perfatlas.locality.study.analysis.profiles import run_table

GENERATOR = np.random.default_rng(0)
ADDRESSES = {
    program: [GENERATOR.integers(2**12, 2**17, 3000, np.uint64) for _ in range(threads)]
    for program, threads in (("crowd", 5), ("alone", 1))
}


def distinct(program, line_size):
    return len({address // line_size for thread in ADDRESSES[program] for address in thread.tolist()})


def recorded(request):
    recorder = Recorder(request)
    for number, (program, threads) in enumerate(ADDRESSES.items()):
        process = Process(number, program, None)
        for thread, addresses in enumerate(threads):
            recorder.batch(process, Batch(thread, memoryview(addresses | np.uint64(1 << 48)), len(addresses)))
            recorder.thread_ended(process, thread)
    return recorder.finish()


@pytest.mark.parametrize(("line_size", "addresses"), [(64, False), (1, True), (256, True)])
def test_footprint_is_the_union_in_each_process(tmp_path, line_size, addresses):
    write_profile(tmp_path / "run.parquet", recorded(Request(line_size, addresses=addresses)))
    profile = read_profile(tmp_path / "run.parquet")
    each = {program: distinct(program, line_size) for program in ADDRESSES}
    assert {name: part.footprint(line_size).lines for name, part in profile.by_process().items()} == each
    assert profile.summary(line_size)["distinct"] == sum(each.values()) < profile.histogram(line_size).cold
    assert f" {sum(each.values()):,}" in describe(profile, line_size)
    assert profile.parts[0].footprint(line_size).lines == profile.parts[0].histogram(line_size).cold
    row = run_table([Run("run", "profile", profile)], line_size).iloc[0]
    assert (row["distinct"], row["warnings"]) == (sum(each.values()), "")
    assert row["footprint_bytes"] == 64 * (distinct("crowd", 64) + distinct("alone", 64))


def test_nodes_add_their_footprints():
    node = recorded(Request())
    other = replace(node, parts=tuple(replace(part, process=f"{part.process} 2") for part in node.parts))
    assert Profile.join([node, other]).footprint(1).lines == 2 * node.footprint(1).lines


def test_older_profile_gives_what_it_knows_and_says_what_is_a_sum():
    whole = recorded(Request())
    older = replace(whole, parts=tuple(replace(part, process_lines={}) for part in whole.parts))
    assert older.footprint() == whole.footprint()
    assert not older.footprint(1).is_exact and "at most" in describe(older, 1)
    oldest = replace(older, sharing=None)
    assert oldest.footprint().lines == whole.histogram().cold and "at most" in str(oldest.footprint())
    assert "summed" in run_table([Run("run", "profile", oldest)], 64)["warnings"][0]


def test_threads_of_a_trace_file_share_their_footprint(tmp_path):
    rows = [f"{thread},{address:#x}" for thread, own in enumerate(ADDRESSES["crowd"]) for address in own]
    (tmp_path / "trace.csv").write_text("\n".join(["thread,address", *rows, ""]))
    profile = profile_file(tmp_path / "trace.csv", 1, ReadOptions(per_thread=True))
    assert len(profile.parts) == 5 and profile.footprint(1).lines == distinct("crowd", 1)
