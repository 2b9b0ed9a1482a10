"""This module reads a YAML file into a `Config`, with errors that point at the line."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from budgetsweep.config.parsing import KeyPath, parse_yaml
from budgetsweep.config.schema import Config, ModelSource
from budgetsweep.config.values import DataEntry
from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.readers.decoding import decode
from budgetsweep.readers.source import DataSource, expand_home
from budgetsweep.settings import Section

MAX_BYTES = 2**20
_MAX_ERRORS_SHOWN = 10


def read_config(path: str | Path, settings: Sequence[str] = ()) -> Config:
    r"""Read and validate a config file.

    Args:
        path: The YAML file. Without a `name` key, the sweep is named after it.
        settings: Overrides of the form `key=value`, as `--set` takes them: `sweep.seeds=3`.

    Returns:
        The config. Its relative paths are made absolute, starting at the file's folder.

    Raises:
        InputError: If the file cannot be read or is not a valid config. The message gives the
            line or the override of each mistake.

    Example:
        >>> _ = Path("small.yaml").write_text("data: demo\nmodels: encoder\nsweep: {k: 1..3}")
        >>> config = read_config("small.yaml", ["sweep.seeds=2"])
        >>> config.name, config.sweep.k, config.sweep.seeds
        ('small', [1, 2, 3], [0, 1])
    """
    path = Path(path)
    content, lines = parse_yaml(_read_text(path), str(path))
    if not isinstance(content, dict):
        raise InputError(
            f"{path} should hold keys such as data, models and sweep. "
            "`budgetsweep init` writes an example."
        )
    locations = {key_path: f"{path}, line {line}" for key_path, line in lines.items()}
    for setting in settings:
        replaced = _apply_setting(content, setting)
        locations = {
            key_path: location
            for key_path, location in locations.items()
            if not _starts_with(key_path, replaced)
        }
        locations[replaced] = f"--set {setting}"
    if not content.get("name"):
        content["name"] = path.stem
    try:
        config = Config.model_validate(_normalize(content, dict(config_sections())))
    except ValidationError as error:
        messages = [_describe_error(problem, locations, str(path)) for problem in error.errors()]
        distinct = list(dict.fromkeys(messages))
        raise InputError("\n".join(distinct[:_MAX_ERRORS_SHOWN])) from None
    return with_absolute_paths(config, path.resolve().parent)


def with_absolute_paths(config: Config, folder: Path) -> Config:
    """Make a config's local paths absolute: its output, data, models and SQLite database.

    Args:
        config: The config, which is not changed.
        folder: Where its relative paths start.

    Returns:
        A copy, in which `output` is always set. Addresses and Hub names stay as they are.
    """

    def absolute(path: str) -> str:
        """Return a path with `~` expanded, resolved from `folder`."""
        return str((folder / expand_home(path)).resolve())

    def resolve_data(entries: list[Any]) -> list[Any]:
        """Return `data` entries with absolute paths. Data that is in memory stays as it is."""
        return [
            entry.resolve_paths(folder) if isinstance(entry, DataSource) else entry
            for entry in entries
        ]

    def resolve_model(model: ModelSource) -> ModelSource:
        """Return a model's entry, as a copy with an absolute path if the model is local.

        It is local if its path starts with "." or "~", or is a folder that exists. Any other is
        taken for a Hub name, and is returned as it is.
        """
        if model.path.startswith((".", "~")) or Path(absolute(model.path)).is_dir():
            return model.model_copy(update={"path": absolute(model.path)})
        return model

    output = config.destination
    tracking = config.tracking
    if tracking.uri and tracking.uri.startswith("sqlite:///"):
        uri = "sqlite:///" + absolute(tracking.uri.removeprefix("sqlite:///"))
        tracking = tracking.model_copy(update={"uri": uri})
    changes = {
        "output": output if "://" in output else absolute(output),
        "data": resolve_data(config.data),
        "base": [base.model_copy(update={"data": resolve_data(base.data)}) for base in config.base],
        "models": [resolve_model(model) for model in config.models],
        "tracking": tracking,
    }
    return config.model_copy(update=changes)


def config_sections(
    model: type[Section] = Config, prefix: str = ""
) -> Iterator[tuple[str, type[Section]]]:
    """Walk the config's schema, depth first.

    Args:
        model: The section to start at. The default is the top level.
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


