"""Regenerates one paper's figures and tables."""

from pathlib import Path

from perfatlas.workflow.steps import logged, reproduce

with logged(snakemake.log[0]):
    reproduce(analysis=snakemake.params.analysis, figures=Path(snakemake.output.figures))
