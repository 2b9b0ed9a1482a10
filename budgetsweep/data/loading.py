"""`load`: from whatever the user has to `Annotations`."""

from __future__ import annotations

import logging
import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from budgetsweep.data import chaosnli
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.demo import demo
from budgetsweep.data.merging import merge
from budgetsweep.data.source import HUB, DataSource, expand, option
from budgetsweep.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from budgetsweep.data.table import Table

log = logging.getLogger(__name__)


def load(source: Any, **options: Any) -> Annotations:
    """Read annotations, detecting their layout.

    `source` is a dataset's name, a path, a glob, a list of paths, `hf://owner/dataset`, a
    DataFrame or a `datasets.Dataset`. `options` are the config's keys under `data`, such as
    `text="tweet"` or `layout="wide"`, and override what would be detected.
    """
    if isinstance(source, Annotations):
        return _adjusted(source, _checked({"path": source.name, **options}))
    if isinstance(source, DataSource):
        spec = _checked({**source.model_dump(exclude_defaults=True), **options})
    elif kind := _kind_in_memory(source):
        spec = _checked({"path": kind, "name": "data", **options})
        return _read(_tables_in_memory(source, kind), spec)
    elif isinstance(source, str | os.PathLike | list | tuple):
        spec = _checked({**options, "path": source})
    else:
        raise InputError(
            f"A {type(source).__name__} cannot be read as annotations. Give a name, a path, a "
            "list of paths, a pandas DataFrame or a datasets.Dataset."
        )
    if spec.path == "demo":
        return _adjusted(demo(), spec)
    try:
        return _read(_tables(spec), spec)
    except InputError:
        if spec.texts or spec.labels or spec.split or not (parts := _read_apart(spec)):
            raise
    return merge(parts)


def _read_apart(spec: DataSource) -> dict[str, Annotations]:
    """Files that make no one table. Empty unless there are several, and the first reads alone."""
    parts: dict[str, Annotations] = {}
    try:
        tables = _tables(spec)
        for table in tables if len(tables) > 1 else ():
            parts[table.origin] = _read([table], spec)
            if not spec.bins:  # a small delivery may lack a class, and must not invent one
                spec = spec.model_copy(update={"classes": list(parts[table.origin].classes)})
    except InputError:
        if parts:
            raise
    return parts


def tell_reading(data: Annotations) -> None:
    """Say what was left out and what was guessed."""
    for reason, count in data.reading.dropped.items():
        log.warning("%s: %s left out: %s", data.name, f"{count:,}", reason)
    for note in data.reading.notes:
        log.info("%s: %s", data.name, note)


def as_entry(value: Any) -> DataSource | Annotations:
    """What a config keeps for one entry under `data`. Data in memory is read at once.

    A mapping's `path` may be a DataFrame or a Dataset too, which is how those take options.
    """
    if isinstance(value, DataSource | Annotations):
        return value
    if _kind_in_memory(value):
        return load(value)
    if isinstance(value, dict):
        held = value.get("path")
        if isinstance(held, Annotations) or _kind_in_memory(held):
            return load(held, **{key: value[key] for key in value if key != "path"})
    return DataSource.model_validate(value)


def _checked(options: dict[str, Any]) -> DataSource:
    try:
        return DataSource.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
    key = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        valid = [name for name in DataSource.model_fields if name != "path"]
        hint = did_you_mean(key, valid) or f" The options are {', '.join(valid)}."
        raise InputError(f'"{key}" is not a reading option.{hint}')
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    raise InputError(
        f"{'The data' if key == 'path' else option(key)}: {message} "
        f"(found {problem['input']!r:.60})."
    )


def _kind_in_memory(value: Any) -> str | None:
    """Told by name, so that neither library is imported to find that it is not in use."""
    kinds = {(kind.__module__.split(".")[0], kind.__name__) for kind in type(value).__mro__}
    if ("pandas", "DataFrame") in kinds:
        return "DataFrame"
    return "Dataset" if any(p == "datasets" and "Dataset" in name for p, name in kinds) else None


def _tables_in_memory(source: Any, kind: str) -> list[Table]:
    from budgetsweep.data.files import frames

    if kind == "DataFrame":
        return [frames.from_pandas(source, kind)]
    return frames.from_datasets(source, kind)


def _tables(spec: DataSource) -> list[Table]:
    from budgetsweep.data.files import frames, read_file

    tables, seen = [], set()
    second = {file.resolve() for e in (spec.texts, spec.labels) if e for file in expand(e)}
    for entry in spec.paths:
        if entry.startswith(HUB):
            tables += frames.from_hub(entry)
            continue
        if "://" in entry:
            raise InputError(f"{entry}: only local files and hf:// datasets are read. Download it.")
        files = [chaosnli.locate(entry)] if entry in chaosnli.FILES else expand(entry)
        for file in files:
            # A glob may also match the second file, or a file that is listed already.
            if file.resolve() not in seen and (len(files) == 1 or file.resolve() not in second):
                seen.add(file.resolve())
                tables.append(read_file(file, spec))
    return tables


def _read(tables: list[Table], spec: DataSource) -> Annotations:
    from budgetsweep.data.files import read_file, read_lines
    from budgetsweep.data.layouts import interpret, second_files
    from budgetsweep.data.table import concatenate, listed

    origin = listed(spec.paths, 3)
    if not tables:
        raise InputError(f"{origin} holds no annotations. Check the path.")
    table = concatenate(tables, origin)
    try:
        if spec.labels:
            lines = read_lines(expand(spec.labels)[0], spec)
            label = second_files.attach_labels(table, lines, spec.labels)
            spec = spec.model_copy(update={"label": [label]})
        if spec.texts and len(table):
            plain = DataSource(path=spec.texts, encoding=spec.encoding)
            files = [read_file(file, plain) for file in expand(spec.texts)]
            spec = second_files.attach_texts(table, concatenate(files, spec.texts), spec)
        return interpret(table, spec, spec.name or spec.default_name)
    except RecursionError:
        raise InputError(f"{origin} is nested too deeply. Export flatter records.") from None


def _adjusted(data: Annotations, spec: DataSource) -> Annotations:
    """Annotations that are read already can only be renamed, or grouped by a text field."""
    given = set(spec.model_dump(exclude_defaults=True)) - {"path", "name"}
    if spec.group_by in data.texts:
        data = replace(data, groups=data.texts[spec.group_by])
        given.remove("group_by")
    if given:
        raise InputError(
            f"{data.name} is not read from a file, so {option(min(given))} does not apply. Remove "
            f"it: only name, and group_by with one of {', '.join(data.texts)}, can be set."
        )
    return replace(data, name=spec.name) if spec.name else data
