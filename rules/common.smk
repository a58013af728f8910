# Templates that each study's rules specialise. The templates themselves match no file.

import sys

from perfatlas.workflow.captions import Captions
from perfatlas.workflow.directives import AnalysisDirectives, JobDirectives

PYTHON = sys.executable
JOBS = JobDirectives(PROJECT, workflow)
ANALYSES = AnalysisDirectives(PROJECT)
NOTHING = "(?!)"

workflow.register_resource("timing_slot", 1)
for device in JOBS.devices:
    workflow.register_resource(device, 1)


wildcard_constraints:
    study="locality|solver|power",
    variant="[^/]+",


rule _run_job:
    """Make one measurement, or one download or build."""
    input:
        ancient(JOBS.needs),
    output:
        update("results/{study}/measurements/{job}.parquet"),  # so that Snakemake never deletes it
    log:
        "results/logs/{study}/{job}.log",
    wildcard_constraints:
        job=NOTHING,
    retries: JOBS.retries
    threads: JOBS.threads
    resources:
        **JOBS.resources,
    params:
        name=JOBS.name,
        request=JOBS.request,
    shell:
        "{PYTHON:q} -P -m perfatlas.workflow.job {params.request:q} > {log:q} 2>&1"


rule _analyse:
    """Derive one variant's tables from its measurements."""
    input:
        ANALYSES.measurements,
    output:
        tables=directory(layout.TABLES),
    log:
        "results/logs/{study}/analyse/{variant}.log",
    wildcard_constraints:
        study=NOTHING,
    threads: 1
    resources:
        **ANALYSES.resources,
    params:
        fingerprint=ANALYSES.fingerprint,
        analysis=ANALYSES.analysis,
    message:
        "Analysing {wildcards.study} ({wildcards.variant})"
    script:
        "../scripts/analyse.py"


rule _plot:
    """Draw one variant's figures, and word its findings."""
    input:
        tables=layout.TABLES,
    output:
        figures=report(
            directory(layout.FIGURES),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="{study}",
            subcategory="{variant}",
        ),
    log:
        "results/logs/{study}/plot/{variant}.log",
    wildcard_constraints:
        study=NOTHING,
    threads: 1
    resources:
        **ANALYSES.resources,
    params:
        fingerprint=ANALYSES.fingerprint,
        analysis=ANALYSES.analysis,
        captions=Captions.of_output,
    message:
        "Drawing the figures of {wildcards.study} ({wildcards.variant})"
    script:
        "../scripts/plot.py"


rule _reproduce:
    """Regenerate a paper's figures and tables, and test its claims."""
    input:
        ANALYSES.measurements,
    output:
        figures=report(
            directory(layout.PAPER),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="{study}",
            subcategory="the paper",
        ),
    log:
        "results/logs/{study}/reproduce.log",
    wildcard_constraints:
        study=NOTHING,
    threads: 1
    resources:
        **ANALYSES.resources,
    params:
        fingerprint=ANALYSES.fingerprint,
        analysis=ANALYSES.analysis,
        captions=Captions.of_output,
    message:
        "Reproducing the {wildcards.study} paper"
    script:
        "../scripts/reproduce.py"
