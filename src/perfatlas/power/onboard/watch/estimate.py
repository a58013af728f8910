"""The `estimate` command, for `perfatlas power estimate` and the exported file alike."""

from __future__ import annotations

import argparse
import csv
import json
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import BadInput, Unavailable
from ..model import PowerModel
from ..sensors.counters import Perf
from ..sensors.system import core_name
from .counting import prepare, run_live
from .estimator import Conditions, Estimate, Estimator
from .options import OPTION_HELP, Options
from .replay import replay

INTERVAL_LIMITS = (0.01, 3600)
MAX_GHZ = 10
CLEAR_LINE = "\r\x1b[K"


def _conditions(options: Options) -> Conditions:
    if bool(options.command) == bool(options.replay):
        raise BadInput("give either a command after --, or --replay with a log of perf stat.")
    for name in ("seconds", "frequency_ghz", "threads", "volts"):
        value = getattr(options, name)
        if value is not None and not 0 < value < math.inf:
            raise BadInput(f"--{name.replace('_', '-')} must be a positive number, not {value}.")
    if (options.frequency_ghz or 0) > MAX_GHZ:
        raise BadInput(f"--frequency-ghz: {options.frequency_ghz:g} is not in GHz; 1200 MHz is 1.2.")
    if not INTERVAL_LIMITS[0] <= options.interval <= INTERVAL_LIMITS[1]:
        raise BadInput("--interval must be from {} to {} seconds.".format(*INTERVAL_LIMITS))
    events = {column: event for column, _, event in (text.partition("=") for text in options.event)}
    if not all(events.values()):
        raise BadInput("--event takes COLUMN=EVENT, such as BR_INS=r0c.")
    return Conditions(options.board, options.frequency_ghz, options.threads, options.volts, events)


def _check_outputs(options: Options, inputs: list[Path]) -> None:
    """Before the run, since its result would be lost after it."""
    taken = [path.resolve() for path in inputs]
    for path in filter(
        None, [options.series, Path(options.json) if options.json not in (None, "-") else None]
    ):
        if path.resolve() in taken:
            raise BadInput(f"{path}: writing it would overwrite another of this command's files.")
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise BadInput(f"{path}: cannot be written. Name a file in a folder that exists.")
        taken.append(path.resolve())


@contextmanager
def _series(path: Path | None) -> Iterator[Callable[[Estimate], None]]:
    """Each row is written at once, so that a plot can follow the file."""
    with Path(path or os.devnull).open("w", newline="", buffering=1) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(Estimate._fields)
        yield lambda row: writer.writerow(None if value is None else round(value, 6) for value in row)


def _tell(text: str, end: str = "\n") -> None:
    with suppress(OSError):  # a closed terminal must not stop the estimate
        sys.stderr.write(CLEAR_LINE * sys.stderr.isatty() + text + end)
        sys.stderr.flush()


def _summary_text(result: dict[str, Any]) -> str:
    if result["mean_watts"] is None:
        return "No estimate: perf counted none of the model's events."
    lines = []
    for label, key, bounds, unit in (
        ("mean power", "mean_watts", result["watts_interval"], "W"),
        ("energy", "joules", result["joules_interval"], "J"),
    ):
        interval = f" ({result['level']:.0%} interval {bounds[0]:.2f} to {bounds[1]:.2f})" if bounds else ""
        lines.append(f"{label:<11}{result[key]:.2f} {unit}{interval}")
    origin = ", trained on synthetic data" if result["synthetic"] else ""
    unsure = "" if result["watts_interval"] else "; it has no interval"
    return "\n".join(
        [*lines, f"estimated over {result['seconds']:.2f} s by the model {result['model']}{origin}{unsure}"]
    )


def _live(estimator: Estimator, options: Options) -> int:
    perf = Perf(options.perf, system_wide=estimator.model.scope == "system")
    prepare(estimator, perf, options.command)
    # One line that updates in place, unless the program prints to the same terminal.
    in_place = sys.stderr.isatty() and not sys.stdout.isatty() and options.json != "-"
    with _series(options.series) as write:

        def show(row: Estimate) -> None:
            write(row)
            if not options.quiet:
                _tell(
                    f"{row.time_seconds:8.1f} s {row.watts:7.2f} W {estimator.joules:10.1f} J",
                    "\r" if in_place else "\n",
                )

        return run_live(estimator, perf, options.command, options.interval, options.json == "-", show)


def estimate(model: PowerModel, model_file: Path, options: Options) -> int:
    """Print and write the estimate, and return the exit status: the program's own, or 0 after a replay."""
    given = _conditions(options)
    _check_outputs(options, [model_file, *filter(None, [options.replay])])
    core = None if options.replay else core_name()
    estimator = Estimator(model, given, core, lambda sentence: _tell(f"perfatlas: warning: {sentence}"))
    if options.replay:
        status, rows = 0, replay(estimator, options.replay, options.seconds)
        result = estimator.summary()
        if result["mean_watts"] is None:
            raise BadInput(f"{options.replay}: all counts of the model's events are zero.")
        with _series(options.series) as write:
            for row in rows:
                write(row)
    else:
        status = _live(estimator, options)
        result = estimator.summary()
    if options.replay and options.json != "-":
        print(_summary_text(result))
    else:  # standard output is the program's, or the JSON's
        _tell(_summary_text(result))
    text = json.dumps({**result, "exit_status": status}, indent=2) + "\n"
    if options.json == "-":
        sys.stdout.write(text)
    elif options.json:
        Path(options.json).write_text(text)
    return status


def exported_main(model: PowerModel) -> None:
    parser = argparse.ArgumentParser(description=f"Estimate a program's power with the model {model.name}.")
    kinds = {"replay": Path, "series": Path, "threads": int}
    kinds.update(dict.fromkeys(("seconds", "interval", "frequency_ghz", "volts"), float))
    actions = {"quiet": {"action": "store_true"}, "event": {"action": "append"}}
    for name, text in OPTION_HELP.items():
        how: dict[str, Any] = actions.get(name) or {"type": kinds.get(name, str)}
        parser.add_argument(f"--{name.replace('_', '-')}", help=text, default=argparse.SUPPRESS, **how)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="-- and the program to run")
    values = vars(parser.parse_args())
    values["command"] = values["command"][values["command"][:1] == ["--"] :]
    try:
        sys.exit(estimate(model, Path(sys.argv[0]), Options(**values)))
    except (BadInput, Unavailable, OSError) as error:
        _tell(f"perfatlas: {error}")
        sys.exit(1 if isinstance(error, Unavailable) else 2)
