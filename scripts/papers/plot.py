"""Draw a paper's figures and tables, and judge its claims."""

from pathlib import Path

from perfatlas.workflow.running.stage import run_paper_plotting, stage_parser
from perfatlas.workflow.studies import STUDIES

parser = stage_parser(__doc__)
parser.add_argument("--study", choices=STUDIES, required=True)
parser.add_argument("--source", type=Path, required=True, help="the paper's tables, or its figures to copy")
run_paper_plotting(parser.parse_args())
