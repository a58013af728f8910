"""All candidates on one matrix."""

from collections.abc import Mapping, Sequence

from perfatlas.core.manifests.reads import Reads
from perfatlas.solver.solving.candidates import CANDIDATES
from perfatlas.solver.solving.choice import order
from perfatlas.solver.solving.system import System
from perfatlas.solver.timing.candidates.runners import run_candidate
from perfatlas.solver.timing.candidates.schedule import NOT_APPLICABLE, NOT_TIMED, Measured, remaining, usable
from perfatlas.solver.timing.journal import Journal
from perfatlas.solver.timing.protocol import Protocol
from perfatlas.solver.timing.test_systems import TestSystem

LARGE_ROWS = 100_000


def _passed_over(name: str, system: System, rows: int, protocol: Protocol) -> Measured | None:
    if name not in CANDIDATES:
        return None
    if obstacle := CANDIDATES[name].obstacle(system):
        return Measured(name, NOT_APPLICABLE, obstacle, repeats=0)
    if protocol.stopping == "early" and rows > LARGE_ROWS and not CANDIDATES[name].scales:
        return Measured(name, NOT_TIMED, f"it does not scale beyond {LARGE_ROWS:,} rows", repeats=0)
    return None


def sweep_candidates(
    test_system: TestSystem,
    codes: Mapping[str, str],
    protocol: Protocol,
    earlier: Sequence[Measured],
    journal: Journal[Measured],
    reads: Mapping[str, Reads],
) -> list[Measured]:
    """Return a row for each candidate, and fill `reads` for each of the user's that runs.

    The likely winners run first, because the best time limits all later runs.
    """

    def run(name: str, seconds: float) -> Measured:
        return run_candidate(test_system, protocol, name, seconds, reads.get(name))

    system = System(test_system.A)
    rows = {name: _passed_over(name, system, len(test_system.b), protocol) for name in codes}
    places = {name: place for place, name in enumerate(order(system))}
    names = sorted((name for name in codes if not rows[name]), key=lambda name: places.get(name, len(places)))
    wanted, known = {name: codes[name] for name in names}, [*earlier, *journal.resume()]
    for measured in remaining(run, wanted, protocol, tuple(known)):
        if measured.candidate not in reads:  # a later attempt could not tell what the user's had read
            journal.record(measured)
        known.append(measured)
    done = usable(known, wanted)
    return [row or done[name] for name, row in rows.items()]
