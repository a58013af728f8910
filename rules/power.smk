# Power: counters and a meter on boards -> table -> regression.


use rule _run_job as retrieve_dataset with:
    wildcard_constraints:
        study="power",
        job="downloads/.+",
    localrule: True
    message:
        "Downloading {params.name}"


use rule _run_job as collect_power with:
    wildcard_constraints:
        study="power",
        job="runs/.+",
    priority: JOBS.priority  # keeps the plan's shuffled order
    localrule: True
    threads: JOBS.board_threads
    resources:
        **JOBS.resources,
        **JOBS.devices,
    message:
        "Measuring the power of {params.name}"


use rule _analyse as analyse_power with:
    wildcard_constraints:
        study="power",


use rule _plot as plot_power with:
    wildcard_constraints:
        study="power",


use rule _reproduce as reproduce_power with:
    wildcard_constraints:
        study="power",
