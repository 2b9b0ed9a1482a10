"""From files, frames and names to tables, and from those to one `Annotations`."""

from __future__ import annotations

import filecmp
import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.merging import merge
from budgetsweep.errors import InputError, did_you_mean, option_name
from budgetsweep.readers import chaosnli
from budgetsweep.readers.ledgers import LEDGER_SUFFIX
from budgetsweep.readers.source import HUB_PREFIX, DataSource, find_files

if TYPE_CHECKING:
    from budgetsweep.readers.table import Table

log = logging.getLogger(__name__)


def read_as_one_dataset(tables: list[Table], spec: DataSource) -> Annotations:
    """Files that make no one table are read apart, and their items matched by id."""
    from budgetsweep.readers.layouts.tools import detect_tool

    alone = len(tables) < 2 or spec.texts or spec.labels or spec.split == "file"
    if not alone and not spec.layout and len(set(map(detect_tool, tables))) > 1:
        return merge(_read_apart(tables, spec))
    try:
        return _read(tables, spec)
    except InputError:
        are_alike = len({tuple(table.columns) for table in tables}) == 1
        if alone or (are_alike and not _has_counts(tables[0], spec)):
            raise
        return merge(_read_apart(tables, spec))


def _has_counts(table: Table, spec: DataSource) -> bool:
    """Counts may be told by their one total, which files of different depths do not share."""
    try:
        return _read([table], spec).reading.layout == "counts"
    except InputError:
        return False


def read_tables(source: Any, options: dict[str, Any]) -> tuple[list[Table], DataSource]:
    """A source's rows, before anything is made of them."""
    spec = build_data_source(source, options)
    return _tables(source, spec), spec


def build_data_source(source: Any, options: dict[str, Any]) -> DataSource:
    if isinstance(source, Annotations):
        return _checked({"path": source.name, **options})
    if isinstance(source, DataSource):
        return _checked({**source.model_dump(exclude_defaults=True), **options})
    if kind := in_memory_kind(source):
        return _checked({"path": kind, "name": "data", **options})
    if isinstance(source, str | os.PathLike | list | tuple):
        return _checked({**options, "path": source})
    raise InputError(
        f"A {type(source).__name__} cannot be read as annotations. Give a name, a path, a "
        "list of paths, a pandas DataFrame or a datasets.Dataset."
    )


def _read_apart(tables: list[Table], spec: DataSource) -> dict[str, Annotations]:
    from budgetsweep.readers.deliveries import applicable_options

    parts: dict[str, Annotations] = {}
    for table in tables:
        is_later = parts and spec.annotator != "file"  # or all files are alike
        own = applicable_options(table, spec, set(tables[0].columns)) if is_later else spec
        parts[table.origin] = read = _read([table], own)
        if not spec.bins:  # a small delivery may lack a class, and must not invent one
            known = {"classes": list(read.outcomes), "multi_label": bool(read.tags)}
            spec = spec.model_copy(update=known)
    return parts


def log_reading(data: Annotations) -> None:
    """Say what was left out and what was guessed."""
    for reason, count in data.reading.dropped.items():
        use = ". `advise` and `next` take unlabelled items with --pool." * (reason == "no label")
        log.warning("%s: %s left out: %s%s", data.name, f"{count:,}", reason, use)
    for note in data.reading.notes:
        log.info("%s: %s", data.name, note)


def _checked(options: dict[str, Any]) -> DataSource:
    try:
        return DataSource.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
    key = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        valid = [name for name in DataSource.model_fields if name not in ("path", "ledger")]
        hint = did_you_mean(key, valid) or f" The options are {', '.join(valid)}."
        raise InputError(f'"{key}" is not a reading option.{hint}')
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    raise InputError(
        f"{'The data' if key == 'path' else option_name(key)}: {message} "
        f"(found {problem['input']!r:.60})."
    )


