"""No command overwrites what it reads."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from perfatlas.cli.output import check_outputs
from perfatlas.core.errors import InputError
from perfatlas.locality.engine.store import read_profile
from tests.jobs import write_files

DATA = "0x10\n0x20\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Makes a program and its data, and checks afterwards that they are unchanged."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    texts = {"bin/prog": "#!/bin/sh\ncat data >/dev/null\n", "data": DATA, "my data": DATA, "s.weights": DATA}
    texts |= {"config.yaml": "# mine\n", "other.yaml": "power: {tables: [data]}\n"}
    write_files(texts)
    Path("bin/prog").chmod(0o755)
    Path("soft").symlink_to("data")
    os.link("data", "hard")
    yield
    assert {name: Path(name).read_text() for name in texts} == texts


@pytest.mark.parametrize("output", ["data", "./data", "soft", "hard", "bin/../data", "absent/../data"])
@pytest.mark.parametrize("name", ["data", "soft", ["my data", Path("data")]])
def test_an_input_is_known_by_any_name(output, name):
    with pytest.raises(InputError, match="would overwrite the first table"):
        check_outputs([output], first_table=name)


def test_other_files_and_devices_may_be_written():
    check_outputs(["my data", "new/file", "/dev/null", "/dev/null"], table="data", rest=[None, "/dev/null"])


@pytest.mark.parametrize(
    "arguments",
    [
        ["trace", "-o", "bin/prog", "--", "bin/prog"],
        ["trace", "--callgrind", "bin/prog", "--", "prog"],
        ["trace", "--json", "bin/prog", "--", "env", "prog"],
        ["trace", "--json", "bin/prog", "--launcher", "prog -n 2", "--", "true"],
        ["trace", "--json", "bin/prog", "--", "sh", "bin/prog"],
        ["trace", "--json", "my data", "--", "true", "--input=my data"],
        ["trace", "-o", "soft", "--", "sh", "-c", "cat <data|wc"],
        ["trace", "--phases", "2", "--simpoints", "s", "--", "cat", "s.weights"],
        ["doctor", "--json", "config.yaml"],
        ["doctor", "--configfile", "other.yaml", "--json", "other.yaml"],
        ["doctor", "--configfile", "other.yaml", "--json", "data"],
    ],
    ids=" ".join,
)
def test_what_a_command_names_is_refused_as_its_output(perfatlas, arguments):
    done = perfatlas(*arguments)
    assert done.returncode == 2 and "would overwrite" in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize("arguments", [["trace", "-o", "data", "cat"], ["reuse", "-", "--json", "data"]])
def test_redirected_standard_input_is_an_input(perfatlas, arguments):
    with Path("data").open() as given:
        done = perfatlas(*arguments, stdin=given)
    assert done.returncode == 2 and "would overwrite" in done.stderr


def test_a_file_that_only_the_program_names_is_kept_and_so_is_the_profile(perfatlas):
    shutil.copy("data", "earlier.json")
    done = perfatlas("trace", "-o", "data", "--json", "earlier.json", "prog")
    assert done.returncode == 2 and "data: the program used this file" in done.stderr
    spare = re.search(r"The result is in (\S+)\.", done.stderr)[1]
    assert (
        read_profile(spare).histogram().accesses == json.loads(Path("earlier.json").read_text())["accesses"]
    )
