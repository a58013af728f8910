"""The functions that the solver study's jobs call. Each writes one table."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from perfatlas.core import host
from perfatlas.core.errors import Fault, InputError
from perfatlas.core.metadata import read_metadata
from perfatlas.core.tables import TableFormat
from perfatlas.solver.matrices import suitesparse
from perfatlas.solver.matrices.sources import MatrixSource
from perfatlas.solver.study.config import is_cpu_model
from perfatlas.solver.timing.binding import bound_threads
from perfatlas.solver.timing.candidates.names import is_petsc
from perfatlas.solver.timing.candidates.schedule import NOT_TIMED, Measured
from perfatlas.solver.timing.candidates.table import measured_in, write_candidate_timings
from perfatlas.solver.timing.foreign import lighthouse
from perfatlas.solver.timing.journal import Journal
from perfatlas.solver.timing.kinds import OUR_FEATURES
from perfatlas.solver.timing.protocol import Protocol, Trial
from perfatlas.solver.timing.schedule import remaining_runs
from perfatlas.solver.timing.summary import summarise
from perfatlas.solver.timing.timings import write_timings
from perfatlas.solver.versions import DESCRIBING, FEATURING

RECEIPT = TableFormat("solver-download")


def retrieve_matrix(output: Path, source: Mapping[str, Any]) -> None:
    from perfatlas.core.fetching.download import without_login  # slow to import, and no other job needs it

    matrix = MatrixSource(**source)
    entry, mirror = matrix.entry(), matrix.details["mirror"]
    sha256 = suitesparse.retrieve(entry, mirror)
    receipt = {"matrix": entry.matrix, "url": without_login(entry.url(mirror)), "sha256": sha256}
    RECEIPT.write(output, pd.DataFrame([receipt | {"bytes": entry.archive.stat().st_size}]), sha256=sha256)


def retrieve_timings(output: Path, server: str) -> None:
    """Lighthouse's archives, into the cache."""
    receipts = [
        {"matrix": name, "url": f"{lighthouse.FOLDER}/{name}", "sha256": sha256}
        | {"bytes": lighthouse.fetch(server, name).stat().st_size}
        for name, sha256 in lighthouse.SHA256.items()
    ]
    RECEIPT.write(output, pd.DataFrame(receipts))


def install_petsc(output: Path) -> None:
    """Where PETSc cannot be had, that is an outcome, so that the other candidates are still timed."""
    from perfatlas.core.fetching.environments import ensure_environment

    try:
        ensure_environment("petsc")
    except Fault as fault:
        RECEIPT.write(output, pd.DataFrame(), failed=str(fault))
    else:
        RECEIPT.write(output, pd.DataFrame())


def _pinned_cpu(pin: str | None) -> str:
    if not is_cpu_model(cpu := host.cpu_model(), pin):
        raise Fault(
            f"solver.cpu_model is '{pin}', but this job landed on {cpu}. Ask the scheduler for that type of "
            "node."
        )
    return cpu


def time_matrix(
    output: Path, source: Mapping[str, Any], protocol: Mapping[str, Any], cpu_model: str | None = None
) -> None:
    """Time the paper's 24, from where the last attempt stopped. What cannot be timed has no rows."""
    matrix, settings, cpu = MatrixSource(**source), Protocol(**protocol), _pinned_cpu(cpu_model)
    journal = Journal(output, cpu, Trial)
    with bound_threads(settings.threads) as cpus:
        # These load OpenMP, which must see the binding.
        from perfatlas.solver.timing.attempts import Bench
        from perfatlas.solver.timing.test_systems import load_test_system

        try:
            bench = Bench(
                load_test_system(matrix, settings.right_hand_side, settings.generator_seed), settings
            )
        except InputError as error:
            write_timings(output, matrix, settings, cpu, [], failed=str(error))
            return
        runs = journal.resume()
        for run in remaining_runs(bench.attempt, settings, tuple(runs)):
            journal.record(run)
            runs.append(run)
    size = bench.test_system.size
    write_timings(output, matrix, settings, cpu, [row | size for row in summarise(runs)], cpus=cpus)
    journal.remove()


def _earlier(output: Path, imported: str | None, matrix: str, cpu: str) -> list[Measured]:
    """What was timed on this CPU model for other sets of candidates, whose tables lie beside `output`."""
    rows = []
    for path in [*sorted(output.parent.glob("[!.]*.parquet")), *([Path(imported)] if imported else [])]:
        with suppress(InputError):  # a fault, or a file that is cut short
            rows += measured_in(path, matrix) if read_metadata(path).get("cpu_model") == cpu else []
    return rows


def time_candidates(
    output: Path,
    source: Mapping[str, Any],
    protocol: Mapping[str, Any],
    codes: Mapping[str, str],
    cpu_model: str | None = None,
    imported: str | None = None,
    petsc: str | None = None,
) -> None:
    """Time those of the candidates in `codes` that have not been timed on this matrix before.

    `imported` is a table made elsewhere that holds some of them, and `petsc` is from `install_petsc`.
    """
    matrix, settings, cpu = MatrixSource(**source), Protocol(**protocol), _pinned_cpu(cpu_model)
    journal, write = (
        Journal(output, cpu, Measured),
        partial(write_candidate_timings, output, matrix, settings, cpu),
    )
    no_petsc = read_metadata(Path(petsc)).get("failed") if petsc else None
    absent = [Measured(name, NOT_TIMED, no_petsc, repeats=0) for name in codes if no_petsc and is_petsc(name)]
    present = {name: code for name, code in codes.items() if not (no_petsc and is_petsc(name))}
    with bound_threads(settings.threads):
        # These load OpenMP, which must see the binding.
        from perfatlas.solver.timing.candidates.sweep import sweep_candidates
        from perfatlas.solver.timing.test_systems import load_test_system

        try:
            test_system = load_test_system(matrix, settings.right_hand_side, settings.generator_seed)
        except InputError as error:
            write([], {}, failed=str(error))
            return
        earlier = _earlier(output, imported, matrix.name, cpu)
        measured = sweep_candidates(test_system, present, settings, earlier, journal)
    failure = {"failed": f"PETSc's candidates were not timed: {no_petsc}", "partial": True} if absent else {}
    write([*measured, *absent], test_system.size, **failure)
    journal.remove()


def measure_features(output: Path, source: Mapping[str, Any], feature_set: str, image_size: int) -> None:
    from perfatlas.solver.selection.feature_sets import FEATURE_ROWS, feature_row

    matrix = MatrixSource(**source)
    about = {"feature_set": feature_set} | matrix.stamp(FEATURING)
    about |= {"image_size": image_size} if feature_set == OUR_FEATURES else {}
    try:
        rows = [{"matrix": matrix.name} | feature_row(matrix.load(), feature_set, image_size)]
    except InputError as error:
        rows, about = [], about | {"failed": str(error)}
    FEATURE_ROWS.write(output, pd.DataFrame(rows) if rows else pd.DataFrame(columns=["matrix"]), **about)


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
