"""Compute the images and features of one matrix."""

from perfatlas.solver.study.jobs import describe_matrix
from perfatlas.workflow.running.job import job_parser, run_job
from perfatlas.workflow.running.scripts import input_path

parser = job_parser(__doc__)
parser.add_argument("--matrix", type=input_path, nargs="?", help="the user's file")
parser.add_argument("--code", type=input_path, nargs="?", help="the module of the user's features")
parser.add_argument("--environment", type=input_path, nargs="?", help="the state of the user's variables")
run_job(describe_matrix, parser)
