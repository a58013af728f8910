"""Sources from a git repository that the test makes."""

import shutil
import subprocess
from pathlib import Path

import pytest
from pydantic import ValidationError

from perfatlas.core.errors import Fault
from perfatlas.core.folders import cache_folder
from perfatlas.locality.study.config import LocalityConfig
from perfatlas.locality.study.plan import plan
from perfatlas.workloads.build import ensure_built
from perfatlas.workloads.workload import Workload, WorkloadError
from tests.jobs import write_files
from tests.loopback import serving

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

PROGRAM = '#include <stdio.h>\n#include "value.h"\nint main(void) { printf("%d", VALUE); }\n'
PASSWORD = "correct-horse-7"


def git(*words):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "protocol.file.allow=always"]
    command = ["git", *author, "-C", "my repo", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(value):
    write_files({"my repo/src/show.c": PROGRAM, "my repo/src/value.h": f"#define VALUE {value}\n"})
    git("add", "--all")
    git("commit", "--message", str(value))
    return git("rev-parse", "HEAD")


@pytest.fixture(autouse=True)
def commits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PERFATLAS_CACHE", str(tmp_path / "cache"))
    Path("my repo").mkdir()
    git("init")
    return [commit(1), commit(2)]


def workload(commit, address="my repo", *own):
    sources = [f"git+{address}@{commit}", *own]
    return Workload(name="show", command="show", sources=sources, build="cc src/show.c -o show")


def printed(workload):
    return subprocess.run([ensure_built(workload).folder / "show"], capture_output=True, text=True).stdout


def test_the_commit_is_built_whatever_the_branch_and_the_work_tree_hold(commits):
    write_files({"my repo/src/value.h": "#define VALUE 3\n"})
    assert [printed(workload(each)) for each in commits] == ["1", "2"]


def test_own_files_replace_the_repositorys(commits):
    write_files({"src/value.h": "#define VALUE 4\n"})
    assert printed(workload(commits[0], "my repo", "src/value.h")) == "4"


def test_links_to_the_repositorys_own_folders_are_followed():
    for link, target in {"include": "src", "src/top": "..", "outside": Path("my repo").absolute()}.items():
        Path("my repo", link).symlink_to(target)
    names = {f"{folder}/{name}" for folder in ("include", "src") for name in ("show.c", "value.h")}
    assert set(workload(commit(6)).source_files()) == names


def test_planning_fetches_nothing_and_only_the_commit_makes_a_new_build(commits):
    def outputs(*arguments):
        return [job.output for job in plan(LocalityConfig(workloads=[workload(*arguments)])).jobs]

    assert outputs(commits[0]) == outputs(commits[0], "/no/such/mirror") != outputs(commits[1])
    assert not (cache_folder() / "repositories").exists()


def test_a_damaged_checkout_is_fetched_again(commits):
    workload(commits[0]).source_files()["src/value.h"].write_text("#define VALUE 5\n")
    assert printed(workload(commits[0])) == "1"


def test_submodules_come_too(commits):
    shutil.copytree("my repo", "library")
    git("submodule", "add", "../library", "lib")
    assert "lib/src/value.h" in workload(commit(6)).source_files()


def test_a_password_is_in_no_file_and_no_message(commits, monkeypatch):
    git("update-server-info")
    with serving(monkeypatch) as site:
        address = site.url.replace("//", f"//me:{PASSWORD}@")
        with pytest.raises(Fault, match="Could not fetch") as failure:
            ensure_built(workload(commits[0], address))
        files = (file for file in Path("my repo/.git").rglob("*") if file.is_file())
        site.files = {f"/{file.relative_to('my repo/.git')}": file.read_bytes() for file in files}
        site.files["/info/refs?service=git-upload-pack"] = site.files["/info/refs"]
        assert printed(workload(commits[0], address)) == "1"
    assert PASSWORD not in str(failure.value)
    assert not any(
        PASSWORD.encode() in file.read_bytes() for file in cache_folder().rglob("*") if file.is_file()
    )


def test_a_commit_that_is_not_there_is_an_outcome():
    with pytest.raises(WorkloadError, match=f"my repo has no commit {'a' * 40}"):
        ensure_built(workload("a" * 40))


@pytest.mark.parametrize(
    "source", ["git+repo", "git+repo@main", "git+repo@abc1234", f"git+--help@{'a' * 40}"]
)
def test_only_a_whole_hash_names_a_commit(source):
    with pytest.raises(ValidationError, match="whole hash"):
        Workload(name="show", command="show", sources=source, build="make")


def test_a_repository_needs_a_build_line(commits):
    with pytest.raises(ValidationError, match="need a `build` line"):
        Workload(name="show", command="show", sources=f"git+repo@{commits[0]}")
