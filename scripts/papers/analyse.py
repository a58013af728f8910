"""Apply a paper's method, with its own settings or a variant's."""

from perfatlas.workflow.running.stage import analysis_parser, run_paper_analysis
from perfatlas.workflow.studies import STUDIES

parser = analysis_parser(__doc__)
parser.add_argument("--study", choices=STUDIES, required=True)
run_paper_analysis(parser.parse_args())
