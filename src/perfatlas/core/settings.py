"""The base of every config model. A field's description is its entry in the config reference."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator

SWEPT_KEY = "x-sweep"
# The validation context of a study that isn't enabled: its files need not exist.
LEFT_OUT = "left out"


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _truth_is_no_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and "bool" not in str(cls.model_fields[str(info.field_name)].annotation):
            raise ValueError("true and false are not values of this key")
        return value


def swept(default: Any, **constraints: Any) -> Any:
    """A method parameter of a study. A list of values in the config makes one variant of each."""
    return Field(default, json_schema_extra={SWEPT_KEY: True}, **constraints)


def _existing(path: Path, info: ValidationInfo) -> Path:
    path = Path(os.path.expanduser(path))  # noqa: PTH111, which unlike Path leaves an unknown ~user as it is
    if not path.exists() and info.context != LEFT_OUT:
        raise ValueError(f"no such file or folder: {path}")
    return path


# Relative to the folder that the workflow runs in.
ExistingPath = Annotated[Path, AfterValidator(_existing)]


class StudySettings(Settings):
    """One variant of a study: each swept parameter has a single value here."""

    enabled: bool = True
    """Whether the default target and the report include this study."""
    seed: int = swept(0, ge=0, lt=2**31)
    """Seeds every random step of the analysis. Changing it measures nothing."""
