"""Regenerates one paper's figures and tables."""

import sys
from pathlib import Path

from perfatlas.workflow.running.steps import reproduce, step

study, figures, log = sys.argv[1:]
with step(log) as project:
    reproduce(analysis=project.papers[study], figures=Path(figures))
