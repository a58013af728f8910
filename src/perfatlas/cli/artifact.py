"""`perfatlas pack` and `perfatlas verify`."""

import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perfatlas import __version__
from perfatlas.cli.output import JsonOption, check_outputs, emit_json, say
from perfatlas.core.errors import InputError

if TYPE_CHECKING:
    from perfatlas.workflow.artifact.packing import Planned
    from perfatlas.workflow.artifact.repeating import Verdict
    from perfatlas.workflow.artifact.workspace import Unpacked
    from perfatlas.workflow.config.whole import Config

UNEQUAL_STATUS = 1
DIFFERENCES_SHOWN = 5

commands = typer.Typer()


def _config(files: Sequence[Path], left_out: Sequence[str] = ()) -> "Config":
    from perfatlas.workflow.config.files import read_config
    from perfatlas.workflow.config.whole import validate

    return validate(read_config(files, {study: {"enabled": False} for study in left_out}))


def _plan(config: "Config") -> "Planned":
    from perfatlas.core.machine.guard import guarded_job
    from perfatlas.workflow.artifact.packing import plan_for_packing

    with guarded_job():  # planning runs the workloads' set-up lines
        planned = plan_for_packing(config)
        # The timings may be those of a cluster's nodes, which this machine is unlike.
        if planned.unmeasured and not (on_cluster := plan_for_packing(config, runs_locally=False)).unmeasured:
            return on_cluster
    return planned


def _current_project(files: list[Path]) -> "Planned":
    """Plan the config whose results are to be packed, after redoing what is stale of its analysis."""
    from perfatlas.cli.run.launch import run_workflow
    from perfatlas.workflow import layout
    from perfatlas.workflow.planning.choosing import Again

    enabled = _config(files).enabled
    never_run = [study for study in enabled if not Path("results", study, "analysis").is_dir()]
    last_run = [] if files else sorted(layout.RUNS.glob("*/config.yaml"))[-1:]
    if not any(Path("results").glob("*/analysis")):
        raise InputError("There are no results here to pack. Call `perfatlas run` first.")
    planned = _plan(_config(files, never_run))
    if not planned.is_current and last_run:
        # It may have had --configfile, --config or --only.
        try:
            if (as_run := _plan(_config(last_run))).is_current:
                say(f"The results are those of {last_run[0]}, so that is the config to be packed.")
                return as_run
        except InputError as error:
            say(f"The last run's config cannot be used, so the project's own is packed. {error}")
    if len(never_run) == len(enabled):
        raise InputError(
            "The config runs none of the studies that have results. Set `enabled: true` for one."
        )
    if unmeasured := planned.unmeasured:
        raise InputError(
            f"The config asks for {len(unmeasured)} measurements that are not made, such as {unmeasured[0]}. "
            "Call `perfatlas run` first, or name the config of the results with --configfile."
        )
    if not planned.is_current:
        say("Bringing the analysis up to date first. This measures nothing.")
        words = [f"--configfile={file}" for file in files]
        words += ["--config", *(f"{study}={{enabled: false}}" for study in never_run)] if never_run else []
        if status := run_workflow(words, Again()):
            raise typer.Exit(status)
        planned = _plan(_config(files, never_run))
    return planned


@commands.command()
def pack(
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE.zip", help="The artifact to write.")
    ],
    configfile: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="As for `run`, over the project's own config.")
    ] = None,
    max_input_mb: Annotated[
        float, typer.Option(min=0, help="Give only the checksum of a larger matrix, trace or program.")
    ] = 10,
    json_file: JsonOption = None,
) -> None:
    """Write this project as one file that a stranger can check."""
    from perfatlas.workflow.artifact.crate import sha256_of
    from perfatlas.workflow.artifact.packing import left_out_lines, pack

    if output.suffix.lower() != ".zip":
        raise InputError(f"{output}: an artifact is a zip file. Name one that ends in .zip.")
    check_outputs([output, json_file], config=configfile or [])
    with redirect_stdout(sys.stderr):
        planned = _current_project(configfile or [])
    contents = pack(
        planned, output, max_input_mb * 1e6, lambda read: check_outputs([output, json_file], packed_file=read)
    )
    measurements = {job.output for plan in contents.plans for job in plan.jobs if not job.prepares}
    inputs, sha256 = [each for each in contents.inputs if not each.left_out], sha256_of(output)
    say(
        f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB) with the studies "
        f"{', '.join(planned.config.enabled)}: {len(inputs)} inputs, {len(measurements)} measurements, "
        f"and their results.\nSHA-256: {sha256}\nLeft out:"
    )
    say("\n".join(f"  {line}" for line in left_out_lines(contents)))
    left_out = [
        each.model_dump(include={"place", "sha256", "left_out"}) for each in contents.inputs if each.left_out
    ]
    emit_json({"file": output, "sha256": sha256, "left_out": left_out}, json_file)


def _new_folder(artifact: Path, chosen: Path | None) -> Path:
    if chosen and chosen.exists() and (not chosen.is_dir() or any(chosen.iterdir())):
        raise InputError(f"{chosen}: --folder needs a new or empty folder.")
    numbered = (
        Path(f"{artifact.stem}-verified" + (f"-{number}" if number > 1 else "")) for number in count(1)
    )
    folder = chosen or next(each for each in numbered if not os.path.lexists(each))
    (folder / "packed").mkdir(parents=True)
    return folder.resolve()


