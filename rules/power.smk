# Power: counters and a meter on boards -> table -> regression.

from perfatlas.power.study.tables import TABLES as POWER_TABLES

DATASETS = planned_jobs("retrieve_dataset")
BOARD_RUNS = planned_jobs("collect_power")
POWER_ANALYSES = planned_stages(layout.TABLES, "power")
POWER_FIGURES = planned_stages(layout.FIGURES, "power")


rule retrieve_dataset:
    """Download one public data set of counters and watts into the cache."""
    output:
        update("results/power/measurements/downloads/pinned/{dataset}.parquet"),
    log:
        "results/logs/power/downloads/pinned/{dataset}.log",
    retries: DATASETS.retries
    localrule: True
    resources:
        **DATASETS.resources,
    params:
        script=SESSION.script("power/retrieve_dataset.py"),
        name=DATASETS.name,
        options=DATASETS.options,
    message:
        "Downloading {params.name}"
    shell:
        "exec {params.script:q} --output {output:q} {params.options:q} > {log:q} 2>&1"


rule collect_power:
    """Run one workload on one board, and store its counters and the meter's readings."""
    input:
        files=BOARD_RUNS.files("files"),
        environment=BOARD_RUNS.files("environment"),
    output:
        update("results/power/measurements/runs/{board}/{settings}/{workload}.parquet"),
    log:
        "results/logs/power/runs/{board}/{settings}/{workload}.log",
    priority: BOARD_RUNS.priority  # keeps the plan's shuffled order
    retries: BOARD_RUNS.retries
    localrule: True
    threads: BOARD_RUNS.board_threads
    resources:
        **BOARD_RUNS.resources,
        **BOARD_RUNS.devices,
    params:
        script=SESSION.script("power/collect_power.py"),
        name=BOARD_RUNS.name,
        options=BOARD_RUNS.options,
    message:
        "Measuring the power of {params.name}"
    shell:
        "exec {params.script:q} --files {input.files:q} --environment {input.environment:q} "
        "--output {output:q} {params.options:q} > {log:q} 2>&1"


rule analyse_power:
    """Fit one variant's power models, and validate them on unseen workloads."""
    input:
        request=POWER_ANALYSES.request,
        measurements=POWER_ANALYSES.measurements,
        files=POWER_ANALYSES.files,
    output:
        **layout.tables("results/power/analysis/{variant}/tables", POWER_TABLES),
    log:
        "results/logs/power/analyse/{variant}.log",
    resources:
        **POWER_ANALYSES.resources,
    params:
        script=SESSION.script("power/analyse.py"),
        inputs=POWER_ANALYSES.arguments,
        tables=subpath(output.made_from, parent=True),
    message:
        "Analysing power ({wildcards.variant})"
    shell:
        "exec {params.script:q} --request {input.request:q} {params.inputs:q} --output {params.tables:q} "
        "--log {log:q} > {log:q} 2>&1"


rule plot_power:
    """Draw one variant's power figures, and word its findings."""
    input:
        request=POWER_FIGURES.request,
        tables=rules.analyse_power.output,
    output:
        figures=report(
            directory("results/power/analysis/{variant}/figures"),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="power",
            subcategory="{variant}",
        ),
        first=touch(layout.first_file("results/power/analysis/{variant}/figures")),
    log:
        "results/logs/power/plot/{variant}.log",
    resources:
        **POWER_FIGURES.resources,
    params:
        script=SESSION.script("power/plot.py"),
        tables=lambda wildcards, input: Path(input.tables[0]).parent,
        captions=Captions.of_output,
    message:
        "Drawing the figures of power ({wildcards.variant})"
    shell:
        "exec {params.script:q} --request {input.request:q} --tables {params.tables:q} "
        "--output {output.figures:q} --log {log:q} > {log:q} 2>&1"
