"""Download one matrix of the SuiteSparse collection into the cache."""

from perfatlas.solver.study.jobs import retrieve_matrix
from perfatlas.workflow.running.job import job_parser, run_job

parser = job_parser(__doc__)
run_job(retrieve_matrix, parser)
