# perfatlas: three studies of program performance. `config/README.md` lists the config keys.

from functools import partial

from snakemake.utils import min_version

from perfatlas.workflow import hooks, layout
from perfatlas.workflow.captions import Captions
from perfatlas.workflow.directives import (
    AnalysisDirectives,
    JobDirectives,
    device_resources,
    page_resources,
    python_script,
)
from perfatlas.workflow.invocation import Invocation

min_version("9.27")

INVOCATION = Invocation.of(workflow, config)  # reads and validates the config, and plans every measurement
PROJECT = INVOCATION.project
planned_jobs = partial(JobDirectives, INVOCATION, rules)
NO_TARGET_YET = workflow.default_target is None
# A target without a message would print its inputs, which can be thousands of files.
DONE = "Completing the target {rule}"

for resource in ("group_slot", *device_resources(PROJECT).values()):
    workflow.register_resource(resource, 1)


resource_scopes:
    group_slot="local",


include: "rules/locality.smk"
include: "rules/solver.smk"
include: "rules/power.smk"
include: "rules/report.smk"


rule report:
    """Run every enabled study, and write results/report/index.html."""
    default_target: NO_TARGET_YET
    input:
        rules.build_report.output,
        PROJECT.unmeasured(*PROJECT.analyses),
    message:
        DONE


if not hooks.importer_defines(workflow, "all"):

    rule all:
        """The same as `report`."""
        default_target: NO_TARGET_YET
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
    """Regenerate every data figure and table of the enabled studies' papers, and the scorecard."""
    input:
        rules.score_papers.output,
    message:
        DONE


rule prepare:
    """Fetch and build all that offline compute nodes need."""
    input:
        [job.output for job in PROJECT.jobs.values() if job.prepares],
    message:
        DONE
