"""Run one workload on one board, and store its counters and the meter's readings."""

from perfatlas.power.study.jobs import collect_run
from perfatlas.workflow.running.job import job_parser, run_job
from perfatlas.workflow.running.scripts import input_path

parser = job_parser(__doc__)
parser.add_argument(
    "--files", type=input_path, nargs="*", default=[], help="the workload's program, sources and inputs"
)
parser.add_argument("--environment", type=input_path, required=True, help="the state of the user's variables")
run_job(collect_run, parser)
