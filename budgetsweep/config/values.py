"""This module defines the kinds of value that config keys take, and how each is read."""

import dataclasses
import re
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    InstanceOf,
    PlainSerializer,
    TypeAdapter,
    ValidationError,
)

from budgetsweep.budgets.policies import BUILT_IN_POLICIES, Policy
from budgetsweep.budgets.strategies import STRATEGIES
from budgetsweep.errors import did_you_mean
from budgetsweep.readers.source import DataSource
from budgetsweep.scoring.metrics import FIT_METRICS
from budgetsweep.settings import NotBool, as_list

MAX_AXIS_VALUES = 10_000
"""The most values that a range, or a number of seeds, may stand for."""

_RANGE = re.compile(r"\s*(\d+)\s*\.\.\s*(\d+)\s*")


def _drop_duplicates(values: list[Any]) -> list[Any]:
    """Return a list without its repeats, in order. An empty list raises `ValueError`."""
    if not values:
        raise ValueError("should not be empty")
    return list(dict.fromkeys(values))


def expand_ranges(value: Any) -> list[Any]:
    """Write out the ranges in a config value.

    Args:
        value: One entry or a list. An entry such as "2..4" is a range, with both ends included.

    Returns:
        A list in which each range is replaced by its whole numbers. Other entries are unchanged.

    Raises:
        ValueError: If a range falls, or has more than `MAX_AXIS_VALUES` values.

    Example:
        >>> expand_ranges(["1..3", 10])
        [1, 2, 3, 10]
    """
    values: list[Any] = []
    for entry in as_list(value):
        if isinstance(entry, str) and (ends := _RANGE.fullmatch(entry)):
            span = range(int(ends[1]), int(ends[2]) + 1)
            if not 0 < len(span) <= MAX_AXIS_VALUES:
                raise ValueError(
                    f"the range {entry} should rise, over at most {MAX_AXIS_VALUES:,} values"
                )
            values += span
        else:
            values.append(entry)
    return values


def _count_or_all(minimum: int) -> BeforeValidator:
    """Build a validator that takes the word "all", or a whole number from `minimum` up.

    It ignores case and surrounding space, gives "all" or an int, and raises `ValueError` for
    anything else.
    """

    def parse(value: Any) -> int | str:
        """Return the value as "all" or as a whole number, or raise `ValueError`."""
        text = str(value).strip().lower()
        if text == "all":
            return text
        if text.isdecimal() and int(text) >= minimum:
            return int(text)
        raise ValueError(f"should be all, or a whole number from {minimum} up")

    return BeforeValidator(parse)


def _parse_policies(entries: Any) -> list[Policy]:
    """Turn the value of `sweep.policies` into policies, the rules for how labels are bought.

    Args:
        entries: One entry or a list, each a `Policy` or a mapping such as `{until_lead: {lead: 3,
            cap: [7, 15]}}`.

    Returns:
        One flat list, with a policy for each combination of an entry's listed settings.

    Raises:
        ValueError: If an entry is not valid.
    """
    return [policy for entry in as_list(entries) for policy in _expand_policy(entry)]


def _expand_policy(entry: Any) -> list[Policy]:
    """Turn one entry of `sweep.policies` into policies, the rules for how labels are bought.

    Args:
        entry: A `Policy`, or a mapping from one built-in policy's name to its settings, such as
            `{until_lead: {lead: 3, cap: [7, 15]}}`. A setting may be a list or a range.

    Returns:
        A policy for each combination of the settings' values, or the given `Policy` alone.

    Raises:
        ValueError: If the entry does not name exactly one built-in policy, or a setting is missing,
            unknown or of the wrong type.
    """
    if isinstance(entry, Policy):
        return [entry]
    if not isinstance(entry, dict) or len(entry) != 1:
        raise ValueError("should name one policy, as in {until_lead: {lead: 3, cap: 15}}")
    [(name, settings)] = entry.items()
    if name not in BUILT_IN_POLICIES:
        hint = did_you_mean(str(name), BUILT_IN_POLICIES)
        raise ValueError(f"should be one of {', '.join(BUILT_IN_POLICIES)}.{hint}")
    policy_class = BUILT_IN_POLICIES[name]
    fields = dataclasses.fields(policy_class)  # type: ignore[arg-type]
    types: dict[str, Any] = {field.name: field.type for field in fields}
    required = {field.name for field in fields if field.default is dataclasses.MISSING}
    if not isinstance(settings, dict) or not required <= settings.keys() <= types.keys():
        raise ValueError(f"{name} takes {' and '.join(types)}")
    try:
        axes = {key: _parse_axis(settings[key], types[key]) for key in types if key in settings}
    except ValidationError:
        raise ValueError(f"{name} takes numbers, and whole ones for counts") from None
    return [
        policy_class(**dict(zip(axes, values, strict=True))) for values in product(*axes.values())
    ]


