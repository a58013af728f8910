"""Measure `solve` against what its users would otherwise pick, on one thread, with every cost counted.

    python benchmarks/solve.py peers [--kkt FOLDER] [--only KIND…]   against spsolve, PyAMG and PETSc
    python benchmarks/solve.py real FOLDER [--rows LEAST MOST]       against spsolve: time and accuracy
    python benchmarks/solve.py prepare                               100 right-hand sides, against splu
    python benchmarks/solve.py memory                                against the method that it ends with

The generated problems are synthetic. `real` takes every square Matrix Market file below FOLDER, with
b = A·(a random x). `--kkt` takes each NAME.mtx.xz of FOLDER with its NAME.rhs.xz.
"""

import os

os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

import argparse
import json
import mmap
import resource
import signal
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import solve_peers
from scipy.sparse import csr_array
from scipy.sparse.linalg import splu, spsolve

from perfatlas.core.fetching.environments import ensure_environment
from perfatlas.solver import prepare, read_matrix, solve
from perfatlas.solver.matrices.problems import KINDS, build
from perfatlas.solver.solving.system import System

SEED = 1  # the shipped timings have seed 0
ROWS = 50_000
LARGER = {
    "stencil2d": 490_000,
    "stencil3d": 262_000,
    "poisson3d": 100_000,
    "jumps2d": 102_000,
    "elasticity3d": 55_000,
    "convection2d": 102_000,
    "stokes2d": 36_000,
    "helmholtz2d": 65_000,
    "neighbours": 100_000,
}
# No peer runs longer than this many times `solve`. If none has ended by then, it counts as that long.
PATIENCE = 2
DEFINITE_PEERS = ("cholmod", "cg+icc", "cg+hypre", "cg+jacobi", "cg+gamg")
GENERAL_PEERS = ("umfpack", "mumps", "bcgs+ilu", "gmres+ilu", "gmres+hypre")
WHEEL_PEERS = ("ruge_stuben", "aggregation", "spsolve")
# spsolve counts as this long if it is ended, which flatters it.
SPSOLVE_SECONDS = 2
FEW_KINDS = ("jumps2d", "poisson3d", "elasticity2d", "convection2d", "stokes2d", "helmholtz2d", "power_grid")

Problem = tuple[str, csr_array, np.ndarray]


def mean(ratios: Any) -> float:
    return float(np.exp(np.log(ratios).mean()))


def problems(kinds: list[str], kkt: Path | None) -> Iterator[Problem]:
    for kind in kinds:
        yield kind, *build(kind, LARGER.get(kind, ROWS), seed=SEED)
    for path in sorted(kkt.glob("*.mtx.xz")) if kkt else ():
        name = path.name.removesuffix(".mtx.xz")
        yield f"kkt/{name}", read_matrix(path), np.loadtxt(path.with_name(f"{name}.rhs.xz"))


def peers(options: argparse.Namespace) -> None:
    rows, requests = [], []
    with tempfile.TemporaryDirectory() as folder:
        for name, matrix, b in problems(options.only, options.kkt):
            system, path = System(matrix), f"{folder}/{len(rows)}.npz"
            A = system.A
            np.savez(path, indptr=A.indptr, indices=A.indices, data=A.data, b=b, symmetric=system.symmetric)
            ours = solve_peers.race([{"path": path, "seconds": 60, "peers": ["solve"]}])[0]["solve"]
            rows.append({"problem": name, "rows": system.rows, "solve": ours})
            settings = (
                DEFINITE_PEERS if system.definite else ("mumps_ldl",) * system.symmetric + GENERAL_PEERS
            )
            if "helmholtz" in name:
                settings = ("mumps_ldl", *GENERAL_PEERS)
            requests.append({"path": path, "seconds": min(PATIENCE * ours, 60), "peers": settings})
        command = [ensure_environment("petsc") / "bin/python", solve_peers.__file__]
        done = subprocess.run(
            command, input=json.dumps(requests), stdout=subprocess.PIPE, text=True, check=True
        )
        for row, request, petsc in zip(rows, requests, json.loads(done.stdout), strict=True):
            limit = max(request["seconds"], options.wheel_seconds)
            wheels = [
                solve_peers.race([request | {"seconds": limit, "peers": group}])[0]
                for group in (WHEEL_PEERS[:2], WHEEL_PEERS[2:])
            ]
            for label, times in zip(("petsc", "pyamg", "spsolve"), (petsc, *wheels), strict=True):
                row[label] = min(times.values())
                row[f"{label}_ratio"] = row["solve"] / min(
                    row[label], request["seconds"] if label == "petsc" else limit
                )
            row["setting"] = min(petsc, key=petsc.get) if row["petsc"] < np.inf else ""
    table = pd.DataFrame(rows).set_index("problem")
    table["ratio"] = table[["petsc_ratio", "pyamg_ratio", "spsolve_ratio"]].max(axis=1)
    print(table[["rows", "solve", "spsolve", "pyamg", "petsc", "setting", "ratio"]].round(3).to_string())
    for real, part in table.groupby(table.index.str.startswith("kkt/")):
        means = ", ".join(
            f"{each} {mean(part[f'{each}_ratio']):.2f}" for each in ("spsolve", "pyamg", "petsc")
        )
        print(
            f"{len(part)} {'real' if real else 'generated'}: at most {mean(part.ratio):.2f}× the best "
            f"peer (worst {part.ratio.max():.2f}×); over each: {means}"
        )


