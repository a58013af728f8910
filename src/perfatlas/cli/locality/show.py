"""`perfatlas show`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perfatlas.cli.locality.profiles import LineSizeOption, describe_profile
from perfatlas.cli.output import JsonOption, check_outputs, emit_json, say
from perfatlas.core.errors import InputError
from perfatlas.core.reporting.terminal import text_table

if TYPE_CHECKING:
    from perfatlas.locality.engine.profile import Profile
    from perfatlas.locality.methods.run import Run

PICTURES = (".png", ".pdf")
PAGES = (".html", ".htm")
MAX_DESCRIBED = 4
COMPARED_BYTES = (32 << 10, 256 << 10, 1 << 20, 8 << 20)


def show(
    profiles: Annotated[
        list[str],
        typer.Argument(metavar="PROFILE...", help="Stored profiles, folders of them, or atlas:NAME."),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Draw the curves (.png, .pdf) or a page (.html)."
        ),
    ] = None,
    line_size: LineSizeOption = 64,
    json_file: JsonOption = None,
) -> None:
    """Print, compare and draw stored profiles.

    Of two profiles, the second is compared with the first, also site by site. A page holds the curves and
    caches, and the phases and your source with its costs if the profiles have them.
    """
    from perfatlas.locality.engine.export.site_text import describe_site_changes
    from perfatlas.locality.study.suite.stored import stored_files, stored_runs

    if output and output.suffix.lower() not in PICTURES + PAGES:
        raise InputError(f"{output}: the name must end in .png, .pdf or .html.")
    files = stored_files(profiles)
    check_outputs([output, json_file], profile=files)
    runs = stored_runs(files)
    usable = [run for run in runs if not run.obstacle(line_size)]
    obstacles = [f"{run.name}: {run.obstacle(line_size)}" for run in runs if run.obstacle(line_size)]
    if not usable:
        raise InputError(obstacles[0])
    parts = [_description(run, line_size) for run in usable] if len(usable) <= MAX_DESCRIBED else []
    parts += [_comparison(usable, line_size)] if len(usable) > 1 else []
    pair = [run.profile for run in usable] if len(usable) == len(runs) == 2 else []
    parts += describe_site_changes(*pair) if pair else []
    say("\n\n".join([*parts, *obstacles]), json_file)
    if output:
        _draw(runs, line_size, output, [Path.cwd(), *{file.parent for file in files}])
    summaries = [
        {"name": run.name, "status": "failed", "reason": run.obstacle(line_size)}
        if run.obstacle(line_size)
        else {**run.profile.details, "name": run.name, **run.profile.summary(line_size)}
        for run in runs
    ]
    emit_json({"profiles": summaries} | (_changes(*pair) if pair else {}), json_file)


def _changes(before: "Profile", after: "Profile") -> dict[str, Any]:
    from perfatlas.locality.engine.changes import cache_changes, site_changes

    sites = [change.summary() for change in site_changes(before, after)]
    return {"changes": cache_changes(before, after)} | ({"site_changes": sites} if sites else {})


def _description(run: "Run", line_size: int) -> str:
    command, cut = run.profile.details.get("command"), run.profile.cut
    title = run.name + (f": {command}" if command else "") + (f" (cut: {cut})" if cut else "")
    return f"{title}\n{describe_profile(run.profile, line_size)}"


def _comparison(runs: list["Run"], line_size: int) -> str:
    from perfatlas.locality.engine.changes import cache_changes, obstacle
    from perfatlas.locality.engine.export.site_text import factor_text
    from perfatlas.locality.engine.request import CACHES, in_units
    from perfatlas.locality.methods.features import curve_distances
    from perfatlas.locality.study.suite.runs import Suite

    profiles, curves = [run.profile for run in runs], Suite(runs).curves
    columns = {
        "accesses": [f"{each.histogram(line_size).accesses * each.run_scale():,.0f}" for each in profiles],
        "footprint": ["?" if each.skipped_instructions else str(each.footprint()) for each in profiles],
    }
    by_run = [cache_changes(profiles[0], each) for each in profiles]
    for cache, changes in zip(CACHES, zip(*by_run, strict=True), strict=True):
        if cache.size_bytes in COMPARED_BYTES:
            counts = [
                "?" if each["misses_after"] is None else f"{each['misses_after']:,}" for each in changes
            ]
            factors = ["", *(factor_text(each["misses_factor"]) for each in changes[1:])]
            columns[in_units(cache.size_bytes)] = [
                f"{count}\n{times}" if times else count for count, times in zip(counts, factors, strict=True)
            ]
    areas = [curve_distances(curves[:1], curves[row : row + 1]).item() for row in range(len(runs))]
    columns["distance"] = ["?" if math.isnan(area) else f"{area:.3f}" for area in areas]
    names = [
        run.name + (" (cut)" if run.profile.cut else "") + (" (sampled)" if run.profile.estimates else "")
        for run in runs
    ]
    lines = [
        "Misses in private, set-associative caches, and their factors against the first run",
        text_table(["", *columns], zip(names, *columns.values(), strict=True), "l", indent=2),
        "A distance is the area between a run's miss-ratio curve and the first.",
        *dict.fromkeys(obstacle(profiles[0], each) for each in profiles),
    ]
    return "\n".join(filter(None, lines))


def _draw(runs: list["Run"], line_size: int, output: Path, folders: list[Path]) -> None:
    from perfatlas.locality.study.section import alone

    if output.suffix.lower() in PICTURES:
        alone.write_picture(runs, line_size, output)
    else:
        from perfatlas.report.single import write_page

        title = runs[0].name if len(runs) == 1 else f"{len(runs)} profiles"
        write_page(output, title, lambda section: alone.describe_alone(runs, line_size, section, folders))
