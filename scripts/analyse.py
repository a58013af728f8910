"""Derives one variant's tables."""

import sys
from pathlib import Path

from perfatlas.workflow.steps import analyse, step

study, variant, tables, log = sys.argv[1:]
with step(log) as project:
    analyse(analysis=project.analyses[study][variant], tables=Path(tables))
