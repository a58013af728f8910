"""Tables 1 and 2 and Figures 1 and 2 of Yamada, Katagiri, Nagai and Ogino, and their claims beside ours."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from perfatlas.core.reporting.findings import Section
from perfatlas.core.reporting.verdicts import Evidence, claims_of, claims_table
from perfatlas.core.study.plans import Plan
from perfatlas.solver.paper.claims import image_claim, protocol_claims
from perfatlas.solver.paper.exhibits import show_images, show_tables
from perfatlas.solver.paper.image_sizes import at_size
from perfatlas.solver.selection.cases import Cases, shipped_cases
from perfatlas.solver.selection.descriptions import DESCRIPTIONS, SHIPPED, images_of
from perfatlas.solver.selection.network.protocol import IMAGES, run_protocol
from perfatlas.solver.study.analysis import load_cases, training_of
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.timings import load_timings
from perfatlas.solver.study.section.shipped import describe_shipped
from perfatlas.solver.timing.timings import Timings, shipped_timings

__all__ = ["analyse", "describe", "describe_shipped"]

PICTURED = "Rommes/xingo_afonso_itaipu"
STAND_IN = "Rommes/xingo3012"
SPLITS = 8
PAPERS_CPU = "SPARC64"
PICTURE_COLUMNS = ["matrix", "rows", "image_size", "image_1", "image_2", "pattern"]


def _pictured(cases: Cases, timings: Timings, image_size: int) -> pd.DataFrame:
    """Return the description of the paper's own matrix, or else that of a relative, or of the largest."""
    shipped, _ = DESCRIPTIONS.read(SHIPPED)
    relative = at_size(shipped[shipped["matrix"] == STAND_IN], image_size)
    own = cases.descriptions
    choices = (own[cases.names == PICTURED], relative, own.sort_values("rows", kind="stable").tail(1))
    pictured = next(filter(len, choices), relative)[PICTURE_COLUMNS]
    name = "".join(pictured["matrix"])
    subject = name if name == PICTURED else f"{name}, which stands in for {PICTURED}"
    is_synthetic = bool(timings.frame["synthetic"][timings.frame["matrix"] == name].any())
    return pictured.assign(subject=subject, synthetic=is_synthetic)


def _evidence(config: SolverConfig, timings: Timings, cases: Cases) -> Evidence:
    if not len(cases):
        return Evidence("no matrices")
    synthetic = int(timings.frame.groupby("matrix")["synthetic"].first().sum())
    origin = "SuiteSparse matrices" if config.paper_data == "shipped" else "configured matrices"
    origin += f" ({synthetic} of them synthetic)" if synthetic else ""
    data = (
        f"{cases.solvable.sum()} solvable of {len(cases)} {origin}, timed with our "
        f"GMRES({config.restart}) on {timings.frame['threads'].max()} thread(s) of {timings.cpu_model} "
        f"for at most {timings.frame['time_limit'].max():g} s each"
    )
    machine = "" if PAPERS_CPU in timings.cpu_model else "another machine than the paper's FX100"
    return Evidence(data, synthetic=bool(synthetic), unlike=machine)


def analyse(config: SolverConfig, plan: Plan) -> dict[str, pd.DataFrame]:
    """Follow the paper's protocol with the settings of `config`, and return its tables by name."""
    shipped = config.paper_data == "shipped"
    timings = shipped_timings() if shipped else load_timings(config, plan)
    cases = shipped_cases() if shipped else load_cases(config, plan, timings)
    solvable, training = cases[cases.solvable], training_of(config)
    if shipped:
        solvable = replace(solvable, descriptions=at_size(solvable.descriptions, config.image_size))
    protocol = pd.concat(
        run_protocol(solvable, replace(training, seed=config.seed + each))[0].assign(split=each)
        for each in range(SPLITS)
    )
    evidence, pictured = _evidence(config, timings, cases), _pictured(cases, timings, config.image_size)
    of_collection = shipped or (config.collection is not None and not config.matrices)
    counts = (len(cases), len(solvable)) if of_collection else (0, 0)
    claims = protocol_claims(protocol, evidence, *counts)
    for row in pictured.itertuples():
        other = "" if row.matrix == PICTURED else "another matrix than the paper's"
        grey, colour = (images_of(pictured, image)[0] for image in IMAGES)
        claims.insert(
            0, image_claim(grey, colour, Evidence(str(row.subject), bool(row.synthetic), unlike=other))
        )
    protocol = protocol.assign(synthetic=evidence.synthetic)
    return {"pictured": pictured, "protocol": protocol, "claims": claims_table(claims)}


def describe(config: SolverConfig, tables: Mapping[str, pd.DataFrame], section: Section) -> None:
    """Draw the tables of `analyse`, and add the claims."""
    show_images(section, tables["pictured"])
    show_tables(section, tables["protocol"])
    section.claims += claims_of(tables["claims"])
