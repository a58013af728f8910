"""The import rules, and the names that are kept for good."""

import ast
import importlib
import inspect
import subprocess
import sys
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

import pytest

from perfatlas.core.folders import PACKAGE, workflow_folder

STUDIES = {"locality", "solver", "power"}
MAY_IMPORT = {
    "core": set(),
    "workloads": {"core"},
    "locality": {"core", "workloads"},
    "solver": {"core"},
    "power": {"core", "workloads"},
    "workflow": {"core", *STUDIES},
    "report": {"core", "workflow"},
    "cli": {"core", "report", "workloads", "workflow", *STUDIES},
}
# The parts of each study, lowest first. A part imports only from the groups before its own.
STUDY_LAYERS = {
    "locality": ["engine", "formats methods", "tracers", "shipped", "study", "paper"],
    "solver": ["matrices krylov", "models", "solving", "timing", "selection", "study", "paper"],
    "power": ["onboard", "data shipped", "campaign", "models", "study", "paper"],
}
RESULT_FIELDS = "x, converged, iterations, residual, status, reason='', setup_seconds=0.0, solve_seconds=0.0"
SHORT_RECURRENCE = (
    "(A, b, *, preconditioner='none', rtol=1e-08, max_iterations=30000, threads=1, x0=None, time_limit=None)"
)
SOLVE_OPTIONS = "restart=30, rtol=1e-08, threads=1, time_limit=60.0, selector=None"
METHOD_OPTIONS = "method=None, preconditioner=None, max_error=0.0001, nullspace=None, near_nullspace=None"
NEVER_CALLED = "a class that users receive, and do not make"
# Names and parameters may be added here, but never changed or removed.
PUBLIC = {
    "locality": {
        "reuse_distances": "(keys)",
        "reuse_histogram": "(keys)",
        "Histogram": "(cold, distances, counts, exact=True)",
        "Profiler": "(line_size=64, only=False, *, levels=())",
        "pick_representatives": "(table, count, *, weights=None, seed=0)",
        "read_profile": "(path)",
        "region": "()",
    },
    "solver": {
        "read_matrix": "(path, *, layout=None, symmetry=None, scalar=None)",
        "gmres": "(A, b, *, preconditioner='none', spmv='auto', restart=30, rtol=1e-08, max_restarts=1000, "
        "threads=1, x0=None, time_limit=None)",
        "cg": SHORT_RECURRENCE,
        "bicgstab": SHORT_RECURRENCE,
        "advise": "(A, b=None, *, selector=None, among=None)",
        "solve": f"(A, b, *, {SOLVE_OPTIONS}, x0=None, {METHOD_OPTIONS})",
        "prepare": f"(A, *, {SOLVE_OPTIONS}, {METHOD_OPTIONS})",
        "spsolve": "(A, b, permc_spec=None, use_umfpack=True)",
        "GmresResult": f"({RESULT_FIELDS}, *, history=<factory>)",
        "Solution": f"({RESULT_FIELDS}, method='', attempts=(), error=inf, accurate=False, "
        "*, history=<factory>, nullity=0)",
        "Choice": "(preconditioner, spmv, slowdown, reason, petsc_options, method='')",
        "Prepared": NEVER_CALLED,
        "AccuracyWarning": NEVER_CALLED,
    },
    "power": {
        "read_perf": "(path)",
        "read_meter_log": "(path, *, time_column=None, watts_column=None, time_unit=None, watts_unit=None, "
        "timezone=None)",
        "read_runs": "(path, **settings)",
        "fit": "(path, *, model='recommended', interval_level=0.9, seed=0, max_events=None, **settings)",
        "load_model": "(path)",
        "track": "(model=None, *, meter=None, meter_command=None, field=None, device=None, channel=None, "
        "shunt_ohms=None, meter_interval=None, scale=None, offset_watts=None, idle_watts=None, repeats=1, "
        "interval=1.0, series=None, prometheus=None, json=None, quiet=True, models=None, board=None, "
        "frequency_ghz=None, threads=None, volts=None, utilisation=None, event=(), perf='perf')",
    },
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py")))
def test_a_layer_imports_only_those_below_it(layer):
    allowed = MAY_IMPORT[layer] | {layer, "__version__", "SNAKEFILE"}
    for path in (PACKAGE / layer).rglob("*.py"):
        names = [name.split(".") for name in imports_of(path)]
        assert {name[1] for name in names if name[0] == "perfatlas"} <= allowed, path
        may_know_snakemake = path.parent in (PACKAGE / "workflow/snakefile", PACKAGE / "cli/run")
        assert may_know_snakemake or not [name for name in names if name[0].startswith("snakemake")], path


def import_graph(package):
    """Map each module to those of the package that it imports, in functions and for type checking too."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in [*package.rglob("*.py"), *package.rglob("*.pyi")]
    }
    graph = {}
    for module, path in paths.items():
        folder = ".".join(path.parent.relative_to(package.parent).parts)
        imported = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), folder)
                names = [f"{base}.{alias.name}" for alias in node.names]
                imported |= {name if name in paths else base for name in names}
        graph[module] = (imported & paths.keys()) - {module}
    return graph


def sibling_graph(graph):
    """Replace each import by one between the two entries of the innermost folder that holds both ends."""
    siblings = defaultdict(set)
    for module, imported in graph.items():
        for other in imported:
            ours, theirs = module.split("."), other.split(".")
            for depth in range(1, min(len(ours), len(theirs)) + 1):
                if ours[:depth] != theirs[:depth]:
                    siblings[".".join(ours[:depth])].add(".".join(theirs[:depth]))
                    break
    return siblings


def find_ring(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_imports_form_no_ring():
    graph = import_graph(PACKAGE)
    assert find_ring(graph) == []
    assert find_ring(sibling_graph(graph)) == []


def test_a_ring_between_folders_is_found_though_their_modules_form_none(tmp_path):
    sources = {
        "low/a.py": "def f():\n    from ..high import b\n",
        "low/c.py": "",
        "high/b.py": "",
        "high/d.py": "import toy.low.c\n",
    }
    for name, text in sources.items():
        (tmp_path / "toy" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "toy" / name).write_text(text)
    graph = import_graph(tmp_path / "toy")
    assert find_ring(graph) == []
    assert set(find_ring(sibling_graph(graph))) == {"toy.low", "toy.high"}


@pytest.mark.parametrize("study", sorted(STUDIES))
def test_a_part_of_a_study_imports_only_those_below_it(study):
    heights = {
        f"perfatlas.{study}.{part}": height
        for height, group in enumerate(STUDY_LAYERS[study])
        for part in group.split()
    }
    graph = sibling_graph(import_graph(PACKAGE))
    for part, height in heights.items():
        assert [other for other in graph[part] if heights.get(other, -1) >= height] == [], part


def test_the_board_needs_only_the_standard_library():
    files = list((PACKAGE / "power" / "onboard").rglob("*.py"))
    assert files
    assert {name.split(".")[0] for path in files for name in imports_of(path)} <= sys.stdlib_module_names


def bare_signature(function):
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()
    ]
    return str(signature.replace(parameters=parameters, return_annotation=signature.empty))


@pytest.mark.parametrize("study", sorted(STUDIES))
def test_public_names(study):
    module = importlib.import_module(f"perfatlas.{study}")
    public = {name: getattr(module, name) for name in module.__all__}
    assert public.keys() == PUBLIC[study].keys()
    called = {name: signature for name, signature in PUBLIC[study].items() if signature != NEVER_CALLED}
    assert {name: bare_signature(public[name]) for name in called} == called
    manual = (workflow_folder() / "docs" / "api.md").read_text()
    assert [name for name in public if f"`{name}" not in manual] == []


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "perfatlas", "--help"]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pydantic", "snakemake", "rich.console"}
