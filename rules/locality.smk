# Locality: trace -> reuse distances -> feature table -> clusters.

from perfatlas.locality.study.tables import TABLES as LOCALITY_TABLES

TRACERS = planned_jobs("build_tracer")
BUILDS = planned_jobs("build_workload")
TRACINGS = planned_jobs("trace_workload", group="profiles")
TRACE_FILES = planned_jobs("profile_trace", group="profiles")
LOCALITY_ANALYSES = planned_stages(layout.TABLES, "locality")
LOCALITY_FIGURES = planned_stages(layout.FIGURES, "locality")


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
        script=SESSION.script("locality/build_tracer.py"),
        name=TRACERS.name,
        options=TRACERS.options,
    message:
        "Building the tracer: {params.name}"
    shell:
        "exec {params.script:q} --output {output:q} {params.options:q} > {log:q} 2>&1"


rule build_workload:
    """Compile a workload's sources into the cache."""
    input:
        sources=BUILDS.files("sources"),
    output:
        update("results/locality/measurements/builds/{program}.parquet"),
    log:
        "results/logs/locality/builds/{program}.log",
    retries: BUILDS.retries
    localrule: True
    resources:
        **BUILDS.resources,
    params:
        script=SESSION.script("locality/build_workload.py"),
        name=BUILDS.name,
        options=BUILDS.options,
    message:
        "Building {params.name}"
    shell:
        "exec {params.script:q} --sources {input.sources:q} --output {output:q} {params.options:q} "
        "> {log:q} 2>&1"


rule trace_workload:
    """Run one workload under the tracer, and store its profile."""
    input:
        files=TRACINGS.files("files"),
        environment=TRACINGS.files("environment"),
        tracer=TRACINGS.needs("build_tracer"),
        build=TRACINGS.needs("build_workload"),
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
        script=SESSION.script("locality/trace_workload.py"),
        name=TRACINGS.name,
        options=TRACINGS.options,
    message:
        "Tracing {params.name}"
    shell:
        "exec {params.script:q} --files {input.files:q} --environment {input.environment:q} "
        "--build {input.build:q} --needs {input.tracer:q} {input.build:q} "
        "--output {output:q} {params.options:q} > {log:q} 2>&1"


rule profile_trace:
    """Read one trace file, and store its profile."""
    input:
        trace=TRACE_FILES.files("trace"),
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
        script=SESSION.script("locality/profile_trace.py"),
        name=TRACE_FILES.name,
        options=TRACE_FILES.options,
    message:
        "Profiling the trace {params.name}"
    shell:
        "exec {params.script:q} --trace {input.trace:q} --output {output:q} {params.options:q} "
        "> {log:q} 2>&1"


rule analyse_locality:
    """Derive one variant's curves, clusters and representatives from the profiles."""
    input:
        request=LOCALITY_ANALYSES.request,
        measurements=LOCALITY_ANALYSES.measurements,
        files=LOCALITY_ANALYSES.files,
    output:
        **layout.tables("results/locality/analysis/{variant}/tables", LOCALITY_TABLES),
    log:
        "results/logs/locality/analyse/{variant}.log",
    resources:
        **LOCALITY_ANALYSES.resources,
    params:
        script=SESSION.script("locality/analyse.py"),
        inputs=LOCALITY_ANALYSES.arguments,
        tables=subpath(output.made_from, parent=True),
    message:
        "Analysing locality ({wildcards.variant})"
    shell:
        "exec {params.script:q} --request {input.request:q} {params.inputs:q} --output {params.tables:q} "
        "--log {log:q} > {log:q} 2>&1"


rule plot_locality:
    """Draw one variant's locality figures, and word its findings."""
    input:
        request=LOCALITY_FIGURES.request,
        tables=rules.analyse_locality.output,
    output:
        figures=report(
            directory("results/locality/analysis/{variant}/figures"),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="locality",
            subcategory="{variant}",
        ),
        first=touch(layout.first_file("results/locality/analysis/{variant}/figures")),
    log:
        "results/logs/locality/plot/{variant}.log",
    resources:
        **LOCALITY_FIGURES.resources,
    params:
        script=SESSION.script("locality/plot.py"),
        tables=lambda wildcards, input: Path(input.tables[0]).parent,
        captions=Captions.of_output,
    message:
        "Drawing the figures of locality ({wildcards.variant})"
    shell:
        "exec {params.script:q} --request {input.request:q} --tables {params.tables:q} "
        "--output {output.figures:q} --log {log:q} > {log:q} 2>&1"
