# Solver: matrices -> timings -> images and features -> selector.

from perfatlas.solver.study.tables import TABLES as SOLVER_TABLES

MATRICES = planned_jobs("retrieve_matrix")
PUBLIC_TIMINGS = planned_jobs("retrieve_timings")
PETSC = planned_jobs("install_petsc")
TIMINGS = planned_jobs("time_matrix", group="timings")
DESCRIPTIONS = planned_jobs("describe_matrix", group="descriptions")
SOLVER = AnalysisDirectives(PROJECT, "solver")


rule retrieve_matrix:
    """Download one matrix of the SuiteSparse collection into the cache."""
    output:
        update("results/solver/measurements/downloads/{matrix}.parquet"),
    log:
        "results/logs/solver/downloads/{matrix}.log",
    retries: MATRICES.retries
    localrule: True
    resources:
        **MATRICES.resources,
    params:
        script=python_script("measure.py"),
        name=MATRICES.name,
        job=MATRICES.request,
    message:
        "Downloading {params.name}"
    shell:
        "exec {params.script:q} {params.job:q} > {log:q} 2>&1"


rule retrieve_timings:
    """Download a public set of solver timings into the cache."""
    output:
        update("results/solver/measurements/datasets/{dataset}.parquet"),
    log:
        "results/logs/solver/datasets/{dataset}.log",
    retries: PUBLIC_TIMINGS.retries
    localrule: True
    resources:
        **PUBLIC_TIMINGS.resources,
    params:
        script=python_script("measure.py"),
        name=PUBLIC_TIMINGS.name,
        job=PUBLIC_TIMINGS.request,
    message:
        "Downloading {params.name}"
    shell:
        "exec {params.script:q} {params.job:q} > {log:q} 2>&1"


rule install_petsc:
    """Create PETSc's environment in the cache."""
    output:
        update("results/solver/measurements/environments/{environment}.parquet"),
    log:
        "results/logs/solver/environments/{environment}.log",
    retries: PETSC.retries
    localrule: True
    resources:
        **PETSC.resources,
    params:
        script=python_script("measure.py"),
        name=PETSC.name,
        job=PETSC.request,
    message:
        "Installing {params.name}"
    shell:
        "exec {params.script:q} {params.job:q} > {log:q} 2>&1"


rule time_matrix:
    """Time the candidate solvers on one matrix, with nothing else running."""
    input:
        matrix=ancient(TIMINGS.needs("retrieve_matrix")),
        petsc=ancient(TIMINGS.needs("install_petsc")),
    output:
        update("results/solver/measurements/timings/{settings}/{matrix}.parquet"),
    log:
        "results/logs/solver/timings/{settings}/{matrix}.log",
    retries: TIMINGS.retries
    group:
        TIMINGS.group
    threads: TIMINGS.threads  # keeps other jobs away; the solver's own threads come from the config
    resources:
        **TIMINGS.resources,
        **TIMINGS.timing_node,
        **TIMINGS.devices,
    params:
        script=python_script("measure.py"),
        name=TIMINGS.name,
        job=TIMINGS.request,
    message:
        "Timing solvers on {params.name}"
    shell:
        "exec {params.script:q} {params.job:q} > {log:q} 2>&1"


rule describe_matrix:
    """Compute the images and features of one matrix."""
    input:
        matrix=ancient(DESCRIPTIONS.needs("retrieve_matrix")),
    output:
        update("results/solver/measurements/descriptions/{settings}/{matrix}.parquet"),
    log:
        "results/logs/solver/descriptions/{settings}/{matrix}.log",
    retries: DESCRIPTIONS.retries
    group:
        DESCRIPTIONS.group
    resources:
        **DESCRIPTIONS.resources,
    params:
        script=python_script("measure.py"),
        name=DESCRIPTIONS.name,
        job=DESCRIPTIONS.request,
    message:
        "Computing the images and features of {params.name}"
    shell:
        "exec {params.script:q} {params.job:q} > {log:q} 2>&1"


rule analyse_solver:
    """Train one variant's selectors on the timings, and judge them on unseen matrices."""
    input:
        timings=SOLVER.made_by("time_matrix"),
        descriptions=SOLVER.made_by("describe_matrix"),
        datasets=SOLVER.made_by("retrieve_timings"),
    output:
        **layout.tables("results/solver/analysis/{variant}/tables", SOLVER_TABLES),
    log:
        "results/logs/solver/analyse/{variant}.log",
    resources:
        **SOLVER.resources,
    params:
        script=python_script("analyse.py"),
        fingerprint=SOLVER.fingerprint,
    message:
        "Analysing solver ({wildcards.variant})"
    shell:
        "exec {params.script:q} solver {wildcards.variant:q} {log:q} > {log:q} 2>&1"


rule plot_solver:
    """Draw one variant's solver figures, and word its findings."""
    input:
        rules.analyse_solver.output,
    output:
        figures=report(
            directory("results/solver/analysis/{variant}/figures"),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="solver",
            subcategory="{variant}",
        ),
    log:
        "results/logs/solver/plot/{variant}.log",
    resources:
        **SOLVER.resources,
    params:
        script=python_script("plot.py"),
        fingerprint=SOLVER.fingerprint,
        captions=Captions.of_output,
    message:
        "Drawing the figures of solver ({wildcards.variant})"
    shell:
        "exec {params.script:q} solver {wildcards.variant:q} {output:q} {log:q} > {log:q} 2>&1"


rule reproduce_solver:
    """Regenerate the solver paper's figures and tables, and test its claims."""
    input:
        timings=SOLVER.made_by("time_matrix"),
        descriptions=SOLVER.made_by("describe_matrix"),
    output:
        figures=report(
            directory("results/solver/paper"),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="solver",
            subcategory="the paper",
        ),
    log:
        "results/logs/solver/reproduce.log",
    resources:
        **SOLVER.resources,
    params:
        script=python_script("reproduce.py"),
        fingerprint=SOLVER.fingerprint,
        captions=Captions.of_output,
    message:
        "Reproducing the solver paper"
    shell:
        "exec {params.script:q} solver {output:q} {log:q} > {log:q} 2>&1"
