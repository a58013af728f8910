"""The solver study's methods of measuring, and the code that decides the values of each."""

from perfatlas.core.versions import Method

KRYLOV = ("solver/krylov/*.py", "solver/krylov/native/*")

READING = Method(
    "matrix_reading",
    (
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
        "!solver/krylov/native/auto*",  # the fast path is none of the paper's 24
        "solver/sweep/*.py",
        *(f"!solver/sweep/{name}.py" for name in ("imported", "timings")),
    ),
    first_key="87d76196fff0",
)
DESCRIBING = Method(
    "describing",
    (*KRYLOV, *(f"solver/selection/{name}.py" for name in ("descriptions", "features", "images", "probes"))),
    first_key="59e4df01c952",
)

METHODS = (READING, GENERATING, TIMING, DESCRIBING)
