"""Where watts go: the terminal, a CSV series, a Prometheus text file, and the closing summary."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from ..errors import BadInput
from .options import Options
from .tally import Row, Show, Tally

CLEAR_LINE = "\r\x1b[K"
GAUGES = {
    "watts": "Mean power over the last interval.",
    "idle_watts": "The part of it that the idle machine draws.",
    "process_watts": "The watched process's share of the rest.",
}


def tell(text: str, end: str = "\n") -> None:
    with suppress(OSError):  # a closed terminal must not stop the watts
        sys.stderr.write(CLEAR_LINE * sys.stderr.isatty() + text + end)
        sys.stderr.flush()


def tell_warning(sentence: str) -> None:
    tell(f"perfatlas: warning: {sentence}")


def check_files(options: Options, inputs: list[Path]) -> None:
    """Before the run, since its result would be lost after it."""
    if options.json == str(options.series) == "-" or str(options.prometheus) == "-":
        raise BadInput("standard output takes either --json or --series, and --prometheus needs a file.")
    taken = [path.resolve() for path in inputs]
    for path in (
        Path(name) for name in (options.series, options.prometheus, options.json) if name and str(name) != "-"
    ):
        if path.resolve() in taken and not path.is_char_device():
            raise BadInput(f"{path}: writing it would overwrite another of this command's files.")
        needed = path if path.exists() and path != options.prometheus else path.parent
        if path.is_dir() or not path.parent.is_dir() or not os.access(needed, os.W_OK):
            raise BadInput(f"{path}: cannot be written. Name a file in a folder that exists.")
        taken.append(path.resolve())
    if options.prometheus and options.prometheus.exists() and not options.prometheus.is_file():
        raise BadInput(f"{options.prometheus}: --prometheus replaces its file, so it must be a plain one.")


def _write_metrics(path: Path, tally: Tally, row: Row, pid: int | None) -> None:
    """Renamed into place, so that a collector never reads half of it."""
    origin = tally.origin.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    labels = f'origin="{origin}"' + (f',pid="{pid}"' if pid else "")
    metrics = [(f"power_{name}", "gauge", text, getattr(row, name)) for name, text in GAUGES.items()]
    metrics.append(("energy_joules_total", "counter", "Energy since the watch began.", tally.joules))
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_text(
        "".join(
            f"# HELP perfatlas_{name} {text}\n# TYPE perfatlas_{name} {kind}\n"
            f"perfatlas_{name}{{{labels}}} {value:.6f}\n"
            for name, kind, text, value in metrics
            if value is not None
        ),
        encoding="utf-8",
    )
    partial.replace(path)


def _write_row(row: Row, file: TextIO) -> None:
    try:
        print(*("" if value is None else round(value, 6) for value in row), sep=",", file=file, flush=True)
    except BrokenPipeError:  # as under `| head`; Python would flush again as it exits, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), file.fileno())
        raise


@contextmanager
def showing(tally: Tally, options: Options) -> Iterator[Show]:
    """Each row is written at once, so that a plot can follow the file. None is touched before the first."""
    # One line that updates in place, unless something else prints to the same terminal.
    others_print = (
        options.takes_stdout if not options.command else sys.stdout.isatty() or options.takes_stdout
    )
    end = "\r" if sys.stderr.isatty() and not others_print else "\n"
    series: list[TextIO] = []
    with ExitStack() as stack:

        def show(row: Row) -> None:
            if options.series:
                if not series:
                    series.append(
                        sys.stdout
                        if str(options.series) == "-"
                        else stack.enter_context(options.series.open("w"))
                    )
                    print(*Row._fields, sep=",", file=series[0])
                _write_row(row, series[0])
            if options.prometheus:
                _write_metrics(options.prometheus, tally, row, options.pid)
            if not (options.quiet or options.replay):
                own = "" if row.process_watts is None else f"   process {row.process_watts:5.2f} W"
                tell(f"{row.time_seconds:8.1f} s {row.watts:7.2f} W {tally.joules:10.1f} J{own}", end)

        yield show


def _summary_text(result: dict[str, Any]) -> str:
    if result["mean_watts"] is None:
        return (
            "No estimate: perf counted none of the model's events."
            if result["seconds"]
            else "No watts were read."
        )
    lines = []
    for label, key, bounds, unit in (
        ("mean power", "mean_watts", result.get("watts_interval"), "W"),
        ("energy", "joules", result.get("joules_interval"), "J"),
    ):
        interval = f" ({result['level']:.0%} interval {bounds[0]:.2f} to {bounds[1]:.2f})" if bounds else ""
        lines.append(f"{label:<11}{result[key]:.2f} {unit}{interval}")
    if result["idle_watts"] is not None:
        lines.append(f"{'idle':<11}{result['idle_watts']:.2f} W")
    if result["process_watts"] is not None:
        lines.append(
            f"{'process':<11}{result['process_watts']:.2f} W, {result['process_joules']:.2f} J above idle"
        )
    if "meter" in result:
        return "\n".join([*lines, f"measured over {result['seconds']:.2f} s by {result['meter']}"])
    origin = ", trained on synthetic data" if result["synthetic"] else ""
    unsure = "" if result["watts_interval"] else "; it has no interval"
    return "\n".join(
        [*lines, f"estimated over {result['seconds']:.2f} s by the model {result['model']}{origin}{unsure}"]
    )


def conclude(result: dict[str, Any], options: Options, status: int) -> int:
    if options.replay and not options.takes_stdout:
        print(_summary_text(result))
    else:  # standard output is the program's, or a file's
        tell(_summary_text(result))
    text = json.dumps({**result, "exit_status": status}, indent=2) + "\n"
    if options.json == "-":
        sys.stdout.write(text)
    elif options.json:
        Path(options.json).write_text(text)
    return status
