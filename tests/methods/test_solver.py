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
from perfatlas.solver.selection.images import IMAGES
from perfatlas.solver.solving.candidates import CANDIDATES, OURS, PAPER
from perfatlas.solver.timing.protocol import Protocol
from perfatlas.solver.timing.records import Timing
from perfatlas.solver.timing.runners.candidates import CandidateRunner
from perfatlas.solver.timing.runners.gmres import GmresRunner
from perfatlas.solver.timing.strategies.paper import PapersOrder
from perfatlas.solver.timing.strategies.rounds import Runs
from perfatlas.solver.timing.table import timing_frame, timing_row
from perfatlas.solver.timing.test_systems import with_solution
from tests.methods.known import check
from tests.methods.solver_values import (
    BUILDING,
    CANDIDATE_TIMING,
    DESCRIBING,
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


def in_papers_order(run, protocol):
    strategy, runs = PapersOrder(PAPER, protocol), Runs()
    list(strategy.remaining_runs(run, runs))
    return timing_frame(timing_row("m", each, {}) for each in strategy.timings(runs))


def swept(A, protocol=PROTOCOL, kind="ones"):
    return in_papers_order(GmresRunner(with_solution(A, kind), protocol).run, protocol)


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
    found |= {name: each.query(compared)["ending"].tolist() for name, each in verdicts.items()}
    inconsistent = replace(with_solution(sparse.csr_array([[-6.0, -3], [-4, -2]])), b=np.full(2, 2.0), x=None)
    trials = in_papers_order(GmresRunner(inconsistent, PROTOCOL).run, PROTOCOL)
    return found | {
        "an inconsistent system converges": trials["converged"].any(),
        "log residual": float(np.log10(rows["residual"].iloc[0])),
        "log error": float(np.log10(rows["forward_error"].iloc[0])),
    }


def reported_seconds():
    """Summarise runs of made-up lengths, the first of which only warms up."""

    def run(name, _):
        lengths = pending.setdefault(name, [9.0, 1.0, 7.0, 2.0])
        return Timing(name, "converged", seconds=0.5 + lengths.pop(0), setup_seconds=0.5)

    pending, protocol = {}, replace(PROTOCOL, repeats=3, repeat_seconds=100)
    return in_papers_order(run, protocol).loc[0, ["seconds", "setup_seconds", "spread", "repeats"]].tolist()


def timed_share():
    """Find the share of a solve's real duration that is reported, in the least disturbed of five tries."""
    runner, shares = GmresRunner(with_solution(grid(100)), replace(PROTOCOL, max_restarts=20)), []
    for _ in range(5):
        start = time.perf_counter()
        seconds = runner.run("gmres+ilu0/rows", np.inf).seconds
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


def candidates_timed():
    """Time the installed candidates on a definite matrix, and on one that is not symmetric."""
    found = {name: [] for name in (*OURS, "solve") if name == "solve" or CANDIDATES[name].installed}
    for A in (grid(wind=0.0), grid()):
        runner = CandidateRunner(with_solution(A), PROTOCOL, {}, cpus=())
        for name, outcomes in found.items():
            each = runner.passed_over(name) or runner.run(name, PROTOCOL.time_limit)
            is_accurate = each.status == "converged" and each.residual <= 1e-8 and each.forward_error < 1e-6
            # A library's iterations change with its releases.
            is_counted = "+" in name and CANDIDATES[name].library is None
            outcomes.append((each.iterations if is_counted else "accurate") if is_accurate else each.status)
    return found


def test_candidate_timing():
    check(versions.CANDIDATE_TIMING, CANDIDATE_TIMING, candidates_timed(), whole=False)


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
    odd, plain = describe(uneven(), 32), describe(grid(), 32)
    probes = {name: [plain[f"{name}_{value}"] for value in PROBE_VALUES] for name in PRECONDITIONERS}
    images = {f"image {image}": brightness(images_of(pd.DataFrame([odd]), image)[0]) for image in IMAGES}
    usable = {"usable with a zero on the diagonal": [odd[f"{name}_usable"] for name in PRECONDITIONERS]}
    pattern = {"blocks of the pattern": int(pattern_of(pd.Series(odd)).sum())}
    definite = describe(grid(wind=0.0), 32)
    symmetry = {
        "a symmetric grid": [definite[name] for name in ("symmetric", "definite", "pattern_symmetry")]
    }
    return {name: odd[name] for name in FEATURES} | symmetry | probes | images | usable | pattern


def test_describing():
    check(versions.DESCRIBING, DESCRIBING, described())
