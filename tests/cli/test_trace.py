import json
import signal
import subprocess
import sys

import pytest

from perfatlas.locality.engine.store import read_profile
from perfatlas.locality.shipped import atlas_files


def test_json_has_standard_output_to_itself(perfatlas, tmp_path):
    stored = tmp_path / "my profile.parquet"
    done = perfatlas("trace", "--json", "-", "-o", stored, "--line-size", 1, "cat", "-n", input="$(typed)\n")
    assert done.returncode == 0 and "1\t$(typed)" in done.stderr
    result, histogram = json.loads(done.stdout), read_profile(stored).histograms[1]
    assert result["accesses"] == histogram.accesses > result["distinct"] > result["max_distance"] > 1000
    assert [thread["process"] for thread in result["threads"]] == ["cat"]
    assert len(result["resembles"]) == 3 and result["resembles"][0]["name"] in atlas_files()


def test_caches_are_simulated_on_request(perfatlas):
    quick, whole = (
        json.loads(perfatlas("trace", "--json", "-", *options, "true").stdout)
        for options in ([], ["--caches"])
    )
    assert quick["distinct"] == pytest.approx(whole["distinct"], abs=5)
    assert not quick["caches"] and whole["caches"][-1]["misses"] == whole["distinct"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--", "no such program"], "separate words"),
        (["--", "/"], "not an executable"),
        (["--tracer", "valgrnd", "true"], "Did you mean 'valgrind'"),
        (["--max-seconds", "nan", "true"], "above 0"),
        (["--json", "/dev/null/result", "true"], "cannot be written"),
        (["--", "false"], "ended with status 1"),
    ],
)
def test_bad_input_gets_one_message(perfatlas, arguments, words):
    done = perfatlas("trace", *arguments)
    assert done.returncode == 2 and words in done.stderr and done.stderr.count("\n") == 1


def test_interrupt_keeps_what_was_measured(tmp_path):
    result = tmp_path / "result.json"
    script = "i=0; while :; do i=$((i + 1)); [ $i = 500 ] && echo running; done"
    command = [sys.executable, "-m", "perfatlas", "trace", "--json", result, "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as tracing:
        assert tracing.stdout.readline() == "running\n"
        tracing.send_signal(signal.SIGTERM)
        assert "cut: it was interrupted" in tracing.communicate(timeout=60)[1]
    assert json.loads(result.read_text())["status"] == "cut"


def test_each_process_is_the_sum_of_its_threads(perfatlas):
    result = json.loads(perfatlas("trace", "--json", "-", "--", "sh", "-c", "seq 3 | cat").stdout)
    processes = {row["process"]: row["accesses"] for row in result["processes"]}
    assert {"seq", "cat"} <= set(processes)
    assert sum(processes.values()) == result["accesses"]
    assert processes["seq"] == sum(row["accesses"] for row in result["threads"] if row["process"] == "seq")
