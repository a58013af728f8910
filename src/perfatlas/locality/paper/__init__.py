"""The figures, table and claims of Tsuchikawa et al., from the atlas or from fresh profiles."""

from threadpoolctl import threadpool_limits

from perfatlas.core.reporting.findings import Section
from perfatlas.core.study.plans import Plan
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.paper.clusters import reproduce_clusters
from perfatlas.locality.paper.histograms import reproduce_histogram
from perfatlas.locality.paper.minife import reproduce_table
from perfatlas.locality.paper.pathfinder import reproduce_reasoning, shipped_profiles
from perfatlas.locality.shipped import EXTRA_PREFIX, atlas_files
from perfatlas.locality.study.config import LocalityConfig
from perfatlas.locality.study.suite.runs import Suite, load_runs, shipped_runs

STAND_INS = (
    "The paper traced gcc 4.8.5 builds with Pin 3.7, and gives neither traces nor vectors. It names 27 of "
    "its 30 runs; ft, is and mg in class W stand in for the others, and the BOTS input files are our choice. "
    "It does not say which example its Figure 2 shows. Its Figure 1 and Tables 1 and 2 hold no data."
)


def reproduce(config: LocalityConfig, plan: Plan, section: Section) -> None:
    if config.paper_data == "shipped":
        runs, origin = shipped_runs(extras=True), "the atlas: our own builds, traced with our Valgrind tool"
        pathfinders, traced = shipped_profiles(), "in our shipped profiles"
    else:
        names, origin = atlas_files(extras=True), "this project's own profiles"
        whole = [run for run in load_runs(config, plan) if not run.obstacle(1) and _is_whole(run.profile)]
        runs = [run for run in whole if run.name in names]
        pathfinders = {run.size: run.profile for run in whole if run.program == "pathfinder" and run.size}
        traced = f"in {origin}"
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
    reproduce_reasoning(pathfinders, traced, section)
    reproduce_table(histograms, origin, section)


def _is_whole(profile: Profile) -> bool:
    return not (profile.cut or profile.estimates or profile.details.get("region"))
