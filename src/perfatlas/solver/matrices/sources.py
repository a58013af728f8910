"""Describe where one matrix comes from, and load it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from perfatlas.core.caching.digests import checksum
from perfatlas.core.caching.versions import Method
from perfatlas.core.errors import Fault
from perfatlas.solver.matrices import problems, suitesparse
from perfatlas.solver.versions import BUILDING, GENERATING, READING

if TYPE_CHECKING:
    from scipy import sparse


@dataclass(frozen=True)
class MatrixSource:
    """How to get one matrix. It passes to a job as plain data."""

    name: str
    origin: Literal["generated", "problem", "file", "collection"]
    details: Mapping[str, Any]
    content: str
    """A digest of the input: the file, the index's row or the generator's arguments."""
    rows: int
    """An estimate, like `entries`."""
    entries: int

    @property
    def synthetic(self) -> bool:
        return self.origin in ("generated", "problem")

    @property
    def fingerprint(self) -> str:
        return f"{self.origin}:{self.content}"

    @property
    def method(self) -> Method:
        """What turns the input into entries."""
        return {"generated": GENERATING, "problem": BUILDING}.get(self.origin, READING)

    def stamp(self, method: Method) -> dict[str, Any]:
        """Metadata that says what `method` measured, and with which versions."""
        methods = {each.name: each.version for each in (self.method, method)}
        return {"matrices": {self.name: self.fingerprint}, "methods": methods}

    def entry(self) -> suitesparse.Entry:
        return suitesparse.Entry(**self.details["entry"])

    def load(self) -> "sparse.csr_array":
        if self.origin == "generated":
            from perfatlas.solver.matrices.generators import generate  # planning needs no SciPy

            return generate(**self.details)
        if self.origin == "problem":
            return problems.build(**self.details)[0]
        if self.origin == "collection":
            return suitesparse.load(self.entry(), self.details["mirror"])
        from perfatlas.solver.matrices.formats import read_matrix

        return read_matrix(unchanged(self.details))


def unchanged(file: Mapping[str, Any]) -> Path:
    """The `path` of a file, which must still have its `sha256`."""
    path = Path(file["path"])
    if not path.is_file() or checksum(path) != file["sha256"]:
        raise Fault(f"{path} has changed or gone since this run was planned. Run again.")
    return path
