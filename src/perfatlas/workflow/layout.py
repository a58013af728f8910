"""The paths of a project's results that are no measurements. Rules use them as patterns."""

from pathlib import Path

TABLES = "results/{study}/analysis/{variant}/tables"
FIGURES = "results/{study}/analysis/{variant}/figures"
SWEEP = "results/{study}/sweep"
PAPER = "results/{study}/paper"
REPORT = "results/report/index.html"
SCORECARD = "results/report/scorecard.csv"
RUNS = Path("results/runs")
LOGS = Path("results/logs")
# Bookkeeping that can be deleted at any time between runs.
STATE = Path(".snakemake/perfatlas")
