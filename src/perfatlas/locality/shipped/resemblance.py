"""Which of the atlas's benchmarks a program resembles."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.methods.features import CURVE_LINE_SIZE, Floats, curve_distances, miss_ratio_curve
from perfatlas.locality.shipped import FOLDER

# The curves of the shipped profiles, which `trace` can read without the half second that Parquet costs.
CURVES_FILE = FOLDER / "curves.json"
# Shares of all pairs of known runs that lie closer together than a match of this grade.
DISTANT = "distant"
GRADES = ((0.05, "close"), (0.25, "similar"))


@dataclass(frozen=True)
class Resemblance:
    name: str
    distance: float
    """The area between the two miss-ratio curves, in miss ratio times doublings of cache size."""
    closeness: str
    """`close`, `similar` or `distant`, beside the distances among the known runs themselves."""


def curve_of(profile: Profile) -> Floats:
    return miss_ratio_curve(profile.histograms[CURVE_LINE_SIZE], CURVE_LINE_SIZE)


def atlas_curves() -> dict[str, Floats]:
    return {name: np.array(curve) for name, curve in json.loads(CURVES_FILE.read_bytes()).items()}


def resemblances(profiles: list[Profile], known: Mapping[str, Floats], count: int) -> list[list[Resemblance]]:
    """For each profile, the `count` nearest of the `known` curves, nearest first."""
    if not known:
        return [[] for _ in profiles]
    names, curves = list(known), np.array(list(known.values()))
    among_known = curve_distances(curves, curves)[np.triu_indices(len(names), 1)]

    def graded(name: str, distance: float) -> Resemblance:
        closer = np.sum(among_known < distance) / max(len(among_known), 1)
        return Resemblance(name, distance, next((word for most, word in GRADES if closer <= most), DISTANT))

    return [
        [graded(names[index], float(row[index])) for index in np.argsort(row, kind="stable")[:count]]
        for row in curve_distances(np.array([curve_of(profile) for profile in profiles]), curves)
    ]


def resembles(profile: Profile, count: int = 3) -> list[Resemblance]:
    """The atlas's runs nearest to `profile`, nearest first; none if it has no accesses."""
    if not profile.histograms or not profile.accesses:
        return []
    return resemblances([profile], atlas_curves(), count)[0]