def _unpack(artifact: Path, chosen: Path | None, inputs: list[Path]) -> "Unpacked":
    from perfatlas.workflow.artifact.contents import CONTENTS_FILE, read_contents
    from perfatlas.workflow.artifact.crate import unpack_crate
    from perfatlas.workflow.artifact.workspace import Unpacked, find_left_out

    folder = _new_folder(artifact, chosen)
    try:
        checked = unpack_crate(artifact, folder / "packed")
        contents = read_contents(folder / "packed" / CONTENTS_FILE, artifact)
    except (InputError, OSError):
        shutil.rmtree(folder / "packed" if chosen else folder)
        raise
    say(f"The checksums of all {checked} files are right. They are unpacked in {folder / 'packed'}.")
    if contents.perfatlas != __version__:
        say(f"perfatlas {contents.perfatlas!r} packed it, and this is {__version__}, so results may differ.")
    return Unpacked(artifact, folder, contents, find_left_out(contents, inputs))


def _verdict_lines(verdicts: Sequence["Verdict"]) -> Iterator[str]:
    """Give a line for each folder of results, and one for each of its first differences."""
    by_folder = defaultdict(list)
    for verdict in verdicts:
        if verdict.status == "not repeated":
            yield f"  not repeated  {verdict.result}: {verdict.reason}."
        else:
            by_folder[
                re.sub(r"/(models|callgrind|simpoints)(/.*)?$", "", str(Path(verdict.result).parent))
            ].append(verdict)
    for folder, files in by_folder.items():
        different = [each for each in files if each.status == "different"]
        status = "DIFFERENT" if different else "equal"
        yield f"  {status:<12}  {folder}: {len(files) - len(different)} of {len(files)} files are equal"
        for each in different[:DIFFERENCES_SHOWN]:
            yield f"{'':16}{Path(each.result).relative_to(folder)}: {each.reason}"


def _say_safely(text: str) -> None:
    """Print text from an artifact without the control characters that a terminal would obey."""
    say(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text))


def _measure(unpacked: "Unpacked", items: int, seed: str, run_code: bool) -> dict[str, Any]:
    from perfatlas.workflow.artifact.remeasuring import choose_items, measure_again

    chosen, obstacles = choose_items(unpacked, items, seed, may_reach_boards=run_code)
    if len(chosen) < items:
        _say_safely(" ".join([f"Only {len(chosen)} items can be measured here.", *obstacles]))
    if chosen:
        _say_safely(f"Measuring again: {', '.join(job.name for job in chosen)}")
    measured = list(measure_again(unpacked, chosen))
    for each in measured:
        _say_safely(f"  {'agrees' if each.agrees else 'DISAGREES':<12}  {each.name}: {each.reason}")
    agrees = bool(measured or not obstacles) and all(each.agrees for each in measured)
    return {"agrees": agrees, "measured": list(map(asdict, measured))}


@commands.command()
def verify(
    artifact: Annotated[Path, typer.Argument(metavar="FILE.zip", exists=True, dir_okay=False)],
    measure: Annotated[
        int, typer.Option(metavar="N", min=0, help="Also measure N items again. This runs their commands.")
    ] = 0,
    run_code: Annotated[
        bool,
        typer.Option("--run-code", help="Let the analysis run the artifact's code, such as a regressor."),
    ] = False,
    inputs: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", exists=True, file_okay=False, help="A folder with inputs that were left out."
        ),
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to work. The default is FILE-verified, here.")
    ] = None,
    json_file: JsonOption = None,
) -> None:
    """Check an artifact, and say which of its results repeat."""
    from perfatlas.workflow.artifact.crate import sha256_of
    from perfatlas.workflow.artifact.packing import left_out_lines
    from perfatlas.workflow.artifact.repeating import repeat_analysis

    check_outputs([json_file], artifact=artifact)
    sha256 = sha256_of(artifact)
    say(f"SHA-256: {sha256}")
    try:
        unpacked = _unpack(artifact, folder, inputs or [])
        for line in left_out_lines(unpacked.contents):
            _say_safely(f"  left out      {line}")
        say("Repeating the analysis from the packed measurements.")
        verdicts = repeat_analysis(unpacked, is_trusted=run_code)
    except InputError as error:
        emit_json({"equal": False, "sha256": sha256, "error": str(error)}, json_file)
        raise
    for line in _verdict_lines(verdicts):
        _say_safely(line)
    unequal = [each for each in verdicts if each.status != "equal"]
    result = {
        "equal": bool(verdicts) and not unequal,
        "sha256": sha256,
        "results": list(map(asdict, verdicts)),
    }
    if result["equal"]:
        say(f"All {len(verdicts)} results are equal.")
    else:
        say(f"{len(unequal)} of {len(verdicts)} results differ or were not repeated.")
    result |= _measure(unpacked, measure, sha256, run_code) if measure else {}
    emit_json(result, json_file)
    if not (result["equal"] and result.get("agrees", True)):
        raise typer.Exit(UNEQUAL_STATUS)
