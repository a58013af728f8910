"""Every method of measuring is guarded by a test on known values, in this folder's file for its study."""

from importlib import import_module
from types import SimpleNamespace

import pytest

from tests.methods.known import check


@pytest.mark.parametrize("study", ["locality", "solver", "power"])
def test_every_method_has_its_test(study):
    tests = vars(import_module(f"tests.methods.test_{study}"))
    methods = import_module(f"perfatlas.{study}.versions").METHODS
    assert [method.name for method in methods if f"test_{method.name}" not in tests] == []


@pytest.mark.parametrize(
    ("version", "found", "message"),
    [
        (1, {"a": 1, "b": 3}, r"(?s)b: known 2, now 3.*`changes`.*a row for version 2"),
        (1, {"a": 1}, "b: known 2, now None"),
        (1, {"a": 1, "b": 2, "c": 3}, "c: known None, now 3"),
        (2, {"a": 1, "b": 2}, "Add a row for version 2"),
    ],
)
def test_a_failure_says_what_to_do(version, found, message):
    with pytest.raises(pytest.fail.Exception, match=message):
        check(SimpleNamespace(name="weighing", version=version), {1: {"a": 1, "b": 2}}, found)
