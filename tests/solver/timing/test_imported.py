"""Which of several measurements of one matrix is used. Each case runs with the files' names swapped."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from perfatlas.core.errors import InputError
from perfatlas.core.study.plans import Plan
from perfatlas.solver.selection.descriptions import DESCRIPTIONS
from perfatlas.solver.study.analysis.gathering import gather_descriptions
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.listing import list_sources
from perfatlas.solver.study.inputs.timings import load_timings
from perfatlas.solver.study.plan import plan
from perfatlas.solver.timing.table import TIMINGS
from tests.jobs import run_job


@pytest.fixture(params=["ab", "ba"])
def twice(request, tmp_path, monkeypatch):
    """Stores a measurement of m.mtx, and a changed copy of it, under theirs/."""
    monkeypatch.chdir(tmp_path)
    scipy.io.mmwrite("m.mtx", np.array([[4.0, 1], [0, 3]]))
    for job in plan(SolverConfig(matrices=["m.mtx"], repeats=1)).jobs:
        run_job(replace(job, output=f"theirs/{job.rule}.parquet"))

    def twice(rule, columns, protocol={}, without=(), **about):  # noqa: B006
        table = TIMINGS if rule == "time_matrix" else DESCRIPTIONS
        path = Path(f"theirs/{rule}.parquet")
        frame, metadata = table.read(path)
        path.unlink()
        metadata = {key: value for key, value in metadata.items() if key not in without}
        table.write(Path(f"theirs/{request.param[0]}.parquet"), frame, **metadata)
        metadata |= about | {"protocol": metadata.get("protocol", {}) | protocol}
        table.write(Path(f"theirs/{request.param[1]}.parquet"), frame.assign(**columns), **metadata)

    return twice


def imported(**settings):
    config = SolverConfig(measurements=["theirs"], **settings)
    described = gather_descriptions(config, Plan(), list_sources(config), ["m"])
    return load_timings(config, plan(config)).frame.merge(described[["matrix", "rows"]], on="matrix")


@pytest.mark.parametrize(
    ("seconds", "change", "wins"),
    [
        (99.0, {"methods": {"timing": 99}}, True),
        (99.0, {"protocol": {"repeats": 5}}, True),
        (99.0, {"protocol": {"stopping": "screened"}}, True),
        (1e-12, {"protocol": {"time_limit": 1}}, False),
        (1e-12, {"failed": "unreadable"}, False),
        (1e-12, {}, True),
        (99.0, {}, False),
    ],
)
def test_the_stated_rule_picks_the_timing(twice, seconds, change, wins):
    twice("time_matrix", {"seconds": seconds}, **change)
    assert (imported().seconds.min() == seconds) == wins


def test_two_matrices_of_one_name_need_the_matrix_itself(twice):
    twice("time_matrix", {"seconds": 1e-12}, matrices={"m": "file:another"})
    with pytest.raises(InputError, match=r"a\.parquet and .*b\.parquet are of different matrices"):
        imported()
    assert imported(matrices=["m.mtx"]).seconds.min() > 1e-12


@pytest.mark.parametrize(
    ("change", "rows"), [({"methods": {"describing": 99}}, 7), ({"matrices": {"m": "file:another"}}, 2)]
)
def test_the_description_is_the_newest_of_the_timed_matrix(twice, change, rows):
    twice("describe_matrix", {"rows": 7}, **change)
    assert set(imported()["rows_y"]) == {rows}


def test_descriptions_that_disagree_and_name_no_input_are_not_guessed_between(twice):
    twice("describe_matrix", {"rows": 7}, without=("matrices", "methods"))
    with pytest.raises(InputError, match="different matrices"):
        imported()
    planned = plan(SolverConfig(measurements=["theirs"], matrices=["m.mtx"]))
    assert [job.rule for job in planned.jobs] == ["describe_matrix"]


def test_of_several_takes_the_last_that_did_not_fail_is_used(twice):
    frame, about = TIMINGS.read(first := Path("theirs/time_matrix.parquet"))
    first.unlink()
    for ending, seconds, failure in [("", 1.0, {}), (".2", 2.0, {}), (".3", 3.0, {"failed": "unreadable"})]:
        path = Path(f"theirs/m-0123456789ab{ending}.parquet")
        TIMINGS.write(path, frame.assign(seconds=seconds), **about | failure)
    assert imported().seconds.min() == 2
