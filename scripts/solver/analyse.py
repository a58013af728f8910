"""Train one variant's selectors on the timings, and judge them on unseen matrices."""

from perfatlas.solver.study.analysis import analyse
from perfatlas.solver.study.config import SolverConfig
from perfatlas.workflow.running.stage import analysis_parser, run_analysis

run_analysis(analyse, SolverConfig, analysis_parser(__doc__).parse_args())
