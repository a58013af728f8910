"""The functions that the solver study's jobs call. Each writes one table."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from perfatlas.core.caching.digests import checksum, digest, unchanged
from perfatlas.core.errors import Fault, InputChanged, InputError
from perfatlas.core.machine import host
from perfatlas.core.machine.disk import outcome_reason
from perfatlas.core.manifests.python import observing_python
from perfatlas.core.manifests.recording import Recording
from perfatlas.core.manifests.variables import read_environment, variable_states
from perfatlas.core.metadata import read_metadata
from perfatlas.core.secrets.hiding import shareable
from perfatlas.core.tables import TableFormat
from perfatlas.solver.matrices import suitesparse
from perfatlas.solver.matrices.sources import MatrixSource
from perfatlas.solver.study.config import is_cpu_model
from perfatlas.solver.study.inputs.lower_limits import lower_paths, uncut_rows
from perfatlas.solver.timing.binding import bound_threads
from perfatlas.solver.timing.candidates.job import CandidateTiming
from perfatlas.solver.timing.foreign import lighthouse
from perfatlas.solver.timing.journal import Journal
from perfatlas.solver.timing.kinds import OUR_FEATURES
from perfatlas.solver.timing.protocol import Protocol, Trial
from perfatlas.solver.timing.schedule import remaining_runs, replaying
from perfatlas.solver.timing.summary import summarise
from perfatlas.solver.timing.timings import write_timings
from perfatlas.solver.versions import DESCRIBING, FEATURING

RECEIPT = TableFormat("solver-download")


def retrieve_matrix(output: Path, source: Mapping[str, Any]) -> None:
    matrix = MatrixSource(**source)
    entry, mirror = matrix.entry(), matrix.details["mirror"]
    sha256 = suitesparse.retrieve(entry, mirror)
    receipt = {"matrix": entry.matrix, "url": shareable(entry.url(mirror)), "sha256": sha256}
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
        RECEIPT.write(output, pd.DataFrame(), failed=outcome_reason(fault))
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
    output: Path,
    source: Mapping[str, Any],
    protocol: Mapping[str, Any],
    cpu_model: str | None = None,
    planned_on: str = "",
    *,
    matrix: Path | None = None,
    right_hand_side: Path | None = None,
    codes: Mapping[str, str] | None = None,
    code: Sequence[Path] = (),
    imported: Path | None = None,
    petsc: Path | None = None,
    environment: Path | None = None,
    afresh: bool = False,
) -> None:
    """Time the paper's 24 or, given `codes`, those candidates, from where the last attempt stopped.

    What cannot be timed has no rows. `code` are the modules of the user's candidates, `imported` is a table
    made elsewhere that holds some candidates, `petsc` is the receipt of `install_petsc`, and `environment` is
    from `note_environment`. Unless `afresh`, a run is not repeated if another table of this matrix has it,
    for other candidates or under a lower time limit. `planned_on` is the CPU model of the submit host.
    """
    located = MatrixSource(**source).at(matrix, right_hand_side)
    settings, cpu = Protocol(**protocol), _pinned_cpu(cpu_model)
    if not codes:
        kept = [] if afresh else uncut_rows(output, located, settings, cpu)
        _time_the_24(output, located, settings, cpu, kept, _origin(planned_on))
        return
    for file in (file for file in code if digest(checksum(file)) not in codes.values()):
        raise InputChanged(f"{file} has changed since this run began.")
    timing = CandidateTiming(output, located, settings, cpu, codes, _states(environment), _origin(planned_on))
    if not afresh:
        timing.take_over_stored([path.parent for path in lower_paths(output, located, settings, codes)])
    if imported:
        timing.take_over_imported(imported)
    timing.run(why_no_petsc=read_metadata(petsc).get("failed", "") if petsc else "")


def _origin(planned_on: str) -> dict[str, str]:
    """Note the submit host, by which a later run there knows its cluster's timings from another machine's."""
    return {"submitted_from": "" if planned_on == host.cpu_model() else planned_on}


def _states(environment: Path | None) -> Mapping[str, str]:
    return read_environment(environment) if environment else variable_states(os.environ)


def _time_the_24(
    output: Path,
    matrix: MatrixSource,
    settings: Protocol,
    cpu: str,
    kept: Sequence[Mapping[str, Any]],
    origin: Mapping[str, str],
) -> None:
    """Time the implementations that the stored rows `kept` do not settle."""
    journal = Journal(output, cpu, Trial)
    with bound_threads(settings.threads) as cpus:
        # These load OpenMP, which must see the binding.
        from perfatlas.solver.timing.attempts import Bench
        from perfatlas.solver.timing.test_systems import load_test_system

        try:
            test_system = load_test_system(matrix, settings.right_hand_side, settings.generator_seed)
            bench = Bench(test_system, settings)
        except InputError as error:
            write_timings(output, matrix, settings, cpu, [], failed=outcome_reason(error), **origin)
            return
        runs = journal.resume()
        for run in remaining_runs(replaying(kept, bench.attempt), settings, tuple(runs)):
            journal.record(run)
            runs.append(run)
    size = bench.test_system.size
    rows = [row | size for row in summarise(runs, kept)]
    write_timings(output, matrix, settings, cpu, rows, cpus=cpus, **origin)
    journal.remove()


def describe_matrix(
    output: Path,
    source: Mapping[str, Any],
    image_size: int,
    planned_on: str = "",
    *,
    matrix: Path | None = None,
    feature_set: str = "",
    code: Path | None = None,
    sha256: str = "",
    environment: Path | None = None,
) -> None:
    """Write a matrix's description or, given `feature_set`, those features.

    A feature set of the user's is in the module `code`, which must have `sha256`.
    """
    located = MatrixSource(**source).at(matrix)
    origin = {"described_on": host.cpu_model(), **_origin(planned_on)}  # the costs are this machine's
    if not feature_set:
        _describe(output, located, image_size, origin)
        return
    from perfatlas.solver.selection.feature_sets import FEATURE_ROWS, feature_row

    about = {"feature_set": feature_set} | located.stamp(FEATURING) | origin
    about |= {"image_size": image_size} if feature_set == OUR_FEATURES else {}
    frame, recording = pd.DataFrame(columns=["matrix"]), Recording()
    try:
        A = located.load()
        with ExitStack() as watching:
            if code:
                watching.enter_context(unchanged({str(code): sha256}))
                watching.enter_context(observing_python(recording.reads))
            frame = pd.DataFrame([{"matrix": located.name} | feature_row(A, feature_set, image_size)])
    except InputError as error:
        about["failed"] = outcome_reason(error)
    if code:
        about |= recording.finish(os.environ, states=_states(environment)).metadata
    FEATURE_ROWS.write(output, frame, **about)


def _describe(output: Path, matrix: MatrixSource, image_size: int, origin: Mapping[str, str]) -> None:
    from perfatlas.solver.selection import descriptions

    try:
        rows = [descriptions.describe(matrix.name, matrix.load(), image_size)]
    except InputError as error:
        outcome_reason(error)  # is not stored, since the matrix's timings say why it cannot be read or solved
        rows = []
    about = {"matrix": matrix.name, "image_size": image_size} | matrix.stamp(DESCRIBING)
    descriptions.DESCRIPTIONS.write(output, descriptions.description_frame(rows), **about, **origin)
