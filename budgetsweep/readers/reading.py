"""This module reads files, frames and names into tables, and those into one `Annotations`.

The readers proper are imported inside the functions, so that checking options loads no pyarrow.
"""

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

_OPTIONS_FOR_ANY_SOURCE = {"path", "name", "ledger", "ordinal", "exclude", "accept"}
"""The options that do not describe a file's columns or its format."""


def build_data_source(source: Any, options: dict[str, Any]) -> DataSource:
    """Combine what the user gave as data with their reading options, and validate both.

    Args:
        source: A name, paths, a `DataSource`, or data in memory. For the last, the result's `path`
            is only a name, such as "DataFrame".
        options: The config's keys under `data`. They override those of a `DataSource`.

    Returns:
        A new `DataSource` with the paths and the options. No file is opened.

    Raises:
        InputError: If the source is of no readable kind, or an option is unknown or invalid.
    """
    if isinstance(source, Annotations):
        return _validate_options({"path": source.name, **options})
    if isinstance(source, DataSource):
        return _validate_options({**source.model_dump(exclude_defaults=True), **options})
    if kind := in_memory_kind(source):
        return _validate_options({"path": kind, "name": "data", **options})
    if isinstance(source, str | os.PathLike | list | tuple):
        return _validate_options({**options, "path": source})
    raise InputError(
        f"A {type(source).__name__} cannot be read as annotations. Give a name, a path, a "
        "list of paths, a pandas DataFrame or a datasets.Dataset."
    )


def in_memory_kind(value: Any) -> str | None:
    """Tell whether a value is a table of pandas or of `datasets`.

    This goes by the names of its classes, so that neither library is imported only to find that it
    is not in use.

    Args:
        value: Whatever the user gave as data.

    Returns:
        "DataFrame", "Dataset" for any kind of dataset or a dictionary of them, or else None.
    """
    classes = {(base.__module__.split(".")[0], base.__name__) for base in type(value).__mro__}
    if ("pandas", "DataFrame") in classes:
        return "DataFrame"
    if any(package == "datasets" and "Dataset" in name for package, name in classes):
        return "Dataset"
    return None


def read_tables(
    source: Any, options: dict[str, Any], in_blocks: bool = False
) -> tuple[list[Table], DataSource]:
    """Read a source's rows, without working out what its columns mean.

    Args:
        source: Paths, a ChaosNLI or Hub name, a `DataSource`, a DataFrame or a `datasets.Dataset`.
        options: The config's keys under `data`.
        in_blocks: Whether a large file's table may hold only its first rows, with the others in its
            `later_blocks`.

    Returns:
        A table for each file, member of an archive or split, and the validated options.

    Raises:
        InputError: If a file cannot be read, or is a copy of another.

    Examples:
        >>> [table], spec = read_tables("pilot.csv", {})
        >>> sorted(table.columns), spec.default_name
        (['annotator', 'id', 'label', 'text'], 'pilot')
    """
    from budgetsweep.readers.files import frames

    spec = build_data_source(source, options)
    kind = in_memory_kind(source)
    if kind == "DataFrame":
        return [frames.from_pandas(source, kind)], spec
    if kind:
        return frames.from_datasets(source, kind), spec
    return _read_paths(spec, in_blocks), spec


def read_as_one_dataset(tables: list[Table], spec: DataSource) -> Annotations:
    """Work out the layout of some tables, and read their labels into one dataset.

    The tables are stacked and read as one where that works. They are read separately and merged by
    item id if they come from different labelling tools, or if stacking fails and they have
    different columns or hold counts per class. A single table is always read as one, and so are
    tables with a second file of texts or labels, or with a split by file.

    Args:
        tables: The files' rows, as `read_tables` returns them.
        spec: The reading options.

    Returns:
        The items and labels of all.

    Raises:
        InputError: If the tables cannot be read either way.
    """
    from budgetsweep.readers.layouts.tools import detect_tool

    must_be_stacked = len(tables) < 2 or spec.texts or spec.labels or spec.split == "file"
    if not must_be_stacked and not spec.layout and len(set(map(detect_tool, tables))) > 1:
        return merge(_interpret_separately(tables, spec))
    try:
        return _interpret_stacked(tables, spec)
    except InputError:
        have_same_columns = len({tuple(table.columns) for table in tables}) == 1
        # Counts may be told by their one total, which files with more or fewer labels per item do
        # not share. Any other files with the same columns would fail separately too.
        if must_be_stacked or (have_same_columns and not _has_counts_layout(tables[0], spec)):
            raise
        return merge(_interpret_separately(tables, spec))


