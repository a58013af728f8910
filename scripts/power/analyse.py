"""Fit one variant's power models, and validate them on unseen workloads."""

from perfatlas.power.study.analysis import analyse
from perfatlas.power.study.config import PowerConfig
from perfatlas.workflow.running.stage import analysis_parser, run_analysis

run_analysis(analyse, PowerConfig, analysis_parser(__doc__).parse_args())
