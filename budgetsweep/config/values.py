"""This module defines the kinds of value that config keys take, and how each is read."""

import dataclasses
import re
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationError,
)

from budgetsweep.budgets.policies import BUILT_IN_POLICIES, Policy
from budgetsweep.budgets.strategies import BUILT_IN_STRATEGIES, Strategy
from budgetsweep.errors import did_you_mean
from budgetsweep.learners.custom import Learner, PackedLearner
from budgetsweep.readers.source import DataSource
from budgetsweep.redaction import redact
from budgetsweep.scoring.custom import Metric
from budgetsweep.settings import NotBool, OneOrMany, as_list

MAX_AXIS_VALUES = 10_000
"""The most values that a range, or a number of seeds, may stand for."""

_RANGE = re.compile(r"\s*(\d+)\s*\.\.\s*(\d+)\s*")


@dataclasses.dataclass(frozen=True)
class Range:
    """A range is an interval from which a search draws a hyperparameter.

    Attributes:
        low: The lowest value. If it is an int, only whole numbers are drawn.
        high: The highest value.
        log: Whether values are spread evenly on a logarithmic scale.
    """

    low: float
    high: float
    log: bool = False


def axis_of(value_type: Any) -> PlainValidator:
    """Build the validator for a hyperparameter that takes one value, a list or a range.

    Args:
        value_type: The type of one value, with its bounds.

    Returns:
        A validator that gives a list without repeats, or for a mapping a `Range`.
    """
    listed: TypeAdapter[list[Any]] = TypeAdapter(
        Annotated[list[value_type], OneOrMany], config=ConfigDict(allow_inf_nan=False)
    )

    def parse(value: Any) -> list[Any] | Range:
        """Return the list or the range, or raise `ValueError`."""
        keys = vars(value) if isinstance(value, Range) else value
        if not isinstance(keys, dict):
            return _drop_duplicates(listed.validate_python(value))
        if not {"low", "high"} <= keys.keys() <= {"low", "high", "log"}:
            raise ValueError(
                "as a range takes low, high and log, as in {low: 1, high: 8, log: true}"
            )
        low, high = listed.validate_python([keys["low"], keys["high"]])
        is_log = TypeAdapter(bool).validate_python(keys.get("log", False))
        if not (isinstance(low, int | float) and isinstance(high, int | float) and low < high):
            raise ValueError("as a range needs two numbers, with low below high")
        if is_log and low <= 0:
            raise ValueError("as a logarithmic range needs a low above 0")
        return Range(low, high, is_log)

    return PlainValidator(parse)


def serialize_axis(axis: list[Any] | Range) -> Any:
    """Turn a hyperparameter's list or range into a value for JSON.

    Args:
        axis: The list or the range.

    Returns:
        What a config file would have.
    """
    return vars(axis) if isinstance(axis, Range) else axis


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

    Examples:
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
    _refuse_class(entry)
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


def _refuse_class(entry: Any) -> None:
    """Raise `ValueError` if a config was given a class, where it takes an object of that class."""
    if isinstance(entry, type):
        raise ValueError(f"takes an object and not its class: write {entry.__name__}()")


def strategy_name(strategy: str | Strategy) -> str:
    """Name an entry of `sweep.strategies`.

    Args:
        strategy: A built-in strategy's name, or the user's own.

    Returns:
        What results call it.
    """
    return strategy if isinstance(strategy, str) else strategy.name


def _parse_strategies(entries: Any) -> list[str | Strategy]:
    """Check the value of `sweep.strategies`, and return its entries without repeats.

    Raises:
        ValueError: If an entry is no strategy, or two different ones have the same name.
    """
    by_name: dict[str, str | Strategy] = {}
    for entry in as_list(entries):
        _refuse_class(entry)
        if isinstance(entry, str):
            entry = re.sub("[-–]", "_", entry.lower())
        if not isinstance(entry, Strategy) and entry not in list(BUILT_IN_STRATEGIES):
            raise ValueError(
                f"should be {', '.join(BUILT_IN_STRATEGIES)}, or in Python a bs.Strategy."
                f"{did_you_mean(str(entry), BUILT_IN_STRATEGIES)}"
            )
        name = strategy_name(entry)
        is_taken = isinstance(entry, Strategy) and name in BUILT_IN_STRATEGIES
        if is_taken or by_name.setdefault(name, entry) != entry:
            raise ValueError(f"has two that are called {name}. Give yours a `name` of its own")
    if not by_name:
        raise ValueError("should not be empty")
    return list(by_name.values())


def _parse_metric(entry: Any) -> Metric:
    """Return an entry of `analysis.metrics`, or rebuild one that an output has stored.

    Raises:
        ValueError: If it is neither.
    """
    if isinstance(entry, dict) and entry.keys() == {"name", "lower_is_better", "tolerance"}:
        return Metric(None, **entry)
    if not isinstance(entry, Metric):
        raise ValueError(
            "takes your own, in Python: bs.Metric(function, lower_is_better=…). The built-in ones "
            "are always computed"
        )
    return entry


def _serialize_metric(metric: Metric) -> dict[str, Any]:
    """Turn one of the user's metrics into a value for JSON, without its function."""
    return {name: value for name, value in vars(metric).items() if name != "function"}


def _parse_learner(entry: Any) -> Any:
    """Return the user's learner or None, or raise `ValueError` for anything else."""
    _refuse_class(entry)
    if not isinstance(entry, Learner | PackedLearner | None):
        raise ValueError("should be a bs.Learner, in Python")
    return entry


def _parse_sampler(entry: Any) -> Any:
    """Return "guided", "random" or one of Optuna's samplers, or raise `ValueError`."""
    _refuse_class(entry)
    if entry not in ("guided", "random") and not hasattr(entry, "sample_independent"):
        raise ValueError("should be guided, random, or in Python one of Optuna's samplers")
    return entry


def _parse_storage(entry: Any) -> Any:
    """Return None, a database's address or one of Optuna's storages, or raise `ValueError`."""
    _refuse_class(entry)
    is_address = isinstance(entry, str) and "://" in entry
    if entry is not None and not is_address and not hasattr(entry, "create_new_study"):
        raise ValueError("should be an address such as sqlite:///studies.db, or an Optuna storage")
    return entry


def _serialize_optuna_object(entry: Any) -> str | None:
    """Turn a sampler or a storage into its class's name, and hide the password of an address."""
    if entry is None:
        return None
    return redact(entry) if isinstance(entry, str) else type(entry).__name__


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
Axis = PlainSerializer(serialize_axis)
Strategies = Annotated[
    list[Any],
    PlainValidator(_parse_strategies),
    PlainSerializer(lambda strategies: list(map(strategy_name, strategies))),
]
CustomMetric = Annotated[Any, PlainValidator(_parse_metric), PlainSerializer(_serialize_metric)]
CustomLearner = Annotated[
    Any, PlainValidator(_parse_learner), PlainSerializer(lambda learner: learner and learner.name)
]
Sampler = Annotated[Any, PlainValidator(_parse_sampler), PlainSerializer(_serialize_optuna_object)]
Storage = Annotated[Any, PlainValidator(_parse_storage), PlainSerializer(_serialize_optuna_object)]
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
