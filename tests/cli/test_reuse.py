import gzip
import json

from perfatlas.locality.engine.store import read_profile
from tests.locality.formats.samples import TEXTS


def test_a_file_gives_a_summary_json_and_a_stored_profile(perfatlas, tmp_path):
    trace, stored, result = tmp_path / "a 'trace' $x", tmp_path / "p.parquet", tmp_path / "r.json"
    trace.write_bytes(TEXTS["Lackey"])
    done = perfatlas("reuse", trace, "--json", result, "-o", stored)
    assert (done.returncode, done.stderr) == (0, "")
    assert "4 of 64 bytes (256 bytes)" in done.stdout
    figures = json.loads(result.read_text())
    assert [figures[key] for key in ("accesses", "distinct", "max_distance", "format")] == [7, 4, 2, "Lackey"]
    assert read_profile(stored).histograms[64].accesses == 7


def test_packed_standard_input_to_json_on_standard_output(perfatlas):
    data = gzip.compress(TEXTS["pinatrace"].removesuffix(b"#eof\n"))
    done = perfatlas("reuse", "-", "--line-size", 1, "--json", "-", input=data, text=False)
    figures = json.loads(done.stdout)
    assert [figures[key] for key in ("accesses", "distinct", "max_distance")] == [6, 4, 3]
    assert b"warning: standard input: it ends without #eof" in done.stderr


def test_bad_input_is_one_message_and_loses_nothing(perfatlas, tmp_path):
    trace, result = tmp_path / "trace", tmp_path / "result.json"
    trace.write_bytes(TEXTS["Dinero"] + b"oops\n")
    result.write_text("kept")
    for arguments, message in [
        (["--json", result], "trace, line 13: 'oops' is not a Dinero record"),
        (["--line-size", 48], "power of two"),
        (["-o", trace], "would overwrite the trace"),
    ]:
        done = perfatlas("reuse", trace, *arguments)
        assert done.returncode == 2 and message in done.stderr and done.stderr.count("\n") == 1
    assert result.read_text() == "kept" and trace.read_bytes().endswith(b"oops\n")
