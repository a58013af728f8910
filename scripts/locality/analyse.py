"""Derive one variant's curves, clusters and representatives from the profiles."""

from perfatlas.locality.study.analysis import analyse
from perfatlas.locality.study.config import LocalityConfig
from perfatlas.workflow.running.stage import analysis_parser, run_analysis

run_analysis(analyse, LocalityConfig, analysis_parser(__doc__).parse_args())
