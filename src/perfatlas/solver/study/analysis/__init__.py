"""From timings and descriptions to the solver study's tables, and the models trained on them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from perfatlas.core.study.plans import Plan
from perfatlas.core.tables import TableFormat
from perfatlas.solver.models.features import FEATURES as DESCRIPTION_FEATURES
from perfatlas.solver.models.gmres_selector import SHIPPED, load_gmres_selector
from perfatlas.solver.selection.cases import Cases, join_cases
from perfatlas.solver.selection.descriptions import COSTS, DESCRIPTIONS, describe, description_frame
from perfatlas.solver.selection.judging.comparison import compare_selectors, judged, train_on
from perfatlas.solver.selection.judging.evaluation import summarise
from perfatlas.solver.selection.judging.outcomes import Outcomes, join_outcomes
from perfatlas.solver.selection.judging.scores import make_choices, score
from perfatlas.solver.selection.judging.selectors import (
    our_columns,
    possible_selectors,
    train_on_outcomes,
    your_columns,
)
from perfatlas.solver.selection.network.protocol import Training, run_protocol
from perfatlas.solver.solving.candidates import OURS
from perfatlas.solver.solving.system import FEATURES
from perfatlas.solver.study.analysis.gathering import gather_features, gather_timings
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.imported import imported_descriptions, imported_timings
from perfatlas.solver.study.inputs.listing import generated_matrices, list_sources
from perfatlas.solver.study.inputs.timings import load_timings, made_for_the_24, read_stored
from perfatlas.solver.study.tables import TABLES
from perfatlas.solver.timing.timings import Timings

FORMATS = {name: TableFormat(f"solver-{name}") for name in TABLES}
GMRES_SELECTOR_FILE, CANDIDATE_SELECTOR_FILE, CNN_FILE = "selector.npz", "ranker.npz", "cnn.npz"
MIN_TRAINING_MATRICES = 5


def training_of(config: SolverConfig) -> Training:
    return Training(config.cnn_steps, config.cnn_batch, config.seed)


def load_cases(config: SolverConfig, plan: Plan, timings: Timings) -> Cases:
    """The timed matrices with their descriptions. One made here goes before one made elsewhere."""
    # Generated matrices are described afresh each time, so their costs would differ from run to run.
    generated = [
        describe(name, A, config.image_size) | dict.fromkeys(COSTS, np.nan)
        for name, A in generated_matrices(config)
        if len(timings.frame)
    ]
    frames = [description_frame(generated)]
    frames += [DESCRIPTIONS.read(path)[0] for path in made_for_the_24(plan, "describe_matrix")]
    if config.measurements and len(timings.frame):
        sources = list_sources(config)
        imported = imported_descriptions(config, sources, imported_timings(config, sources))
        frames += read_stored(DESCRIPTIONS, imported.values())
    descriptions = pd.concat([frame for frame in frames if len(frame)] or frames[:1])
    return join_cases(timings.frame, descriptions[descriptions["image_size"] == config.image_size])


def _shipped_picks(cases: Cases) -> pd.DataFrame:
    """The shipped selector's picks, if it was trained on none of these families."""
    shipped = load_gmres_selector(SHIPPED)
    if not cases.solvable.any() or set(cases.families) & set(shipped.about["families"]):
        return pd.DataFrame()
    return judged(cases, shipped.pick(cases.descriptions), "shipped", paying_as="recommended")


def _among_the_24(cases: Cases, config: SolverConfig) -> dict[str, pd.DataFrame]:
    training = training_of(config)
    picks = pd.concat(
        [compare_selectors(cases, training, config.folds), _shipped_picks(cases)], ignore_index=True
    )
    return {
        "picks": picks,
        "selectors": summarise(picks, config.seed) if len(picks) else pd.DataFrame(),
    }


def _left_out(paper: Timings, cases: Cases, outcomes: Outcomes, config: SolverConfig) -> Iterator[str]:
    if undescribed := paper.frame["matrix"].nunique() - len(cases):
        yield (
            f"{undescribed} timed matrices have no description with images of {config.image_size} pixels, "
            "so no selector learns from them. List their files under solver.matrices to have them described."
        )
    elif bare := int(
        outcomes.known[our_columns(outcomes.known) + your_columns(outcomes.known)].isna().all(axis=1).sum()
    ):
        yield (
            f"{bare} timed matrices have no features, so a ranker can only guess at them. "
            "List their files under solver.matrices, or their features under solver.feature_tables."
        )


def save_candidate_selector(outcomes: Outcomes, path: Path, seed: int, **about: Any) -> None:
    """Train on all matrices, and store the selector, if it is one that `solve` can use."""
    usable = our_columns(outcomes.known) == list(FEATURES) and len(set(outcomes.candidates) & set(OURS)) > 1
    if usable and len(outcomes) >= MIN_TRAINING_MATRICES:
        train_on_outcomes(outcomes, FEATURES, seed).save(path, seed=seed, **about)


def analyse(config: SolverConfig, plan: Plan, folder: Path) -> None:
    sources, paper = list_sources(config), load_timings(config, plan)
    cases = load_cases(config, plan, paper)
    protocol, cnn = run_protocol(cases[cases.solvable], training_of(config))
    tables = {"implementations": paper.frame, "protocol": protocol} | _among_the_24(cases, config)

    timings = gather_timings(config, plan, sources, paper)
    described = cases.descriptions[["matrix", *DESCRIPTION_FEATURES, "feature_seconds"]]
    features = gather_features(config, plan, sources, timings.frame["matrix"].unique().tolist(), described)
    outcomes = join_outcomes(timings.frame, features)
    selectors = possible_selectors(outcomes, tables["picks"], training_of(config), config.estimator)
    choices = make_choices(outcomes, selectors, config.folds, config.seed)
    tables |= {"candidates": timings.frame, "features": features.drop(columns="image_2", errors="ignore")}
    tables |= {"choices": choices, "scores": score(choices, config.seed)}

    notes = [*timings.notes, *_left_out(paper, cases, outcomes, config)]
    about: dict[str, Any] = {
        "cpu_model": timings.cpu_model,
        "synthetic": bool(timings.frame["synthetic"].any()),
    }
    about |= {key: getattr(config, key) for key in ("restart", "rtol", "threads", "right_hand_side", "seed")}
    for name, frame in tables.items():
        FORMATS[name].write(folder / f"{name}.parquet", frame, notes=notes, **about)
    if cnn is not None:
        cnn.save(folder / CNN_FILE, **about)
    if len(cases.by_accuracy()) >= MIN_TRAINING_MATRICES:
        train_on(cases, config.seed).save(folder / GMRES_SELECTOR_FILE, **about)
    save_candidate_selector(outcomes, folder / CANDIDATE_SELECTOR_FILE, **about)
