"""Figures 2, 3 and 6 to 9: histograms of reuse distances, with their cumulative share."""

from collections.abc import Mapping

import numpy as np

from perfatlas.core.reporting.figures import new_figure
from perfatlas.core.reporting.findings import Claim, Section
from perfatlas.locality.engine.histogram import Histogram
from perfatlas.locality.methods.features import PAPER_BINS
from perfatlas.locality.paper.claims import PublishedClaim
from perfatlas.locality.study.analysis.profiles import DRAWN_BINS, binned
from perfatlas.locality.study.section.drawing import draw_histogram

RUNS = {
    2: "cg_S",
    3: "floorplan",
    6: "fib",
    7: "pathfinder_100_100",
    8: "miniFE_16_16_16",
    9: "miniFE_32_32_32",
}
SECOND_PEAKS = {8: 250_000, 9: 2_000_000}
PEAK_TOLERANCE = 0.1
NEAR_ZERO_SHARE = 0.9
OTHER_BUILD = "Our compiler, libraries and tracer are not the paper's."


def reproduce_histogram(
    number: int, histograms: Mapping[str, Histogram], origin: str, section: Section
) -> None:
    name, statement = RUNS[number], _statement(number)
    if name not in histograms:
        section.claim(statement.lacking([name], origin))
        return
    count = PAPER_BINS if number == 2 else DRAWN_BINS
    bins = binned(histograms[name], count)
    figure, axes = new_figure(height=3)
    draw_histogram(axes, bins).set_ylabel("Cumulative share (line)")
    axes.set(title=name, xlabel="Reuse distance (distinct addresses)", ylabel="Accesses (bars)")
    caption = f"Figure {number}. Reuse distances of {name}, in {count} bins and without first accesses."
    section.figure(f"figure-{number}", figure, bins, caption)
    section.claim(_judge(number, statement, histograms[name], f"{name}, in {origin}"))


def _statement(number: int) -> PublishedClaim:
    source, name = f"Figure {number}", RUNS[number]
    if number in SECOND_PEAKS:
        return PublishedClaim(source, f"{name} has a second peak", f"near {SECOND_PEAKS[number]:,}")
    if number in (6, 7):
        return PublishedClaim(source, f"{name}'s reuse distances crowd near 0", "no figure given")
    return PublishedClaim(
        source, "An example of a histogram" if number == 2 else f"{name}'s histogram", "a picture"
    )


def _judge(number: int, statement: PublishedClaim, histogram: Histogram, data: str) -> Claim:
    counts, edges = histogram.binned(DRAWN_BINS), histogram.bin_edges(DRAWN_BINS)
    near_zero = counts[0] / max(counts.sum(), 1)
    share = f"{near_zero:.1%} in the first of {DRAWN_BINS} bins"
    if number in SECOND_PEAKS:
        peak = np.argsort(-counts, kind="stable")[1]
        low, high = edges[peak : peak + 2]
        holds = low * (1 - PEAK_TOLERANCE) <= SECOND_PEAKS[number] <= high * (1 + PEAK_TOLERANCE)
        test = f"The second fullest of {DRAWN_BINS} bins must reach within {PEAK_TOLERANCE:.0%} of it."
        return statement.judged(f"{low:,.0f}–{high:,.0f}", holds, test, OTHER_BUILD, data)
    if number in (6, 7):
        test = f"The first bin must hold {NEAR_ZERO_SHARE:.0%} of the reuses."
        return statement.judged(share, near_zero >= NEAR_ZERO_SHARE, test, OTHER_BUILD, data)
    return statement.untestable("The paper states no value from this figure.", data, share)