def quickest(call: Callable[[], Any]) -> tuple[float, Any]:
    """The best of three for a short call, whose first time is mostly cold caches."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.02:
        began = perf_counter()
        result = call()
        times.append(perf_counter() - began)
    return min(times), result


def by_spsolve(A: csr_array, b: np.ndarray, x: np.ndarray) -> tuple[float, float]:
    """Its seconds and error. A large matrix is first tried in a process that is ended if it takes long."""
    figures = np.frombuffer(mmap.mmap(-1, 16))
    figures[:] = SPSOLVE_SECONDS, np.nan

    def work() -> float:
        seconds, y = quickest(partial(spsolve, A, b))
        figures[:] = seconds, np.linalg.norm(y - x) / np.linalg.norm(x)
        return seconds

    if A.shape[0] < 4000 or solve_peers.forked(lambda: (signal.alarm(SPSOLVE_SECONDS), work())[1]) < 0.1:
        work()
    return figures[0], figures[1]


def real(options: argparse.Namespace) -> None:
    rows = []
    for path in sorted(options.folder.rglob("*.mtx*")):
        A = read_matrix(path)
        if not options.rows[0] <= A.shape[0] == A.shape[1] <= options.rows[1]:
            continue
        x = np.random.default_rng(SEED).random(A.shape[0])
        b = A @ x
        seconds, ours = quickest(partial(solve, A, b, time_limit=options.time_limit))
        row = {
            "matrix": f"{path.parent.name}/{path.name.partition('.')[0]}",
            "rows": A.shape[0],
            "seconds": seconds,
        }
        row |= {"method": ours.method, "converged": ours.converged, "accurate": ours.accurate}
        row |= {"estimate": ours.error, "error": np.linalg.norm(ours.x - x) / np.linalg.norm(x)}
        row["holds"] = np.linalg.norm(
            b - A.astype(np.result_type(A.dtype, np.longdouble)) @ ours.x
        ) <= 1.001e-8 * np.linalg.norm(b)
        if not System(A).structurally_singular:  # on which spsolve may crash
            row["spsolve"], row["spsolve_error"] = by_spsolve(A, b, x)
        rows.append(row)
    table = pd.DataFrame(rows).set_index("matrix")
    print(table.to_string(float_format="{:.2g}".format))
    print(f"Solved {table.converged.sum()} of {len(table)}; falsely {(table.converged & ~table.holds).sum()}")
    easy, accurate = table[table.spsolve_error <= 1e-6], table[table.accurate]
    print(f"Within 1e-4 where spsolve is within 1e-6: {(easy.error <= 1e-4).sum()} of {len(easy)}")
    print(f"Called accurate: {len(accurate)}; their worst error: {accurate.error.max():.1g}")
    print(
        "Estimate over error, 5th to 95th percentile:",
        *(accurate.estimate / accurate.error.clip(1e-16)).quantile([0.05, 0.5, 0.95]).round(1),
    )
    for large, part in table.dropna(subset="spsolve").groupby(lambda name: table.rows[name] >= 4000):
        print(
            f"{len(part)} {'large' if large else 'small'}: {mean(part.seconds / part.spsolve):.2f}× spsolve"
        )


def many(_: argparse.Namespace) -> None:
    ratios = []
    for kind, size in ((kind, size) for kind in FEW_KINDS for size in (2000, 20_000)):
        A = build(kind, size, seed=SEED)[0]
        sides = (A @ np.random.default_rng(SEED).random((A.shape[0], 100))).T.copy()
        seconds = []
        for set_up in (prepare, lambda A: splu(A.tocsc())):
            began = perf_counter()
            solver = set_up(A)
            for b in sides:
                solver.solve(b)
            seconds.append(perf_counter() - began)
        ratios.append(seconds[0] / seconds[1])
        print(f"{kind:14}{A.shape[0]:7,} rows: {seconds[0]:.3f} s, {ratios[-1]:.2f}× splu")
    print(f"Geometric mean {mean(ratios):.2f}×, worst {max(ratios):.2f}×")


def megabytes(A: csr_array, b: np.ndarray, method: str | None) -> float:
    """The growth of the peak resident size, here and in any child."""

    def work() -> float:
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        solve(A, b, method=method)
        peaks = (
            resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )
        return (max(peaks) - before) / 1024

    return solve_peers.forked(work)


def memory(_: argparse.Namespace) -> None:
    import ctypes

    for kind in (*FEW_KINDS, "stencil2d", "elasticity3d", "social"):
        A, b = build(kind, LARGER.get(kind, ROWS), seed=SEED)
        method = solve(A, b).method
        ctypes.CDLL(None).malloc_trim(0)  # or freed memory that is still resident would hide the growth
        chosen, alone = megabytes(A, b, None), megabytes(A, b, method)
        print(f"{kind:14}{chosen:6.0f} MB, {chosen / alone:.2f}× that of {method} alone")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=("peers", "real", "prepare", "memory"))
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--kkt", type=Path)
    parser.add_argument("--only", nargs="*", default=list(KINDS), choices=list(KINDS), metavar="KIND")
    parser.add_argument("--wheel-seconds", type=float, default=0, help="the least time for spsolve and PyAMG")
    parser.add_argument("--rows", type=int, nargs=2, default=(100, 10**9))
    parser.add_argument("--time-limit", type=float, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    import_module("perfatlas.solver.solving.methods.multigrid")
    solve([[2, 1], [1, 2]], [1, 1])
    {"peers": peers, "real": real, "prepare": many, "memory": memory}[options.what](options)


if __name__ == "__main__":
    main()