def _parse_axis(setting: Any, value_type: Any) -> list[Any]:
    """List the values that one setting of a label-buying policy is to take.

    Args:
        setting: What the config gives: one value, a range such as "2..4", or a list of those.
        value_type: The type that each value is converted to, such as int.

    Raises:
        ValidationError: If a value cannot be converted.
        ValueError: If a range falls, or is too long.
    """
    values = expand_ranges(setting)
    if value_type is str:
        return [str(value) for value in values]
    return [TypeAdapter(value_type).validate_python(value) for value in values]


def _serialize_policy(policy: Policy) -> Any:
    """Turn a label-buying policy into a value for JSON.

    Returns:
        For a built-in policy, `{name: settings}`, as a config would give it. For any other, a
        subclass included, its name alone.
    """
    for name, policy_class in BUILT_IN_POLICIES.items():
        if type(policy) is policy_class:
            return {name: vars(policy)}
    return policy.name


def _check_metric_name(name: str) -> str:
    """Return the name if it is a metric that fits are scored on, or raise `ValueError`."""
    if name not in FIT_METRICS:
        raise ValueError(f"should be one of {', '.join(FIT_METRICS)}")
    return name


def _parse_data_entry(value: Any) -> Any:
    """Validate an entry of `data`. A name, path or mapping becomes a `DataSource`.

    Anything else, such as a DataFrame or a mapping whose `path` is one, is handed to
    `as_config_entry`, whose result is returned.

    Raises:
        ValidationError: If a mapping's reading options are not valid.
    """
    path = value.get("path", "") if isinstance(value, dict) else value
    if isinstance(path, str | Path):
        return DataSource.model_validate(value)
    from budgetsweep.readers.loading import as_config_entry

    return as_config_entry(value)


def _serialize_data_entry(entry: Any) -> Any:
    """Turn an entry of the config's `data` into a value for JSON.

    Returns:
        For a `DataSource`, a dict of its path and its options that are not defaults. For data that
        is loaded already, the text "<NAME, in memory>".
    """
    if isinstance(entry, DataSource):
        return entry.model_dump(mode="json", exclude_defaults=True)
    return f"<{entry.name}, in memory>"


Distinct = AfterValidator(_drop_duplicates)
Ranges = BeforeValidator(expand_ranges)
Count = Annotated[int, Field(ge=1), NotBool]
Positive = Annotated[float, Field(gt=0), NotBool]
Amount = Annotated[float, Field(ge=0), NotBool]
Share = Annotated[float, Field(ge=0, lt=1), NotBool]
MetricName = Annotated[str, AfterValidator(_check_metric_name)]
if TYPE_CHECKING:  # A type checker cannot read a Literal that is built from a table.
    StrategyName = str
else:
    StrategyName = Literal[*STRATEGIES]
DataEntry = Annotated[
    Any, BeforeValidator(_parse_data_entry), PlainSerializer(_serialize_data_entry)
]
Layers = Annotated[Any, _count_or_all(0)]
Items = Annotated[Any, _count_or_all(2)]
Policies = Annotated[
    list[Annotated[InstanceOf[Policy], PlainSerializer(_serialize_policy)]],
    BeforeValidator(_parse_policies),
]
PathText = Annotated[
    str, BeforeValidator(lambda value: str(value) if isinstance(value, Path) else value)
]
