"""Table 3: miniFE's two fullest bins at three sizes, and how the second moves."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from perfatlas.core.reporting.findings import Claim, Section, Verdict
from perfatlas.locality.engine.histogram import Histogram
from perfatlas.locality.methods.features import PAPER_BINS
from perfatlas.locality.paper.claims import PublishedClaim
from perfatlas.locality.shipped import EXTRA_PREFIX

Span = tuple[float, float]

PUBLISHED: dict[int, tuple[Span, Span]] = {
    8: ((0, 7_101), (28_407, 35_509)),
    16: ((0, 9_734), (253_096, 262_829)),
    32: ((0, 30_066), (1_954_340, 1_984_406)),
}
PUBLISHED_GROWTH = (9, 8)
BUILDS = {"MPI build on one rank": EXTRA_PREFIX, "serial build": "miniFE_"}
WIDTH_TOLERANCE = 0.1
GROWTH_TOLERANCE = 0.15
WIDTH_CAUSE = "The width follows the largest distance, which the libraries' start-up sets in a small run."
GROWTH = PublishedClaim("Table 3", "miniFE's second peak moves out with its size", "about 9×, then 8×")


def fullest_bins(histogram: Histogram, width: float | None = None) -> tuple[Span, Span]:
    """The fullest and second fullest of the paper's 99 bins, or of bins of another `width`."""
    if width is None:
        counts, width = histogram.binned(PAPER_BINS).astype(float), histogram.bin_edges(PAPER_BINS)[1]
    else:
        counts = np.bincount((histogram.distances // width).astype(np.intp), histogram.counts, minlength=2)
    first, second = np.argsort(-counts, kind="stable")[:2]
    return (first * width, (first + 1) * width), (second * width, (second + 1) * width)


def _text(span: Span) -> str:
    return f"{span[0]:,.0f}–{span[1]:,.0f}"


def reproduce_table(histograms: Mapping[str, Histogram], origin: str, section: Section) -> None:
    rows = []
    judged: dict[int, tuple[Histogram, str]] = {}
    for size, published in PUBLISHED.items():
        rows.append((f"{size}³", "published", *map(_text, published), _text(published[1])))
        for build, prefix in BUILDS.items():
            if histogram := histograms.get(f"{prefix}{size}_{size}_{size}"):
                at_their_width = fullest_bins(histogram, published[0][1])[1]
                rows.append((f"{size}³", build, *map(_text, fullest_bins(histogram)), _text(at_their_width)))
                judged.setdefault(size, (histogram, f"miniFE's {build}, in {origin}"))
    columns = ["miniFE", "Run", "Fullest bin", "Second fullest", "Second fullest at the paper's width"]
    caption = f"Table 3. miniFE's two fullest of {PAPER_BINS} bins of reuse distance, in distinct addresses."
    section.table("table-3", pd.DataFrame(rows, columns=columns), caption)

    for size, (first, second) in PUBLISHED.items():
        fullest = PublishedClaim("Table 3", f"miniFE {size}³: the fullest bin", _text(first))
        peak = PublishedClaim("Table 3", f"miniFE {size}³: the second fullest bin", _text(second))
        if size not in judged:
            for statement in (fullest, peak):
                section.claim(statement.lacking([f"miniFE {size}³"], origin))
            continue
        histogram, data = judged[size]
        our_first, our_second = fullest_bins(histogram)
        test = f"It must start at 0, and be as wide within {WIDTH_TOLERANCE:.0%}."
        holds = our_first[0] == 0 and abs(our_first[1] / first[1] - 1) <= WIDTH_TOLERANCE
        section.claim(fullest.judged(_text(our_first), holds, test, WIDTH_CAUSE, data))
        holds = our_second[0] < second[1] and second[0] < our_second[1]
        section.claim(peak.judged(_text(our_second), holds, "The two bins must overlap.", WIDTH_CAUSE, data))
    section.claim(_growth(judged, origin))


def _growth(judged: Mapping[int, tuple[Histogram, str]], origin: str) -> Claim:
    if missing := [f"miniFE {size}³" for size in PUBLISHED if size not in judged]:
        return GROWTH.lacking(missing, origin)
    # The paper's factors are those of the bins' lower ends.
    peaks = [max(fullest_bins(histogram)[1][0], 1) for histogram, _ in judged.values()]
    factors = [after / before for before, after in pairwise(peaks)]
    holds = np.allclose(factors, PUBLISHED_GROWTH, rtol=GROWTH_TOLERANCE)
    test = f"The lower end of the second fullest bin must grow by each factor within {GROWTH_TOLERANCE:.0%}."
    ours = ", then ".join(f"{factor:.1f}×" for factor in factors)
    verdict: Verdict = "reproduced" if holds else "same direction only" if min(factors) > 1 else "differs"
    return GROWTH.graded(ours, verdict, test, WIDTH_CAUSE, judged[max(PUBLISHED)][1])
