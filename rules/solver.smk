# Solver: matrices -> timings -> images and features -> selector.

from perfatlas.solver.study.tables import TABLES as SOLVER_TABLES

MATRICES = planned_jobs("retrieve_matrix")
PUBLIC_TIMINGS = planned_jobs("retrieve_timings")
PETSC = planned_jobs("install_petsc")
TIMINGS = planned_jobs("time_matrix", group="timings")
DESCRIPTIONS = planned_jobs("describe_matrix", group="descriptions")
SOLVER_ANALYSES = planned_stages(layout.TABLES, "solver")
SOLVER_FIGURES = planned_stages(layout.FIGURES, "solver")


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
        script=SESSION.script("solver/retrieve_matrix.py"),
        name=MATRICES.name,
        options=MATRICES.options,
    message:
        "Downloading {params.name}"
    shell:
        "exec {params.script:q} --output {output:q} {params.options:q} > {log:q} 2>&1"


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
        script=SESSION.script("solver/retrieve_timings.py"),
        name=PUBLIC_TIMINGS.name,
        options=PUBLIC_TIMINGS.options,
    message:
        "Downloading {params.name}"
    shell:
        "exec {params.script:q} --output {output:q} {params.options:q} > {log:q} 2>&1"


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
        script=SESSION.script("solver/install_petsc.py"),
        name=PETSC.name,
        options=PETSC.options,
    message:
        "Installing {params.name}"
    shell:
        "exec {params.script:q} --output {output:q} {params.options:q} > {log:q} 2>&1"


rule time_matrix:
    """Time the candidate solvers on one matrix, with nothing else running."""
    input:
        matrix=TIMINGS.files("matrix"),
        right_hand_side=TIMINGS.files("right_hand_side"),
        code=TIMINGS.files("code"),
        imported=TIMINGS.files("imported"),
        environment=TIMINGS.files("environment"),
        download=TIMINGS.needs("retrieve_matrix"),
        petsc=TIMINGS.needs("install_petsc"),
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
        script=SESSION.script("solver/time_matrix.py"),
        name=TIMINGS.name,
        options=TIMINGS.options,
        afresh=TIMINGS.afresh,
    message:
        "Timing solvers on {params.name}"
    shell:
        "exec {params.script:q} --matrix {input.matrix:q} --right-hand-side {input.right_hand_side:q} "
        "--code {input.code:q} --imported {input.imported:q} --environment {input.environment:q} "
        "--petsc {input.petsc:q} --needs {input.download:q} {input.petsc:q} {params.afresh} "
        "--output {output:q} {params.options:q} > {log:q} 2>&1"


rule describe_matrix:
    """Compute the images and features of one matrix."""
    input:
        matrix=DESCRIPTIONS.files("matrix"),
        code=DESCRIPTIONS.files("code"),
        environment=DESCRIPTIONS.files("environment"),
        download=DESCRIPTIONS.needs("retrieve_matrix"),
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
        script=SESSION.script("solver/describe_matrix.py"),
        name=DESCRIPTIONS.name,
        options=DESCRIPTIONS.options,
    message:
        "Computing the images and features of {params.name}"
    shell:
        "exec {params.script:q} --matrix {input.matrix:q} --code {input.code:q} "
        "--environment {input.environment:q} --needs {input.download:q} "
        "--output {output:q} {params.options:q} > {log:q} 2>&1"


rule analyse_solver:
    """Train one variant's selectors on the timings, and judge them on unseen matrices."""
    input:
        request=SOLVER_ANALYSES.request,
        measurements=SOLVER_ANALYSES.measurements,
        files=SOLVER_ANALYSES.files,
    output:
        **layout.tables("results/solver/analysis/{variant}/tables", SOLVER_TABLES),
    log:
        "results/logs/solver/analyse/{variant}.log",
    resources:
        **SOLVER_ANALYSES.resources,
    params:
        script=SESSION.script("solver/analyse.py"),
        inputs=SOLVER_ANALYSES.arguments,
        tables=subpath(output.made_from, parent=True),
    message:
        "Analysing solver ({wildcards.variant})"
    shell:
        "exec {params.script:q} --request {input.request:q} {params.inputs:q} --output {params.tables:q} "
        "--log {log:q} > {log:q} 2>&1"


rule plot_solver:
    """Draw one variant's solver figures, and word its findings."""
    input:
        request=SOLVER_FIGURES.request,
        tables=rules.analyse_solver.output,
    output:
        figures=report(
            directory("results/solver/analysis/{variant}/figures"),
            patterns=["{name}.png", "{name}.csv"],
            caption="caption.rst",
            category="solver",
            subcategory="{variant}",
        ),
        first=touch(layout.first_file("results/solver/analysis/{variant}/figures")),
    log:
        "results/logs/solver/plot/{variant}.log",
    resources:
        **SOLVER_FIGURES.resources,
    params:
        script=SESSION.script("solver/plot.py"),
        tables=lambda wildcards, input: Path(input.tables[0]).parent,
        captions=Captions.of_output,
    message:
        "Drawing the figures of solver ({wildcards.variant})"
    shell:
        "exec {params.script:q} --request {input.request:q} --tables {params.tables:q} "
        "--output {output.figures:q} --log {log:q} > {log:q} 2>&1"
