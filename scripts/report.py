"""Writes the report."""

import sys
from pathlib import Path

from perfatlas.report.page import write_report
from perfatlas.workflow.running.steps import step

page, log = sys.argv[1:]
with step(log) as project:
    write_report(project=project, page=Path(page))
