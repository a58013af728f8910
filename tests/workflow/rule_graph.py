"""Draws the manual's rule graph from Snakemake's own: `python -m tests.workflow.rule_graph`."""

import re
import tempfile
from pathlib import Path

from perfatlas.core.folders import workflow_folder
from tests.workflow.every_kind import every_kind

PAGE = workflow_folder() / "docs" / "architecture.md"


def page_with_graph(folder):
    project = every_kind(folder)
    project.config["solver"] |= {"datasets": ["lighthouse"], "candidates": ["paper", "-ksp_type cg"]}
    dot = project.run("--rulegraph", "dot", "--", "results/report/index.html")
    names = dict(re.findall(r'(\d+)\[label = "(\w+)"', dot))
    edges = sorted(
        f"  {names[made]} --> {names[user]}\n" for made, user in re.findall(r"(\d+) -> (\d+)", dot)
    )
    return re.sub(r"(?<=```mermaid\nflowchart TB\n)[^`]*", "".join(edges), PAGE.read_text())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        PAGE.write_text(page_with_graph(Path(scratch)))
