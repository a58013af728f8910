"""The figures, tables and claims of Paniego et al.: on the user's data, or else from our shipped results."""

from perfatlas.core.files import slug
from perfatlas.core.reporting.findings import Section
from perfatlas.core.study.plans import Plan
from perfatlas.power.paper.claims import Observation, claims, observe
from perfatlas.power.paper.exhibits import add_exhibits, add_shipped_exhibits
from perfatlas.power.paper.experiment import run_experiment
from perfatlas.power.shipped import shipped_table
from perfatlas.power.study.config import PowerConfig
from perfatlas.power.study.gather import gather


def reproduce(config: PowerConfig, plan: Plan, section: Section) -> None:
    observations: list[Observation] = []
    if not config.has_data:
        section.synthetic = False
        add_shipped_exhibits(section)
        observations += [Observation(*row) for row in shipped_table("observations").fillna("").to_numpy()]
        section.heading("A demonstration on synthetic data")
    is_first = True
    for source in gather(config, plan):
        section.synthetic = source.synthetic
        experiment = run_experiment(source, config.seed)
        if experiment is None:
            section.note(f"{source.name} has too few runs with threads and a clock for the paper's method.")
            continue
        if not is_first:
            section.heading(f"The same on {source.name}")
        proof = " These figures prove nothing about the paper." if source.synthetic else ""
        section.note(f"The paper's data isn't public. In its place: {experiment.data}.{proof}")
        add_exhibits(experiment, section, "" if is_first else f"-{slug(source.name)}")
        observations += observe(experiment) if config.has_data else ()
        is_first = False
    for claim in claims(observations):
        section.claim(claim)