def in_memory_kind(value: Any) -> str | None:
    """Told by name, so that neither library is imported to find that it is not in use."""
    kinds = {(kind.__module__.split(".")[0], kind.__name__) for kind in type(value).__mro__}
    if ("pandas", "DataFrame") in kinds:
        return "DataFrame"
    return "Dataset" if any(p == "datasets" and "Dataset" in name for p, name in kinds) else None


def _tables(source: Any, spec: DataSource) -> list[Table]:
    from budgetsweep.readers.files import frames, read_parts

    if (kind := in_memory_kind(source)) == "DataFrame":
        return [frames.from_pandas(source, kind)]
    if kind:
        return frames.from_datasets(source, kind)
    tables: list[Table] = []
    seen: set[Path] = set()
    second = {file.resolve() for e in (spec.texts, spec.labels) if e for file in find_files(e)}
    for entry in spec.paths:
        if entry.startswith(HUB_PREFIX):
            tables += frames.from_hub(entry)
            continue
        if "://" in entry:
            raise InputError(f"{entry}: only local files and hf:// datasets are read. Download it.")
        files = [chaosnli.locate(entry)] if entry in chaosnli.FILES else find_files(entry)
        for file in files:
            # A glob may also match the second file, the ledger, or a file that is listed already.
            if file.resolve() in seen:
                tables[0].notes.append(f"{file} is listed twice, and was read once.")
            elif len(files) == 1 or not (file.resolve() in second or file.suffix == LEDGER_SUFFIX):
                tables += read_parts(file, spec)
                _refuse_copy(file, seen if spec.annotator != "file" else (), tables[-1])
                seen.add(file.resolve())
    return tables


def _refuse_copy(file: Path, earlier: Iterable[Path], table: Table) -> None:
    from budgetsweep.readers.layouts.tools import detect_tool, load_adapter

    for other in earlier:
        if filecmp.cmp(file, other, shallow=False):
            if (tool := detect_tool(table)) and hasattr(load_adapter(tool), "FILE_PER_PERSON"):
                return
            raise InputError(
                f"{file} holds the same labels as {other}. Pass each delivery once, or if each "
                f"file is one person's, set {option_name('annotator')} to file."
            )


def _read(tables: list[Table], spec: DataSource) -> Annotations:
    from budgetsweep.readers.files import read_file, read_lines
    from budgetsweep.readers.layouts import second_files
    from budgetsweep.readers.layouts.interpretation import interpret_table
    from budgetsweep.readers.table import concatenate_tables, format_names

    origin = format_names(spec.paths, 3)
    if not tables:
        raise InputError(f"{origin} holds no annotations. Check the path.")
    table = concatenate_tables(tables, origin).copy()
    try:
        if spec.labels:
            lines = read_lines(find_files(spec.labels)[0], spec)
            label = second_files.attach_labels(table, lines, spec.labels)
            spec = spec.model_copy(update={"label": [label]})
        if spec.texts and len(table):
            plain = DataSource(path=spec.texts, encoding=spec.encoding)
            files = [read_file(file, plain) for file in find_files(spec.texts)]
            spec = second_files.attach_texts(table, concatenate_tables(files, spec.texts), spec)
        return interpret_table(table, spec, spec.name or spec.default_name)
    except RecursionError:
        raise InputError(f"{origin} is nested too deeply. Export flatter records.") from None


def apply_options(data: Annotations, spec: DataSource) -> Annotations:
    """Annotations that are read already can only be renamed, or grouped by a text field."""
    given = set(spec.model_dump(exclude_defaults=True)) - {
        "path",
        "name",
        "ledger",
        "ordinal",
        "exclude",
        "accept",
    }
    if spec.group_by in data.texts:
        data = replace(data, groups=data.texts[spec.group_by])
        given.remove("group_by")
    if given:
        raise InputError(
            f"{data.name} is not read from a file, so {option_name(min(given))} does not apply. "
            "Remove "
            f"it: only name, ordinal, exclude, and group_by with one of "
            f"{', '.join(data.texts)}, can be set."
        )
    changes = spec.model_dump(include={"name", "ordinal"}, exclude_none=True)
    return replace(data, **changes) if changes else data
