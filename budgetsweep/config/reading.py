"""This module reads a YAML file into a `Config`, with errors that point at the line."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from budgetsweep.config.mistakes import as_input_error, config_sections, starts_with
from budgetsweep.config.parsing import KeyPath, parse_yaml
from budgetsweep.config.schema import Config, ModelSource
from budgetsweep.errors import InputError
from budgetsweep.readers.decoding import decode
from budgetsweep.readers.source import DataSource, expand_home
from budgetsweep.settings import Section

MAX_BYTES = 2**20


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

    Examples:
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
            if not starts_with(key_path, replaced)
        }
        locations[replaced] = f"--set {setting}"
    if not content.get("name"):
        content["name"] = path.stem
    try:
        config = Config.model_validate(_normalize(content, dict(config_sections(Config))))
    except ValidationError as error:
        raise as_input_error(error, Config, str(path), locations) from None
    return with_absolute_paths(config, path.resolve().parent)


def with_absolute_paths(config: Config, folder: Path) -> Config:
    """Make a config's local paths absolute: its output, data, models and SQLite databases.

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
        if not model.path:
            return model
        if model.path.startswith((".", "~")) or Path(absolute(model.path)).is_dir():
            return model.model_copy(update={"path": absolute(model.path)})
        return model

    def resolve_database(address: Any) -> Any:
        """Return an SQLite address with an absolute path, and anything else as it is."""
        if isinstance(address, str) and address.startswith("sqlite:///"):
            return "sqlite:///" + absolute(address.removeprefix("sqlite:///"))
        return address

    output = config.destination
    search = config.search
    if search:
        search = search.model_copy(update={"storage": resolve_database(search.storage)})
    changes = {
        "output": output if "://" in output else absolute(output),
        "data": resolve_data(config.data),
        "base": [base.model_copy(update={"data": resolve_data(base.data)}) for base in config.base],
        "models": [resolve_model(model) for model in config.models],
        "search": search,
        "tracking": config.tracking.model_copy(
            update={"uri": resolve_database(config.tracking.uri)}
        ),
    }
    resolved = config.model_copy(update=changes)
    resolved._folder = config._folder or folder
    return resolved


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
        raise InputError(f"{path} is over 1 MB, too large for a config. Is it the data file?")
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
