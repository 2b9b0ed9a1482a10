"""The kinds of value that config keys take, and how each is read."""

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


def _drop_duplicates(values: list[Any]) -> list[Any]:
    if not values:
        raise ValueError("should not be empty")
    return list(dict.fromkeys(values))


def expand_ranges(value: Any) -> list[Any]:
    values: list[Any] = []
    for entry in as_list(value):
        if isinstance(entry, str) and (ends := re.fullmatch(r"\s*(\d+)\s*\.\.\s*(\d+)\s*", entry)):
            span = range(int(ends[1]), int(ends[2]) + 1)
            if not 0 < len(span) <= MAX_AXIS_VALUES:
                raise ValueError(
                    f"the range {entry} should rise, over at most {MAX_AXIS_VALUES:,} values"
                )
            values += span
        else:
            values.append(entry)
    return values


def _count_or_all(least: int) -> BeforeValidator:
    def parse(value: Any) -> int | str:
        text = str(value).strip().lower()
        if text != "all" and not (text.isdecimal() and int(text) >= least):
            raise ValueError(f"should be all, or a whole number from {least} up")
        return text if text == "all" else int(text)

    return BeforeValidator(parse)


def _parse_policies(entries: Any) -> list[Policy]:
    return [policy for entry in as_list(entries) for policy in _expand_policy(entry)]


def _expand_policy(entry: Any) -> list[Policy]:
    """A list among a built-in policy's settings is an axis, as under `training`."""
    if isinstance(entry, Policy):
        return [entry]
    if not isinstance(entry, dict) or len(entry) != 1:
        raise ValueError("should name one policy, as in {until_lead: {lead: 3, cap: 15}}")
    [(name, settings)] = entry.items()
    if name not in BUILT_IN_POLICIES:
        raise ValueError(
            f"should be one of "
            f"{', '.join(BUILT_IN_POLICIES)}.{did_you_mean(str(name), BUILT_IN_POLICIES)}"
        )
    kind = BUILT_IN_POLICIES[name]
    fields = dataclasses.fields(kind)  # type: ignore[arg-type]
    types: dict[str, Any] = {field.name: field.type for field in fields}
    needed = {field.name for field in fields if field.default is dataclasses.MISSING}
    if not isinstance(settings, dict) or not needed <= settings.keys() <= types.keys():
        raise ValueError(f"{name} takes {' and '.join(types)}")
    try:
        axes = [
            [
                str(value) if types[key] is str else TypeAdapter(types[key]).validate_python(value)
                for value in expand_ranges(settings[key])
            ]
            for key in types
            if key in settings
        ]
    except ValidationError:
        raise ValueError(f"{name} takes numbers, and whole ones for counts") from None
    keys = [key for key in types if key in settings]
    return [kind(**dict(zip(keys, values, strict=True))) for values in product(*axes)]


def _serialize_policy(policy: Policy) -> Any:
    for name, kind in BUILT_IN_POLICIES.items():
        if type(policy) is kind:
            return {name: vars(policy)}
    return policy.name


def _check_metric_name(name: str) -> str:
    if name not in FIT_METRICS:
        raise ValueError(f"should be one of {', '.join(FIT_METRICS)}")
    return name


def _parse_data_entry(value: Any) -> Any:
    if isinstance(value, str | Path | dict):
        return DataSource.model_validate(value)
    from budgetsweep.readers.loading import as_config_entry

    return as_config_entry(value)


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
    Any,
    BeforeValidator(_parse_data_entry),
    PlainSerializer(
        lambda data: (
            data.model_dump(mode="json", exclude_defaults=True)
            if isinstance(data, DataSource)
            else f"<{data.name}, in memory>"
        )
    ),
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
