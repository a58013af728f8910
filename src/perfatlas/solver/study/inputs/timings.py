"""Load the timings that a config rests on, whether they were made here or elsewhere."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from perfatlas.core.study.plans import Plan
from perfatlas.core.tables import TableFormat
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.chosen import chosen_candidates
from perfatlas.solver.study.inputs.imported import Stored, imported_timings
from perfatlas.solver.study.inputs.listing import list_sources
from perfatlas.solver.timing.timings import TIMINGS, Timings, of_one_cpu, timing_frame


def made_by(plan: Plan, rule: str, argument: str) -> list[Path]:
    """List the tables of the jobs of `rule` that had `argument`, without the faults."""
    return [Path(job.output) for job in plan.completed(rule) if argument in job.arguments]


def made_for_the_24(plan: Plan, rule: str) -> list[Path]:
    """List the timings or descriptions that `rule` made for the paper's 24, without the faults."""
    done = plan.completed(rule)
    return [Path(job.output) for job in done if job.arguments.keys().isdisjoint({"codes", "feature_set"})]


def read_stored(table: TableFormat, stored: Iterable[Stored]) -> Iterator[pd.DataFrame]:
    """The rows of each of `stored`. A table is read once, however many matrices it holds."""
    by_path: dict[Path, list[str]] = {}
    for each in stored:
        by_path.setdefault(each.path, []).append(each.matrix)
    for path, matrices in by_path.items():
        frame, _ = table.read(path)
        yield frame[frame["matrix"].isin(matrices)]


def load_timings(config: SolverConfig, plan: Plan) -> Timings:
    """The timings of the paper's 24 for `config`, made here or elsewhere, on one CPU model."""
    # One that was made under a lower limit is in the plan only if that cut nothing.
    frames = [
        TIMINGS.read(path)[0].assign(time_limit=config.time_limit)
        for path in made_for_the_24(plan, "time_matrix")
    ]
    wanted = config.measurements and chosen_candidates(config).paper
    imported = imported_timings(config, list_sources(config)) if wanted else {}
    frames += read_stored(TIMINGS, imported.values())
    return of_one_cpu(pd.concat([frame for frame in frames if len(frame)] or [timing_frame([])]))
