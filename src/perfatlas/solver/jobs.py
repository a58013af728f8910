"""The functions that the solver study's jobs call. Each writes one table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from perfatlas.core import host
from perfatlas.core.errors import Fault, InputError
from perfatlas.core.tables import TableFormat
from perfatlas.solver.config import is_cpu_model
from perfatlas.solver.matrices import suitesparse
from perfatlas.solver.matrices.sources import MatrixSource
from perfatlas.solver.sweep.binding import bound_threads
from perfatlas.solver.sweep.journal import Journal
from perfatlas.solver.sweep.protocol import Protocol
from perfatlas.solver.sweep.schedule import remaining_runs
from perfatlas.solver.sweep.summary import summarise
from perfatlas.solver.sweep.timings import write_timings
from perfatlas.solver.versions import DESCRIBING

RECEIPT = TableFormat("solver-download")


def retrieve_matrix(output: Path, source: Mapping[str, Any]) -> None:
    from perfatlas.core.fetching.download import without_login  # slow to import, and no other job needs it

    matrix = MatrixSource(**source)
    entry, mirror = matrix.entry(), matrix.details["mirror"]
    sha256 = suitesparse.retrieve(entry, mirror)
    receipt = {"matrix": entry.matrix, "url": without_login(entry.url(mirror)), "sha256": sha256}
    RECEIPT.write(output, pd.DataFrame([receipt | {"bytes": entry.archive.stat().st_size}]), sha256=sha256)


def time_matrix(
    output: Path, source: Mapping[str, Any], protocol: Mapping[str, Any], cpu_model: str | None = None
) -> None:
    """Sweep one matrix, from where an earlier attempt stopped. A matrix that cannot be timed has no rows."""
    matrix, settings, cpu = MatrixSource(**source), Protocol(**protocol), host.cpu_model()
    if not is_cpu_model(cpu, cpu_model):
        raise Fault(
            f"solver.cpu_model is '{cpu_model}', but this job landed on {cpu}. "
            "Ask the scheduler for that type of node."
        )
    journal = Journal(output, cpu)
    with bound_threads(settings.threads) as cpus:
        from perfatlas.solver.sweep.attempts import Bench  # loads OpenMP, which must see the binding

        try:
            bench = Bench(matrix.load(), settings)
        except InputError as error:
            write_timings(output, matrix, settings, cpu, [], failed=str(error))
            return
        runs = journal.resume()
        for run in remaining_runs(bench.attempt, settings, tuple(runs)):
            journal.record(run)
            runs.append(run)
    size = {"rows": bench.matrix.shape[0], "nonzeros": bench.matrix.count_nonzero()}
    write_timings(output, matrix, settings, cpu, [row | size for row in summarise(runs)], cpus=cpus)
    journal.remove()


def describe_matrix(output: Path, source: Mapping[str, Any], image_size: int) -> None:
    """A matrix that cannot be read or solved has no description; its timings say why."""
    from perfatlas.solver.selection import descriptions

    matrix = MatrixSource(**source)
    try:
        rows = [descriptions.describe(matrix.name, matrix.load(), image_size)]
    except InputError:
        rows = []
    about = {"matrix": matrix.name, "image_size": image_size} | matrix.stamp(DESCRIBING)
    descriptions.DESCRIPTIONS.write(output, descriptions.description_frame(rows), **about)
