import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from perfatlas.cli.app import app
from perfatlas.core.errors import InputError
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.engine.store import write_profile
from tests.locality.study.made_up import attributed, phased, sweeps


@pytest.fixture
def show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, lines in (("before", 8000), ("after", 1000)):
        write_profile(tmp_path / f"{name}.parquet", sweeps(lines, details={"name": "mm"}))
    write_profile(tmp_path / "crash.parquet", Profile.failed("signal 11"))
    return lambda *words: CliRunner().invoke(app, ["show", *words], catch_exceptions=False).stdout


def test_profiles_of_one_name_are_compared_under_their_files_names(show, tmp_path):
    lines = show("before.parquet", "after.parquet", "crash.parquet", "--json", "out.json").splitlines()
    row = next(line.split() for line in lines if line.startswith("after "))
    assert row == ["after", "90,000", "62.5", "KiB", "11.11%", "1.11%", "1.11%", "1.11%", "0.300"]
    assert lines[-1] == "crash: signal 11"
    found = json.loads((tmp_path / "out.json").read_text())["profiles"]
    assert [(each["name"], each.get("distinct")) for each in found] == [
        ("before", 8000),
        ("after", 1000),
        ("crash", None),
    ]


@pytest.mark.parametrize(("name", "start"), [("c.png", b"\x89PNG"), ("c.PDF", b"%PDF")])
def test_a_folder_is_drawn_beside_a_run_of_the_atlas(show, tmp_path, name, start):
    assert "cg_S" in show(".", "atlas:cg_S", "-o", name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_page_holds_the_curve_the_phases_and_the_worst_lines(show, tmp_path):
    timed = phased([0.1, 0.5], [100, 900], [0, 1])
    write_profile(
        tmp_path / "<i>.parquet", replace(attributed(), timeline=timed.timeline, phases=timed.phases)
    )
    show("<i>.parquet", "-o", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count("data:image/png") == 3
    assert "&lt;mm&gt;.c:12 (multiply)" in page
    assert "<i>" not in page
    assert 'class="file"' not in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["crash.parquet"], "crash: signal 11"),
        (["after.parquet", "-o", "out.svg"], "must end in"),
        (["after.parquet", "--json", "after.parquet"], "would overwrite the profile"),
        ([".", "--json", "after.parquet"], "would overwrite the profile"),
        (["after.parquet", "--line-size", "128"], "not 128"),
        (["atlas:cgS"], "Did you mean 'cg_S'"),
    ],
)
def test_bad_input_names_its_cause(show, words, message):
    with pytest.raises(InputError, match=message):
        show(*words)
