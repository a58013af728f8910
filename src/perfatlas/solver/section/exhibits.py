"""The tables and figures that the study's section and the paper's reproduction both show."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, PercentFormatter, StrMethodFormatter

from perfatlas.core.reporting.figures import ROLE_COLOURS, new_figure
from perfatlas.core.reporting.findings import Section
from perfatlas.solver.selection.comparison import CONTENDERS
from perfatlas.solver.selection.evaluation import CONFIDENCE
from perfatlas.solver.selection.selector import MAX_SLOWDOWN

LABELS = {name: each.label for name, each in CONTENDERS.items()} | {"shipped": "ours, as shipped"}
ROLES = {name: each.role for name, each in CONTENDERS.items()} | {"shipped": "recommended"}
PROTOCOL_COUNTS = {"train": "training matrices", "test": "test matrices"}
PROTOCOL_SHARES = {
    "both_right": "both right",
    "spmv_right": "SpMV right",
    "preconditioner_right": "preconditioner right",
    "not_converging": "not converging",
}
PROTOCOL_SECONDS = {
    "best_seconds": "best time, all",
    "converging_best_seconds": "best time, converging picks",
    "converging_chosen_seconds": "chosen time, converging picks",
    "error_seconds": "time error, converging picks",
}
SLOWDOWN = f"time over the fastest of the 24; geometric mean, with failures and the cap at {MAX_SLOWDOWN:g}×"


def protocol_column(row: pd.Series) -> pd.Series:
    """One of the paper's tables as a column of figures, named for readers."""
    figures = {label: int(row[key]) for key, label in PROTOCOL_COUNTS.items()}
    shares = {f"{label} (%)": round(100 * row[key], 1) for key, label in PROTOCOL_SHARES.items()}
    seconds = {f"{label} (s)": float(f"{row[key]:.7g}") for key, label in PROTOCOL_SECONDS.items()}
    return pd.Series(figures | shares | seconds, dtype=object).rename_axis("measure")


def _with_interval(summary: pd.DataFrame, measure: str, scale: int, digits: int) -> list[str]:
    figures = summary[[measure, f"{measure}_low", f"{measure}_high"]].to_numpy() * scale
    return [
        "" if np.isnan(value) else f"{value:.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"
        for value, low, high in figures
    ]


def selector_table(summary: pd.DataFrame) -> pd.DataFrame:
    table = {
        "selector": summary["selector"].map(LABELS),
        "both right (%)": _with_interval(summary, "both_right", 100, 0),
        "preconditioner right (%)": _with_interval(summary, "preconditioner_right", 100, 0),
        "not converging (%)": _with_interval(summary, "not_converging", 100, 1),
        "slowdown (×)": _with_interval(summary, "slowdown", 1, 2),
        "slowdown, preconditioner alone (×)": _with_interval(summary, "preconditioner_slowdown", 1, 2),
    }
    if summary["slowdown_with_cost"].notna().all():
        table["own cost, median (ms)"] = (1000 * summary["cost_seconds"]).round(2)
        table["slowdown with own cost (×)"] = _with_interval(summary, "slowdown_with_cost", 1, 2)
    return pd.DataFrame(table)


def _intervals(axes: Axes, summary: pd.DataFrame, measure: str) -> None:
    for place, row in enumerate(summary.to_dict("records")):
        colour = ROLE_COLOURS[ROLES[row["selector"]]]
        axes.plot([row[f"{measure}_low"], row[f"{measure}_high"]], [place, place], color=colour)
        axes.plot(row[measure], place, "o", color=colour, clip_on=False)


def show_selectors(section: Section, summary: pd.DataFrame, prefix: str = "") -> None:
    """Add the comparison on held-out families, as a table and a figure."""
    first = summary.iloc[0]
    scope = (
        f"{first['matrices']} solvable matrices in {first['families']} families, each put to selectors "
        f"that never saw its family. Intervals hold {CONFIDENCE:.0%} of a bootstrap over families."
    )
    section.table(
        f"{prefix}selectors",
        selector_table(summary),
        f"{scope} Slowdown is {SLOWDOWN}. A near-tie counts as right. Own cost, where it was measured, is "
        "that of the images, features or probes, without running the model.",
    )
    figure, (left, right) = new_figure(1, 2, height=2.6, sharey=True)
    _intervals(left, summary, "slowdown")
    _intervals(right, summary, "not_converging")
    left.set_yticks(range(len(summary)), summary["selector"].map(LABELS))
    left.invert_yaxis()
    left.set(xscale="log", xlabel="slowdown against the fastest (×)")
    left.set_xticks([1, 2, 5, 10, 20, 50, 100])
    left.set_xlim(1, max(2, 1.1 * summary["slowdown_high"].max()))
    left.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    left.xaxis.set_minor_formatter(NullFormatter())
    right.set(
        xlabel="picks that do not converge", xlim=(0, max(0.1, 1.05 * summary["not_converging_high"].max()))
    )
    right.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    section.figure(
        f"{prefix}slowdown", figure, summary, f"What a pick costs; further left is better. {scope}"
    )


def selection_answer(summary: pd.DataFrame) -> str:
    by_selector = summary.set_index("selector")
    ours, fixed, paper = (by_selector.loc[name] for name in ("recommended", "single_best", "cnn_image_2"))
    return (
        f"Our selector's pick for an unseen matrix family takes {ours['slowdown']:.2f}× the fastest "
        f"time and fails to converge on {ours['not_converging']:.0%}; one fixed choice, learnt alike, takes "
        f"{fixed['slowdown']:.1f}× ({fixed['not_converging']:.0%}), and the paper's CNN "
        f"{paper['slowdown']:.1f}× ({paper['not_converging']:.0%})."
    )