def apply_options(data: Annotations, spec: DataSource) -> Annotations:
    """Apply reading options to annotations that are read already.

    They can only be renamed, declared ordinal or not, or grouped by a text field. `exclude` is
    allowed, but is left to the caller.

    Args:
        data: A built-in dataset, a campaign's labels, or annotations that the user passed.
        spec: The reading options, of which `name`, `ordinal` and `group_by` take effect.

    Returns:
        A copy with those changes, or `data` itself if there are none.

    Raises:
        InputError: If an option is set that applies only to files, or `group_by` names no text
            field.
    """
    inapplicable = set(spec.model_dump(exclude_defaults=True)) - _OPTIONS_FOR_ANY_SOURCE
    if spec.group_by in data.texts:
        data = replace(data, groups=data.texts[spec.group_by])
        inapplicable.remove("group_by")
    if inapplicable:
        raise InputError(
            f"{data.name} is not read from a file, so {option_name(min(inapplicable))} does not "
            "apply. Remove it: only name, ordinal, exclude, and group_by with one of "
            f"{', '.join(data.texts)}, can be set."
        )
    changes = spec.model_dump(include={"name", "ordinal"}, exclude_none=True)
    return replace(data, **changes) if changes else data


def log_reading(data: Annotations) -> None:
    """Log what was left out when a dataset was read, as warnings, and what was guessed, as INFO.

    Args:
        data: The dataset that was read.
    """
    for reason, count in data.reading.dropped.items():
        hint = ""
        if reason == "no label":
            hint = ". `advise` and `next` take unlabelled items with --pool."
        log.warning("%s: %s left out: %s%s", data.name, f"{count:,}", reason, hint)
    if data.reading.unused:
        log.info("%s: columns that were not used: %s", data.name, ", ".join(data.reading.unused))
    for note in data.reading.notes:
        log.info("%s: %s", data.name, note)


def _validate_options(options: dict[str, Any]) -> DataSource:
    """Validate a dataset's path and reading options, and build a `DataSource` of them.

    Args:
        options: The config's keys under `data`, with `path` among them.

    Raises:
        InputError: If a key is unknown or a value invalid. It tells of the first problem only, and
            suggests the nearest key for an unknown one.
    """
    try:
        return DataSource.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
    key = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        valid = [name for name in DataSource.model_fields if name not in ("path", "ledger")]
        hint = did_you_mean(key, valid) or f" The options are {', '.join(valid)}."
        raise InputError(f'"{key}" is not a reading option.{hint}')
    subject = "The data" if key == "path" else option_name(key)
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    raise InputError(f"{subject}: {message} (found {problem['input']!r:.60}).")


def _read_paths(spec: DataSource, in_blocks: bool) -> list[Table]:
    """Read the rows of every file, ChaosNLI dataset and Hub dataset that some paths stand for.

    Datasets are downloaded if need be. A file that is listed twice is read once, with a note on the
    first table. A glob of several files skips `.ledger` files, and those that the options `texts`
    and `labels` name.

    Args:
        spec: The paths, and the options that describe the files' format.
        in_blocks: As for `read_tables`.

    Returns:
        A table for each file, member of a zip archive or Hub split, in order.

    Raises:
        InputError: If a path is a URL other than `hf://`, a file is missing or unreadable, or two
            files have the same bytes and are not each one person's.
    """
    from budgetsweep.readers.files import frames, read_parts

    tables: list[Table] = []
    files_read: set[Path] = set()
    second_files = {
        file.resolve() for entry in (spec.texts, spec.labels) if entry for file in find_files(entry)
    }
    for entry in spec.paths:
        if entry.startswith(HUB_PREFIX):
            tables += frames.from_hub(entry)
            continue
        if "://" in entry:
            raise InputError(f"{entry}: only local files and hf:// datasets are read. Download it.")
        files = [chaosnli.locate(entry)] if entry in chaosnli.FILES else find_files(entry)
        for file in files:
            # A glob may also match a file that is listed already, the second file or the ledger.
            if file.resolve() in files_read:
                tables[0].notes.append(f"{file} is listed twice, and was read once.")
                continue
            if len(files) > 1 and (file.resolve() in second_files or file.suffix == LEDGER_SUFFIX):
                continue
            tables += read_parts(file, spec, in_blocks)
            if spec.annotator != "file":
                _refuse_identical_file(file, files_read, tables[-1])
            files_read.add(file.resolve())
    return tables


