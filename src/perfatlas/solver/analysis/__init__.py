"""From timings and descriptions to the solver study's tables, and a selector trained on them."""

from pathlib import Path

import numpy as np
import pandas as pd

from perfatlas.core.plans import Plan
from perfatlas.core.tables import TableFormat
from perfatlas.solver.config import SolverConfig
from perfatlas.solver.matrices.sources import generated_matrices, list_sources
from perfatlas.solver.selection.cases import Cases, join_cases
from perfatlas.solver.selection.comparison import compare_selectors, judged, train_on
from perfatlas.solver.selection.descriptions import COSTS, DESCRIPTIONS, describe, description_frame
from perfatlas.solver.selection.evaluation import summarise
from perfatlas.solver.selection.protocol import Training, run_protocol
from perfatlas.solver.selection.selector import SHIPPED, load_selector
from perfatlas.solver.sweep.imported import imported_descriptions, imported_timings
from perfatlas.solver.sweep.timings import Timings, load_timings, read_stored
from perfatlas.solver.tables import TABLES

FORMATS = {name: TableFormat(f"solver-{name}") for name in TABLES}
SELECTOR_FILE = "selector.npz"
MIN_TRAINING_MATRICES = 5


def training_of(config: SolverConfig) -> Training:
    return Training(config.cnn_steps, config.cnn_batch, config.seed)


def load_cases(config: SolverConfig, plan: Plan, timings: Timings) -> Cases:
    """The timed matrices with their descriptions. One made here goes before one made elsewhere."""
    # Generated matrices are described afresh each time, so their costs would differ from run to run.
    generated = [
        describe(name, A, config.image_size) | dict.fromkeys(COSTS, np.nan)
        for name, A in generated_matrices(config)
    ]
    frames = [description_frame(generated)]
    frames += [DESCRIPTIONS.read(Path(job.output))[0] for job in plan.completed("describe_matrix")]
    if config.measurements:
        sources = list_sources(config)
        imported = imported_descriptions(config, sources, imported_timings(config, sources))
        frames += read_stored(DESCRIPTIONS, imported.values())
    descriptions = pd.concat([frame for frame in frames if len(frame)] or frames[:1])
    return join_cases(timings.frame, descriptions[descriptions["image_size"] == config.image_size])


def _shipped_picks(cases: Cases) -> pd.DataFrame:
    """The shipped selector's picks, if it was trained on none of these families."""
    shipped = load_selector(SHIPPED)
    if not cases.solvable.any() or set(cases.families) & set(shipped.about["families"]):
        return pd.DataFrame()
    return judged(cases, shipped.pick(cases.descriptions), "shipped", paying_as="recommended")


def analyse(config: SolverConfig, plan: Plan, folder: Path) -> None:
    timings = load_timings(config, plan)
    cases = load_cases(config, plan, timings)
    solvable = cases[cases.solvable]
    training = training_of(config)
    picks = pd.concat(
        [compare_selectors(cases, training, config.folds), _shipped_picks(cases)], ignore_index=True
    )
    tables = {
        "implementations": timings.frame,
        "protocol": run_protocol(solvable, training),
        "picks": picks,
        "selectors": summarise(picks, config.seed) if len(picks) else pd.DataFrame(),
    }
    notes = list(timings.notes)
    if undescribed := timings.frame["matrix"].nunique() - len(cases):
        notes.append(
            f"{undescribed} timed matrices have no description with images of {config.image_size} pixels, "
            "so no selector learns from them. List their files under solver.matrices to have them described."
        )
    synthetic = bool(timings.frame["synthetic"].any())
    about = {"cpu_model": timings.cpu_model, "synthetic": synthetic}
    about |= {key: getattr(config, key) for key in ("restart", "rtol", "threads", "seed")}
    for name, frame in tables.items():
        FORMATS[name].write(folder / f"{name}.parquet", frame, notes=notes, **about)
    if len(solvable) >= MIN_TRAINING_MATRICES:
        train_on(solvable, config.seed).save(folder / SELECTOR_FILE, **about)
