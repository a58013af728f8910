"""Compile workloads' sources into the cache."""

from perfatlas.workflow.running.job import job_parser, run_job
from perfatlas.workflow.running.scripts import input_path
from perfatlas.workloads.receipts import build_workloads

parser = job_parser(__doc__)
parser.add_argument("--sources", type=input_path, nargs="*", default=[], help="the files to build")
run_job(build_workloads, parser)
