"""What `perfatlas doctor` says about the solver study. It contacts no server."""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec

from perfatlas.core.machine.host import cpu_model
from perfatlas.core.reporting.checks import Check
from perfatlas.solver.matrices.suitesparse import index_file
from perfatlas.solver.solving.candidates import CANDIDATES
from perfatlas.solver.study.config import SolverConfig, is_cpu_model
from perfatlas.solver.timing.binding import cores


def _kernels() -> Check:
    try:
        import_module("perfatlas.solver._native")
    except ImportError as error:
        return Check("GMRES kernels", "problem", str(error), "Install perfatlas again, with a C compiler.")
    return Check("GMRES kernels", "ok", "built")


def _cpu(config: SolverConfig) -> Check:
    name, detail = "CPU for timings", f"{cpu_model()}, {len(cores())} CPUs"
    if not is_cpu_model(cpu_model(), config.cpu_model):
        fix = f"solver.cpu_model is '{config.cpu_model}': run on such a node, or change that key."
        return Check(name, "missing", detail, fix)
    if len(cores()) < config.threads:
        return Check(name, "missing", detail, f"solver.threads is {config.threads}: run on a larger node.")
    return Check(name, "ok", detail)


def checks(config: SolverConfig) -> Iterator[Check]:
    yield _kernels()
    yield _cpu(config)
    if find_spec("tensorflow"):
        yield Check("TensorFlow", "ok", "installed, for the paper's CNN")
    else:
        yield Check("TensorFlow", "problem", "absent; the paper's CNN needs it", "Install perfatlas again.")
    if absent := sorted(
        {each.library for each in CANDIDATES.values() if each.library and not each.installed}
    ):
        fix = f"Install {' and '.join(absent)} to have those candidates timed, and to speed up solve."
        yield Check("solver libraries", "missing", f"no {' or '.join(absent)}", fix)
    else:
        yield Check("solver libraries", "ok", "CHOLMOD, UMFPACK and PyAMG")
    if config.collection and (index := index_file(config.collection)).is_file():
        yield Check("SuiteSparse index", "ok", str(index))
    elif config.collection:
        fix = "Run `perfatlas run prepare` on a host with network access, or set solver.collection.index."
        yield Check("SuiteSparse index", "missing", "not fetched yet", fix)
