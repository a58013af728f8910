"""One timed solve of one of the paper's 24."""

from perfatlas.solver.krylov import gmres as krylov
from perfatlas.solver.timing.protocol import STOPPED, Protocol, Trial
from perfatlas.solver.timing.stopping import TOO_SLOW, Progress, reason_to_stop
from perfatlas.solver.timing.test_systems import TestSystem


class Bench:
    """A test system that is ready to be timed."""

    def __init__(self, test_system: TestSystem, protocol: Protocol) -> None:
        self.test_system, self.protocol = test_system, protocol
        self.start("none", "rows", protocol.time_limit).advance(protocol.restart)  # warms threads and caches

    def start(self, preconditioner: str, spmv: str, seconds: float) -> krylov.GmresRun:
        return krylov.GmresRun(
            self.test_system.A,
            self.test_system.b,
            preconditioner,
            spmv,
            restart=self.protocol.restart,
            rtol=self.protocol.rtol,
            max_restarts=self.protocol.max_restarts,
            threads=self.protocol.threads,
            time_limit=seconds,
            keep_history=False,
        )

    def attempt(self, preconditioner: str, spmv: str, deadline: float | None) -> Trial:
        """Solve to the protocol's limits or, given a `deadline`, only while it may be met."""
        solve = self.start(preconditioner, spmv, deadline or self.protocol.time_limit)
        stopped = self._watch(solve, deadline) if deadline else None
        result = solve.result() if stopped else solve.finish()
        if result.status == "time_limit" and deadline and deadline < self.protocol.time_limit:
            stopped = TOO_SLOW
        return Trial(
            preconditioner,
            spmv,
            STOPPED if stopped else result.status,
            result.setup_seconds,
            result.solve_seconds,
            result.iterations,
            result.residual,
            self.test_system.error_of(result.x),
            stopped or result.reason,
        )

    def _watch(self, solve: krylov.GmresRun, deadline: float) -> str | None:
        """Advance a cycle at a time, until the run ends or there is a reason to stop it."""
        history = [Progress(solve.setup_seconds, 1.0)]
        while not solve.advance(self.protocol.restart):
            history.append(Progress(solve.setup_seconds + solve.solve_seconds, solve.residual))
            if reason := reason_to_stop(history, deadline, self.protocol):
                return reason
        return None
