"""Known values of the solver study's methods. See known.py."""

import gzip
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

from perfatlas.solver import versions
from perfatlas.solver.krylov.names import PRECONDITIONERS
from perfatlas.solver.matrices import generators, problems
from perfatlas.solver.matrices.formats import read_matrix
from perfatlas.solver.models.features import FEATURES
from perfatlas.solver.models.probes import PROBE_VALUES
from perfatlas.solver.selection.descriptions import describe, images_of, pattern_of
from perfatlas.solver.selection.feature_sets import feature_row
from perfatlas.solver.solving.candidates import CANDIDATES, OURS
from perfatlas.solver.timing.attempts import Bench
from perfatlas.solver.timing.candidates.schedule import Measured
from perfatlas.solver.timing.candidates.sweep import sweep_candidates
from perfatlas.solver.timing.journal import Journal
from perfatlas.solver.timing.kinds import OUR_FEATURES
from perfatlas.solver.timing.protocol import Protocol, Trial
from perfatlas.solver.timing.schedule import remaining_runs
from perfatlas.solver.timing.summary import summarise
from perfatlas.solver.timing.test_systems import with_solution
from tests.methods.known import check
from tests.methods.solver_values import (
    BUILDING,
    CANDIDATE_TIMING,
    DESCRIBING,
    FEATURING,
    GENERATING,
    READING,
    TIMING,
)
from tests.solver import textbook
from tests.solver.formats.test_matrices import BOEING, write_tar, written

PROTOCOL = Protocol(
    restart=10,
    rtol=1e-8,
    threads=1,
    max_restarts=100,
    time_limit=600,
    stopping="exhaustive",
    repeats=1,
    repeat_seconds=1,
)


def grid(side=14, wind=0.3):
    """Build a five-point stencil with rows and columns scaled alike. Without wind it is definite."""
    scales = sparse.diags_array(1 + np.arange(side * side) % 7 / 4)
    return sparse.csr_array(scales @ textbook.stencil(side, wind=wind) @ scales)


def wave(length, frequency):
    return np.cos(frequency * np.arange(length))


def imprint(A):
    """Condense a matrix into its rows, its norm, and a sum that notices where each entry lies."""
    rows, columns = A.shape
    return [rows, float(sparse.linalg.norm(A)), float(wave(rows, 1) @ (A @ (2 + wave(columns, 0.7))))]


def petsc_bytes(A):
    integers = np.array([1211216, *A.shape, A.nnz, *np.diff(A.indptr), *A.indices], ">i4")
    return integers.tobytes() + A.data.astype(">f8").tobytes()


def matrix_files():
    A, entries = grid(), grid().tocoo()
    market = written(scipy.io.mmwrite, A)
    triplets = zip(entries.row + 1, entries.col + 1, entries.data, strict=True)
    return {
        "Matrix Market": market,
        "its array form": written(scipy.io.mmwrite, A.toarray()),
        "an archive": gzip.compress(written(write_tar, {"a/a.mtx": market})),
        "MATLAB": written(scipy.io.savemat, {"A": A.tocsc()}),
        "NumPy": written(sparse.save_npz, A),
        "PETSc": petsc_bytes(A),
        "triplets": "".join(f"{row} {column} {value}\n" for row, column, value in triplets).encode(),
        "one triangle": written(scipy.io.mmwrite, grid(wind=0.0), symmetry="symmetric"),
        "a skew triangle": written(scipy.io.mmwrite, A - A.T, symmetry="skew-symmetric"),
        "a pattern": written(scipy.io.mmwrite, A, field="pattern"),
    }


def test_matrix_reading(tmp_path):
    def read(content):
        (tmp_path / "matrix").write_bytes(content)
        return read_matrix(tmp_path / "matrix")

    found = {name: imprint(read(content)) for name, content in matrix_files().items()}
    found["Harwell-Boeing"] = read(BOEING).toarray().ravel().tolist()
    check(versions.READING, READING, found)


