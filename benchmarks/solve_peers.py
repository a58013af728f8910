"""Times `solve` or its peers on stored systems, for benchmarks/solve.py. PETSc has its own environment.

Reads a JSON list of {path, seconds, peers}, and prints a list of {peer: seconds}. Each peer gets a forked
process and one tiny system to warm up on. It is ended after `seconds`, or once it is slower than an earlier
peer. Copying and set-up count. A peer that fails or is ended has infinite seconds.
"""

import json
import os
import signal
import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from time import perf_counter
from typing import Any

import numpy as np

RTOL = 1e-8
# An answer counts with this true residual, which leaves room for the peers' own ways of measuring it.
ACCEPTED_RESIDUAL = 10 * RTOL
_CG = "-ksp_type cg -ksp_norm_type unpreconditioned"
_GMRES = "-ksp_type gmres -ksp_pc_side right"
_DIRECT = "-ksp_type preonly -pc_type {} -pc_factor_mat_solver_type {}"
PETSC = {
    "cg+icc": f"{_CG} -pc_type icc",
    "cg+jacobi": f"{_CG} -pc_type jacobi",
    "cg+hypre": f"{_CG} -pc_type hypre",
    "cg+gamg": f"{_CG} -pc_type gamg",
    "gmres+ilu": f"{_GMRES} -pc_type ilu",
    "bcgs+ilu": "-ksp_type bcgs -ksp_pc_side right -pc_type ilu",
    "gmres+hypre": f"{_GMRES} -pc_type hypre",
    "cholmod": _DIRECT.format("cholesky", "cholmod"),
    "mumps_ldl": _DIRECT.format("cholesky", "mumps"),
    "umfpack": _DIRECT.format("lu", "umfpack"),
    "mumps": _DIRECT.format("lu", "mumps"),
}
TINY = {
    "indptr": np.int32([0, 2, 4]),
    "indices": np.int32([0, 1, 0, 1]),
    "data": np.array([2.0, -1, -1, 2]),
    "b": np.ones(2),
    "symmetric": True,
}


def petsc(name: str, system: dict[str, Any]) -> np.ndarray:
    from petsc4py import PETSc

    PETSc.Options().insertString(f"{PETSC[name]} -ksp_rtol {RTOL} -ksp_max_it 100000")
    b = system["b"]
    A = PETSc.Mat().createAIJ((len(b), len(b)), csr=(system["indptr"], system["indices"], system["data"]))
    A.setOption(PETSc.Mat.Option.SYMMETRIC, bool(system["symmetric"]))
    ksp, x = PETSc.KSP().create(), A.createVecRight()
    ksp.setOperators(A)
    ksp.setFromOptions()
    ksp.solve(PETSc.Vec().createWithArray(b), x)
    return x.array


def from_wheels(name: str, system: dict[str, Any]) -> np.ndarray:
    import pyamg
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import spsolve

    from perfatlas.solver import solve

    A, b = csr_array((system["data"], system["indices"], system["indptr"])), system["b"]
    if name in ("solve", "spsolve"):
        return spsolve(A, b) if name == "spsolve" else solve(A, b).x
    build = pyamg.ruge_stuben_solver if name == "ruge_stuben" else pyamg.smoothed_aggregation_solver
    return build(A).solve(b, tol=RTOL, maxiter=1000, accel="cg" if system["symmetric"] else "bicgstab")


def forked(work: Callable[[], float]) -> float:
    """What `work` returns in a process of its own; infinite if it returns nothing."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writer, str(work()).encode())
        finally:
            os._exit(0)
    os.close(writer)
    answer = os.read(reader, 100)
    os.close(reader)
    os.waitpid(child, 0)
    return float(answer or "inf")


def timed(peer: str, system: dict[str, Any], seconds: float) -> float:
    run = petsc if peer in PETSC else from_wheels

    def work() -> float:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
        run(peer, TINY)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        began = perf_counter()
        x = run(peer, system)
        took = perf_counter() - began
        signal.setitimer(signal.ITIMER_REAL, 0)
        left = system["b"] - np.add.reduceat(system["data"] * x[system["indices"]], system["indptr"][:-1])
        return took if np.linalg.norm(left) <= ACCEPTED_RESIDUAL * np.linalg.norm(system["b"]) else np.inf

    return forked(work)


def race(requests: list[dict[str, Any]]) -> list[dict[str, float]]:
    warnings.simplefilter("ignore")
    results = []
    for request in requests:
        system, times = dict(np.load(request["path"])), {}
        for peer in request["peers"]:
            times[peer] = timed(peer, system, min([request["seconds"], *times.values()]))
        results.append(times)
    return results


if __name__ == "__main__":
    import_module("petsc4py.PETSc")
    print(json.dumps(race(json.load(sys.stdin))))
