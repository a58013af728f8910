"""Time a config's matrices in one process, with the workflow's own jobs, and join them into one table.

    python benchmarks/sweep_matrices.py CONFIG.yaml TABLE.parquet

This spares the start-up of a process for each matrix. Results go to results/ in the current folder, so the
command resumes after an interruption, and `perfatlas run` can use them. It makes the shipped timings.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import yaml

from perfatlas.core.metadata import read_metadata
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.timings import load_timings
from perfatlas.solver.study.jobs import time_matrix
from perfatlas.solver.study.plan import plan
from perfatlas.solver.timing.timings import TIMINGS
from perfatlas.workflow.planning.choosing import Again, Chooser


def sweep(config: SolverConfig, table: Path) -> None:
    planned = plan(config)
    chooser = Chooser(Again(), repair=True)
    planned = replace(planned, jobs=tuple(map(chooser.settle, planned.jobs)))
    jobs = [job for job in planned.jobs if job.rule == "time_matrix"]
    for number, job in enumerate(jobs, start=1):
        if job.pending:
            print(f"{number}/{len(jobs)} {job.name}", file=sys.stderr, flush=True)
            time_matrix(Path(job.output), **job.arguments)
    timings = load_timings(config, planned)
    parts = [read_metadata(Path(job.output)) for job in jobs]
    TIMINGS.write(
        table,
        timings.frame,
        matrices={name: value for part in parts for name, value in part["matrices"].items()},
        protocol=parts[0]["protocol"],
        cpu_model=timings.cpu_model,
        synthetic=any(part["synthetic"] for part in parts),
    )
    print(f"{timings.frame['matrix'].nunique()} of {len(jobs)} matrices in {table}", *timings.notes, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("table", type=Path)
    arguments = parser.parse_args()
    config = SolverConfig(**yaml.safe_load(arguments.config.read_text())["solver"])
    sweep(config, arguments.table)
