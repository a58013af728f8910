# Solver: matrices -> GMRES timing sweep -> images and features -> selector.


use rule _run_job as retrieve_matrix with:
    wildcard_constraints:
        study="solver",
        job="downloads/.+",
    localrule: True
    message:
        "Downloading {params.name}"


use rule _run_job as time_matrix with:
    wildcard_constraints:
        study="solver",
        job="timings/.+",
    group:
        JOBS.group("timings")
    threads: JOBS.alone  # keeps other jobs away; the solver's own threads come from the config
    resources:
        **JOBS.resources,
        **JOBS.timing_node,
        **JOBS.devices,
    message:
        "Timing GMRES on {params.name}"


use rule _run_job as describe_matrix with:
    wildcard_constraints:
        study="solver",
        job="descriptions/.+",
    group:
        JOBS.group("descriptions")
    message:
        "Computing the images and features of {params.name}"


use rule _analyse as analyse_solver with:
    wildcard_constraints:
        study="solver",


use rule _plot as plot_solver with:
    wildcard_constraints:
        study="solver",


use rule _reproduce as reproduce_solver with:
    wildcard_constraints:
        study="solver",
