"""The figures, table and claims of Tsuchikawa et al., from the atlas or from fresh profiles."""

from threadpoolctl import threadpool_limits

from perfatlas.core.plans import Plan
from perfatlas.core.reporting.findings import Section
from perfatlas.locality.config import LocalityConfig
from perfatlas.locality.paper.clusters import reproduce_clusters
from perfatlas.locality.paper.histograms import reproduce_histogram
from perfatlas.locality.paper.minife import reproduce_table
from perfatlas.locality.shipped import EXTRA_PREFIX, atlas_files
from perfatlas.locality.suite.runs import Suite, load_runs, shipped_runs

STAND_INS = (
    "The paper traced gcc 4.8.5 builds with Pin 3.7, and gives neither traces nor vectors. It names 27 of "
    "its 30 runs; ft, is and mg in class W stand in for the others, and the BOTS input files are our choice. "
    "It does not say which example its Figure 2 shows. Its Figure 1 and Tables 1 and 2 hold no data."
)


def reproduce(config: LocalityConfig, plan: Plan, section: Section) -> None:
    if config.paper_data == "shipped":
        runs, origin = shipped_runs(extras=True), "the atlas: our own builds, traced with our Valgrind tool"
    else:
        names = atlas_files(extras=True)
        runs = [run for run in load_runs(config, plan) if run.name in names and not run.obstacle(1)]
        runs, origin = [run for run in runs if not run.profile.cut], "this project's own profiles"
    histograms = {run.name: run.profile.histograms[1] for run in runs}
    suite = Suite(
        sorted((run for run in runs if not run.name.startswith(EXTRA_PREFIX)), key=lambda run: run.name)
    )
    section.text(f"Drawn from {len(suite)} of the paper's 30 runs, in {origin}. {STAND_INS}")

    for number in (2, 3):
        reproduce_histogram(number, histograms, origin, section)
    with threadpool_limits(1):
        reproduce_clusters(suite, config.seed, config.stability_repeats, origin, section)
    for number in (6, 7, 8, 9):
        reproduce_histogram(number, histograms, origin, section)
    reproduce_table(histograms, origin, section)
