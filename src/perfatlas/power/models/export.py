"""The estimator and a model as one Python file."""

import json
from pathlib import Path

from perfatlas import __version__
from perfatlas.core.files import atomic_file
from perfatlas.power.campaign.bundle import bundle
from perfatlas.power.onboard.model import PowerModel

HEADER = f'''#!/usr/bin/env python3
"""Estimates a program's power from its counters. Needs Python 3.9 and perf; try --help.

Exported by perfatlas {__version__} (MIT licence). The model is at the end of this file.
"""

'''


def export_estimator(model: PowerModel, path: Path) -> None:
    lines = json.dumps(model.document, indent=1).splitlines()
    literal = "".join(f"    {line!r}\n" for line in lines)
    ending = (
        f'\n\nMODEL = (\n{literal})\n\nif __name__ == "__main__":\n    exported_main(parse_model(MODEL))\n'
    )
    with atomic_file(path) as partial:
        partial.write_text(HEADER + bundle("watch.estimate") + ending, encoding="utf-8")
        if partial.is_file():
            partial.chmod(partial.stat().st_mode | 0o111)
