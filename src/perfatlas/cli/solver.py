"""`perfatlas advise` and `perfatlas solve`."""

import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perfatlas.cli.output import JsonOption, check_outputs, emit_json, say
from perfatlas.core.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from perfatlas.solver import Choice, Solution

NOT_SOLVED_STATUS = 1
# The expected slowdown counts a failure as 100, so above this one it is likelier than not.
DOUBTFUL_SLOWDOWN = 10

commands = typer.Typer()

Matrix = Annotated[
    Path,
    typer.Argument(
        metavar="MATRIX", help="A Matrix Market, Harwell-Boeing, .mat or .npz file, or an archive."
    ),
]
RhsOption = Annotated[Path | None, typer.Option(metavar="FILE", help="The right-hand side; A·1 without it.")]
SelectorOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A selector.npz from your own run, in place of the shipped one."),
]


def _spinner(text: str) -> AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status(text)


def _read_square(path: Path) -> "csr_array":
    from perfatlas.solver import read_matrix
    from perfatlas.solver.krylov.operands import checked_matrix

    A = read_matrix(path)
    try:
        return checked_matrix(A)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _ranking_text(ranking: list["Choice"]) -> str:
    """A line for each preconditioner, with its best kernel."""
    firsts: dict[str, Choice] = {}
    for choice in ranking:
        firsts.setdefault(choice.preconditioner, choice)
    lines = [f"   {'preconditioner':<16}{'SpMV':<17}{'slowdown':>8}  probe"]
    for place, choice in enumerate(firsts.values(), 1):
        slowdown = f"{choice.slowdown:.1f}×" if choice.slowdown < float("inf") else "fails"
        lines.append(f"{place}  {choice.preconditioner:<16}{choice.spmv:<17}{slowdown:>8}  {choice.reason}")
    lines.append("\nSlowdown is the expected time over the fastest choice's; not converging counts 100×.")
    if ranking[0].slowdown > DOUBTFUL_SLOWDOWN:
        lines.append(
            "None of these is likely to converge. `perfatlas solve` goes on to factorisations that pivot."
        )
    for choice in firsts.values():
        if choice.petsc_options and choice.slowdown < float("inf"):
            lacking = "" if choice is ranking[0] else f" (it has no {ranking[0].preconditioner})"
            lines.append(f"PETSc options for {choice.preconditioner}{lacking}:\n  {choice.petsc_options}")
            break
    return "\n".join(lines)


@commands.command()
def advise(
    matrix: Matrix, rhs: RhsOption = None, selector: SelectorOption = None, json: JsonOption = None
) -> None:
    """Rank the 24 GMRES implementations for a matrix."""
    from perfatlas import solver
    from perfatlas.solver.matrices.formats import read_rhs

    check_outputs([json], matrix=matrix, rhs=rhs, selector=selector)
    A = _read_square(matrix)
    ranking = solver.advise(A, read_rhs(rhs, A.shape[0]) if rhs else None, selector=selector)
    zeros = int((A.diagonal() == 0).sum())
    say(f"{matrix}: {A.shape[0]:,} rows, {A.nnz:,} entries, {zeros:,} zeros on the diagonal\n", json)
    say(_ranking_text(ranking), json)
    emit_json({"ranking": [asdict(choice) for choice in ranking]}, json)


def _solution_text(solution: "Solution", seconds: float) -> str:
    figures = f"residual {solution.residual:.2g}, {solution.iterations:,} iterations, {seconds:.3g} s"
    if solution.converged:
        verdict = f"Solved by {solution.method}: {figures}."
    else:
        remedy = (
            "Raise --time-limit" if solution.status == "time_limit" else "Check the system, or loosen --rtol"
        )
        verdict = f"Not solved: {solution.reason}. The nearest was {solution.method}: {figures}. {remedy}."
    return "\n".join([*(f"  {attempt}" for attempt in solution.attempts), verdict])


@commands.command()
def solve(
    matrix: Matrix,
    rhs: RhsOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write x: .mtx, .npy, .npz, .mat, or else text."),
    ] = None,
    rtol: Annotated[float, typer.Option(min=0, help="The relative residual to reach.")] = 1e-8,
    time_limit: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="For all methods together.")
    ] = 60,
    threads: Annotated[int, typer.Option(min=1, help="The most threads for GMRES.")] = 1,
    selector: SelectorOption = None,
    json: JsonOption = None,
) -> None:
    """Solve A x = b by whichever method gets there. Exits with 1, and writes no x, if none does."""
    import numpy as np

    from perfatlas import solver
    from perfatlas.solver.matrices.formats import read_rhs
    from perfatlas.solver.matrices.formats.solutions import write_solution

    check_outputs([output, json], matrix=matrix, rhs=rhs, selector=selector)
    with _spinner(f"Solving, for at most {time_limit:g} s"):
        A = _read_square(matrix)
        b = read_rhs(rhs, A.shape[0]) if rhs else A @ np.ones(A.shape[0])
        if not np.isfinite(b).all():
            raise InputError(f"{matrix}: A·1 overflows. Give a right-hand side with --rhs.")
        solution = solver.solve(A, b, rtol=rtol, threads=threads, time_limit=time_limit, selector=selector)
    if not b.any():
        say(f"{'The right-hand side' if rhs else 'A·1'} is zero, so x = 0.", json)
    seconds = solution.setup_seconds + solution.solve_seconds
    say(_solution_text(solution, seconds), json)
    if output and solution.converged:
        write_solution(output, solution.x)
    keys = ("converged", "residual", "method", "status", "iterations", "attempts")
    emit_json({key: getattr(solution, key) for key in keys} | {"seconds": seconds}, json)
    if not solution.converged:
        raise typer.Exit(NOT_SOLVED_STATUS)
