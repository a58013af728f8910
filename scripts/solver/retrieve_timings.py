"""Download a public set of solver timings into the cache."""

from perfatlas.solver.study.jobs import retrieve_timings
from perfatlas.workflow.running.job import job_parser, run_job

parser = job_parser(__doc__)
run_job(retrieve_timings, parser)
