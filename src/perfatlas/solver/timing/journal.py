"""The runs of an unfinished sweep, so that a job that was killed resumes where it stopped."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Generic, TypeVar

from perfatlas.core.files import write_text

T = TypeVar("T")


def _line(run: Any) -> str:
    return json.dumps(asdict(run)) + "\n"


class Journal(Generic[T]):
    """A hidden file beside `output`: the CPU's name, and then a line for each finished run."""

    def __init__(self, output: Path, cpu_model: str, run_type: type[T]) -> None:
        self.run_type = run_type
        self.path = output.with_name(f".{output.stem}.journal")
        self.heading = json.dumps({"cpu_model": cpu_model}) + "\n"

    def resume(self) -> list[T]:
        """The runs so far, without a torn last line. Those of another CPU model are dropped."""
        runs = []
        with suppress(FileNotFoundError, ValueError, TypeError):
            heading, *lines = self.path.read_text(errors="replace").splitlines(keepends=True)
            for line in lines if heading == self.heading else ():
                runs.append(self.run_type(**json.loads(line)))
        write_text(self.path, self.heading + "".join(map(_line, runs)))
        return runs

    def record(self, run: T) -> None:
        with self.path.open("a") as file:
            file.write(_line(run))

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
