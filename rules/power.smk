# Power: counters and a meter on boards -> table -> regression.

from perfatlas.power.study.tables import TABLES as POWER_TABLES

DATASETS = planned_jobs("retrieve_dataset")
BOARD_RUNS = planned_jobs("collect_power")
POWER = AnalysisDirectives(PROJECT, "power")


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
        script=python_script("measure.py"),
        name=DATASETS.name,
        job=DATASETS.request,
    message:
        "Downloading {params.name}"
    shell:
        "exec {params.script:q} {params.job:q} > {log:q} 2>&1"


rule collect_power:
    """Run one workload on one board, and store its counters and the meter's readings."""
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
        script=python_script("measure.py"),
        name=BOARD_RUNS.name,
        job=BOARD_RUNS.request,
    message:
        "Measuring the power of {params.name}"
    shell:
        "exec {params.script:q} {params.job:q} > {log:q} 2>&1"


rule analyse_power:
    """Fit one variant's power models, and validate them on unseen workloads."""
    input:
        datasets=POWER.made_by("retrieve_dataset"),
        runs=POWER.made_by("collect_power"),
    output:
        **layout.tables("results/power/analysis/{variant}/tables", POWER_TABLES),
    log:
        "results/logs/power/analyse/{variant}.log",
    resources:
        **POWER.resources,
    params:
        script=python_script("analyse.py"),
        fingerprint=POWER.fingerprint,
    message:
        "Analysing power ({wildcards.variant})"
    shell:
        "exec {params.script:q} power {wildcards.variant:q} {log:q} > {log:q} 2>&1"


rule plot_power:
    """Draw one variant's power figures, and word its findings."""
    input:
        rules.analyse_power.output,
    output:
        figures=report(
            directory("results/power/analysis/{variant}/figures"),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="power",
            subcategory="{variant}",
        ),
    log:
        "results/logs/power/plot/{variant}.log",
    resources:
        **POWER.resources,
    params:
        script=python_script("plot.py"),
        fingerprint=POWER.fingerprint,
        captions=Captions.of_output,
    message:
        "Drawing the figures of power ({wildcards.variant})"
    shell:
        "exec {params.script:q} power {wildcards.variant:q} {output:q} {log:q} > {log:q} 2>&1"


rule reproduce_power:
    """Regenerate the power paper's figures and tables, and test its claims."""
    input:
        datasets=POWER.made_by("retrieve_dataset"),
        runs=POWER.made_by("collect_power"),
    output:
        figures=report(
            directory("results/power/paper"),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="power",
            subcategory="the paper",
        ),
    log:
        "results/logs/power/reproduce.log",
    resources:
        **POWER.resources,
    params:
        script=python_script("reproduce.py"),
        fingerprint=POWER.fingerprint,
        captions=Captions.of_output,
    message:
        "Reproducing the power paper"
    shell:
        "exec {params.script:q} power {output:q} {log:q} > {log:q} 2>&1"
