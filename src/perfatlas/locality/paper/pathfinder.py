"""Section 5.1's reasoning on pathfinder, which the paper does by hand, measured on the bundled program."""

from collections.abc import Mapping
from pathlib import PurePath

import numpy as np
import pandas as pd

from perfatlas.core.reporting.findings import Section
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.engine.results import Site
from perfatlas.locality.engine.store import read_profile
from perfatlas.locality.paper.claims import PublishedClaim
from perfatlas.locality.shipped import FOLDER

SHIPPED = FOLDER / "pathfinder"
SOURCE = "pathfinder.c"
# Where the bundled program does what the paper's Listing 2 does.
PARTS = {
    "Filling the grid (its line 1)": ("line", 29),
    "The two rows (its src and dst)": ("data", 11),
    "The grid (its wall)": ("data", 27),
}
NEAR = 16  # a shorter distance lies within a step or two of the inner loop
FIRST_SHARE = 0.9
POWER_TOLERANCE = 0.25
OTHER_PROGRAM = "The bundled pathfinder is our own program, and crosses its grid twice."

FIRST = PublishedClaim("Section 5.1", "pathfinder fills its grid with first accesses", "infinite distance")
POWERS = (
    PublishedClaim("Section 5.1", "pathfinder reuses its rows at a distance of order N", "O(N)"),
    PublishedClaim("Section 5.1", "pathfinder reuses its grid at a distance of order N²", "O(N²)"),
)
MORE = PublishedClaim("Section 5.1", "pathfinder's reuses of order N outnumber those of order N²", "more")


def shipped_profiles() -> dict[float, Profile]:
    return {profile.details["size"]: profile for profile in map(read_profile, SHIPPED.glob("*.parquet"))}


def _parts(profile: Profile) -> list[Site] | None:
    own = {
        (kind, site.line): site
        for kind, sites in profile.sites.items()
        for site in sites
        if PurePath(site.file).name == SOURCE
    }
    return [own[key] for key in PARTS.values()] if own.keys() >= set(PARTS.values()) else None


def _reuses(site: Site) -> tuple[int, int, float]:
    """First accesses, reuses at NEAR or beyond, and their median distance, interpolated within a doubling."""
    sizes, misses = np.array(sorted(site.misses.items())).T
    distances, beyond = sizes // sizes[0], misses - misses[-1]
    far = beyond[distances == NEAR][0]
    return misses[-1], far, 2 ** np.interp(-far / 2, -beyond, np.log2(distances)) if far else np.nan


def reproduce_reasoning(profiles: Mapping[float, Profile], origin: str, section: Section) -> None:
    """`profiles` are by N, the cells along a side. The least and the greatest are compared."""
    sites = {size: parts for size, profile in sorted(profiles.items()) if (parts := _parts(profile))}
    if len(sites) < 2:
        for statement in (FIRST, *POWERS, MORE):
            section.claim(
                statement.untestable("Needs the bundled pathfinder at two sizes, by line and data.", origin)
            )
        return
    small, large = min(sites), max(sites)
    rows = [
        (title, round(size), site.accesses, *_reuses(site))
        for size in (small, large)
        for title, site in zip(PARTS, sites[size], strict=True)
    ]
    table = pd.DataFrame(
        rows, columns=["Part", "N", "Accesses", "First", "Far reuses", "Their median distance"]
    )
    caption = (
        "Section 5.1. The bundled pathfinder's accesses, by what the paper's Listing 2 calls them. A far "
        f"reuse has a distance of {NEAR} or more."
    )
    section.table("pathfinder", table.round(), caption)

    data = f"the bundled pathfinder at N = {small:g} and {large:g}, {origin}"
    (filling, *later), earlier = sites[large], sites[small][1:]
    share = _reuses(filling)[0] / filling.misses[min(filling.misses) * NEAR]
    test = f"First accesses must be {FIRST_SHARE:.0%} of all but the near reuses."
    section.claim(FIRST.judged(f"{share:.1%}", share >= FIRST_SHARE, test, OTHER_PROGRAM, data))
    for order, (statement, before, after) in enumerate(zip(POWERS, earlier, later, strict=True), start=1):
        power = np.log(_reuses(after)[2] / _reuses(before)[2]) / np.log(large / small)
        test = f"The power of the median, which is known to a doubling, must be {order} ± {POWER_TOLERANCE}."
        holds = abs(power - order) <= POWER_TOLERANCE
        section.claim(statement.judged(f"N to the power {power:.2f}", holds, test, OTHER_PROGRAM, data))
    factor = _reuses(later[0])[1] / max(_reuses(later[1])[1], 1)
    test = "The rows must have more far reuses than the grid."
    section.claim(MORE.judged(f"{factor:.1f}× as many", factor > 1, test, OTHER_PROGRAM, data))
