"""Run one of the paper's 24 as the paper does: GMRES alone, until its residual is small."""

import math

import numpy as np

from perfatlas.solver.krylov.gmres import GmresRun
from perfatlas.solver.solving.candidates import CANDIDATES, PAPER
from perfatlas.solver.timing.protocol import Protocol
from perfatlas.solver.timing.records import STOPPED, Timing, status_of
from perfatlas.solver.timing.runners.stopwatch import Stopwatch, wait_for_idle_threads
from perfatlas.solver.timing.strategies.stopping import TOO_SLOW, Progress, reason_to_stop
from perfatlas.solver.timing.test_systems import TestSystem


class GmresRunner:
    """Runs the paper's 24 on one system. A complex one is a real one of twice the size, as in `solve`."""

    def __init__(self, test_system: TestSystem, protocol: Protocol) -> None:
        self.test_system, self.protocol = test_system, protocol
        self._A, self._b = test_system.system.realified.A, test_system.b.view(np.float64)
        wait_for_idle_threads()
        self.start(PAPER[0], protocol.time_limit).advance(protocol.restart)  # warms threads and caches

    def start(self, name: str, seconds: float) -> GmresRun:
        """Set an implementation up, and pause it before its first step."""
        return GmresRun(
            self._A,
            self._b,
            CANDIDATES[name].preconditioner,
            CANDIDATES[name].spmv,
            restart=self.protocol.restart,
            rtol=self.protocol.rtol,
            max_restarts=self.protocol.max_restarts,
            threads=int(self.protocol.threads),
            time_limit=seconds,
            keep_history=False,
        )

    def run(self, name: str, seconds: float) -> Timing:
        """Solve to the protocol's limits or, if `seconds` is finite, only while they may be enough."""
        with Stopwatch(int(self.protocol.threads)) as watch:
            solve = self.start(name, min(seconds, self.protocol.time_limit))
            stopped = self._watch(solve, seconds) if seconds < math.inf else None
            result = solve.result() if stopped else solve.finish()
        if result.status == "time_limit" and seconds < self.protocol.time_limit:
            stopped = TOO_SLOW
        ending = STOPPED if stopped else result.status
        return Timing(
            name,
            status_of(ending),
            stopped or result.reason,
            result.setup_seconds + result.solve_seconds,
            result.iterations,
            result.residual,
            self.test_system.error_of(result.x.view(self.test_system.b.dtype)),
            result.setup_seconds,
            ending,
            waited_seconds=watch.waited,
        )

    def _watch(self, solve: GmresRun, seconds: float) -> str | None:
        """Advance a cycle at a time, until the run ends or there is a reason to stop it."""
        history = [Progress(solve.setup_seconds, 1.0)]
        while not solve.advance(self.protocol.restart):
            history.append(Progress(solve.setup_seconds + solve.solve_seconds, solve.residual))
            if reason := reason_to_stop(history, seconds, self.protocol):
                return reason
        return None
