# Templates that each study's rules specialise. The templates themselves match no file.

import sys

from perfatlas.workflow.captions import Captions
from perfatlas.workflow.directives import AnalysisDirectives, JobDirectives

# Scripts run under `shell:`, since `script:` fails where the path of Python has a space in it.
PYTHON = sys.executable
SCRIPTS = f"{workflow.basedir}/scripts"
JOBS = JobDirectives(PROJECT, workflow)
ANALYSES = AnalysisDirectives(PROJECT)
NOTHING = "(?!)"

workflow.register_resource("group_slot", 1)
for device in JOBS.devices:
    workflow.register_resource(device, 1)


resource_scopes:
    group_slot="local",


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
    message:
        "Analysing {wildcards.study} ({wildcards.variant})"
    shell:
        "{PYTHON:q} {SCRIPTS:q}/analyse.py {wildcards.study} {wildcards.variant:q} {output:q} {log:q}"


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
        captions=Captions.of_output,
    message:
        "Drawing the figures of {wildcards.study} ({wildcards.variant})"
    shell:
        "{PYTHON:q} {SCRIPTS:q}/plot.py {wildcards.study} {wildcards.variant:q} {input:q} {output:q} {log:q}"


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
        captions=Captions.of_output,
    message:
        "Reproducing the {wildcards.study} paper"
    shell:
        "{PYTHON:q} {SCRIPTS:q}/reproduce.py {wildcards.study} {output:q} {log:q}"
