"""Writes the report."""

from pathlib import Path

from perfatlas.report.page import write_report
from perfatlas.workflow.steps import logged

with logged(snakemake.log[0]):
    write_report(project=snakemake.params.project, page=Path(snakemake.output.page))
