"""The solver study's methods of measuring, and the code that decides the values of each."""

from perfatlas.core.caching.versions import Method

# What GMRES runs through, on a matrix with entries and a preconditioner of the paper's.
KRYLOV = (
    *(f"solver/krylov/{name}.py" for name in ("gmres", "names", "operands", "options", "runs", "setups")),
    "solver/krylov/native/**/*",
    *(
        f"!solver/krylov/native/{name}"
        for name in ("*/checks.*", "checks/*", "factors/cholesky.c", "fast/multigrid.*", "methods/*cg*.c")
    ),
)
# The fast path is none of the paper's 24.
FAST_PATH = ("fast/*", "gmres/auto.c", "gmres/basis.*", "gmres/gram.*")
FALSE_VERDICTS = (
    "On a few singular or ill-conditioned matrices, rounding hid part of the residual, "
    "so that GMRES reported too small a one and could falsely count as converged."
)

READING = Method(
    "matrix_reading",
    (
        "core/reading/compression.py",
        "solver/matrices/native/*",
        "solver/matrices/formats/*.py",
        *(f"!solver/matrices/formats/{name}.py" for name in ("columns", "solutions", "vectors")),
    ),
    first_key="0a68caf2b4ce",
)
GENERATING = Method("matrix_generating", ("solver/matrices/generators.py",), first_key="be85789d493d")
TIMING = Method(
    "timing",
    (
        *KRYLOV,
        *(f"!solver/krylov/native/{name}" for name in FAST_PATH),
        "solver/timing/*.py",
        *(f"!solver/timing/{name}.py" for name in ("kinds", "timings")),
    ),
    changes=(FALSE_VERDICTS,),
    first_key="87d76196fff0",
)
DESCRIBING = Method(
    "describing",
    (
        *KRYLOV,
        *(f"solver/selection/{name}.py" for name in ("descriptions", "images")),
        *(f"solver/models/{name}.py" for name in ("features", "probes")),
    ),
    changes=(FALSE_VERDICTS,),
    first_key="59e4df01c952",
)

BUILDING = Method("problem_building", ("solver/matrices/problems/*.py",))
CANDIDATE_TIMING = Method(
    "candidate_timing",
    (
        "solver/krylov/*.py",
        "solver/krylov/native/**/*",
        "solver/solving/**/*.py",
        "!solver/solving/advice.py",
        "solver/timing/test_systems.py",
        "solver/timing/stopping.py",
        *(
            f"solver/timing/candidates/{name}.py"
            for name in ("petsc_program", "runners", "schedule", "sweep")
        ),
    ),
)
FEATURING = Method(
    "featuring",
    (
        "solver/krylov/native/checks/*",
        *(f"solver/solving/{name}.py" for name in ("choice", "costs", "system")),
        *(f"solver/selection/{name}.py" for name in ("feature_sets", "images")),
    ),
)

METHODS = (READING, GENERATING, BUILDING, TIMING, CANDIDATE_TIMING, DESCRIBING, FEATURING)
