"""Compare what a method measures with the values that are known for its version.

Stored measurements stay in use while their method's version does, so a change of values must raise it.
Each table maps a version to its values. Rows of older versions stay, as a record.
"""

import pytest

ADVICE = (
    "If that is intended, add a sentence to the `changes` of the method `{name}` in its study's versions.py, "
    "which raises its version, and add a row for version {version} to this test's table. "
    "Do not edit the row of a released version."
)


def check(method, table, found, whole=True):
    """Fail unless `found` equals the row of the method's version or, unless `whole`, a part of it."""
    __tracebackhide__ = True
    if method.version not in table:
        pytest.fail(f"Add a row for version {method.version} of `{method.name}` to this table: {found}")
    known = table[method.version]
    differences = [
        f"  {name}: known {known.get(name)}, now {found.get(name)}"
        for name in (known | found if whole else found)
        if name not in known or name not in found or found[name] != known[name]
    ]
    if differences:
        advice = ADVICE.format(name=method.name, version=method.version + 1)
        pytest.fail("\n".join([f"The values of `{method.name}` have changed.", *differences, advice]))
