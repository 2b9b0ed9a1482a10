"""This module words a config's mistakes, in the same way for a file and for Python."""

from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pydantic import ValidationError

from budgetsweep.config.parsing import KeyPath
from budgetsweep.config.values import DataEntry
from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.readers.source import DataSource
from budgetsweep.settings import Section, describe_bad_value

_MAX_ERRORS_SHOWN = 10
_FORMS = {
    "models": "Give a model's name or folder, or in Python a bs.Learner.",
    "analysis.metric": "It names a metric. One of your own goes in analysis.metrics too.",
    "search": "Give its settings, such as {trials: 30}.",
    "sweep.k": 'Give a number, a list, or a range such as "1..5".',
}
"""What to write, for the keys that are often given a value of another type."""


def as_input_error(
    error: ValidationError, model: type[Section], origin: str, locations: dict[KeyPath, str]
) -> InputError:
    """Turn pydantic's findings into a line for each mistake, which says where and what it is.

    Args:
        error: What validation raised.
        model: The config's class.
        origin: What to call the config, for a mistake that has no known place.
        locations: For each path of keys, where it was set: a file's line, or a `--set` option.

    Returns:
        The error, for the caller to raise.
    """
    sections = dict(config_sections(model))
    messages = []
    for problem in error.errors():
        location = _locate_error(problem["loc"], locations) or origin
        messages.append(f"{location}: {_describe_error(problem, sections)}")
    return InputError("\n".join(list(dict.fromkeys(messages))[:_MAX_ERRORS_SHOWN]))


def config_sections(model: type[Section], prefix: str = "") -> Iterator[tuple[str, type[Section]]]:
    """Walk the config's schema, depth first.

    Args:
        model: The section to start at, such as `Config`.
        prefix: That section's dotted prefix.

    Yields:
        The dotted prefix, such as "overrides.training.", and the class of that section and then of
        each section within it.
    """
    yield prefix, model
    for name, field in model.model_fields.items():
        for section in _sections_in(field.annotation):
            yield from config_sections(section, f"{prefix}{name}.")


def _sections_in(annotation: Any) -> list[type[Section]]:
    """Return the section classes that a field's type names, also inside lists and unions.

    Args:
        annotation: The type annotation of a field of the config.

    Returns:
        The classes, without the sections within them. A `data` entry counts as `DataSource`, and a
        plain value gives an empty list.
    """
    if annotation == DataEntry:
        return [DataSource]
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return [annotation]
    return [section for argument in get_args(annotation) for section in _sections_in(argument)]


def _describe_error(problem: Mapping[str, Any], sections: dict[str, type[Section]]) -> str:
    """Word one of pydantic's validation errors.

    Args:
        problem: One entry of a pydantic `ValidationError`'s `errors()`.
        sections: The class of each section of the config, by dotted prefix.

    Returns:
        Words such as 'unknown key "sweep.seed".', with a hint for an unknown key, and the value
        that was found for a bad scalar.
    """
    prefix, key = _find_config_key(problem["loc"], sections)
    if problem["type"] == "extra_forbidden":
        return f'unknown key "{prefix}{key}".{_hint_for_unknown_key(prefix, key, sections)}'
    if problem["type"] == "missing":
        return f'"{prefix}{key}" is missing. Add it.'
    hint = _FORMS.get(prefix + key, "") if problem["type"].endswith("_type") else ""
    return f"{prefix}{key} {describe_bad_value(problem)}. {hint}".strip()


def _locate_error(error_path: KeyPath, locations: dict[KeyPath, str]) -> str | None:
    """Find where in the config a validation error's value was set.

    Args:
        error_path: The keys and list positions of pydantic's error. Steps that the user did not
            write, such as the position in a list of one, are skipped.
        locations: For each path of keys, where it was set: a file's line, or a `--set` option.

    Returns:
        The place of that value, or else of the nearest section around it, such as "sweep.yaml, line
        4". It is None if neither was written.
    """
    written_path: KeyPath = ()
    for step in error_path:
        # One entry stands for a list of one, whose index is not in the file.
        longer_path = (*written_path, step)
        if any(starts_with(key_path, longer_path) for key_path in locations):
            written_path = longer_path
    while written_path and written_path not in locations:
        written_path = written_path[:-1]
    return locations.get(written_path)


def _find_config_key(error_path: KeyPath, sections: dict[str, type[Section]]) -> tuple[str, str]:
    """Return the section's dotted prefix and the key that a validation error's path is about.

    List positions, and whatever lies inside the key's value, are left out.

    Args:
        error_path: The keys and list positions of pydantic's error.
        sections: The class of each section of the config, by dotted prefix.

    Returns:
        A pair such as ("sweep.", "k"). The prefix is "" at the top level.
    """
    prefix = ""
    key = ""
    for step in error_path:
        if not isinstance(step, str):
            continue
        if key:
            if f"{prefix}{key}." not in sections:
                break
            prefix = f"{prefix}{key}."
        key = step
    return prefix, key


def _hint_for_unknown_key(prefix: str, key: str, sections: dict[str, type[Section]]) -> str:
    """Write the hint that follows the message about an unknown config key.

    Args:
        prefix: The dotted prefix of the section that the key is in, such as "sweep.", or "".
        key: The unknown key.
        sections: The class of each section of the config, by dotted prefix.

    Returns:
        Sentences that start with a space. They suggest a similar key of that section, and name
        another section that has this very key, where there are such. With neither, they list the
        section's valid keys.
    """
    valid_keys = sections[prefix].model_fields
    hint = did_you_mean(key, valid_keys)
    prefixes_with_key = [name for name, section in sections.items() if key in section.model_fields]
    if prefixes_with_key:
        home = min(prefixes_with_key, key=len).rstrip(".")
        hint += f" It belongs under {home}." if home else " It belongs at the top level."
    return hint or f" Valid keys: {', '.join(valid_keys)}."


def starts_with(key_path: KeyPath, start: KeyPath) -> bool:
    """Say whether one place in a config lies within another.

    Args:
        key_path: The keys and list positions that lead to the first place.
        start: Those that lead to the second.

    Returns:
        True if `key_path` is `start`, or begins with it.
    """
    return key_path[: len(start)] == start
