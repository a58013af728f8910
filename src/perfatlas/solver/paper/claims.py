"""What the solver paper publishes, and the rules by which our figures are said to reproduce it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
from scipy.stats import t

from perfatlas.core.reporting.findings import Claim, Verdict
from perfatlas.solver.selection.images import Image
from perfatlas.solver.selection.network.protocol import MIN_MATRICES, TEST_SHARE
from perfatlas.solver.study.section.exhibits import PROTOCOL_SECONDS, PROTOCOL_SHARES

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
SHARE_TOLERANCE = 0.1
KERNELS_TIE = "On few threads the kernels differ little, so that part of the label is largely noise."
OTHER_MATRICES = "Our matrices, time limit and machine are not the paper's, and it gives no layer sizes."


class MeanOverSplits(NamedTuple):
    mean: float
    low: float
    high: float


def estimate(by_split: pd.Series, tested: int) -> MeanOverSplits:
    """The mean of a share over random splits of one set, with a 95% interval.

    The splits overlap, so their variance is corrected as by Nadeau and Bengio (2003). Splits that happen to
    agree still leave one of the `tested` matrices in doubt.
    """
    splits, mean = len(by_split), float(by_split.mean())
    error = math.sqrt(by_split.var() * (1 / splits + TEST_SHARE / (1 - TEST_SHARE)))
    margin = max(t.ppf(0.975, splits - 1) * error, 1 / tested)
    return MeanOverSplits(mean, mean - margin, mean + margin)


def share_verdict(ours: MeanOverSplits, published: float) -> Verdict:
    if not ours.low <= published <= ours.high:
        return "differs"
    return (
        "reproduced"
        if max(ours.high - published, published - ours.low) <= SHARE_TOLERANCE
        else "inconclusive"
    )


def gain_verdict(ours: MeanOverSplits, published: float) -> Verdict:
    """For a gain that the paper found to be positive."""
    if ours.low > 0:
        return "reproduced" if ours.high >= published else "same direction only"
    return "differs" if ours.high < published else "inconclusive"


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


def _table_claims(image: int, splits: pd.DataFrame, data: str) -> Iterator[Claim]:
    published, ours = PUBLISHED.loc[image], splits.mean()
    rule = (
        f"Our figure is the mean of {len(splits)} splits and seeds, with a 95% interval. Reproduced if that "
        f"holds the published share and lies within {100 * SHARE_TOLERANCE:.0f} points of it; inconclusive "
        "if it is wider."
    )
    for key, label in PROTOCOL_SHARES.items():
        share = estimate(splits[key], int(ours["test"]))
        verdict = share_verdict(share, published[key])
        why = f"{OTHER_MATRICES} {KERNELS_TIE}" if key in ("both_right", "spmv_right") else OTHER_MATRICES
        yield Claim(
            f"Table {image}",
            f"Image {image}: {label}",
            f"{published[key]:.1%}",
            f"{share.mean:.1%} ({max(share.low, 0):.0%}–{min(share.high, 1):.0%})",
            verdict,
            f"{rule} {why}" if verdict == "differs" else rule,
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


def _comparisons(first: pd.DataFrame, second: pd.DataFrame, data: str) -> Iterator[Claim]:
    rule = (
        f"Image 2's gain on each of {len(first)} splits and seeds, with a 95% interval. Reproduced if that "
        "is above zero and reaches the published gain; same direction only if it falls short of it. An "
        "interval that reaches zero is inconclusive, or differs if it also rules the published gain out."
    )
    for key, sign in (("both_right", 1), ("preconditioner_right", 1), ("not_converging", -1)):
        gain = estimate(sign * (second[key] - first[key]), int(first["test"].iloc[0]))
        published = sign * (PUBLISHED.loc[2, key] - PUBLISHED.loc[1, key])
        verdict = gain_verdict(gain, published)
        yield Claim(
            "Section 4",
            f"Image 2 does better than image 1: {PROTOCOL_SHARES[key]}",
            f"{PUBLISHED.loc[2, key]:.1%} against {PUBLISHED.loc[1, key]:.1%}, a gain of "
            f"{100 * published:.1f} points",
            f"{second[key].mean():.1%} against {first[key].mean():.1%}, "
            f"a gain of {100 * gain.mean:.1f} points ({100 * gain.low:.0f} to {100 * gain.high:.0f})",
            verdict,
            rule if verdict == "reproduced" else f"{rule} {OTHER_MATRICES}",
            data,
        )


def _conclusions(ours: pd.DataFrame, data: str) -> Iterator[Claim]:
    """From the splits of image 2."""
    losses = (ours["error_seconds"] / ours["converging_best_seconds"]).dropna()
    small = int((losses.round(2) <= PUBLISHED_TIME_LOSS).sum())
    yield Claim(
        "Section 5",
        "Picks that converge lose about 1% of the time at most",
        f"{PUBLISHED.loc[2, 'error_seconds'] / PUBLISHED.loc[2, 'converging_best_seconds']:.1%}",
        f"{losses.median():.1%} ({losses.min():.1%}–{losses.max():.1%})"
        if len(losses)
        else "no pick converges",
        "inconclusive" if 0 < small < len(ours) else _verdict(small > 0),
        f"The median and range of {len(ours)} splits and seeds. Reproduced if image 2's time error rounds "
        "to 1% of the best time or less on all of them, and inconclusive if on some. Failed picks are left "
        "out, and a sum of seconds follows the picks for its few slowest matrices.",
        data,
    )
    published, solvable = (int(row["train"] + row["test"]) for row in (PUBLISHED.loc[2], ours.iloc[0]))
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
    """The claims that rest on Tables 1 and 2, from a row for each `split` and image.

    Synthetic matrices test none of them.
    """
    if protocol.empty:
        missing = f"Needs at least {MIN_MATRICES} solvable matrices."
        return [Claim("Tables 1 and 2", "The CNN's accuracy", "62.1%", "none", "not testable", missing, data)]
    first, second = (protocol[protocol["image"] == image].set_index("split") for image in (1, 2))
    claims = [*_table_claims(1, first, data), *_table_claims(2, second, data)]
    claims += [*_comparisons(first, second, data), *_conclusions(second, data)]
    if synthetic:
        return [
            replace(claim, verdict="not testable", reason="Needs real matrices alone.") for claim in claims
        ]
    return claims
