"""Keeps the commands and code that a stranger's artifact names from running unasked."""

import os

from perfatlas.core.errors import InputError

UNTRUSTED_VARIABLE = "PERFATLAS_UNTRUSTED"


def require_trust(what: str) -> None:
    """Raise `InputError` if this process works on an artifact whose code the user has not asked to run."""
    if os.environ.get(UNTRUSTED_VARIABLE):
        raise InputError(f"This needs {what}, which the artifact names. Add --run-code if you trust it.")
