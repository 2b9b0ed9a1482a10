"""From a YAML file to a `Config`, with errors that point at the line."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import ValidationError

from budgetsweep.config.schema import Config
from budgetsweep.config.values import DataEntry
from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.readers.decoding import decode
from budgetsweep.readers.source import DataSource, expand_home
from budgetsweep.settings import Section

MAX_BYTES = 2**20
MAX_VALUES = 100_000
MAX_DEPTH = 20

KeyPath = tuple[str | int, ...]


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to read.

    YAML 1.1 would turn the label `no` into false, `010` into 8 and a name into a date.
    """

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_config(path: str | Path, settings: Sequence[str] = ()) -> Config:
    """Read a config. `settings` are `key=value` overrides such as `sweep.seeds=3`."""
    path = Path(path)
    raw, lines = _parse(_read_text(path), str(path))
    if not isinstance(raw, dict):
        raise InputError(
            f"{path} should hold keys such as data, models and sweep. "
            "`budgetsweep init` writes an example."
        )
    where = {place: f"{path}, line {line}" for place, line in lines.items()}
    for setting in settings:
        place = _apply_setting(raw, setting)
        where = {known: text for known, text in where.items() if known[: len(place)] != place}
        where[place] = f"--set {setting}"
    raw["name"] = raw.get("name") or path.stem
    try:
        config = Config.model_validate(_normalize(raw, dict(config_sections())))
    except ValidationError as error:
        problems = [_describe_error(problem, where, str(path)) for problem in error.errors()]
        raise InputError("\n".join(list(dict.fromkeys(problems))[:10])) from None
    return with_absolute_paths(config, path.resolve().parent)


def with_absolute_paths(config: Config, folder: Path) -> Config:
    """A copy whose relative paths start at `folder`."""

    def sources(entries: list[Any]) -> list[Any]:
        return [
            data.resolve_paths(folder) if isinstance(data, DataSource) else data for data in entries
        ]

    def absolute(path: str) -> str:
        return str((folder / expand_home(path)).resolve())

    output = config.destination
    tracking = config.tracking
    if tracking.uri and tracking.uri.startswith("sqlite:///"):
        uri = "sqlite:///" + absolute(tracking.uri.removeprefix("sqlite:///"))
        tracking = tracking.model_copy(update={"uri": uri})
    changes = {
        "output": output if "://" in output else absolute(output),
        "data": sources(config.data),
        "base": [base.model_copy(update={"data": sources(base.data)}) for base in config.base],
        "models": [
            model.model_copy(update={"path": absolute(model.path)})
            if model.path.startswith((".", "~")) or Path(absolute(model.path)).is_dir()
            else model
            for model in config.models
        ],
        "tracking": tracking,
    }
    return config.model_copy(update=changes)


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. `budgetsweep init` writes a config."
        ) from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path} is over 1 MB, which no config is. Is it the data file?")
    return decode(raw)[0].expandtabs(2)