def _refuse_identical_file(file: Path, earlier_files: Iterable[Path], table: Table) -> None:
    """Stop if a file has the same bytes as an earlier one, so that its labels would count twice.

    Args:
        file: The file that was just read.
        earlier_files: The files that were read before it.
        table: The rows of `file`, which show what labelling tool wrote it.

    Raises:
        InputError: If it is such a copy, unless that tool writes a file for each person, as doccano
            does.
    """
    from budgetsweep.readers.layouts.tools import detect_tool, load_adapter

    for other in earlier_files:
        if filecmp.cmp(file, other, shallow=False):
            tool = detect_tool(table)
            if tool and hasattr(load_adapter(tool), "FILE_PER_PERSON"):
                return
            raise InputError(
                f"{file} holds the same labels as {other}. Pass each delivery once, or if each "
                f"file is one person's, set {option_name('annotator')} to file."
            )


def _interpret_stacked(tables: list[Table], spec: DataSource) -> Annotations:
    """Stack tables into one, work out what its columns mean, and read its items and labels.

    Args:
        tables: The files' rows, which are not changed.
        spec: The reading options. If `labels` or `texts` names a second file, that is read and
            joined to the rows first.

    Returns:
        One dataset of all the rows.

    Raises:
        InputError: If there are no tables, their records are nested too deeply, or they cannot be
            read as annotations.
    """
    from budgetsweep.readers.files import read_lines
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
            text_tables = [second_files.read_texts(file, spec) for file in find_files(spec.texts)]
            texts = concatenate_tables(text_tables, spec.texts)
            spec = second_files.attach_texts(table, texts, spec)
        return interpret_table(table, spec, spec.name or spec.default_name)
    except RecursionError:
        raise InputError(f"{origin} is nested too deeply. Export flatter records.") from None


def _interpret_separately(tables: list[Table], spec: DataSource) -> dict[str, Annotations]:
    """Read each table as a dataset of its own.

    Later tables must keep to the first one's classes or tags, unless the option `bins` makes the
    classes. They are read without the options that name columns which they lack, unless each file
    is one annotator's.

    Args:
        tables: The files' rows.
        spec: The reading options, which describe the first table.

    Returns:
        Each dataset under its table's `origin`, which is usually the file's path.

    Raises:
        InputError: If a table cannot be read as annotations.
    """
    from budgetsweep.readers.deliveries import applicable_options

    datasets: dict[str, Annotations] = {}
    for table in tables:
        table_spec = spec
        # Where each person has a file, all files are alike, and every option must fit each.
        if datasets and spec.annotator != "file":
            table_spec = applicable_options(table, spec, set(tables[0].columns))
        data = _interpret_stacked([table], table_spec)
        datasets[table.origin] = data
        # A small delivery may lack a class, and must not invent one.
        if not spec.rating_bins:
            task = {"classes": list(data.outcomes), "multi_label": bool(data.tags)}
            spec = spec.model_copy(update=task)
    return datasets


def _has_counts_layout(table: Table, spec: DataSource) -> bool:
    """Tell whether a table, read on its own, holds a count of labels for each item and class.

    Args:
        table: A file's rows, which are not changed.
        spec: The options to read it with.

    Returns:
        Whether reading it gives the layout "counts". It is False if the table cannot be read.
    """
    try:
        return _interpret_stacked([table], spec).reading.layout == "counts"
    except InputError:
        return False
