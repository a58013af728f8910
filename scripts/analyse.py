"""Derives one variant's tables."""

import sys

from perfatlas.workflow.running.steps import analyse, step

study, variant, log = sys.argv[1:]
with step(log) as project:
    analyse(analysis=project.analyses[study][variant])
