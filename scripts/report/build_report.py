"""Write the report as one self-contained page."""

from pathlib import Path

from perfatlas.report.page import write_report
from perfatlas.workflow.running.stage import making, stage_parser

parser = stage_parser(__doc__)
parser.add_argument("--sections", type=Path, nargs="*", help="the folders and pages that it shows")
options = parser.parse_args()
with making(options, options.sections) as stage:
    write_report(stage.request, stage.output)
