"""Times `solve`'s peers on one stored system, and prints their seconds as JSON.

    python benchmarks/solve_peers.py SYSTEM.npz SECONDS PEER…

benchmarks/solve.py runs this, for PETSc with the Python of envs/petsc.yaml. Each peer gets a forked process,
which is ended after SECONDS, or after LEAD times the best peer's so far. Copying and set-up count.
"""

import json
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from time import perf_counter
from typing import Any

import numpy as np

Array = np.ndarray

RTOL = 1e-8
# An answer counts with this true residual, which leaves room for the peers' own ways of measuring it.
ACCEPTED_RESIDUAL = 10 * RTOL
LEAD = 1.5
_CG = "-ksp_type cg -ksp_norm_type unpreconditioned"
_GMRES = "-ksp_type gmres -ksp_pc_side right"
PETSC = {
    "cg+icc": f"{_CG} -pc_type icc",
    "cg+jacobi": f"{_CG} -pc_type jacobi",
    "cg+hypre": f"{_CG} -pc_type hypre",
    "cg+gamg": f"{_CG} -pc_type gamg",
    "cholmod": "-ksp_type preonly -pc_type cholesky -pc_factor_mat_solver_type cholmod",
    "mumps_ldl": "-ksp_type preonly -pc_type cholesky -pc_factor_mat_solver_type mumps",
    "gmres+ilu": f"{_GMRES} -pc_type ilu",
    "bcgs+ilu": "-ksp_type bcgs -ksp_pc_side right -pc_type ilu",
    "gmres+hypre": f"{_GMRES} -pc_type hypre",
    "umfpack": "-ksp_type preonly -pc_type lu -pc_factor_mat_solver_type umfpack",
    "mumps": "-ksp_type preonly -pc_type lu -pc_factor_mat_solver_type mumps",
}


def petsc(name: str, indptr: Array, indices: Array, data: Array, b: Array, symmetric: bool) -> Iterator[Any]:
    from petsc4py import PETSc

    PETSc.Options().insertString(f"{PETSC[name]} -ksp_rtol {RTOL} -ksp_max_it 100000")
    yield
    A = PETSc.Mat().createAIJ((len(b), len(b)), csr=(indptr, indices, data))
    A.setOption(PETSc.Mat.Option.SYMMETRIC, symmetric)
    ksp, x = PETSc.KSP().create(), A.createVecRight()
    ksp.setOperators(A)
    ksp.setFromOptions()
    ksp.solve(PETSc.Vec().createWithArray(b), x)
    yield x.array


def from_wheels(
    name: str, indptr: Array, indices: Array, data: Array, b: Array, symmetric: bool
) -> Iterator[Any]:
    import pyamg
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import spsolve

    A = csr_array((data, indices, indptr))
    yield
    if name == "spsolve":
        yield spsolve(A, b)
    build = pyamg.ruge_stuben_solver if name == "ruge_stuben" else pyamg.smoothed_aggregation_solver
    yield build(A).solve(b, tol=RTOL, maxiter=1000, accel="cg" if symmetric else "bicgstab")


def timed(peer: str, system: dict[str, Any], seconds: float) -> float:
    """Infinite if the peer fails or is too slow. A peer yields once it is loaded, and then yields x."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            family, _, name = peer.partition(":")
            steps = (petsc if family == "petsc" else from_wheels)(name or family, **system)
            next(steps)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_REAL, seconds)
            began = perf_counter()
            x = next(steps)
            took = perf_counter() - began
            signal.setitimer(signal.ITIMER_REAL, 0)
            b, products = system["b"], system["data"] * x[system["indices"]]
            left = b - np.add.reduceat(products, system["indptr"][:-1])
            if np.linalg.norm(left) <= ACCEPTED_RESIDUAL * np.linalg.norm(b):
                os.write(writer, str(took).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        answer = pipe.read(100)
    os.waitpid(child, 0)
    return float(answer or "inf")


def main() -> None:
    warnings.simplefilter("ignore")
    path, seconds, *peers = sys.argv[1:]
    system, times = dict(np.load(path)), {}
    system["symmetric"] = bool(system["symmetric"])
    for peer in peers:
        times[peer] = timed(peer, system, min([float(seconds), *(LEAD * each for each in times.values())]))
    print(json.dumps(times))


if __name__ == "__main__":
    main()
