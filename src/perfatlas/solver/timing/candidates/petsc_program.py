"""Times PETSc once. It runs in PETSc's own environment, which has NumPy but not perfatlas.

    python petsc_program.py FOLDER RESTART RTOL SECONDS OPTIONS

FOLDER holds system.npz, and gets `reply`: the fields of `runners.Reply`, pickled.
"""

import math
import pickle
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

# A new process runs slowly at first, so a short run is made twice, and the alarm leaves room for that.
COLD_SECONDS = GRACE_SECONDS = 0.05
MAX_ITERATIONS = 10**6


def warm_time(run: Callable[[], tuple[Any, float]], seconds: float) -> tuple[Any, float]:
    """The result and the time of `run`. SIGALRM ends the process if it takes over `seconds`."""
    for _ in range(2):
        signal.setitimer(signal.ITIMER_REAL, seconds + GRACE_SECONDS)
        result, spent = run()
        signal.setitimer(signal.ITIMER_REAL, 0)
        if spent >= COLD_SECONDS:
            break
    return result, spent


def _answer(system: Any, restart: str, rtol: str, seconds: float, options: str) -> tuple[Any, ...]:
    import petsc4py

    petsc4py.init(["petsc"])
    from petsc4py import PETSc

    database = PETSc.Options()
    defaults = f"-ksp_rtol {rtol} -ksp_atol 0 -ksp_max_it {MAX_ITERATIONS} -ksp_gmres_restart {restart}"
    database.insertString(f"{defaults} -ksp_norm_type unpreconditioned {options}")
    indptr, indices = (system[name].astype(PETSc.IntType) for name in ("indptr", "indices"))
    data, b = system["data"], PETSc.Vec().createWithArray(system["b"])

    def run() -> tuple[Any, float]:
        A = PETSc.Mat().createAIJ((b.size, b.size), csr=(indptr, indices, data))
        ksp, x = PETSc.KSP().create(), b.duplicate()
        began = perf_counter()
        ksp.setOperators(A)
        ksp.setFromOptions()
        ksp.solve(b, x)
        return (ksp, x), perf_counter() - began

    try:
        (ksp, x), spent = warm_time(run, seconds)
    except PETSc.Error as error:
        return None, math.nan, math.nan, f"PETSc: {str(error).splitlines()[-1].removeprefix('[0] ')}"
    reasons = {number: name for name, number in vars(PETSc.KSP.ConvergedReason).items() if name.isupper()}
    remark = f"PETSc: {reasons.get(ksp.reason, ksp.reason)}" if ksp.reason < 0 else ""
    return x.array.tolist(), spent, ksp.its, remark


def main(folder: str, restart: str, rtol: str, seconds: str, options: str) -> None:
    answer = _answer(np.load(Path(folder, "system.npz")), restart, rtol, float(seconds), options)
    Path(folder, "reply").write_bytes(pickle.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