def _read_text(path: Path) -> str:
    """Return a config file's text, in any common encoding, with its tabs turned into spaces.

    Raises:
        InputError: If the file cannot be read, or is over `MAX_BYTES`.
    """
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. `budgetsweep init` writes a config."
        ) from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over 1 MB, which no config is. Is it the data file?")
    return decode(content)[0].expandtabs(2)


def _apply_setting(content: dict[str, Any], setting: str) -> KeyPath:
    """Apply one `--set dotted.key=value` to the parsed YAML in place, and return the key's path.

    On the way to the key, a missing section is created, a list of one stands for its entry, and a
    bare path under `data` or `models` becomes a mapping.

    Args:
        content: The config file's parsed YAML, which is changed.
        setting: The text after `--set`. Its value is parsed as YAML.

    Returns:
        The parts of the dotted key, as a tuple.

    Raises:
        InputError: If the setting is not `key=value`, its value is not valid YAML, or the way to
            the key leads through something that has no keys, such as a list of several entries.
    """
    dotted_key, equals, value = setting.partition("=")
    if not equals or not dotted_key:
        raise InputError(f'--set {setting}: expected key=value, as in --set "sweep.k=[1, 3]".')
    keys = dotted_key.strip().split(".")
    section = content
    for key in keys[:-1]:
        if isinstance(section.get(key), list) and len(section[key]) == 1:
            section[key] = section[key][0]
        if section.get(key) is None:
            section[key] = {}
        elif isinstance(section[key], str) and key in ("data", "models"):
            section[key] = {"path": section[key]}
        elif not isinstance(section[key], dict):
            raise InputError(f"--set {setting}: {key} has no keys to set. Set it as a whole.")
        section = section[key]
    section[keys[-1]], _ = parse_yaml(value, f"--set {setting}")
    return tuple(keys)


def _normalize(value: Any, sections: dict[str, type[Section]], prefix: str = "") -> Any:
    """Return parsed YAML with two informal spellings turned into what the schema takes.

    A known key without a value is dropped, so that it gets its default, unless it can be null.
    Numbers with a comma and a space between them, as in `k: 1, 3, 5`, become a list of strings.

    Args:
        value: The parsed YAML, or a part of it. It is not changed.
        sections: The class of each section of the config, by dotted prefix.
        prefix: Where `value` stands in the config, such as "sweep.", or "" for the top level. A
            mapping that is not a section is returned as it is.
    """
    if isinstance(value, list):
        return [_normalize(entry, sections, prefix) for entry in value]
    if isinstance(value, str) and re.fullmatch(r"\d[\d.e-]*(, +\d[\d.e-]*)+", value):
        return re.split(", +", value)
    if not isinstance(value, dict) or prefix not in sections:
        return value
    fields = sections[prefix].model_fields
    normalized = {}
    for key, entry in value.items():
        if entry is None and key in fields and type(None) not in get_args(fields[key].annotation):
            continue
        normalized[key] = _normalize(entry, sections, f"{prefix}{key}.")
    return normalized


def _describe_error(problem: Mapping[str, Any], locations: dict[KeyPath, str], origin: str) -> str:
    """Word one of pydantic's validation errors as a line that says where and what the mistake is.

    Args:
        problem: One entry of a pydantic `ValidationError`'s `errors()`.
        locations: For each path of keys, where it was set: a file's line, or a `--set` option.
        origin: The file's name, for a mistake that has no such place.

    Returns:
        A line such as 'sweep.yaml, line 4: unknown key "sweep.seed".', with a hint for an unknown
        key, and the value that was found for a bad scalar.
    """
    location = _locate_error(problem["loc"], locations) or origin
    sections = dict(config_sections())
    prefix, key = _find_config_key(problem["loc"], sections)
    if problem["type"] == "extra_forbidden":
        hint = _hint_for_unknown_key(prefix, key, sections)
        return f'{location}: unknown key "{prefix}{key}".{hint}'
    if problem["type"] == "missing":
        return f'{location}: "{prefix}{key}" is missing. Add it.'
    message = re.sub(
        r"^(Value error, |Input )|, unable to parse.*| or instance of.*", "", problem["msg"]
    ).rstrip(".")
    value = problem["input"]
    if isinstance(value, str | int | float | None):
        message += f" (found {value!r:.60})"
    return f"{location}: {prefix}{key} {message}."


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
        if any(_starts_with(key_path, longer_path) for key_path in locations):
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


def _starts_with(key_path: KeyPath, start: KeyPath) -> bool:
    """Say whether a tuple of config keys and list positions is `start`, or begins with it."""
    return key_path[: len(start)] == start
