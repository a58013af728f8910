"""`perfatlas init` and `perfatlas run`."""

from pathlib import Path
from typing import Annotated

import typer

from perfatlas.core.errors import InputError
from perfatlas.core.files import write_text
from perfatlas.core.folders import workflow_folder

commands = typer.Typer()


@commands.command()
def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> None:
    """Write a commented config to edit."""
    from perfatlas.workflow.config.files import PROJECT_CONFIGS

    for existing in (folder / name for name in PROJECT_CONFIGS):
        if existing.exists():
            raise InputError(f"{existing} exists, and was left as it is. Edit it, or move it away first.")
    config = folder / PROJECT_CONFIGS[0]
    write_text(config, (workflow_folder() / "config" / "config.yaml").read_text(encoding="utf-8"))
    print(f"Wrote {config}. Edit it, then call `perfatlas run` in {folder.absolute()}.")


@commands.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(
    context: typer.Context,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Repeat the measurements that failed, and no others.")
    ] = False,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Measure again what is marked as older.")
    ] = False,
    remeasure: Annotated[
        bool, typer.Option("--remeasure", help="Measure the targets again, whatever is stored.")
    ] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(
            "--only", metavar="STUDY", help="Leave the other studies out of the run and the report."
        ),
    ] = None,
    chatter: Annotated[
        bool, typer.Option("--snakemake-output", help="Show Snakemake's own lines in place of the progress.")
    ] = False,
) -> None:
    """Run the workflow in the current folder.

    Other arguments go to Snakemake: a target (locality, solver, power, report, paper, prepare; default: all),
    -n for a dry run with its cost, --configfile FILE, --cores N, --profile slurm.
    """
    from perfatlas.cli.run.launch import run_workflow
    from perfatlas.workflow.planning.choosing import Again

    again = Again(failed=retry_failed, older=refresh, everything=remeasure)
    raise typer.Exit(run_workflow(context.args, again, only or (), chatter))
