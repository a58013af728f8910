"""The lines, functions and data that miss most."""

from collections.abc import Sequence
from pathlib import PurePath

import pandas as pd

from perfatlas.core.reporting.figures import label
from perfatlas.core.reporting.findings import Section
from perfatlas.locality.engine.request import in_units
from perfatlas.locality.study.section.drawing import Tables, draw_curves, first_of, new_curve_panels

KINDS = {"line": "lines", "function": "functions", "data": "data"}
MOST_ROWS = 10  # for one run alone; in a suite each has fewer
LEAST_ROWS = 3
DRAWN_SITES = 5
MAX_PANELS = 4
SHOWN_BYTES = (2**15, 2**20)


def describe_sites(tables: Tables, section: Section, first: Sequence[str] = ()) -> None:
    """The runs in `first` are drawn before the others."""
    sites = tables["sites"]
    if sites.empty:
        return
    section.heading("Where the misses arise")
    sites = sites.assign(place=[_place(*row) for row in sites[["by", "site", "file", "line"]].to_numpy()])
    totals = tables["runs"].set_index("name")["accesses"].astype("float64")
    sites["miss_ratio"] = sites["misses"] / sites["name"].map(totals)
    if sites["cache_bytes"].min() == 1:
        section.note("These sites were measured on raw addresses, so a cache of 1 KiB holds 1,024 of them.")
    each_run = max(MOST_ROWS // sites["name"].nunique(), LEAST_ROWS)
    for kind, plural in KINDS.items():
        if len(own := sites[sites["by"] == kind]):
            _list_sites(own, each_run, plural, section)
            _draw_sites(own[own["rank"] <= DRAWN_SITES], plural, first, section)


def _place(kind: str, name: str, file: str, line: int) -> str:
    return (
        f"{PurePath(file).name}:{line} ({name.partition('(')[0] or name})"
        if kind == "line" and line
        else name
    )


def _list_sites(sites: pd.DataFrame, each_run: int, plural: str, section: Section) -> None:
    rows = sites.drop_duplicates(["name", "rank"])
    rows = rows.assign(share=rows["cache_misses"] / rows.groupby("name")["cache_misses"].transform("sum"))
    rows = rows[rows["rank"] <= each_run]
    shown = {
        "Run": rows["name"],
        "Where": rows["place"],
        "Accesses": rows["accesses"],
        "Misses": rows["cache_misses"],
        "Share of misses (%)": (100 * rows["share"]).round(1),
        "Conflict misses": rows["conflict_misses"],
    }
    misses = sites.set_index(["name", "rank", "cache_bytes"])["misses"]
    for size in SHOWN_BYTES:
        shown[f"Curve at {in_units(size)}"] = [
            misses.get((*key, size)) for key in rows[["name", "rank"]].to_numpy()
        ]
    shapes = rows[["site_cache_bytes", "site_cache_ways"]].drop_duplicates().to_numpy()
    caches = " or ".join(f"{in_units(size)} {ways}-way" for size, ways in shapes if size)
    caption = (
        f"The {plural} that miss most. The curve gives the misses in a private, fully associative cache."
    )
    if caches:
        caption += f" Misses are those in a private {caches} cache; conflict misses are what its sets add."
    else:
        shown = {title: column for title, column in shown.items() if "misses" not in title.lower()}
    section.table(f"worst-{plural}", pd.DataFrame(shown), caption)


def _draw_sites(sites: pd.DataFrame, plural: str, first: Sequence[str], section: Section) -> None:
    names = first_of(sites["name"], first, MAX_PANELS)
    sites = sites[sites["name"].isin(names)]
    figure, panels = new_curve_panels(len(names), sites["miss_ratio"], columns=1)
    for axes, name in zip(panels, names, strict=True):
        own = sites[sites["name"] == name]
        draw_curves(axes, own.assign(name=own["rank"].astype(str) + ". " + own["place"]), limit=44)
        axes.set_title(label(name, 60))
    caption = (
        f"What each of the worst {plural} adds to the miss ratio of its run. A curve falls where the cache "
        "begins to hold what is reused there."
    )
    section.figure(f"curves-of-{plural}", figure, sites, caption)
