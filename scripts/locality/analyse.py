"""Derive one variant's curves, clusters and representatives from the profiles."""

from perfatlas.locality.study.analysis import analyse
from perfatlas.locality.study.config import LocalityConfig
from perfatlas.workflow.running.stage import run_analysis, stage_parser

run_analysis(analyse, LocalityConfig, stage_parser(__doc__).parse_args())
