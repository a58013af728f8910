"""Regenerate the power paper's figures and tables, and test its claims."""

from perfatlas.power.paper import reproduce
from perfatlas.power.study.config import PowerConfig
from perfatlas.workflow.running.stage import analysis_parser, run_reproduction

run_reproduction(reproduce, PowerConfig, analysis_parser(__doc__).parse_args())
