"""The base of every config section."""

from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict


class Section(BaseModel):
    """Refuses unknown keys. A field's docstring is its line in the config reference."""

    model_config = ConfigDict(
        extra="forbid",
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        validate_assignment=True,
    )


def as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _refuse_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not yes or no")
    return value


OneOrMany = BeforeValidator(as_list)
NotBool = BeforeValidator(_refuse_bool)