def test_matrix_file_reading(tmp_path):
    files = {"value first": b'value,row,col\n"4,5",1,1\n3,2,2\n', "dense": b"4.5 0\n0 3\n"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    found = {name: read_matrix(tmp_path / name).toarray().ravel().tolist() for name in files}
    check(versions.FILE_READING, {2: {"value first": [4.5, 0, 0, 3], "dense": [4.5, 0, 0, 3]}}, found)


def generated():
    return {family: imprint(generators.generate(family, 2, 1, 400)) for family in generators.FAMILIES}


def test_matrix_generating():
    check(versions.GENERATING, GENERATING, generated())


def built():
    systems = {kind: problems.build(kind, 300, 1) for kind in problems.KINDS}
    return {kind: [*imprint(A), float(b @ (2 + wave(len(b), 1)))] for kind, (A, b) in systems.items()}


def test_problem_building():
    check(versions.BUILDING, BUILDING, built())


def swept(A, protocol=PROTOCOL, kind="ones"):
    bench = Bench(with_solution(A, kind), protocol)
    return pd.DataFrame(summarise(list(remaining_runs(bench.attempt, protocol, ()))))


def iterations_and_verdicts():
    rows = swept(grid())
    found = {name: own["iterations"].tolist() for name, own in rows.groupby("preconditioner", sort=False)}
    # GMRES(10) makes no progress on a cyclic shift of 50 rows, and its diagonal is zero.
    shift = sparse.csr_array(np.roll(np.eye(50), 1, axis=0))
    verdicts = {
        "a grid": rows,
        "a grid, in one cycle": swept(grid(), replace(PROTOCOL, max_restarts=1)),
        "a shift": swept(shift, kind="random"),
        "a shift, stopped early": swept(shift, replace(PROTOCOL, stopping="early"), "random"),
    }
    # ILUT replaces the shift's zero pivots by tiny ones, and rounding then decides how it fails.
    compared = "spmv == 'balanced' and preconditioner != 'ilut'"
    found |= {name: each.query(compared)["status"].tolist() for name, each in verdicts.items()}
    inconsistent = replace(with_solution(sparse.csr_array([[-6.0, -3], [-4, -2]])), b=np.full(2, 2.0), x=None)
    trials = remaining_runs(Bench(inconsistent, PROTOCOL).attempt, PROTOCOL, ())
    return found | {
        "an inconsistent system converges": any(trial.converged for trial in trials),
        "log residual": float(np.log10(rows["residual"].iloc[0])),
        "log error": float(np.log10(rows["forward_error"].iloc[0])),
    }


def reported_seconds():
    """Summarise runs of made-up lengths, the first of which only warms up."""

    def attempt(preconditioner, spmv, _):
        lengths = pending.setdefault((preconditioner, spmv), [9.0, 1.0, 7.0, 2.0])
        return Trial(preconditioner, spmv, "converged", 0.5, lengths.pop(0))

    pending, protocol = {}, replace(PROTOCOL, repeats=3, repeat_seconds=100)
    row = summarise(list(remaining_runs(attempt, protocol, ())))[0]
    return [row[key] for key in ("seconds", "setup_seconds", "spread", "repeats")]


def timed_share():
    """Find the share of a solve's real duration that is reported, in the least disturbed of five tries."""
    bench, shares = Bench(with_solution(grid(100)), replace(PROTOCOL, max_restarts=20)), []
    for _ in range(5):
        start = time.perf_counter()
        seconds = bench.attempt("ilu0", "rows", None).seconds
        shares.append(seconds / (time.perf_counter() - start))
    return max(shares)


def test_timing():
    seconds = {"seconds, set-up, spread and repeats": reported_seconds(), "timed share": timed_share()}
    check(versions.TIMING, TIMING, iterations_and_verdicts() | seconds)


def test_textbook_gmres_takes_the_known_iterations():
    A, known = grid(), TIMING[versions.TIMING.version]
    b = A @ np.ones(A.shape[0])
    for name in PRECONDITIONERS:
        M, steps = textbook.preconditioner_matrix(A, name), known[name].expected[0]
        before, after = (textbook.gmres_iterate(A, b, M, count, 10) for count in (steps - 1, steps))
        assert textbook.true_residual(A, b, before) > 1e-8 >= textbook.true_residual(A, b, after), name


def candidates_timed(folder):
    """Time the installed candidates on a definite matrix, and on one that is not symmetric."""
    codes = {name: "" for name in OURS if CANDIDATES[name].installed}
    found = {name: [] for name in codes}
    for number, A in enumerate([grid(wind=0.0), grid()]):
        journal = Journal(folder / f"{number}.parquet", "any", Measured)
        for each in sweep_candidates(with_solution(A), codes, PROTOCOL, [], journal, {}):
            is_accurate = each.status == "converged" and each.residual <= 1e-8 and each.forward_error < 1e-6
            # A library's iterations change with its releases.
            is_counted = CANDIDATES[each.candidate].library is None and not CANDIDATES[each.candidate].direct
            outcome = each.iterations if is_counted else "accurate"
            found[each.candidate].append(outcome if is_accurate else each.status)
    return found


def test_candidate_timing(tmp_path):
    check(versions.CANDIDATE_TIMING, CANDIDATE_TIMING, candidates_timed(tmp_path), whole=False)


def uneven():
    """Build a grid with a long row, zeros and both signs on the diagonal, so that no feature is trivial."""
    A = grid().tolil()
    A[5, ::3] = 0.02
    A[9, 9], A[40, 40] = 0, -6
    return sparse.csr_array(A)


def brightness(image):
    """Sum each channel, once plainly and once with weights that grow from the first pixel to the last."""
    pixels = image.reshape(-1, image.shape[-1]).astype(float)
    return [*pixels.sum(axis=0).tolist(), *(np.linspace(0, 1, len(pixels)) ** 2 @ pixels).tolist()]


def described():
    odd, plain = describe("odd", uneven(), 32), describe("plain", grid(), 32)
    probes = {name: [plain[f"{name}_{value}"] for value in PROBE_VALUES] for name in PRECONDITIONERS}
    images = {f"image {image}": brightness(images_of(pd.DataFrame([odd]), image)[0]) for image in (1, 2)}
    usable = {"usable with a zero on the diagonal": [odd[f"{name}_usable"] for name in PRECONDITIONERS]}
    pattern = {"blocks of the pattern": int(pattern_of(pd.Series(odd)).sum())}
    return {name: odd[name] for name in FEATURES} | probes | images | usable | pattern


def test_describing():
    check(versions.DESCRIBING, DESCRIBING, described())


def featured():
    row = feature_row(uneven(), OUR_FEATURES, 32)
    image = np.frombuffer(row.pop("image_2"), np.uint8).reshape(32, 32, 3)
    definite, large = (feature_row(A, OUR_FEATURES, 32) for A in (grid(wind=0.0), textbook.stencil(30, 3)))
    return {name: value for name, value in row.items() if not name.endswith(("_seconds", "_pick"))} | {
        "image 2": brightness(image),
        "a symmetric grid": [definite[name] for name in ("symmetric", "definite", "pattern_symmetry")],
        # Which factorisation they pick depends on the libraries that are installed.
        "the rules factorise": [CANDIDATES[each["rule_pick"]].direct for each in (row, definite, large)],
        "their iteration": large["rule_pick"],
    }


def test_featuring():
    check(versions.FEATURING, FEATURING, featured())
