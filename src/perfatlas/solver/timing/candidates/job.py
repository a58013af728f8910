"""Times a set of candidates on one matrix, and takes over what was timed for other sets."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from perfatlas.core.caching.takes import split_take
from perfatlas.core.errors import InputError
from perfatlas.core.machine.disk import outcome_reason
from perfatlas.core.manifests.manifest import METADATA_KEY, Manifest, Present, merged
from perfatlas.core.manifests.recording import Recording
from perfatlas.core.manifests.survey import Survey
from perfatlas.core.metadata import read_metadata
from perfatlas.solver.matrices.sources import MatrixSource
from perfatlas.solver.timing.binding import bound_threads
from perfatlas.solver.timing.candidates.names import is_petsc
from perfatlas.solver.timing.candidates.schedule import FAILED, NOT_TIMED, Measured
from perfatlas.solver.timing.candidates.table import measured_in, write_candidate_timings
from perfatlas.solver.timing.journal import Journal
from perfatlas.solver.timing.protocol import Protocol

# The metadata key under which each candidate of the user's has a manifest of its own.
MANIFESTS_KEY = "candidate_reads"


class CandidateTiming:
    """Makes one table, with `origin` among its metadata.

    `codes` has a digest for each candidate of the user's, and `states` the variables'.
    """

    def __init__(
        self,
        output: Path,
        matrix: MatrixSource,
        protocol: Protocol,
        cpu: str,
        codes: Mapping[str, str],
        states: Mapping[str, str],
        origin: Mapping[str, str],
    ) -> None:
        self._output, self._matrix, self._protocol, self._cpu = output, matrix, protocol, cpu
        self._codes, self._states, self._origin = codes, states, origin
        self._known: dict[str, Measured] = {}
        self._manifests: dict[str, Manifest] = {}

    def take_over_stored(self, folders: Sequence[Path]) -> None:
        """Use what this CPU model timed for other sets of candidates, beside our table or in `folders`."""
        tables = []
        for path in (path for each in (*folders, self._output.parent) for path in each.glob("[!.]*.parquet")):
            with suppress(InputError):  # a fault, or a file that is damaged
                if (about := read_metadata(path)).get("cpu_model") == self._cpu:
                    age = (about.get(METADATA_KEY, {}).get("time", 0), *split_take(path))
                    tables.append((age, about.get(MANIFESTS_KEY, {}), measured_in(path, self._matrix.name)))
        survey, present = Survey(), Present(states=self._states)
        for _, manifests, rows in sorted(tables, key=lambda table: table[0]):
            for row in filter(self._is_wanted, rows):
                if not row.code:
                    self._known[row.candidate] = row
                elif row.status != FAILED and row.candidate in manifests:
                    manifest = Manifest(**manifests[row.candidate])
                    if not survey.user_change(manifest, present):
                        self._known[row.candidate], self._manifests[row.candidate] = row, manifest

    def take_over_imported(self, table: Path) -> None:
        """Use what a table made elsewhere holds, if it is of this CPU model."""
        if read_metadata(table).get("cpu_model") == self._cpu:
            for row in filter(self._is_wanted, measured_in(table, self._matrix.name)):
                self._known.setdefault(row.candidate, row)

    def _is_wanted(self, row: Measured) -> bool:
        return self._codes.get(row.candidate) == row.code and row.status != NOT_TIMED

    def run(self, why_no_petsc: str = "") -> None:
        """Time the candidates that are not known yet, and write the table."""
        absent = [name for name in self._codes if why_no_petsc and is_petsc(name)]
        present = {name: code for name, code in self._codes.items() if name not in absent}
        recordings = {name: Recording() for name, code in present.items() if code}
        journal, protocol = Journal(self._output, self._cpu, Measured), self._protocol
        with bound_threads(protocol.threads):
            # These load OpenMP, which must see the binding.
            from perfatlas.solver.timing.candidates.sweep import sweep_candidates
            from perfatlas.solver.timing.test_systems import load_test_system

            try:
                system = load_test_system(self._matrix, protocol.right_hand_side, protocol.generator_seed)
            except InputError as error:
                self._write([], {}, failed=outcome_reason(error))
                return
            reads = {name: recording.reads for name, recording in recordings.items()}
            rows = sweep_candidates(system, present, protocol, list(self._known.values()), journal, reads)
        for name, recording in recordings.items():
            if recording.reads.files:  # it has run
                self._manifests[name] = recording.finish(os.environ, states=self._states)
        rows += [Measured(name, NOT_TIMED, why_no_petsc, repeats=0) for name in absent]
        failures = [f"PETSc's candidates were not timed: {why_no_petsc}"] if absent else []
        failures += [
            f"{row.candidate} failed: {row.reason}" for row in rows if row.code and row.status == FAILED
        ]
        self._write(rows, system.size, **({"failed": failures[0], "partial": True} if failures else {}))
        journal.remove()

    def _write(self, rows: list[Measured], size: dict[str, int], **about: Any) -> None:
        # The oldest has the last word, so that a system file that has changed since still marks the table.
        manifests = [Manifest(time=time.time()), *self._manifests.values()]
        manifests.sort(key=lambda manifest: manifest.time, reverse=True)
        oldest = manifests[-1]
        about |= replace(merged(manifests), time=oldest.time, host=oldest.host).metadata
        about |= self._origin
        about[MANIFESTS_KEY] = {name: vars(manifest) for name, manifest in self._manifests.items()}
        write_candidate_timings(self._output, self._matrix, self._protocol, self._cpu, rows, size, **about)
