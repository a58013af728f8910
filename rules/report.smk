# Above the studies: single files as targets, each study's variants side by side, and the one-page report.

ANALYSES = planned_stages(layout.TABLES)
DRAWINGS = planned_stages("results/{place}")
SWEEPS = planned_stages(layout.SWEEP)
REPORT = planned_stages(layout.REPORT)

if not importing.is_imported(workflow):

    report: "workflow.rst"


rule declare_model:
    """Make a trained model, such as cnn.npz, an output. Which ones an analysis trains follows the data."""
    input:
        ANALYSES.record,
    output:
        update("results/{study}/analysis/{variant}/tables/{model}"),
    log:
        "results/logs/{study}/models/{variant}/{model}.log",
    wildcard_constraints:
        study=layout.STUDY_NAMES,
        variant="[^/]+",
        model=layout.MODEL_FILES,
    localrule: True
    shell:
        "touch -c {output:q} && ls {output:q} > {log:q} 2>&1"


rule locate_result:
    """Make a table whose name follows the data, such as samples-Powmon.parquet, a target."""
    input:
        ANALYSES.record,
    output:
        update("results/{study}/analysis/{variant}/tables/{file}"),
    log:
        "results/logs/{study}/locate/{variant}/{file}.log",
    wildcard_constraints:
        study=layout.STUDY_NAMES,
        variant="[^/]+",
        file=layout.other_than(*LOCALITY_TABLES, *SOLVER_TABLES, *POWER_TABLES),
    localrule: True
    shell:
        "touch -c {output:q} && ls {output:q} > {log:q} 2>&1"


rule locate_figure:
    """Make a figure, or a table that the report shows, a target."""
    input:
        DRAWINGS.folder,
    output:
        update("results/{place}/{file}"),
    log:
        "results/logs/locate/{place}/{file}.log",
    wildcard_constraints:
        place=f"({layout.STUDY_NAMES})/(analysis/[^/]+/figures|sweep|{layout.PAPER_PLACES})",
        file=r"[^/]+\.(png|pdf|csv|tex|json)",
    localrule: True
    shell:
        "touch -c {output:q} && ls {output:q} > {log:q} 2>&1"


rule locate_paper_table:
    """Make a table of a paper's analysis a target."""
    input:
        DRAWINGS.folder,
    output:
        update("results/{place}/{table}.parquet"),
    log:
        "results/logs/locate/{place}/{table}.log",
    wildcard_constraints:
        place=f"({layout.STUDY_NAMES})/{layout.PAPER_PLACES}-tables",
        table="[^/]+",
    localrule: True
    shell:
        "touch -c {output:q} && ls {output:q} > {log:q} 2>&1"


rule compare_variants:
    """Put a study's variants into one tidy table and one figure."""
    input:
        request=SWEEPS.request,
        sections=SWEEPS.upstream,
    output:
        figures=report(
            directory("results/{study}/sweep"),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="{study}",
            subcategory="sweep",
        ),
        first=touch(layout.first_file("results/{study}/sweep")),
        table="results/{study}/sweep/sweep.parquet",
        by_item="results/{study}/sweep/items.parquet",
        ranking="results/{study}/sweep/ranking.parquet",
    log:
        "results/logs/{study}/compare.log",
    wildcard_constraints:
        study=layout.STUDY_NAMES,
    localrule: True
    resources:
        **SWEEPS.resources,
    params:
        script=SESSION.script("report/compare_variants.py"),
        captions=Captions.of_output,
    message:
        "Comparing the variants of {wildcards.study}"
    shell:
        "exec {params.script:q} --request {input.request:q} --sections {input.sections:q} "
        "--output {output.figures:q} --log {log:q} > {log:q} 2>&1"


rule build_report:
    """Write the report as one self-contained page."""
    input:
        request=REPORT.request,
        sections=REPORT.upstream,
    output:
        page="results/report/index.html",
        made_from="results/report/index.made_from.json",
    log:
        "results/logs/report.log",
    localrule: True
    resources:
        **REPORT.resources,
    params:
        script=SESSION.script("report/build_report.py"),
    message:
        "Writing the report"
    shell:
        "exec {params.script:q} --request {input.request:q} --sections {input.sections:q} "
        "--output {output.page:q} --log {log:q} > {log:q} 2>&1"
