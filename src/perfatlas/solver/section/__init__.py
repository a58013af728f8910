"""The solver study's part of the report."""

from pathlib import Path

import numpy as np
import pandas as pd

from perfatlas.core.reporting.figures import COLOURS, MARKERS, HoverPoints, new_figure
from perfatlas.core.reporting.findings import Section
from perfatlas.solver.analysis import FORMATS, MIN_TRAINING_MATRICES, SELECTOR_FILE
from perfatlas.solver.config import SolverConfig
from perfatlas.solver.krylov.names import PRECONDITIONERS
from perfatlas.solver.section.exhibits import (
    LABELS,
    SLOWDOWN,
    protocol_column,
    selection_answer,
    show_selectors,
)
from perfatlas.solver.selection.evaluation import MIN_FAMILIES
from perfatlas.solver.selection.protocol import MIN_MATRICES
from perfatlas.solver.selection.selector import MAX_SLOWDOWN, SELECTOR_VARIABLE

LARGE_FORWARD_ERROR = 0.01
ALWAYS = "slowdown if always used (×)"


def _preconditioners(timings: pd.DataFrame, winners: pd.DataFrame) -> pd.DataFrame:
    """How each preconditioner fares with its fastest kernel."""
    converged = timings[timings["converged"]]
    seconds = converged.pivot_table("seconds", "matrix", "preconditioner", "min").reindex(
        columns=PRECONDITIONERS
    )
    slowdown = seconds.div(seconds.min(axis=1), axis=0).fillna(MAX_SLOWDOWN).clip(upper=MAX_SLOWDOWN)

    def matrices(rows: pd.DataFrame) -> pd.Series:
        return rows.groupby("preconditioner")["matrix"].nunique().reindex(PRECONDITIONERS, fill_value=0)

    table = {
        "fastest on": matrices(winners),
        "converges on": matrices(converged),
        "set-up fails on": matrices(timings[timings["status"] == "setup_failed"]),
        ALWAYS: np.exp(np.log(slowdown).mean()).round(2),
    }
    return pd.DataFrame(table).rename_axis("preconditioner").reset_index()


def _matrices(timings: pd.DataFrame, winners: pd.DataFrame) -> pd.DataFrame:
    sizes = timings.drop_duplicates("matrix").set_index("matrix")
    best = winners.set_index("matrix").reindex(sizes.index)
    table = {
        "rows": sizes["rows"],
        "non-zeros": sizes["nonzeros"],
        "preconditioner": best["preconditioner"].fillna("no choice converges"),
        "SpMV": best["spmv"],
        "time (ms)": (1000 * best["seconds"]).round(3),
        "near-ties": (timings.groupby("matrix")["near_tie"].sum() - 1).clip(lower=0),
        "iterations": best["iterations"].astype("Int64"),
        "forward error": best["forward_error"],
    }
    return pd.DataFrame(table, index=sizes.index).reset_index()


def _show_winners(section: Section, winners: pd.DataFrame) -> None:
    figure, axes = new_figure()
    for name, colour, marker in zip(PRECONDITIONERS, COLOURS, MARKERS, strict=False):
        if len(won := winners[winners["preconditioner"] == name]):
            axes.scatter(won["nonzeros"], won["seconds"], 22, colour, marker=marker, label=name, linewidths=0)
    axes.set(xscale="log", yscale="log", xlabel="non-zeros", ylabel="fastest time to solution (s)")
    figure.legend(title="preconditioner", loc="outside right upper")
    section.figure(
        "winners",
        figure,
        winners[["matrix", "nonzeros", "seconds", "preconditioner", "spmv"]],
        "Each solvable matrix, marked by the preconditioner that solves it fastest, set-up included.",
        [HoverPoints(axes, winners["nonzeros"], winners["seconds"], winners["matrix"].tolist())],
    )


