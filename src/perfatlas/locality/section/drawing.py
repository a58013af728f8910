"""The figures that both the study's section and the paper's reproduction draw."""

import math
from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator, PercentFormatter

from perfatlas.core.reporting.figures import COLOURS, MARKERS, HoverPoints, label_points, new_figure

BYTE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB")
MAX_LEGEND_CLUSTERS = 15


def bytes_text(size: float) -> str:
    for unit in BYTE_UNITS:
        if size < 1024 or unit == BYTE_UNITS[-1]:
            break
        size /= 1024
    return f"{size:.4g} {unit}"


def cache_axis(axes: Axes, ticks: Sequence[float]) -> None:
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, [bytes_text(tick) for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())


def _logarithmic(axes: Axes, steps: Sequence[float] = (1,)) -> None:
    """A logarithmic y axis without minor ticks, which would double the time to draw many panels."""
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=steps))
    axes.yaxis.set_minor_locator(NullLocator())


def ratio_axis(axes: Axes, ratios: pd.Series) -> None:
    """A logarithmic y axis in per cent, wide enough around `ratios` to hold two ticks."""
    _logarithmic(axes, (1,) if ratios.max() > 100 * ratios.min() else (1, 2, 5))
    axes.set_ylim(ratios.min() / 1.7, ratios.max() * 1.7)
    axes.yaxis.set_major_formatter(lambda ratio, _: f"{100 * ratio:.3g}%")


def new_panels(count: int, columns: int, shared: bool = False) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels, in rows of at most `columns`."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure, grid = new_figure(rows, columns, 1.2 + 1.5 * rows, sharey=shared, squeeze=False)
    for axes in grid.flat[count:]:
        axes.remove()
    return figure, list(grid.flat[:count])


def new_curve_panels(count: int, ratios: pd.Series) -> tuple[Figure, list[Axes]]:
    """Panels for miss-ratio curves, on one scale that holds `ratios`."""
    figure, panels = new_panels(count, columns=3 if count <= 9 else 4, shared=True)
    for axes in panels:
        cache_axis(axes, [2**10, 2**20, 2**30])
    ratio_axis(panels[0], ratios)
    figure.supxlabel("Size of a fully associative LRU cache", fontsize=9)
    figure.supylabel("Miss ratio", fontsize=9)
    return figure, panels


def draw_histogram(axes: Axes, bins: pd.DataFrame) -> Axes:
    """Bars of reuses per bin, and their cumulative share on a second axis, which is returned."""
    edges = [*bins["low"], bins["high"].iloc[-1]]
    axes.stairs(bins["count"], edges, fill=True, color=COLOURS[0])
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if bins["count"].any():
        _logarithmic(axes)
        axes.set_ylim(0.7, 2 * bins["count"].max())
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    share = axes.twinx()
    share.plot(bins["high"], bins["cumulative_share"], color=COLOURS[1], marker=".", markersize=3)
    share.set_ylim(0, 1.03)
    share.yaxis.set_major_formatter(PercentFormatter(1))
    share.grid(False)
    share.spines["right"].set_visible(True)
    return share


def draw_map(points: pd.DataFrame, title: str, first: Sequence[str] = ()) -> tuple[Figure, HoverPoints]:
    """A t-SNE map with a marker per cluster. Where not all names fit, those in `first` go first."""
    figure, axes = new_figure(height=5)
    for index, (cluster, members) in enumerate(points.groupby("cluster")):
        style = {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}
        axes.scatter(members["map_x"], members["map_y"], s=28, label=str(cluster), **style)
    axes.set(title=title, xlabel="t-SNE 1 (no unit)", ylabel="t-SNE 2 (no unit)", xticks=[], yticks=[])
    axes.margins(0.13, 0.07)
    if points["cluster"].nunique() <= MAX_LEGEND_CLUSTERS:
        axes.legend(title="cluster", loc="upper left", bbox_to_anchor=(1, 1))
    ordered = points.sort_values("name", key=lambda names: ~names.isin(first), kind="stable")
    label_points(axes, ordered["map_x"], ordered["map_y"], list(ordered["name"]))
    return figure, HoverPoints(axes, points["map_x"], points["map_y"], list(points["name"]))
