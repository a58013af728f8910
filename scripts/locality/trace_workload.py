"""Run one workload under the tracer, and store its profile."""

from perfatlas.locality.study.measuring.jobs import trace_workload
from perfatlas.workflow.running.job import job_parser, run_job
from perfatlas.workflow.running.scripts import input_path

parser = job_parser(__doc__)
parser.add_argument(
    "--files", type=input_path, nargs="*", default=[], help="the program, and the files that its row names"
)
parser.add_argument("--build", type=input_path, nargs="?", help="the receipt of the program's build")
parser.add_argument("--environment", type=input_path, required=True, help="the state of the user's variables")
run_job(trace_workload, parser)
