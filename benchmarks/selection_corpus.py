"""Time the shipped corpus, or a larger one, in one process, and train the shipped selector on it.

    python benchmarks/selection_corpus.py measure CORPUS.yaml [--minutes M] [--only time_matrix]
    python benchmarks/selection_corpus.py ship CORPUS.yaml
    python benchmarks/selection_corpus.py judge [--seeds N]

CORPUS.yaml is a list of `solver` configs; see shipped-corpus.yaml. `measure` runs the workflow's own jobs,
without starting a process for each, into results/ in the current folder. It goes on where it was stopped.
`ship` writes what has been measured into the package, and `judge` prints the scores of what is shipped.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from perfatlas.core.study.plans import Job
from perfatlas.solver.models import candidate_selector
from perfatlas.solver.selection.feature_sets import ranking_seconds
from perfatlas.solver.selection.judging.outcomes import Outcomes, join_outcomes
from perfatlas.solver.selection.judging.scores import make_choices, score
from perfatlas.solver.selection.judging.selectors import SELECTOR_LABELS, possible_selectors
from perfatlas.solver.study import jobs as solver_jobs
from perfatlas.solver.study.analysis import corpus, save_candidate_selector, training_of
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.plan import plan
from perfatlas.solver.study.section.choosing import MEASURE, score_table
from perfatlas.workflow.planning.choosing import Again, Chooser


def jobs_of(file: Path) -> list[Job]:
    chooser = Chooser(Again(), repair=True)
    plans = [plan(SolverConfig(**part)) for part in yaml.safe_load(file.read_text())]
    return [chooser.settle(job) for planned in plans for job in planned.jobs]


def run_job(job: Job) -> None:
    """Call the function that the script of the job's rule calls."""
    files: dict[str, Any] = {name: Path(paths[0]) for name, paths in job.files.items() if paths}
    if job.rule == "time_matrix":
        files["code"] = list(map(Path, job.files.get("code", ())))
        files["petsc"] = next((Path(need) for need in job.needs if "/environments/" in need), None)
    getattr(solver_jobs, job.rule)(Path(job.output), **files, **job.arguments)


def measure(file: Path, minutes: float, only: str | None) -> None:
    end = time.monotonic() + 60 * minutes
    for job in jobs_of(file):
        if only in (None, job.rule) and not Path(job.output).exists() and (began := time.monotonic()) < end:
            run_job(job)
            print(f"{job.rule} {job.name}: {time.monotonic() - began:.1f} s", file=sys.stderr, flush=True)


def held_out(outcomes: Outcomes, seed: int) -> pd.DataFrame:
    config = SolverConfig(seed=seed)
    return make_choices(
        outcomes, possible_selectors(outcomes, pd.DataFrame(), training_of(config), None), config.folds, seed
    )


def gathered(jobs: list[Job], name: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    """One of the corpus's tables, and its metadata, from the outputs of `jobs`."""
    parts = [
        (frame, about)
        for frame, about in (corpus.FILES[name].read(Path(job.output)) for job in jobs)
        if len(frame)
    ]
    matrices = {key: value for _, about in parts for key, value in about["matrices"].items()}
    about = parts[0][1] | {"matrices": matrices, "credit": corpus.CREDIT, "synthetic": True}
    return pd.concat([frame for frame, _ in parts], ignore_index=True), about


def ship(file: Path) -> None:
    planned = jobs_of(file)
    unfinished = {job.name for job in planned if not Path(job.output).exists()}
    jobs = [job for job in planned if job.name not in unfinished]
    timings, about_timings = gathered([job for job in jobs if job.rule == "time_matrix"], "timings")
    features, about_features = gathered([job for job in jobs if job.rule == "describe_matrix"], "features")
    save_candidate_selector(
        join_outcomes(timings, features),
        candidate_selector.SHIPPED,
        seed=0,
        credit=corpus.CREDIT,
        synthetic=True,
    )
    features["ranking_seconds"] = list(map(ranking_seconds, features.to_dict("records")))
    choices = held_out(join_outcomes(timings, features), seed=0)
    tables = {
        "timings": (timings, about_timings),
        "features": (features, about_features),
        "choices": (choices[choices["chooser"].isin(SELECTOR_LABELS)], {}),
    }
    for name, (frame, about) in tables.items():
        corpus.FILES[name].write(corpus.FOLDER / f"{name}.parquet", frame, **about)
    print(f"Shipped {len(features)} matrices; {len(unfinished)} are not measured yet")


def judge(seeds: int) -> None:
    shipped = corpus.shipped_corpus()
    outcomes = join_outcomes(shipped.timings, shipped.features)
    print(f"{len(outcomes)} of {shipped.timings['matrix'].nunique()} matrices have an accurate answer")
    scores = [score(held_out(outcomes, seed), seed) for seed in range(seeds)]
    for origin, rows in scores[0].groupby("origin"):
        print(f"\n{origin}:\n{score_table(rows).to_string(index=False)}")
    ours = pd.concat(scores).query("chooser == 'solve'").groupby(["origin", "size_class"])[[MEASURE, "fails"]]
    print(f"\nsolve's first pick over {seeds} seeds:\n{ours.agg(['min', 'max']).round(3).to_string()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["measure", "ship", "judge"])
    parser.add_argument("file", type=Path, nargs="?", default=Path(__file__).with_name("shipped-corpus.yaml"))
    parser.add_argument("--minutes", type=float, default=float("inf"), help="start no job after this long")
    parser.add_argument("--only", choices=["time_matrix", "describe_matrix"])
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    if options.step == "measure":
        measure(options.file, options.minutes, options.only)
    elif options.step == "ship":
        ship(options.file)
    else:
        judge(options.seeds)
