"""Records the deciding code of each method as released: `python -m perfatlas.workflow.seal [METHOD…]`.

A method whose code changed is sealed if its version was raised, or if it is named here, which says that its
values are the same as before.
"""

import sys
from collections.abc import Collection
from importlib import import_module

from perfatlas.core.caching.versions import SEALS, Method, read_seals
from perfatlas.core.files import to_json, write_text
from perfatlas.workflow.studies import STUDIES


def all_methods() -> list[Method]:
    return [method for study in STUDIES for method in import_module(f"perfatlas.{study}.versions").METHODS]


def undecided(same_values: Collection[str] = ()) -> list[str]:
    """The methods whose code changed while nobody said whether their values did."""
    return [
        method.name
        for method in all_methods()
        if (sealed := read_seals().get(method.name)) and method.name not in same_values
        if sealed["version"] == method.version and sealed != method.seal
    ]


if __name__ == "__main__":
    if names := undecided(sys.argv[1:]):
        sys.exit(
            f"The code of these methods changed: {' '.join(names)}\n"
            "Where values changed, add the reason to the method's `changes`. Name the others as arguments."
        )
    write_text(SEALS, to_json({method.name: method.seal for method in all_methods()}))
