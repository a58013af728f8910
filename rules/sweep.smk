# A study's variants side by side.

SWEEPS = planned_stages(layout.SWEEP)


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
