"""Captions for Snakemake's own `--report`, taken from the sections that the studies wrote."""

import re
from dataclasses import dataclass
from typing import Any

from perfatlas.core.reporting.sections import load_section


@dataclass(frozen=True)
class Captions:
    folder: str

    @classmethod
    def of_output(cls, wildcards: Any, output: Any) -> "Captions":
        return cls(str(output.figures))

    def rst(self, name: str) -> str:
        """The caption of the figure or table `name`, escaped for reStructuredText."""
        block: dict[str, Any] = next(
            (b for b in load_section(self.folder)["blocks"] if b.get("name") == name), {}
        )
        text = block.get("caption", name) + (" Synthetic data." if block.get("synthetic") else "")
        return re.sub(r"([^\w\s]|_)", r"\\\1", " ".join(text.split()))
