"""Writes the scorecard, and the page of the papers' figures."""

import sys
from pathlib import Path

from perfatlas.report.page import write_scorecard
from perfatlas.workflow.running.steps import step

scorecard, page, log = sys.argv[1:]
with step(log) as project:
    write_scorecard(project=project, scorecard=Path(scorecard), page=Path(page))
