"""Time the candidate solvers on one matrix."""

from perfatlas.solver.study.jobs import time_matrix
from perfatlas.workflow.running.job import job_parser, run_job
from perfatlas.workflow.running.scripts import input_path

parser = job_parser(__doc__)
parser.add_argument("--matrix", type=input_path, nargs="?", help="the user's file")
parser.add_argument("--right-hand-side", type=input_path, nargs="?", help="the file beside it")
parser.add_argument(
    "--code", type=input_path, nargs="*", default=[], help="the modules of the user's candidates"
)
parser.add_argument("--imported", type=input_path, nargs="?", help="timings made elsewhere")
parser.add_argument("--petsc", type=input_path, nargs="?", help="the receipt of PETSc's installation")
parser.add_argument("--environment", type=input_path, nargs="?", help="the state of the user's variables")
parser.add_argument("--afresh", action="store_true", help="take nothing over from earlier timings")
run_job(time_matrix, parser)
