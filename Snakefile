# perfatlas: three studies of program performance. `config/README.md` lists the config keys.

import atexit

from snakemake.utils import min_version

from perfatlas.workflow import layout
from perfatlas.workflow.invocation import Invocation

min_version("9.27")

INVOCATION = Invocation(workflow)  # reads and validates the config, and plans every measurement
PROJECT = INVOCATION.project
atexit.register(INVOCATION.conclude)

# A target without a message would print its inputs, which can be thousands of files.
DONE = "Completing the target {rule}"


onstart:
    INVOCATION.start()


include: "rules/common.smk"
include: "rules/locality.smk"
include: "rules/solver.smk"
include: "rules/power.smk"
include: "rules/report.smk"


rule report:
    """Write results/report/index.html."""
    input:
        rules.build_report.output,
        PROJECT.unmeasured(*PROJECT.analyses),
    message:
        DONE


rule all:
    """Run every enabled study, and write the report."""
    default_target: True
    input:
        rules.report.input,
    message:
        DONE


rule locality:
    """Run the locality study."""
    input:
        lambda _: PROJECT.results("locality"),
        PROJECT.unmeasured("locality"),
    message:
        DONE


rule solver:
    """Run the solver study."""
    input:
        lambda _: PROJECT.results("solver"),
        PROJECT.unmeasured("solver"),
    message:
        DONE


rule power:
    """Run the power study."""
    input:
        lambda _: PROJECT.results("power"),
        PROJECT.unmeasured("power"),
    message:
        DONE


rule paper:
    """Regenerate every data figure and table of the enabled studies' papers."""
    input:
        expand(layout.PAPER, study=PROJECT.papers),


rule prepare:
    """Fetch and build all that offline compute nodes need."""
    input:
        [job.output for job in PROJECT.jobs.values() if job.prepares],
    message:
        DONE
