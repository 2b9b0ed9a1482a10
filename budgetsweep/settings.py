"""This module holds the base class and the validators that all config sections share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from budgetsweep.errors import InputError, did_you_mean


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

    def __setattr__(self, name: str, value: Any) -> None:
        """Set a key, and raise `InputError` if it is unknown or the value is not valid."""
        keys = type(self).model_fields
        if name not in keys and not name.startswith("_"):
            raise InputError(f'Unknown key "{name}".{did_you_mean(name, keys)}')
        try:
            super().__setattr__(name, value)
        except ValidationError as error:
            problem = error.errors()[0]
            path = ".".join(step for step in problem["loc"] if isinstance(step, str))
            raise InputError(f"{path} {describe_bad_value(problem)}.".lstrip()) from None


def describe_bad_value(problem: Mapping[str, Any]) -> str:
    """Word what pydantic found wrong with a value, to follow the name of its key.

    Args:
        problem: One entry of a `ValidationError`'s `errors()`.

    Returns:
        Words such as "should be greater than 0 (found -1)".
    """
    if problem["type"] == "extra_forbidden":
        return "is an unknown key"
    message = re.sub(
        r"^(Value error, |Input )|, unable to parse.*| or instance of.*", "", problem["msg"]
    ).rstrip(".")
    value = problem["input"]
    if isinstance(value, str | int | float | None):
        message += f" (found {value!r:.60})"
    return message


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
        value: A list, a tuple, a range, an array or a single value. A string is a single value.

    Returns:
        A new list of the values.
    """
    if hasattr(value, "tolist"):  # such as numpy.logspace(-5, -3, 5)
        value = value.tolist()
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
