# Locality: trace -> reuse distances -> feature table -> clusters.


use rule _run_job as build_tracer with:
    wildcard_constraints:
        study="locality",
        job="tracers/.+",
    localrule: True
    message:
        "Building the tracer: {params.name}"


use rule _run_job as build_workload with:
    wildcard_constraints:
        study="locality",
        job="builds/.+",
    localrule: True
    message:
        "Building {params.name}"


use rule _run_job as trace_workload with:
    wildcard_constraints:
        study="locality",
        job="profiles/.+",
    group:
        JOBS.group("profiles")
    message:
        "Tracing {params.name}"


use rule _run_job as profile_trace with:
    wildcard_constraints:
        study="locality",
        job="traces/.+",
    group:
        JOBS.group("profiles")
    message:
        "Profiling the trace {params.name}"


use rule _analyse as analyse_locality with:
    wildcard_constraints:
        study="locality",


use rule _plot as plot_locality with:
    wildcard_constraints:
        study="locality",


use rule _reproduce as reproduce_locality with:
    wildcard_constraints:
        study="locality",
