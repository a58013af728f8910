"""The one table of methods that can solve a system. Planning reads it, so it imports no numerical library."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from perfatlas.solver.krylov.names import PRECONDITIONERS, SPMV_KERNELS
from perfatlas.solver.solving.libraries.installed import is_installed

if TYPE_CHECKING:
    from perfatlas.solver.solving.outcome import Solver
    from perfatlas.solver.solving.system import Need, System


# Why a matrix that lacks the property, which is an attribute of System, rules a candidate out.
NEEDS: dict["Need", str] = {
    "diagonal": "the diagonal holds a zero",
    "symmetric": "the matrix is not symmetric",
    "definite": "the matrix is not symmetric and definite",
    "real": "the matrix is complex",
}


@dataclass(frozen=True)
class Candidate:
    name: str
    """For an iteration, METHOD+PRECONDITIONER; the paper's 24 add /KERNEL."""
    builder: str
    """The `module.function` of methods/ that sets it up, given a System, the candidate and its options."""
    needs: tuple["Need", ...] = ()
    library: str | None = None
    """The package that does the work, if it is not ours."""
    petsc: str | None = None
    """The options of the nearest method in PETSc that runs on any number of ranks, without the tolerance."""
    scales: bool = False
    """Whether it is worth trying beyond 10⁵ rows."""

    @property
    def direct(self) -> bool:
        return "+" not in self.name

    @property
    def method(self) -> str:
        return self.name.partition("+")[0]

    @property
    def preconditioner(self) -> str:
        return self.name.partition("+")[2].partition("/")[0]

    @property
    def spmv(self) -> str:
        return self.name.partition("/")[2] or "auto"

    @property
    def installed(self) -> bool:
        return self.library is None or is_installed(self.library)

    def obstacle(self, system: "System") -> str:
        """Why it cannot solve this system; empty if it may."""
        if not self.installed:
            return f"{self.library} is not installed"
        return next((NEEDS[need] for need in self.needs if not system.has(need)), "")

    def applies(self, system: "System") -> bool:
        return not self.obstacle(system)

    def load(self) -> Any:
        """The builder, with its library imported."""
        module, function = self.builder.split(".")
        return getattr(_methods(module), function)

    def set_up(self, system: "System", **options: Any) -> "Solver":
        return self.load()(system, self, **options)


@cache
def _methods(module: str) -> Any:
    return import_module(f"perfatlas.solver.solving.methods.{module}")


_TRUE_NORM = "-ksp_norm_type unpreconditioned"
_PETSC_METHODS = {
    "cg": f"-ksp_type cg {_TRUE_NORM}",
    "bicgstab": f"-ksp_type bcgs -ksp_pc_side right {_TRUE_NORM}",
    "gmres": f"-ksp_type gmres -ksp_gmres_restart 30 -ksp_pc_side right {_TRUE_NORM}",
    "gmres100": f"-ksp_type gmres -ksp_gmres_restart 100 -ksp_pc_side right {_TRUE_NORM}",
}
# PETSc has neither DILU nor this ILUT. Its ILU and ICC work within a rank, so each rank gets a block.
_PETSC_PRECONDITIONERS = {
    "none": "-pc_type none",
    "jacobi": "-pc_type jacobi",
    "ssor": "-pc_type sor -pc_sor_local_symmetric",
    "ilu0": "-pc_type bjacobi -sub_pc_type ilu",
    "ic0": "-pc_type bjacobi -sub_pc_type icc",
    "amg": "-pc_type hypre -pc_hypre_type boomeramg",
    "aggregation": "-pc_type gamg",
}
# CHOLMOD, UMFPACK and SuperLU run on one rank only.
_PETSC_CHOLESKY = "-ksp_type preonly -pc_type cholesky -pc_factor_mat_solver_type mumps"
_PETSC_LU = "-ksp_type preonly -pc_type lu -pc_factor_mat_solver_type mumps"


def _iteration(
    name: str, builder: str = "krylov.native", library: str | None = None, scales: bool = False
) -> Candidate:
    method, _, preconditioner = name.partition("/")[0].partition("+")
    needs: list[Need] = ["definite"] if method == "cg" else []
    if preconditioner not in ("none", "ilut", "ilutp"):
        needs.append("diagonal")
    if builder.startswith("multigrid."):
        needs.append("real")
    options = _PETSC_PRECONDITIONERS.get(preconditioner)
    petsc = options and f"{_PETSC_METHODS[method]} {options}"
    return Candidate(name, builder, tuple(needs), library, petsc, scales)


_PAPER = [_iteration(f"gmres+{name}/{kernel}") for name in PRECONDITIONERS for kernel in SPMV_KERNELS]
_OURS = [
    Candidate("cholmod", "direct.cholmod", ("definite",), "cvxopt", _PETSC_CHOLESKY, scales=True),
    Candidate("ldl", "direct.ldl", ("symmetric",), "cvxopt", _PETSC_CHOLESKY, scales=True),
    Candidate("umfpack", "direct.umfpack", (), "cvxopt", _PETSC_LU, scales=True),
    Candidate("lu", "direct.lu", (), "scipy", _PETSC_LU),
    Candidate("symmetric_lu", "direct.symmetric_lu", (), "scipy", _PETSC_LU),
    Candidate("scaled_lu", "direct.scaled_lu", (), "scipy", _PETSC_LU),
    Candidate("regularised_lu", "direct.regularised_lu", (), "scipy"),
    *(_iteration(f"cg+{name}", scales=True) for name in ("jacobi", "ssor", "ic0")),
    *(_iteration(f"bicgstab+{name}", scales=True) for name in ("jacobi", "ilu0", "ilut")),
    *(_iteration(f"gmres+{name}", scales=name == "ilu0") for name in PRECONDITIONERS),
    *(_iteration(f"gmres100+{name}") for name in ("ilu0", "ilut")),
    _iteration("gmres+ilutp", "direct.incomplete_lu", "scipy"),
    _iteration("cg+amg", "multigrid.classical", scales=True),
    _iteration("cg+aggregation", "multigrid.aggregation", scales=True),
    _iteration("gmres+amg", "multigrid.classical", scales=True),
]

CANDIDATES = {candidate.name: candidate for candidate in (*_PAPER, *_OURS)}
PAPER = tuple(candidate.name for candidate in _PAPER)
"""The paper's 24, a fixed subset."""
OURS = tuple(candidate.name for candidate in _OURS)
"""Those among which `solve` chooses."""

MATRIX_FREE = {name: _iteration(f"{name}+none") for name in ("cg", "bicgstab", "gmres", "gmres100")}
"""The iterations that need only products with A, and that take a user's preconditioner."""
