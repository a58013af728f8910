"""Regenerate the locality paper's figures and tables, and test its claims."""

from perfatlas.locality.paper import reproduce
from perfatlas.locality.study.config import LocalityConfig
from perfatlas.workflow.running.stage import run_reproduction, stage_parser

run_reproduction(reproduce, LocalityConfig, stage_parser(__doc__).parse_args())
