"""Regenerate the locality paper's figures and tables, and test its claims."""

from perfatlas.locality.paper import reproduce
from perfatlas.locality.study.config import LocalityConfig
from perfatlas.workflow.running.stage import analysis_parser, run_reproduction

run_reproduction(reproduce, LocalityConfig, analysis_parser(__doc__).parse_args())