def _show_sweep(section: Section, timings: pd.DataFrame, cpu_model: str) -> None:
    winners = timings[timings["best"]]
    total = timings["matrix"].nunique()
    section.heading("What is fastest")
    if winners.empty:
        section.answer(f"No implementation converges on any of the {total} matrices. Try perfatlas solve.")
    else:
        table = _preconditioners(timings, winners)
        safest = table.loc[table[ALWAYS].idxmin()]
        section.answer(
            f"GMRES solves {len(winners)} of {total} matrices. The best single preconditioner is "
            f"{safest['preconditioner']}, the fastest on {safest['fastest on']}; always using it takes "
            f"{safest[ALWAYS]:.1f}× the fastest time (geometric mean, a failure counting {MAX_SLOWDOWN:g}×)."
        )
        section.metric(
            "best time, geometric mean (ms)", "oracle", 1000 * np.exp(np.log(winners["seconds"]).mean())
        )
        section.table(
            "preconditioners", table, f"Counts of matrices, timed on {cpu_model}. Slowdown is {SLOWDOWN}."
        )
        _show_winners(section, winners)
    section.metric("solvable matrices (%)", "oracle", 100 * len(winners) / total)
    if inexact := int((winners["forward_error"] > LARGE_FORWARD_ERROR).sum()):
        section.note(
            f"On {inexact} of {len(winners)} matrices the winner meets the tolerance, yet its x is more "
            f"than {LARGE_FORWARD_ERROR:.0%} from the true one: these are ill-conditioned or singular."
        )
    section.table(
        "matrices", _matrices(timings, winners), "The fastest implementation for each matrix, b = A·1."
    )


def _show_selection(section: Section, summary: pd.DataFrame, tables: Path) -> None:
    section.heading("Choosing without timing")
    compared = "selector" in summary and "recommended" in set(summary["selector"])
    if compared:
        section.answer(selection_answer(summary))
    else:
        section.note(
            f"Too little data to compare selectors: that takes solvable matrices of {MIN_FAMILIES} families."
        )
    if len(summary):
        show_selectors(section, summary)
    for row in summary.to_dict("records"):
        section.metric("slowdown on held-out families (×)", LABELS[row["selector"]], row["slowdown"])
        section.metric("picks that do not converge (%)", LABELS[row["selector"]], 100 * row["not_converging"])
    if (tables / SELECTOR_FILE).exists():
        section.text(
            f"A selector trained on all these timings is in {tables / SELECTOR_FILE}. To use it in place "
            f"of the shipped one, give it to advise or solve as --selector, or set {SELECTOR_VARIABLE}."
        )
    else:
        section.note(
            f"Too little data to train a selector: that takes {MIN_TRAINING_MATRICES} solvable matrices."
        )


def _show_protocol(section: Section, protocol: pd.DataFrame) -> None:
    section.heading("The paper's protocol")
    if protocol.empty:
        section.note(
            f"Too little data for the paper's 4:1 split: that takes {MIN_MATRICES} solvable matrices."
        )
        return
    columns = {f"image {row['image']:.0f}": protocol_column(row) for _, row in protocol.iterrows()}
    section.table(
        "protocol",
        pd.DataFrame(columns).reset_index(),
        "The paper's Tables 1 and 2 on these matrices. Its split is random, so near-identical matrices "
        "fall on both sides, and it keeps the training step that tests best. Both flatter the CNN.",
    )


def describe(config: SolverConfig, tables: Path, section: Section) -> None:
    stored = {name: table.read(tables / f"{name}.parquet") for name, table in FORMATS.items()}
    timings, about = stored["implementations"]
    section.synthetic = about["synthetic"]
    for note in about["notes"]:
        section.note(note)
    if timings.empty:
        section.answer("No matrix could be timed; the list of failures says why.")
        return
    _show_sweep(section, timings, about["cpu_model"])
    if config.stopping == "early":
        section.text(
            "Runs that could not win were stopped early, and count here as not converging, which overstates "
            "the price of a poor pick. Set solver.stopping to screened to let them finish."
        )
    _show_selection(section, stored["selectors"][0], tables)
    _show_protocol(section, stored["protocol"][0])
