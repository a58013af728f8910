"""Download one public data set of counters and watts into the cache."""

from perfatlas.power.data.datasets.retrieve import retrieve_dataset
from perfatlas.workflow.running.job import job_parser, run_job

parser = job_parser(__doc__)
run_job(retrieve_dataset, parser)
