"""Draw one variant's solver figures, and word its findings."""

from pathlib import Path

from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.section import describe
from perfatlas.workflow.running.stage import run_plotting, stage_parser

parser = stage_parser(__doc__)
parser.add_argument("--tables", type=Path, required=True, help="the folder of the variant's tables")
run_plotting(describe, SolverConfig, parser.parse_args())
