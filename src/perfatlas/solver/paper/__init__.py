"""Tables 1 and 2 and Figures 1 and 2 of Yamada, Katagiri, Nagai and Ogino, and their claims beside ours."""

from dataclasses import replace

import numpy as np
import pandas as pd

from perfatlas.core.reporting.figures import new_figure
from perfatlas.core.reporting.findings import Section
from perfatlas.core.study.plans import Plan
from perfatlas.solver.paper.claims import PUBLISHED, image_claim, protocol_claims
from perfatlas.solver.selection.cases import Cases, shipped_cases
from perfatlas.solver.selection.descriptions import DESCRIPTIONS, SHIPPED, images_of, pattern_of
from perfatlas.solver.selection.network.protocol import IMAGES, MIN_MATRICES, run_protocol
from perfatlas.solver.study.analysis import load_cases, training_of
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.timings import load_timings
from perfatlas.solver.study.section.exhibits import PROTOCOL_SHARES, protocol_column
from perfatlas.solver.timing.timings import shipped_timings

PICTURED = "Rommes/xingo_afonso_itaipu"
STAND_IN = "Rommes/xingo3012"
SPLITS = 8


def _pictured(cases: Cases) -> pd.DataFrame:
    """The description of the paper's own matrix if it was measured, or else that of a shipped relative."""
    if PICTURED in cases.names:
        return cases.descriptions[cases.names == PICTURED]
    shipped, _ = DESCRIPTIONS.read(SHIPPED)
    return shipped[shipped["matrix"] == STAND_IN]


def _show_images(section: Section, description: pd.DataFrame) -> None:
    matrix = description.iloc[0]
    name = matrix["matrix"]
    subject = name if name == PICTURED else f"{name}, which stands in for {PICTURED} of the same family"
    grey, colour = (images_of(description, image)[0] for image in IMAGES)
    figure, panels = new_figure(1, 2)
    titles = ("image 1: resized pattern", "image 2: value, density and size as RGB")
    for axes, pixels, title in zip(panels, (grey.repeat(3, axis=2), colour), titles, strict=True):
        axes.imshow(pixels, interpolation="nearest")
        axes.set(title=title, xlabel="column (pixels)", ylabel="row (pixels)")
        axes.grid(False)
    rows, columns = np.indices(grey.shape[:2]).reshape(2, -1)
    channels = dict(
        zip(("grey", "red", "green", "blue"), np.dstack([grey, colour]).reshape(-1, 4).T, strict=True)
    )
    data = pd.DataFrame({"row": rows, "column": columns} | channels)
    section.figure("figure-1", figure, data, f"Figure 1. Both images of {subject}.")

    pattern = pattern_of(matrix)
    figure, axes = new_figure(height=4.6)
    axes.imshow(pattern, cmap="Greys", interpolation="nearest", extent=(0, matrix["rows"], matrix["rows"], 0))
    axes.set(xlabel="column", ylabel="row")
    axes.grid(False)
    data = pd.DataFrame(np.argwhere(pattern), columns=["block_row", "block_column"])
    side = len(pattern)
    section.figure(
        "figure-2", figure, data, f"Figure 2. The non-zeros, in {side}×{side} blocks, of {subject}."
    )
    section.claim(image_claim(grey, colour, subject))


def _show_tables(section: Section, protocol: pd.DataFrame, data: str) -> None:
    if protocol.empty:
        section.note(f"Too little data for Tables 1 and 2: they take {MIN_MATRICES} solvable matrices.")
        return
    for image, splits in protocol.groupby("image"):
        row, ranges = splits.iloc[0], {}
        for key, name in PROTOCOL_SHARES.items():
            ranges[f"{name} (%)"] = f"{100 * splits[key].min():.0f}–{100 * splits[key].max():.0f}"
        table = pd.DataFrame(
            {"published": protocol_column(PUBLISHED.loc[image]), "ours": protocol_column(row)}
        )
        table[f"range of {SPLITS} splits"] = pd.Series(ranges)
        section.table(
            f"table-{image}",
            table.reset_index(),
            f"Table {image}. The CNN on image {image}, by the paper's protocol, on {data}. "
            f"Step {row['kept_step']:.0f} tests best and is kept; after the last step, both are right on "
            f"{row['last_step_both_right']:.1%}.",
        )


def reproduce(config: SolverConfig, plan: Plan, section: Section) -> None:
    shipped = config.paper_data == "shipped"
    timings = shipped_timings() if shipped else load_timings(config, plan)
    cases = shipped_cases() if shipped else load_cases(config, plan, timings)
    solvable, training = cases[cases.solvable], training_of(config)
    _show_images(section, _pictured(cases))

    synthetic = timings.frame.groupby("matrix")["synthetic"].first()
    section.synthetic = bool(synthetic.mean() > 0.5)
    origin = "SuiteSparse matrices" if shipped else "configured matrices"
    origin += f" ({synthetic.sum()} of them synthetic)" if synthetic.any() else ""
    data = (
        f"{len(solvable)} solvable of {len(cases)} {origin}, timed with our GMRES on "
        f"{timings.frame['threads'].max()} thread(s) of {timings.cpu_model} for at most "
        f"{timings.frame['time_limit'].max():g} s each, in place of Xabclib on an FX100"
        if len(cases)
        else "no matrices"
    )
    splits = (
        run_protocol(solvable, replace(training, seed=config.seed + each))[0].assign(split=each)
        for each in range(SPLITS)
    )
    protocol = pd.concat(splits)
    _show_tables(section, protocol, data)
    for claim in protocol_claims(protocol, data, bool(synthetic.any())):
        section.claim(claim)