def _parse(text: str, origin: str) -> tuple[Any, dict[KeyPath, int]]:
    lines: dict[KeyPath, int] = {}
    seen = 0

    # Aliases are followed as if written out, so a bomb or a cycle hits a limit here.
    def visit(node: yaml.Node, place: KeyPath) -> None:
        nonlocal seen
        seen += 1
        if seen > MAX_VALUES or len(place) > MAX_DEPTH:
            raise RecursionError
        at = f"{origin}, line {node.start_mark.line + 1}"
        if node.tag.rpartition(":")[2] not in ("str", "null", "seq", "map", "int", "float"):
            raise InputError(f"{at}: not valid YAML for a config. Remove the tag {node.tag}.")
        if isinstance(node, yaml.SequenceNode):
            if place[-1:] in (("budgets",), ("items",)):
                _refuse_thousands(node, at)
            for index, child in enumerate(node.value):
                lines[*place, index] = child.start_mark.line + 1
                visit(child, (*place, index))
        elif isinstance(node, yaml.MappingNode):
            for key, child in node.value:
                line = key.start_mark.line + 1
                if not isinstance(key, yaml.ScalarNode):
                    raise InputError(f"{origin}, line {line}: a key should be a plain word.")
                if (*place, key.value) in lines:
                    raise InputError(
                        f'{origin}, line {line}: "{key.value}" is already set on line '
                        f"{lines[*place, key.value]}. Keep one of them."
                    )
                lines[*place, key.value] = line
                visit(child, (*place, key.value))

    try:
        roots = [node for node in yaml.compose_all(text, _Loader) if node.value != ""]
        if len(roots) > 1:
            raise InputError(
                f"{origin}, line {roots[1].start_mark.line + 1}: a second document starts here. "
                "Remove the --- above it, or give it a file of its own."
            )
        if not roots:
            return None, lines
        visit(roots[0], ())
        return _Loader("").construct_document(roots[0]), lines
    except InputError:
        raise
    except RecursionError:
        raise InputError(
            f"{origin} expands to more than {MAX_VALUES:,} values or {MAX_DEPTH} levels. "
            "Remove the aliases or nesting that cause it."
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        at = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(
            f"{origin}{at}: not valid YAML ({problem}). Indent with spaces, and put quotes "
            "around a value that holds a colon or starts with a symbol."
        ) from None


def _refuse_thousands(node: yaml.SequenceNode, at: str) -> None:
    """YAML reads `[1,500]` as two numbers, and a budget of 1,500 is as likely meant."""
    for left, right in pairwise(node.value):
        joined = f"{left.value},{right.value}" if left.id == right.id == "scalar" else ""
        touching = right.start_mark.index == left.end_mark.index + 1
        if touching and re.fullmatch(r"\d{1,3},\d{3}(\.\d+)?", joined):
            raise InputError(
                f"{at}: {joined} could be one number or two. Write {left.value}{right.value} for "
                "one, or put a space after the comma for two."
            )


def _apply_setting(raw: dict[str, Any], setting: str) -> KeyPath:
    dotted, equals, value = setting.partition("=")
    if not equals or not dotted:
        raise InputError(f'--set {setting}: expected key=value, as in --set "sweep.k=[1, 3]".')
    *parents, last = keys = dotted.strip().split(".")
    section = raw
    for key in parents:
        if isinstance(section.get(key), list) and len(section[key]) == 1:
            [section[key]] = section[key]
        if section.get(key) is None:
            section[key] = {}
        elif isinstance(section[key], str) and key in ("data", "models"):
            section[key] = {"path": section[key]}
        elif not isinstance(section[key], dict):
            raise InputError(f"--set {setting}: {key} has no keys to set. Set it as a whole.")
        section = section[key]
    section[last] = _parse(value, f"--set {setting}")[0]
    return tuple(keys)


def _normalize(value: Any, known: dict[str, type[Section]], prefix: str = "") -> Any:
    """A blank key means its default, unless it can be null. `k: 1, 3, 5` is a list."""
    if isinstance(value, list):
        return [_normalize(entry, known, prefix) for entry in value]
    if isinstance(value, str) and re.fullmatch(r"\d[\d.e-]*(, +\d[\d.e-]*)+", value):
        return re.split(", +", value)
    if not isinstance(value, dict) or prefix not in known:
        return value
    return {
        key: _normalize(inner, known, f"{prefix}{key}.")
        for key, inner in value.items()
        if inner is not None
        or key not in (fields := known[prefix].model_fields)
        or type(None) in get_args(fields[key].annotation)
    }


def config_sections(
    model: type[Section] = Config, prefix: str = ""
) -> Iterator[tuple[str, type[Section]]]:
    """Every section of the config with its dotted prefix, the top level first."""
    yield prefix, model
    for name, field in model.model_fields.items():
        for inner in _sections_in(field.annotation):
            yield from config_sections(inner, f"{prefix}{name}.")


def _sections_in(annotation: Any) -> list[type[Section]]:
    if annotation == DataEntry:
        return [DataSource]
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return [annotation]
    return [found for argument in get_args(annotation) for found in _sections_in(argument)]


def _describe_error(problem: Any, where: dict[KeyPath, str], origin: str) -> str:
    place: KeyPath = ()
    for step in problem["loc"]:
        # One entry stands for a list of one, whose index is not in the file.
        if any(known[: len(place) + 1] == (*place, step) for known in where):
            place = (*place, step)
    at = next((where[place[:n]] for n in range(len(place), 0, -1) if place[:n] in where), origin)
    known = dict(config_sections())
    prefix, key = "", ""
    for step in problem["loc"]:
        if isinstance(step, str):
            if key and f"{prefix}{key}." not in known:
                break
            prefix, key = f"{prefix}{key}." if key else "", step
    if problem["type"] == "extra_forbidden":
        homes = [home for home, section in known.items() if key in section.model_fields]
        valid = known[prefix].model_fields
        hint = did_you_mean(key, valid)
        if homes:
            home = min(homes, key=len).rstrip(".")
            hint += f" It belongs under {home}." if home else " It belongs at the top level."
        return (
            f'{at}: unknown key "{prefix}{key}".{hint or " Valid keys: " + ", ".join(valid) + "."}'
        )
    if problem["type"] == "missing":
        return f'{at}: "{prefix}{key}" is missing. Add it.'
    message = re.sub(
        r"^(Value error, |Input )|, unable to parse.*| or instance of.*", "", problem["msg"]
    )
    given = problem["input"]
    shown = f" (found {given!r:.60})" if isinstance(given, str | int | float | None) else ""
    return f"{at}: {prefix}{key} {message.rstrip('.')}{shown}."
