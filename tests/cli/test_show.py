import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from perfatlas.cli.app import app
from perfatlas.core.errors import InputError
from perfatlas.core.reporting.findings import Section
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.engine.store import write_profile
from perfatlas.locality.methods.run import Run
from perfatlas.locality.study.analysis.sites import site_tables
from perfatlas.locality.study.section.sources import list_sources
from tests.locality.study.made_up import attributed, phased, priced, sweeps


@pytest.fixture
def show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, lines in (("before", 8000), ("after", 1000)):
        write_profile(tmp_path / f"{name}.parquet", sweeps(lines, details={"name": "mm"}))
    write_profile(tmp_path / "crash.parquet", Profile.failed("signal 11"))
    return lambda *words: CliRunner().invoke(app, ["show", *words], catch_exceptions=False).stdout


def test_profiles_of_one_name_are_compared_under_their_files_names(show, tmp_path):
    lines = show("before.parquet", "after.parquet", "crash.parquet", "--json", "out.json").splitlines()
    row = next(place for place, line in enumerate(lines) if line.startswith("  after "))
    assert lines[row].split() == [
        "after",
        "90,000",
        "62.5",
        "KiB",
        "10,000",
        "1,000",
        "1,000",
        "1,000",
        "0.300",
    ]
    assert lines[row + 1].split() == ["0.125×", "0.0125×", "0.125×", "0.125×"]
    assert lines[-1] == "crash: signal 11"
    found = json.loads((tmp_path / "out.json").read_text())["profiles"]
    assert [(each["name"], each.get("distinct")) for each in found] == [
        ("before", 8000),
        ("after", 1000),
        ("crash", None),
    ]


def changes_between(show, tmp_path, before, after):
    write_profile(tmp_path / "before.parquet", before)
    write_profile(tmp_path / "after.parquet", after)
    printed = show("before.parquet", "after.parquet", "--json", "out.json")
    return printed, json.loads((tmp_path / "out.json").read_text())


def test_needless_accesses_that_hit_are_no_gain(show, tmp_path):
    lean = sweeps(1000)
    padded = {size: replace(held, counts=held.counts * 15) for size, held in lean.histograms.items()}
    _, found = changes_between(show, tmp_path, lean, replace(lean, histograms=padded))
    assert (
        found["profiles"][1]["caches"][0]["miss_ratio"] < found["profiles"][0]["caches"][0]["miss_ratio"] / 14
    )
    assert [(each["size_bytes"], each["misses_factor"]) for each in found["changes"]] == [
        (4096 << doubling, 1) for doubling in range(14)
    ]


def test_a_cut_run_is_not_compared(show, tmp_path):
    printed, found = changes_between(show, tmp_path, sweeps(1000), sweeps(500, cut="time limit"))
    assert {each["misses_factor"] for each in found["changes"]} == {None}
    assert "not compared" in printed and "×" not in printed


def test_a_site_is_followed_through_an_edit_and_only_its_own_source_is_shown(show, tmp_path):
    source = tmp_path / "a.c"
    source.write_text("grid = make();\nold_walk(grid);\nfinish();\n")
    before = priced(source, 2, 99_000)
    source.write_text("grid = make();\n// </code><script>alert(1)</script>\nnew_walk(grid);\nfinish();\n")
    printed, found = changes_between(show, tmp_path, before, priced(source, 3, 33_000))
    change = found["site_changes"][0]
    assert (change["line_before"], change["line"], change["stall_cycles_before"]) == (2, 3, 99_000)
    assert change["misses_factor"] == pytest.approx(1 / 3)
    for text in (
        "a.c:3 (step), was line 2",
        "99.0%",
        "in memcpy",
        "100% on grid",
        "2 × 4 KiB",
        "padding: Lines",
    ):
        assert text in printed
    assert "_dl_lookup" not in printed

    show("before.parquet", "after.parquet", "-o", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count("new_walk(grid);") == 1 and "before: a.c: the source is not shown" in page
    assert "&lt;script&gt;alert(1)" in page and "<script>alert" not in page and "_dl_lookup" not in page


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


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8-sig", "\r\n"), ("cp932", "\n"), ("utf-8", "\r")], ids=str
)
def test_a_source_is_listed_as_its_author_saved_it(tmp_path, encoding, ending):
    texts = ["make();", "walk(); // 格子の列をたどって、合計を求める。", "\x0cend();"]
    (tmp_path / "a.c").write_bytes(ending.join(texts).encode(encoding))
    run, section = Run("a", "profile", priced(tmp_path / "a.c", 2, 99_000)), Section(tmp_path)
    list_sources(
        site_tables([run])["sites"].query("by == 'line'").drop_duplicates("rank").assign(notes=""),
        "",
        [],
        section,
    )
    assert [line["text"] for line in section.blocks[0]["lines"]] == texts
