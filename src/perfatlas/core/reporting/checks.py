"""One line of `perfatlas doctor`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "missing", "problem"]
    """`missing` is something optional that this machine lacks; `problem` is there, but wrong."""
    detail: str
    fix: str = ""
