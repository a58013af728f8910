"""Draws one variant's figures."""

import sys
from pathlib import Path

from perfatlas.workflow.running.steps import describe, step

study, variant, figures, log = sys.argv[1:]
with step(log) as project:
    describe(analysis=project.analyses[study][variant], figures=Path(figures))
