"""Regenerate the solver paper's figures and tables, and test its claims."""

from perfatlas.solver.paper import reproduce
from perfatlas.solver.study.config import SolverConfig
from perfatlas.workflow.running.stage import analysis_parser, run_reproduction

run_reproduction(reproduce, SolverConfig, analysis_parser(__doc__).parse_args())
