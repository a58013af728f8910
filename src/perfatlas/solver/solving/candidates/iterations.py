"""The iterations: when each is worth trying, and what it costs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from perfatlas.solver.krylov import names
from perfatlas.solver.solving.candidates.candidate import Candidate, Task, linear_seconds

if TYPE_CHECKING:
    from perfatlas.solver.solving.system import Need, System

# The lines in which they stand.
SIMPLE, MULTIGRID = "simple iterations", "multigrid"
# The speed that each further thread adds, as a share of the first one's.
THREAD_GAIN = 0.6
# Beyond this many entries a row, incomplete Cholesky saves too few iterations over SSOR for its dearer steps.
LONG_ROW = 10
LAST_RESORT_ITERATIONS = 3000
TRUE_NORM = "-ksp_norm_type unpreconditioned"
RIGHT = f"-ksp_pc_side right {TRUE_NORM}"


@dataclass(frozen=True)
class Method:
    step: tuple[float, float]
    """Nanoseconds for each row and each entry, of one iteration without its preconditioner."""
    iterations: float
    """Over those of conjugate gradients."""
    petsc: str
    applications: int = 1


@dataclass(frozen=True)
class Preconditioner:
    step: tuple[float, float]
    set_up: tuple[float, float]
    """Nanoseconds for each row and each entry, like `step`."""
    share: float = 1
    """Its iterations over Jacobi's."""
    iterations: float | None = None
    """Instead of that, if the size of the matrix matters little."""
    petsc: str | None = None
    """PETSc has neither DILU nor this ILUT. Its ILU and ICC work within a rank, so each rank gets a block."""
    threaded: bool = False
    needs: tuple["Need", ...] = ("diagonal",)
    builder: str = "krylov.native"


METHODS = {
    "cg": Method((1.5, 0.4), 1, f"-ksp_type cg {TRUE_NORM}"),
    "bicgstab": Method((4, 0.8), 0.6, f"-ksp_type bcgs {RIGHT}", applications=2),
    "gmres": Method((8, 0.4), 2, f"-ksp_type gmres -ksp_gmres_restart 30 {RIGHT}"),
    "gmres100": Method((25, 0.4), 2, f"-ksp_type gmres -ksp_gmres_restart 100 {RIGHT}"),
}
PRECONDITIONERS = {
    "none": Preconditioner((0, 0), (0, 3), petsc="-pc_type none", threaded=True, needs=()),
    "jacobi": Preconditioner((0.5, 0), (5, 5), petsc="-pc_type jacobi", threaded=True),
    "ssor": Preconditioner((2, 0.3), (10, 8), 0.36, petsc="-pc_type sor -pc_sor_local_symmetric"),
    "dilu": Preconditioner((2, 0.6), (10, 12), 0.36),
    "ic0": Preconditioner((2, 0.6), (20, 20), 0.36, petsc="-pc_type bjacobi -sub_pc_type icc"),
    "ilu0": Preconditioner((2, 0.6), (20, 20), 0.36, petsc="-pc_type bjacobi -sub_pc_type ilu"),
    "ilut": Preconditioner((8, 0), (150, 40), 0.15, needs=()),
    "ilutp": Preconditioner((30, 10), (2000, 1500), iterations=30, needs=(), builder="superlu.incomplete_lu"),
    "amg": Preconditioner(
        (10, 4),
        (200, 120),
        iterations=14,
        petsc="-pc_type hypre -pc_hypre_type boomeramg",
        needs=("diagonal", "real"),
        builder="multigrid.classical",
    ),
    "aggregation": Preconditioner(
        (8, 2),
        (700, 80),
        iterations=25,
        petsc="-pc_type gamg",
        needs=("diagonal", "real"),
        builder="multigrid.aggregation",
    ),
}


def step_seconds(system: "System", candidate: Candidate, threads: int = 1) -> float:
    """Give the time of one iteration. A direct method that iterates counts as a pivoting ILU."""
    if candidate.direct:
        return linear_seconds(system, PRECONDITIONERS["ilutp"].step)
    method, preconditioner = METHODS[candidate.method], PRECONDITIONERS[candidate.preconditioner]
    speed = 1 + THREAD_GAIN * (threads - 1)
    preconditioning = method.applications * linear_seconds(system, preconditioner.step)
    if preconditioner.threaded:
        preconditioning /= speed
    return linear_seconds(system, method.step) / speed + preconditioning


