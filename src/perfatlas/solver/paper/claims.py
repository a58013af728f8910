"""What the solver paper publishes, and the rules by which our figures are said to reproduce it."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
from scipy.stats import binomtest

from perfatlas.core.reporting.findings import Claim, Verdict
from perfatlas.solver.section.exhibits import PROTOCOL_SECONDS, PROTOCOL_SHARES
from perfatlas.solver.selection.images import Image
from perfatlas.solver.selection.protocol import MIN_MATRICES

PUBLISHED = pd.DataFrame(
    [
        [755, 188, 0.426, 0.723, 0.564, 0.314, 2925.474, 831.456, 836.285, 4.828],
        [847, 211, 0.621, 0.741, 0.782, 0.133, 4016.39, 3200.432, 3229.959, 29.527],
    ],
    index=[1, 2],
    columns=["train", "test", *PROTOCOL_SHARES, *PROTOCOL_SECONDS],
)
PUBLISHED_TIME_LOSS = 0.01
SIZE_TOLERANCE = 0.2
KERNELS_TIE = "On few threads the kernels differ little, so that part of the label is largely noise."
OTHER_MATRICES = "Our matrices, time limit and machine are not the paper's, and it gives no layer sizes."


def _verdict(holds: bool) -> Verdict:
    return "reproduced" if holds else "differs"


def image_claim(resized: Image, blocks: Image, data: str) -> Claim:
    kept, filled = int(resized.any(axis=2).sum()), int(blocks.any(axis=2).sum())
    return Claim(
        "Figures 1 and 2",
        "Resizing loses sparse regions of the matrix, which image 2 keeps",
        "regions vanish from image 1",
        f"image 1 sets {kept} pixels, image 2 sets {filled}",
        _verdict(kept < filled),
        "Reproduced if image 1 sets fewer pixels than there are blocks with a non-zero.",
        data,
    )


def _table_claims(image: int, ours: pd.Series, data: str) -> Iterator[Claim]:
    published, tested = PUBLISHED.loc[image], int(ours["test"])
    rule = f"Reproduced if the published share is in our 95% Wilson interval, from {tested} test matrices."
    for key, label in PROTOCOL_SHARES.items():
        low, high = binomtest(round(ours[key] * tested), tested).proportion_ci(method="wilson")
        holds = low <= published[key] <= high
        why = f"{OTHER_MATRICES} {KERNELS_TIE}" if key in ("both_right", "spmv_right") else OTHER_MATRICES
        yield Claim(
            f"Table {image}",
            f"Image {image}: {label}",
            f"{published[key]:.1%}",
            f"{ours[key]:.1%} ({low:.0%}–{high:.0%})",
            _verdict(holds),
            rule if holds else f"{rule} {why}",
            data,
        )
    times = [" / ".join(f"{row[key]:.4g}" for key in PROTOCOL_SECONDS) + " s" for row in (published, ours)]
    yield Claim(
        f"Table {image}",
        f"Image {image}: best time of all / of converging picks / their chosen time / the error",
        times[0],
        times[1],
        "not testable",
        "Seconds compare only on the paper's machine and its test matrices, which it does not list.",
        data,
    )


def _conclusions(ours: pd.DataFrame, data: str) -> Iterator[Claim]:
    for key, sign in (("both_right", 1), ("preconditioner_right", 1), ("not_converging", -1)):
        holds = sign * (ours.loc[2, key] - ours.loc[1, key]) > 0
        rule = f"Reproduced if image 2's share is {'higher' if sign > 0 else 'lower'}, on this one split."
        yield Claim(
            "Section 4",
            f"Image 2 does better than image 1: {PROTOCOL_SHARES[key]}",
            f"{PUBLISHED.loc[2, key]:.1%} against {PUBLISHED.loc[1, key]:.1%}",
            f"{ours.loc[2, key]:.1%} against {ours.loc[1, key]:.1%}",
            _verdict(holds),
            rule if holds else f"{rule} {OTHER_MATRICES}",
            data,
        )
    best = ours.loc[2, "converging_best_seconds"]
    loss = ours.loc[2, "error_seconds"] / best if best else None
    holds = loss is not None and round(loss, 2) <= PUBLISHED_TIME_LOSS
    rule = (
        "Reproduced if image 2's time error rounds to 1% of the best time or less; failed picks are left out."
    )
    yield Claim(
        "Section 5",
        "Picks that converge lose about 1% of the time at most",
        f"{PUBLISHED.loc[2, 'error_seconds'] / PUBLISHED.loc[2, 'converging_best_seconds']:.1%}",
        "no pick converges" if loss is None else f"{loss:.1%}",
        _verdict(holds),
        rule if holds else f"{rule} A sum of seconds follows the picks for its few slowest matrices.",
        data,
    )
    published, solvable = (int(table.loc[2, "train"] + table.loc[2, "test"]) for table in (PUBLISHED, ours))
    holds = abs(solvable / published - 1) <= SIZE_TOLERANCE
    yield Claim(
        "Section 2.2",
        "About 1,000 of the collection's square matrices converge with some implementation",
        f"{published:,}",
        f"{solvable:,}",
        "reproduced" if holds else "not testable" if solvable < published else "differs",
        f"Reproduced within {SIZE_TOLERANCE:.0%}. It takes the whole collection and the paper's limits, "
        "as in config/paper.yaml.",
        data,
    )


def protocol_claims(protocol: pd.DataFrame, data: str, synthetic: bool) -> list[Claim]:
    """The claims that rest on Tables 1 and 2. Synthetic matrices test none of them."""
    if protocol.empty:
        missing = f"Needs at least {MIN_MATRICES} solvable matrices."
        return [Claim("Tables 1 and 2", "The CNN's accuracy", "62.1%", "none", "not testable", missing, data)]
    ours = protocol.set_index("image")
    claims = [claim for image in ours.index for claim in _table_claims(image, ours.loc[image], data)]
    claims += _conclusions(ours, data)
    if synthetic:
        return [
            replace(claim, verdict="not testable", reason="Needs real matrices alone.") for claim in claims
        ]
    return claims
