"""Compares the variants of one study."""

from pathlib import Path

from perfatlas.report.sweep import compare
from perfatlas.workflow.steps import logged

with logged(snakemake.log[0]):
    compare(analyses=snakemake.params.analyses, figures=Path(snakemake.output.figures))
