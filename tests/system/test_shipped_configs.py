"""The default config and the example sweep, whole, as the README starts them."""

from pathlib import Path

import pandas as pd
import pytest

from perfatlas.core.tables import read_parquet
from tests.printing import compiled, fonts_of, needs_latex
from tests.workflow.projects import Project

pytestmark = pytest.mark.system
RUN = str(Path(__file__).resolve().parents[2] / "run")


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    # `Project` puts the word "run" after its launcher, which the script does not take.
    project = Project(tmp_path_factory.mktemp("default"), {}, ("bash", "-c", '"$0" "${@:2}"', RUN))
    return project, project.run()


def test_the_default_answers_all_three_questions_and_then_has_nothing_to_do(default):
    project, printed = default
    assert all(f"\n{study}: " in printed for study in ("locality", "solver", "power"))
    assert "failed, such as" not in printed
    assert printed.splitlines()[-1] == f"Report: {project.folder}/results/report/index.html"
    assert "Nothing to be done" in project.run()


def test_every_data_figure_and_table_of_the_papers_is_there(default):
    results = default[0].folder / "results"
    numbered = {"locality": (range(2, 10), [3]), "solver": ([1, 2], [1, 2]), "power": (range(1, 6), [1, 2])}
    for study, (figures, tables) in numbered.items():
        names = [f"figure-{number}.{kind}" for number in figures for kind in ("png", "pdf", "csv")]
        names += [f"table-{number}.{kind}" for number in tables for kind in ("csv", "tex")]
        assert set(names) <= {path.name for path in (results / study / "paper").iterdir()}
    assert set(pd.read_csv(results / "report/scorecard.csv")["study"]) == set(numbered)


@needs_latex
def test_every_table_compiles_and_no_pdf_has_a_type_3_font(default, tmp_path):
    results = default[0].folder / "results"
    page = compiled(sorted(results.rglob("*.tex")), tmp_path)
    assert [pdf for pdf in (page, *results.rglob("*.pdf")) if "Type 3" in fonts_of(pdf)] == []


def test_the_example_sweep_adds_only_timings(default):
    project, sweep = default[0], ("--configfile", "config/sweep.yaml")
    assert set(project.would_measure(*sweep)) == {"time_matrix"}
    project.run(*sweep)
    tables = {
        path.parts[-3]: read_parquet(path) for path in project.folder.glob("results/*/sweep/sweep.parquet")
    }
    variants = {study: table["variant"].nunique() for study, table in tables.items()}
    assert variants == {"locality": 4, "solver": 2}
