"""Build the tracer into the cache."""

from perfatlas.locality.study.measuring.jobs import build_tracer
from perfatlas.workflow.running.job import job_parser, run_job

parser = job_parser(__doc__)
run_job(build_tracer, parser)
