# The papers: each one's analysis and figures, at its own settings and at each variant's, and their page.

PAPER_ANALYSES = planned_stages("results/{study}/{place}-tables")
PAPER_FIGURES = planned_stages("results/{study}/{place}")
SCORECARD = planned_stages(layout.PAPER_PAGE)


rule analyse_paper:
    """Apply a paper's method, with its own settings or a variant's."""
    input:
        request=PAPER_ANALYSES.request,
        measurements=PAPER_ANALYSES.measurements,
        files=PAPER_ANALYSES.files,
    output:
        tables=directory("results/{study}/{place}-tables"),
        first=touch(layout.first_file("results/{study}/{place}-tables")),
    log:
        "results/logs/{study}/{place}/analyse.log",
    wildcard_constraints:
        study=layout.STUDY_NAMES,
        place=layout.PAPER_PLACES,
    resources:
        **PAPER_ANALYSES.resources,
    params:
        script=SESSION.script("papers/analyse.py"),
        inputs=PAPER_ANALYSES.arguments,
    message:
        "Reproducing the {wildcards.study} paper ({wildcards.place})"
    shell:
        "exec {params.script:q} --study {wildcards.study} --request {input.request:q} {params.inputs:q} "
        "--output {output.tables:q} --log {log:q} > {log:q} 2>&1"


rule plot_paper:
    """Draw a paper's figures and tables, and judge its claims."""
    input:
        request=PAPER_FIGURES.request,
        source=PAPER_FIGURES.upstream,
    output:
        figures=report(
            directory("results/{study}/{place}"),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="{study}",
            subcategory="{place}",
        ),
        first=touch(layout.first_file("results/{study}/{place}")),
    log:
        "results/logs/{study}/{place}/plot.log",
    wildcard_constraints:
        study=layout.STUDY_NAMES,
        place=layout.PAPER_PLACES,
    resources:
        **PAPER_FIGURES.resources,
    params:
        script=SESSION.script("papers/plot.py"),
        captions=Captions.of_output,
    message:
        "Drawing the figures of the {wildcards.study} paper ({wildcards.place})"
    shell:
        "exec {params.script:q} --study {wildcards.study} --request {input.request:q} "
        "--source {input.source:q} --output {output.figures:q} --log {log:q} > {log:q} 2>&1"


rule score_papers:
    """Set every published claim beside ours under each variant, and put the papers' figures on one page."""
    input:
        request=SCORECARD.request,
        sections=SCORECARD.upstream,
    output:
        **layout.BESIDE_PAPER_PAGE,
        page="results/report/paper.html",
        made_from="results/report/paper.made_from.json",
    log:
        "results/logs/scorecard.log",
    localrule: True
    resources:
        **SCORECARD.resources,
    params:
        script=SESSION.script("papers/score.py"),
    message:
        "Writing the scorecard"
    shell:
        "exec {params.script:q} --request {input.request:q} --sections {input.sections:q} "
        "--output {output.page:q} --log {log:q} > {log:q} 2>&1"
