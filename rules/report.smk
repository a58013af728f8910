# Above the studies: each study's variants side by side, the scorecard, and the one-page report.

from perfatlas.core.caching.digests import code_digest, digest

REPORT_CODE = code_digest("report/**/*", "core/**/*.py")

if not hooks.is_imported(workflow):

    report: "workflow.rst"


rule locate_result:
    """Make a table or model whose name follows the data, such as samples-Powmon.parquet, a target."""
    input:
        lambda wildcards: PROJECT.tables(wildcards.study, wildcards.variant),
    output:
        update("results/{study}/analysis/{variant}/tables/{file}"),
    log:
        "results/logs/{study}/locate/{variant}/{file}.log",
    wildcard_constraints:
        file=layout.other_than(*LOCALITY_TABLES, *SOLVER_TABLES, *POWER_TABLES),
    localrule: True
    shell:
        "touch -c {output:q} && ls {output:q} > {log:q} 2>&1"


rule compare_variants:
    """Put a study's variants into one tidy table and one figure."""
    input:
        lambda wildcards: PROJECT.sections(wildcards.study),
    output:
        figures=report(
            directory("results/{study}/sweep"),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="{study}",
            subcategory="sweep",
        ),
        table="results/{study}/sweep/sweep.parquet",
    log:
        "results/logs/{study}/compare.log",
    wildcard_constraints:
        study=layout.STUDY_NAMES,
    localrule: True
    resources:
        **page_resources(PROJECT),
    params:
        script=python_script("compare.py"),
        code=REPORT_CODE,
        variants=lambda wildcards: list(PROJECT.variants_of(wildcards.study)),
        captions=Captions.of_output,
    message:
        "Comparing the variants of {wildcards.study}"
    shell:
        "exec {params.script:q} {wildcards.study} {output.figures:q} {log:q} > {log:q} 2>&1"


rule score_papers:
    """Set every published claim beside ours, and put the papers' figures on one page."""
    input:
        expand("results/{study}/paper", study=PROJECT.papers),
    output:
        scorecard="results/report/scorecard.csv",
        page="results/report/paper.html",
    log:
        "results/logs/scorecard.log",
    localrule: True
    resources:
        **page_resources(PROJECT),
    params:
        script=python_script("score.py"),
        code=REPORT_CODE,
        studies=list(PROJECT.papers),
    message:
        "Writing the scorecard"
    shell:
        "exec {params.script:q} {output:q} {log:q} > {log:q} 2>&1"


rule build_report:
    """Write the report as one self-contained page."""
    input:
        studies=[path for study in PROJECT.analyses for path in PROJECT.results(study)],
        scorecard=rules.score_papers.output if PROJECT.config.workflow.scorecard else [],
    output:
        page="results/report/index.html",
    log:
        "results/logs/report.log",
    localrule: True
    resources:
        **page_resources(PROJECT),
    params:
        script=python_script("report.py"),
        code=REPORT_CODE,
        config=digest(PROJECT.config.resolved),
    message:
        "Writing the report"
    shell:
        "exec {params.script:q} {output:q} {log:q} > {log:q} 2>&1"
