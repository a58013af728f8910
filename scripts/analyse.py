"""Derives one variant's tables."""

from pathlib import Path

from perfatlas.workflow.steps import analyse, logged

with logged(snakemake.log[0]):
    analyse(analysis=snakemake.params.analysis, tables=Path(snakemake.output.tables))
