"""Read one trace file, and store its profile."""

from perfatlas.locality.study.measuring.jobs import profile_trace
from perfatlas.workflow.running.job import job_parser, run_job
from perfatlas.workflow.running.scripts import input_path

parser = job_parser(__doc__)
parser.add_argument("--trace", type=input_path, required=True, help="the file, or a folder of threads")
run_job(profile_trace, parser)
