from dataclasses import replace

import pytest

from perfatlas.locality.tracers.conditions import traced_environment
from perfatlas.locality.tracers.outcome import judge
from perfatlas.locality.tracers.supervisor import Ending, Limits, Stop

CLEAN = Ending(0, None, Limits(3600), accesses=10, seconds=3600, silent_seconds=0, output=b"")


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({}, "complete", ""),
        ({"silent_seconds": 3000}, "complete", ""),
        ({"status": None, "stop": Stop.TIME, "silent_seconds": 1}, "cut", "time limit of 3600 s"),
        ({"status": None, "stop": Stop.TIME, "silent_seconds": 100}, "failed", "hung"),
        ({"status": None, "stop": Stop.INTERRUPT}, "cut", "interrupted"),
        ({"accesses": 0}, "failed", "no accesses arrived"),
        (
            {"status": 1, "output": b"valgrind: mmap(0x405000, 2147483648) failed in UME"},
            "failed",
            "static arrays",
        ),
        ({"status": 2, "output": b"\x1b[2J\xff\0bad"}, "failed", "printed last:  [2J\ufffd bad"),
    ],
)
def test_verdict(tmp_path, change, status, words):
    verdict = judge(replace(CLEAN, **change), tmp_path)
    assert verdict.status == status and words in verdict.reason


def test_instruction_that_the_program_only_tried_is_no_failure(tmp_path):
    (tmp_path / "log.7").write_text("vex amd64->IR: unhandled instruction bytes: 0x62 0xF1 0x7D 0x48\n")
    assert judge(CLEAN, tmp_path).status == "complete"


def test_the_users_settings_override_ours():
    environment = traced_environment({"OMP_WAIT_POLICY": "active", "GLIBC_TUNABLES": "glibc.malloc.check=1"})
    assert environment["OMP_WAIT_POLICY"] == "active"
    assert environment["GLIBC_TUNABLES"].endswith(":glibc.malloc.check=1")
