"""One timed solve of A x = A·1."""

import numpy as np
from scipy import sparse

from perfatlas.core.errors import InputError
from perfatlas.solver.krylov import gmres as krylov
from perfatlas.solver.krylov.operands import checked_matrix, checked_vector
from perfatlas.solver.sweep.protocol import STOPPED, Protocol, Trial
from perfatlas.solver.sweep.stopping import TOO_SLOW, Progress, reason_to_stop


class Bench:
    """A matrix that is ready to be timed. One that cannot be raises `InputError`."""

    def __init__(self, matrix: sparse.csr_array, protocol: Protocol) -> None:
        self.matrix, self.protocol = checked_matrix(matrix), protocol
        rows = self.matrix.shape[0]
        self.b = checked_vector(self.matrix @ np.ones(rows), rows)
        if not self.b.any():
            raise InputError("every row sums to zero, so b = A·1 is zero and there is nothing to solve.")
        self.start("none", "rows", protocol.time_limit).advance(protocol.restart)  # warms threads and caches

    def start(self, preconditioner: str, spmv: str, seconds: float) -> krylov.GmresRun:
        return krylov.GmresRun(
            self.matrix,
            self.b,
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
        with np.errstate(over="ignore"):
            forward_error = float(np.sqrt(np.mean((result.x - 1) ** 2)))
        return Trial(
            preconditioner,
            spmv,
            STOPPED if stopped else result.status,
            result.setup_seconds,
            result.solve_seconds,
            result.iterations,
            result.residual,
            forward_error,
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
