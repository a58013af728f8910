"""A few profiles by themselves, outside any study: what `perfatlas show` draws."""

from pathlib import Path

from matplotlib.figure import Figure

from perfatlas.core.files import atomic_file
from perfatlas.core.reporting.findings import Section
from perfatlas.locality.methods.run import Run
from perfatlas.locality.study.analysis.phases import phase_tables
from perfatlas.locality.study.analysis.profiles import profile_tables
from perfatlas.locality.study.analysis.sites import site_tables
from perfatlas.locality.study.section.caches import describe_caches
from perfatlas.locality.study.section.drawing import Tables, draw_curves, new_curve_panels
from perfatlas.locality.study.section.phases import describe_phases
from perfatlas.locality.study.section.profiles import describe_runs
from perfatlas.locality.study.section.sites import describe_sites
from perfatlas.locality.study.suite.runs import Suite

MAX_NAMED = 14
CAPTION = (
    "Miss-ratio curves. Dots are simulated set-associative caches, also private; a dot far above its curve "
    "means conflict misses."
)


def _tables(runs: list[Run], line_size: int) -> Tables:
    usable = [run for run in runs if not run.obstacle(line_size)]
    return profile_tables(runs, Suite(usable, line_size)) | site_tables(usable) | phase_tables(usable)


def _curves(tables: Tables) -> Figure:
    curves, caches = tables["curves"], tables["caches"]
    figure, (axes,) = new_curve_panels(1, curves["miss_ratio"], columns=1)
    colours = draw_curves(axes, curves, most=MAX_NAMED)
    for name in list(colours)[:MAX_NAMED]:
        dots = caches[caches["name"] == name]
        axes.plot(dots["cache_bytes"], dots["miss_ratio"], "o", markersize=3, color=colours[name])
    axes.set_title("Lines: fully associative. Dots: set-associative.", fontsize=9)
    figure.supxlabel("Size of a private LRU cache", fontsize=9)
    return figure


def write_picture(runs: list[Run], line_size: int, path: Path) -> None:
    figure = _curves(_tables(runs, line_size))
    with atomic_file(path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower())


def describe_alone(runs: list[Run], line_size: int, section: Section) -> None:
    tables = _tables(runs, line_size)
    section.figure("curves", _curves(tables), tables["curves"], CAPTION)
    describe_sites(tables, section)
    describe_phases(tables, section)
    describe_caches(tables, section)
    describe_runs(tables, line_size, section)
    flags = [
        flag for flag, table in (("--by line", "sites"), ("--phases 10", "phases")) if tables[table].empty
    ]
    if flags:
        section.text(f"`perfatlas trace` measures more for this page with {' and '.join(flags)}.")
