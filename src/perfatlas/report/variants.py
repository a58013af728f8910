"""A study's variants side by side: one tidy table and one figure."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from perfatlas.core.reporting.figures import COLOURS, MARKERS, label, new_figure
from perfatlas.core.reporting.findings import Section
from perfatlas.core.reporting.sections import load_section
from perfatlas.core.tables import TableFormat

SWEEP_TABLE = TableFormat("sweep")
METRIC_COLUMNS = ["metric", "method", "value", "synthetic"]
MAX_DRAWN_VARIANTS = 40
MAX_DRAWN_METRICS = 8
MAX_NAME_LENGTH = 44
ROW_INCHES = 0.22
PANEL_INCHES = 0.75


def tidy_table(variants: Sequence[Mapping[str, Any]], folders: Sequence[Path]) -> pd.DataFrame:
    """A row per variant, metric and method, with a column for each parameter."""
    rows = [
        {"variant": variant["name"], **variant["parameters"], **metric}
        for variant, folder in zip(variants, folders, strict=True)
        for metric in load_section(folder)["metrics"]
    ]
    parameters = [name for name in variants[0]["parameters"] if name not in METRIC_COLUMNS]
    table = pd.DataFrame(rows, columns=["variant", *parameters, *METRIC_COLUMNS])
    # A parameter such as `clusters: [auto, 5]` mixes words and numbers, which Parquet cannot.
    mixed = [name for name in parameters if table[name].dtype == object]
    return table.astype({"value": float, "synthetic": bool} | dict.fromkeys(mixed, str))


def comparison_figure(table: pd.DataFrame) -> Figure:
    """A panel per metric, a row per variant, and a marker per method."""
    variants = list(table["variant"].unique()[:MAX_DRAWN_VARIANTS])
    metrics = list(table["metric"].unique()[:MAX_DRAWN_METRICS])
    panel = PANEL_INCHES + ROW_INCHES * len(variants)
    figure, panels = new_figure(len(metrics), height=panel * len(metrics) + 0.2, squeeze=False)
    methods = list(table["method"].unique())
    for axes, metric in zip(panels[:, 0], metrics, strict=True):
        rows = table[(table["metric"] == metric) & table["variant"].isin(variants)]
        for method, points in rows.groupby("method", sort=False):
            index = methods.index(method)
            axes.scatter(
                points["value"],
                points["variant"].map(variants.index),
                facecolors="none",
                edgecolors=COLOURS[index % len(COLOURS)],
                marker=MARKERS[index % len(MARKERS)],
                linewidths=1.5,
                label=label(method),
            )
        axes.set_yticks(range(len(variants)), [label(name, MAX_NAME_LENGTH) for name in variants])
        axes.set(ylim=(len(variants) - 0.5, -0.5), xlabel=label(metric, 70))
        columns = math.ceil(rows["method"].nunique() / (len(variants) + 2))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=7, ncols=columns)
    return figure


def compare(
    study: str, variants: Sequence[Mapping[str, Any]], sections: Sequence[Path], folder: Path
) -> None:
    """Fill `folder` from the variants' `sections`. Each variant has its `name` and `parameters`."""
    table = tidy_table(variants, sections)
    SWEEP_TABLE.write(folder / "sweep.parquet", table, study=study)
    section = Section(folder, synthetic=bool(table["synthetic"].any()))
    known = table.dropna(subset="value")
    if known.empty:
        section.note("No variant has enough data for a metric, so there is nothing to compare.")
    else:
        caption = "Each variant's headline figures, by method."
        if len(variants) > MAX_DRAWN_VARIANTS or known["metric"].nunique() > MAX_DRAWN_METRICS:
            caption += f" Drawn: the first {MAX_DRAWN_VARIANTS} variants and {MAX_DRAWN_METRICS} metrics."
        section.figure("comparison", comparison_figure(known), known, caption)
        shown = ["variant", "metric", "method", "value"]
        section.table("sweep", table[shown], "Every variant's figures. sweep.parquet adds the parameters.")
    section.save()
