"""The candidates that a config asks for."""

from collections.abc import Mapping
from dataclasses import dataclass

from perfatlas.core import plugins
from perfatlas.core.caching.digests import checksum, digest
from perfatlas.core.errors import InputError, suggestion
from perfatlas.solver.solving.candidates import CANDIDATES, OURS, PAPER
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.timing.candidates.names import is_petsc

SETS = {"paper": PAPER, "ours": OURS, "all": (*PAPER, *OURS)}


@dataclass(frozen=True)
class Chosen:
    paper: bool
    """Whether all of the paper's 24 are among them. Those are timed together, by the paper's own sweep."""
    others: Mapping[str, str]
    """The names of the rest. One of the user's comes with a digest of its code."""


def _named(entry: str) -> dict[str, str]:
    if entry in SETS:
        return {name: "" for name in SETS[entry] if CANDIDATES[name].installed}
    if is_petsc(entry):
        return {" ".join(entry.split()): ""}
    if ":" in entry:
        return {entry: digest(checksum(plugins.file_of(entry, "solver.candidates")))}
    if entry not in CANDIDATES:
        hint = suggestion(entry, [*SETS, *OURS])
        raise InputError(f"solver.candidates: there is no candidate '{entry}'. {hint}")
    if not CANDIDATES[entry].installed:
        raise InputError(f"solver.candidates: '{entry}' needs {CANDIDATES[entry].library}. Install that.")
    return {entry: ""}


def chosen_candidates(config: SolverConfig) -> Chosen:
    default = [] if config.timings or config.datasets else ["paper"]
    entries = default if config.candidates is None else config.candidates
    named = {name: code for entry in entries for name, code in _named(entry.strip()).items()}
    paper = set(PAPER) <= set(named)
    return Chosen(paper, {name: code for name, code in named.items() if not (paper and name in PAPER)})
