# Locality: trace -> reuse distances -> feature table -> clusters.

from perfatlas.locality.study.tables import TABLES as LOCALITY_TABLES

TRACERS = planned_jobs("build_tracer")
BUILDS = planned_jobs("build_workload")
TRACINGS = planned_jobs("trace_workload", group="profiles")
TRACE_FILES = planned_jobs("profile_trace", group="profiles")
LOCALITY = AnalysisDirectives(PROJECT, "locality")


rule build_tracer:
    """Build the tracer into the cache."""
    output:
        update("results/locality/measurements/tracers/{tracer}.parquet"),
    log:
        "results/logs/locality/tracers/{tracer}.log",
    retries: TRACERS.retries
    localrule: True
    resources:
        **TRACERS.resources,
    params:
        script=python_script("measure.py"),
        name=TRACERS.name,
        job=TRACERS.request,
    message:
        "Building the tracer: {params.name}"
    shell:
        "exec {params.script:q} {params.job:q} > {log:q} 2>&1"


rule build_workload:
    """Compile a workload's sources into the cache."""
    output:
        update("results/locality/measurements/builds/{program}.parquet"),
    log:
        "results/logs/locality/builds/{program}.log",
    retries: BUILDS.retries
    localrule: True
    resources:
        **BUILDS.resources,
    params:
        script=python_script("measure.py"),
        name=BUILDS.name,
        job=BUILDS.request,
    message:
        "Building {params.name}"
    shell:
        "exec {params.script:q} {params.job:q} > {log:q} 2>&1"


rule trace_workload:
    """Run one workload under the tracer, and store its profile."""
    input:
        tracer=ancient(TRACINGS.needs("build_tracer")),
        program=ancient(TRACINGS.needs("build_workload")),
    output:
        update("results/locality/measurements/profiles/{settings}/{workload}.parquet"),
    log:
        "results/logs/locality/profiles/{settings}/{workload}.log",
    retries: TRACINGS.retries
    group:
        TRACINGS.group
    threads: TRACINGS.threads
    resources:
        **TRACINGS.resources,
        **TRACINGS.own_launcher,
    params:
        script=python_script("measure.py"),
        name=TRACINGS.name,
        job=TRACINGS.request,
    message:
        "Tracing {params.name}"
    shell:
        "exec {params.script:q} {params.job:q} > {log:q} 2>&1"


rule profile_trace:
    """Read one trace file, and store its profile."""
    output:
        update("results/locality/measurements/traces/{settings}/{trace}.parquet"),
    log:
        "results/logs/locality/traces/{settings}/{trace}.log",
    retries: TRACE_FILES.retries
    group:
        TRACE_FILES.group
    resources:
        **TRACE_FILES.resources,
    params:
        script=python_script("measure.py"),
        name=TRACE_FILES.name,
        job=TRACE_FILES.request,
    message:
        "Profiling the trace {params.name}"
    shell:
        "exec {params.script:q} {params.job:q} > {log:q} 2>&1"


rule analyse_locality:
    """Derive one variant's curves, clusters and representatives from the profiles."""
    input:
        workloads=LOCALITY.made_by("trace_workload"),
        traces=LOCALITY.made_by("profile_trace"),
    output:
        **layout.tables("results/locality/analysis/{variant}/tables", LOCALITY_TABLES),
    log:
        "results/logs/locality/analyse/{variant}.log",
    resources:
        **LOCALITY.resources,
    params:
        script=python_script("analyse.py"),
        fingerprint=LOCALITY.fingerprint,
    message:
        "Analysing locality ({wildcards.variant})"
    shell:
        "exec {params.script:q} locality {wildcards.variant:q} {log:q} > {log:q} 2>&1"


rule plot_locality:
    """Draw one variant's locality figures, and word its findings."""
    input:
        rules.analyse_locality.output,
    output:
        figures=report(
            directory("results/locality/analysis/{variant}/figures"),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="locality",
            subcategory="{variant}",
        ),
    log:
        "results/logs/locality/plot/{variant}.log",
    resources:
        **LOCALITY.resources,
    params:
        script=python_script("plot.py"),
        fingerprint=LOCALITY.fingerprint,
        captions=Captions.of_output,
    message:
        "Drawing the figures of locality ({wildcards.variant})"
    shell:
        "exec {params.script:q} locality {wildcards.variant:q} {output:q} {log:q} > {log:q} 2>&1"


rule reproduce_locality:
    """Regenerate the locality paper's figures and tables, and test its claims."""
    input:
        workloads=LOCALITY.made_by("trace_workload"),
        traces=LOCALITY.made_by("profile_trace"),
    output:
        figures=report(
            directory("results/locality/paper"),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="locality",
            subcategory="the paper",
        ),
    log:
        "results/logs/locality/reproduce.log",
    resources:
        **LOCALITY.resources,
    params:
        script=python_script("reproduce.py"),
        fingerprint=LOCALITY.fingerprint,
        captions=Captions.of_output,
    message:
        "Reproducing the locality paper"
    shell:
        "exec {params.script:q} locality {output:q} {log:q} > {log:q} 2>&1"
