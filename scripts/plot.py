"""Draws one variant's figures."""

from pathlib import Path

from perfatlas.workflow.steps import describe, logged

with logged(snakemake.log[0]):
    describe(
        analysis=snakemake.params.analysis,
        tables=Path(snakemake.input.tables),
        figures=Path(snakemake.output.figures),
    )
