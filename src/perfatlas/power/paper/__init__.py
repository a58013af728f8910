"""The figures, tables and claims of Paniego et al., on the configured data."""

from perfatlas.core.files import slug
from perfatlas.core.plans import Plan
from perfatlas.core.reporting.findings import Section
from perfatlas.power.config import PowerConfig
from perfatlas.power.data.gather import gather
from perfatlas.power.paper.claims import claims
from perfatlas.power.paper.exhibits import add_exhibits
from perfatlas.power.paper.experiment import Experiment, run_experiment


def reproduce(config: PowerConfig, plan: Plan, section: Section) -> None:
    experiments: list[Experiment] = []
    for source in gather(config, plan):
        section.synthetic = source.synthetic
        experiment = run_experiment(source, config.seed)
        if experiment is None:
            section.note(f"{source.name} has too few runs for the paper's method.")
            continue
        if experiments:
            section.heading(f"The same on {source.name}")
        proof = " These figures prove nothing about the paper." if source.synthetic else ""
        section.note(f"The paper's data isn't public. In its place: {experiment.data}.{proof}")
        add_exhibits(experiment, section, f"-{slug(source.name)}" if experiments else "")
        experiments.append(experiment)
    for claim in claims(experiments):
        section.claim(claim)
