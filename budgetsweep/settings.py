"""This module holds the base class and the validators that all config sections share."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict


class Section(BaseModel):
    """A part of the config, which refuses unknown keys.

    A field's docstring is its line in the config reference.
    """

    model_config = ConfigDict(
        extra="forbid",
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        validate_assignment=True,
    )


@dataclass(frozen=True)
class Flag:
    """How a field appears on the command line, whose help is the field's docstring.

    Attributes:
        metavar: The word that stands for the value in the help, such as COLUMN.
        opposite: For a yes-or-no field whose default may be yes, the flag that says no.
    """

    metavar: str | None = None
    opposite: str | None = None


def as_list(value: Any) -> Any:
    """Turn a setting that takes one value or several into a list.

    Args:
        value: A list, a tuple, a range or a single value. A string is a single value.

    Returns:
        A new list of the values.
    """
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _refuse_bool(value: Any) -> Any:
    """Return a setting's value unchanged, after checking that it is no boolean.

    Raises:
        ValueError: If it is a boolean, which pydantic would take for the number 0 or 1.
    """
    if isinstance(value, bool):
        raise ValueError("should be a number, not yes or no")
    return value


OneOrMany = BeforeValidator(as_list)
"""Lets a field that holds a list be given a single value."""
NotBool = BeforeValidator(_refuse_bool)
"""Keeps a field that holds a number from taking yes or no."""
