# Above the studies: each study's variants side by side, and the one-page report.

from perfatlas.core.digests import code_digest, digest

REPORT_CODE = code_digest("report/**/*", "core/*.py")


report: "workflow.rst"


rule compare_variants:
    """Put a study's variants into one tidy table and one figure."""
    input:
        lambda wildcards: PROJECT.sections(wildcards.study),
    output:
        figures=report(
            directory(layout.SWEEP),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="{study}",
            subcategory="sweep",
        ),
    log:
        "results/logs/{study}/compare.log",
    threads: 1
    resources:
        **ANALYSES.resources,
    params:
        code=REPORT_CODE,
        variants=lambda wildcards: [variant.name for variant in PROJECT.config.variants[wildcards.study]],
        captions=Captions.of_output,
    message:
        "Comparing the variants of {wildcards.study}"
    shell:
        "{PYTHON:q} {SCRIPTS:q}/compare.py {wildcards.study} {output:q} {log:q}"


rule build_report:
    """Write the report as one self-contained page."""
    input:
        [path for study in PROJECT.analyses for path in PROJECT.results(study)],
        expand(layout.PAPER, study=PROJECT.papers if PROJECT.config.workflow.scorecard else []),
    output:
        page=layout.REPORT,
    log:
        "results/logs/report.log",
    localrule: True
    threads: 1
    resources:
        **ANALYSES.report_resources,
    params:
        code=REPORT_CODE,
        config=digest(PROJECT.config.resolved),
    message:
        "Writing the report"
    shell:
        "{PYTHON:q} {SCRIPTS:q}/report.py {output:q} {log:q}"
