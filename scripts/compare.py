"""Compares the variants of one study."""

import sys
from pathlib import Path

from perfatlas.report.variants import compare
from perfatlas.workflow.running.steps import step

study, figures, log = sys.argv[1:]
with step(log) as project:
    compare(analyses=list(project.analyses[study].values()), figures=Path(figures))
