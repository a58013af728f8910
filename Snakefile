# perfatlas: three studies of program performance. `config/README.md` lists the config keys.

from functools import partial
from pathlib import Path

from snakemake.utils import min_version

from perfatlas.workflow import layout
from perfatlas.workflow.snakefile import importing
from perfatlas.workflow.snakefile.captions import Captions
from perfatlas.workflow.snakefile.inputs import target
from perfatlas.workflow.snakefile.jobs import JobDirectives
from perfatlas.workflow.snakefile.resources import device_resources
from perfatlas.workflow.snakefile.session import Session
from perfatlas.workflow.snakefile.stages import StageDirectives

min_version("9.27")

SESSION = Session.of(workflow, config, checkpoints)  # validates the config, and plans when a rule first asks
planned_jobs = partial(JobDirectives, SESSION, rules)
planned_stages = partial(StageDirectives, SESSION)
NO_TARGET_YET = workflow.default_target is None
# A target without a message would print its inputs, which can be thousands of files.
DONE = "Completing the target {rule}"

for resource in ("group_slot", *device_resources(SESSION).values()):
    workflow.register_resource(resource, 1)


resource_scopes:
    group_slot="local",


include: "rules/locality.smk"
include: "rules/solver.smk"
include: "rules/power.smk"
include: "rules/papers.smk"
include: "rules/report.smk"


rule report:
    """Run every enabled study, and write results/report/index.html."""
    default_target: NO_TARGET_YET
    input:
        target(SESSION, "report"),
    message:
        DONE


if not importing.importer_defines(workflow, "all"):

    rule all:
        """The same as `report`."""
        default_target: NO_TARGET_YET
        input:
            target(SESSION, "report"),
        message:
            DONE


rule locality:
    """Run the locality study."""
    input:
        target(SESSION, "locality"),
    message:
        DONE


rule solver:
    """Run the solver study."""
    input:
        target(SESSION, "solver"),
    message:
        DONE


rule power:
    """Run the power study."""
    input:
        target(SESSION, "power"),
    message:
        DONE


rule paper:
    """Regenerate the papers' figures, tables and verdicts, at their own settings and at each variant's."""
    input:
        rules.score_papers.output,
    message:
        DONE


rule prepare:
    """Fetch and build all that offline compute nodes need."""
    input:
        target(SESSION, "prepare"),
    message:
        DONE


checkpoint await_inputs:
    """Hold planning back until the user's own rules have made the files that the config names."""
    input:
        SESSION.awaited,
    output:
        touch(".snakemake/perfatlas/awaited/{files}"),
    log:
        "results/logs/await_inputs/{files}.log",
    wildcard_constraints:
        files="[0-9a-f]+",
    localrule: True
    shell:
        "ls -d {input:q} > {log:q} 2>&1"
