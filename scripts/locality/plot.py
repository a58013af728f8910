"""Draw one variant's locality figures, and word its findings."""

from pathlib import Path

from perfatlas.locality.study.config import LocalityConfig
from perfatlas.locality.study.section import describe
from perfatlas.workflow.running.stage import run_plotting, stage_parser

parser = stage_parser(__doc__)
parser.add_argument("--tables", type=Path, required=True, help="the folder of the variant's tables")
run_plotting(describe, LocalityConfig, parser.parse_args())
