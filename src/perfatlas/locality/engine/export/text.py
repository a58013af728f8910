"""A profile as text for a terminal."""

from pathlib import PurePath

from perfatlas.core.reporting.terminal import text_table
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.engine.request import CACHE_LINE_SIZE, CACHES, KIB, MIB, Cache, in_units
from perfatlas.locality.engine.results import Conflict, Site

SHOWN_CACHE_BYTES = (32 * KIB, 256 * KIB, MIB, 8 * MIB, 32 * MIB)
SITE_CACHE_BYTES = (32 * KIB, MIB, 32 * MIB)
SHOWN_PERCENTILES = (50, 90, 99)
SHOWN_SITES = 10
SHOWN_CONFLICTS = 2
MAX_NAME_LENGTH = 70


def describe(profile: Profile, line_size: int) -> str:
    """All that the profile holds, in brief."""
    sections = [_totals(profile, line_size), _caches(profile), _levels(profile)]
    sections += [_sites(profile, kind) for kind in profile.sites]
    sections += [_phases(profile), "\n".join(found.note for found in profile.conflicts()[:SHOWN_CONFLICTS])]
    return "\n\n".join(filter(None, sections))


def _table(title: str, rows: list[dict[str, str]]) -> str:
    """Numbers stand right-aligned under their keys. The text under the empty key follows them."""
    keys = list(rows[0])
    sides = "".join("r" if key else "l" for key in keys)
    return f"{title}\n{text_table(keys, ([row[key] for key in keys] for row in rows), sides, indent=2)}"


def _percent(ratio: float) -> str:
    return f"{ratio:.2%}" if not 0 < ratio < 0.001 else f"{ratio:.4%}"


def _mpki(profile: Profile, misses: float) -> dict[str, str]:
    rate = profile.mpki(misses)
    return {} if rate is None else {"misses per 1,000 instructions": f"{rate:.3f}"}


def _totals(profile: Profile, line_size: int) -> str:
    histogram = profile.histogram(line_size)
    unit = "addresses" if line_size == 1 else "lines"
    rows = {"accesses": f"{histogram.accesses:,}"}
    if profile.instructions:
        rows["instructions"] = f"{profile.instructions:,}"
    if profile.estimates and profile.instructions:
        run = profile.instructions + profile.skipped_instructions
        rows["sampled"] = f"{profile.instructions / run:.1%} of {run:,} instructions; counts cover that part"
    rows[f"distinct {unit}"] = f"{histogram.distinct:,}"
    if line_size > 1:
        rows["distinct lines"] += f" of {line_size} bytes ({in_units(histogram.distinct * line_size)})"
    if len(profile.parts) > 1:
        rows[f"distinct {unit}"] += f", summed over {len(profile.parts):,} threads"
    if profile.sharing and profile.sharing.shared_lines:
        rows["shared lines"] = (
            f"{profile.sharing.shared_lines:,} of {profile.sharing.lines:,} have several threads"
        )
    shares = [f"{share}% within {histogram.percentile(share):,}" for share in SHOWN_PERCENTILES]
    reuses = f"{', '.join(shares)}, largest {histogram.max_distance:,} {unit}"
    rows["reuse distances"] = reuses if len(histogram.distances) else "none, since nothing is used twice"
    return "\n".join(f"{name:<20}{value}" for name, value in rows.items())


def _caches(profile: Profile) -> str:
    if CACHE_LINE_SIZE not in profile.histograms:
        return ""
    accesses, rows = profile.histogram().accesses, []
    for place, cache in enumerate(CACHES):
        if cache.size_bytes not in SHOWN_CACHE_BYTES:
            continue
        ratio = float(profile.miss_ratios(cache.size_bytes))
        row = {"size": in_units(cache.size_bytes)}
        if not profile.estimates:
            row["fully associative"] = _percent(ratio)
        if profile.cache_misses:
            ratio = profile.cache_miss_ratios()[place]
            row |= {"ways": str(cache.ways), "set-associative": _percent(ratio)}
        if profile.estimates:
            row["interval"] = (
                f"{_percent(profile.estimates[place].low)} to {_percent(profile.estimates[place].high)}"
            )
        rows.append(row | _mpki(profile, ratio * accesses))
    title = "Estimated miss ratios" if profile.estimates else "Miss ratios"
    return _table(f"{title} of LRU caches, private to each thread", rows)


def _levels(profile: Profile) -> str:
    rows = [
        {
            "level": f"L{number}",
            "cache": f"{Cache(level.size_bytes, level.ways)}, {'shared' if level.shared else 'private'}",
            "accesses": f"{level.accesses:,}",
            "misses": f"{level.misses:,}",
            "miss ratio": _percent(level.misses / max(level.accesses, 1)),
        }
        | _mpki(profile, level.misses)
        for number, level in enumerate(profile.levels, 1)
    ]
    return _table("Hierarchy, in which a level's accesses are the misses above it", rows) if rows else ""


def _sites(profile: Profile, kind: str) -> str:
    sites, cache = profile.sites[kind], profile.site_cache
    if not sites:
        return ""
    line_size, rows = min(sites[0].misses), []
    sizes = {in_units(size): size for size in SITE_CACHE_BYTES if size in sites[0].misses}
    if line_size == 1:
        sizes = {f"{size:,} addresses": size for size in (32, 1024, 32768)}
    for site in sites[:SHOWN_SITES]:
        row = {"accesses": f"{site.accesses:,}"} | {
            name: f"{site.misses[size]:,}" for name, size in sizes.items()
        }
        if cache:
            row[str(cache)] = f"{site.cache_misses:,}"
        rows.append(row | {"": _label(site, kind) + ("  (conflicts)" if _has_conflicts(site) else "")})
    more = f"\nand {len(sites) - SHOWN_SITES:,} more, which --json lists" if len(sites) > SHOWN_SITES else ""
    return (
        _table(f"Misses by {kind}, in private caches that are fully associative unless marked", rows) + more
    )


def _has_conflicts(site: Site) -> bool:
    predicted = site.cache_misses - site.conflict_misses
    return Conflict(0, 0, site.cache_misses / site.accesses, predicted / site.accesses).is_notable


def _label(site: Site, kind: str) -> str:
    name = site.name if len(site.name) <= MAX_NAME_LENGTH else f"{site.name[: MAX_NAME_LENGTH - 3]}..."
    label = f"{PurePath(site.file).name}:{site.line}  {name}" if kind == "line" and site.line else name
    return "".join(mark if mark.isprintable() else "?" for mark in label)


def _phases(profile: Profile) -> str:
    if not (timeline := profile.timeline):
        return ""
    shown = {str(cache): place for place, cache in enumerate(CACHES) if cache.size_bytes in SITE_CACHE_BYTES}
    rows = []
    for number, part in enumerate(profile.phases):
        ratios = timeline.miss_ratios()[part.start_instruction // timeline.interval_instructions]
        row = {
            "slice": str(number),
            "first instruction": f"{part.start_instruction:,}",
            "weight": f"{part.weight:.2%}",
        }
        rows.append(row | {name: _percent(ratios[place]) for name, place in shown.items()})
    whose = f" of {timeline.process}, thread {timeline.thread}" if len(profile.parts) > 1 else ""
    warmup = max(part.warmup_instructions for part in profile.phases)
    lengths = f"{timeline.interval_instructions:,} instructions after a warm-up of {warmup:,}"
    return _table(f"Slices{whose}, each of {lengths}, and their miss ratios", rows)
