"""Create PETSc's environment in the cache."""

from perfatlas.solver.study.jobs import install_petsc
from perfatlas.workflow.running.job import job_parser, run_job

parser = job_parser(__doc__)
run_job(install_petsc, parser)
