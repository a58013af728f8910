"""What a user may settle about a matrix file whose content leaves it open."""

from dataclasses import dataclass
from typing import Literal, get_args

from perfatlas.core.errors import InputError

Layout = Literal["triplets", "dense"]
Symmetry = Literal["general", "symmetric", "skew-symmetric", "hermitian"]
Scalar = Literal["double", "double-complex", "single", "single-complex", "quad", "quad-complex"]
CHOICES = {"layout": get_args(Layout), "symmetry": get_args(Symmetry), "scalar": get_args(Scalar)}


@dataclass(frozen=True)
class MatrixOptions:
    """Holds the options that `read_matrix` describes."""

    layout: str | None = None
    symmetry: str | None = None
    scalar: str | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def ask_for(option: str, *choices: str) -> str:
    """Write the sentence that asks for an option."""
    flags = " or ".join(f"--{option} {choice}" for choice in choices)
    return f"Choose with {flags} (`{option}` in Python or a config)."