def expected_iterations(system: "System", candidate: Candidate) -> float:
    """Guess the iterations, with those of the solve that estimates the error.

    News must cross the matrix's graph, unless rows that do not sum to zero damp it on the way.
    """
    preconditioner = PRECONDITIONERS[candidate.preconditioner]
    if preconditioner.iterations:
        is_even = system.regular and not system.uneven
        return preconditioner.iterations * (1 if system.symmetric else 2) * (1 if is_even else 1.6)
    damping = system.damping
    jacobi = min(30 + 3.2 * system.depth, 25 / math.sqrt(damping) if damping > 0.03 else math.inf)
    if not system.like_diffusion and damping <= 0.03:
        jacobi *= 3  # coupled unknowns or higher derivatives
    if system.oscillatory:
        jacobi *= 2
    return jacobi * preconditioner.share * METHODS[candidate.method].iterations


def _seconds_for(candidate: Candidate, task: Task, iterations: float) -> float:
    system = task.system.realified
    set_up = linear_seconds(system, PRECONDITIONERS[candidate.preconditioner].set_up)
    return set_up + task.solves * iterations * step_seconds(system, candidate, task.threads)


def _seconds(candidate: Candidate, task: Task) -> float:
    return _seconds_for(candidate, task, expected_iterations(task.system, candidate))


def last_resort_seconds(candidate: Candidate, task: Task) -> float:
    """Give the time to allow an iteration once those that suited the matrix have failed."""
    iterations = PRECONDITIONERS[candidate.preconditioner].iterations or LAST_RESORT_ITERATIONS
    return _seconds_for(candidate, task, iterations)


def _never(system: "System") -> bool:
    return False


def _has_long_rows(system: "System") -> bool:
    return system.entries > LONG_ROW * system.rows


def _is_plane_flow(system: "System") -> bool:
    return not system.symmetric and system.flat and system.mesh_like


def _is_other_flow(system: "System") -> bool:
    return not system.symmetric and not _is_plane_flow(system)


def _suits_multigrid(system: "System") -> bool:
    return system.like_diffusion and not system.oscillatory


def _iteration(name: str, suits: Callable[["System"], bool] = _never, **facts: Any) -> Candidate:
    method, _, preconditioner = name.partition("/")[0].partition("+")
    own = PRECONDITIONERS[preconditioner]
    needs: tuple[Need, ...] = ("definite", *own.needs) if method == "cg" else own.needs
    petsc = own.petsc and f"{METHODS[method].petsc} {own.petsc}"
    facts = {"line": SIMPLE, "petsc": petsc, "petsc_general": petsc and petsc.replace("icc", "ilu")} | facts
    return Candidate(name, own.builder, _seconds, needs, suits, **facts)


def _multigrid(name: str, suits: Callable[["System"], bool]) -> Candidate:
    return _iteration(
        name, lambda system: _suits_multigrid(system) and suits(system), line=MULTIGRID, scales=True
    )


CANDIDATES = [
    _iteration("cg+jacobi", lambda system: True, scales=True),
    _iteration("cg+ssor", _has_long_rows, scales=True),
    _iteration("cg+ic0", lambda system: not _has_long_rows(system), scales=True),
    _iteration("bicgstab+jacobi", _is_other_flow, scales=True),
    _iteration("bicgstab+ilu0", _is_other_flow, scales=True),
    _iteration("bicgstab+ilut", _is_plane_flow, scales=True),
    *(_iteration(f"gmres+{name}", scales=name == "ilu0") for name in names.PRECONDITIONERS),
    # None of our preconditioners suits a symmetric saddle point.
    _iteration("gmres100+ilu0", lambda system: not system.symmetric or system.one_signed, place=1),
    _iteration("gmres100+ilut"),
    _iteration("gmres+ilutp", libraries=("scipy",), runs_away=True),
    _multigrid("cg+amg", lambda system: system.flat),
    _multigrid("cg+aggregation", lambda system: not system.flat),
    _multigrid("gmres+amg", lambda system: not system.symmetric and system.mesh_like),
]
LAST_RESORTS = ("cg+ic0", "gmres100+ilut", "gmres+ilutp", "gmres+none", "gmres+jacobi", "gmres+ssor")
"""They are tried in this order, whether they suit the matrix or not."""

PAPER = [
    _iteration(f"gmres+{name}/{kernel}") for name in names.PRECONDITIONERS for kernel in names.SPMV_KERNELS
]
MATRIX_FREE = {name: _iteration(f"{name}+none") for name in METHODS}
"""The iterations that need only products with A, and that take a user's preconditioner."""
