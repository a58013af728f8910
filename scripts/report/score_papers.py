"""Set every published claim beside ours, and put the papers' figures on one page."""

from pathlib import Path

from perfatlas.report.page import write_scorecard
from perfatlas.workflow.running.stage import making, stage_parser

parser = stage_parser(__doc__)
parser.add_argument("--papers", type=Path, nargs="*", help="the folder of each paper's figures")
parser.add_argument("--scorecard", type=Path, required=True, help="where to write the table of claims")
options = parser.parse_args()
with making(options, options.papers, beside_page=[options.scorecard]) as stage:
    papers = dict(zip(stage.request["studies"], options.papers, strict=True))
    write_scorecard(papers, options.scorecard, stage.output)
