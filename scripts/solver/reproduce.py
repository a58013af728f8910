"""Regenerate the solver paper's figures and tables, and test its claims."""

from perfatlas.solver.paper import reproduce
from perfatlas.solver.study.config import SolverConfig
from perfatlas.workflow.running.stage import run_reproduction, stage_parser

run_reproduction(reproduce, SolverConfig, stage_parser(__doc__).parse_args())
