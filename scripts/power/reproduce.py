"""Regenerate the power paper's figures and tables, and test its claims."""

from perfatlas.power.paper import reproduce
from perfatlas.power.study.config import PowerConfig
from perfatlas.workflow.running.stage import run_reproduction, stage_parser

run_reproduction(reproduce, PowerConfig, stage_parser(__doc__).parse_args())
