"""Files, built-in datasets and data in memory are read into one `Annotations` here."""

from pathlib import Path
from typing import Any

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.demo import demo
from budgetsweep.data.demo_tickets import demo_tickets
from budgetsweep.data.exclusion import without_annotators
from budgetsweep.errors import InputError
from budgetsweep.readers.ledgers import find_stray_ledgers, refuse_ledger
from budgetsweep.readers.matching import find_token_column, has_item_tokens
from budgetsweep.readers.reading import (
    apply_options,
    build_data_source,
    in_memory_kind,
    read_as_one_dataset,
    read_tables,
)
from budgetsweep.readers.source import DataSource, find_files, is_local_path
from budgetsweep.readers.table import Table
from budgetsweep.spreadsheet import unescape_formula

_SYNTHETIC = {"demo": demo, "demo-tickets": demo_tickets}


def read_annotations(source: Any, spec: DataSource) -> Annotations:
    """Read any source but a campaign, and leave out the annotators that the options exclude.

    Args:
        source: A name, paths, a DataFrame, a `datasets.Dataset` or `Annotations`.
        spec: The reading options.

    Returns:
        The dataset.
    """
    data = read_all_labels(source, spec)
    return without_annotators(data, spec.exclude) if spec.exclude else data


def read_all_labels(source: Any, spec: DataSource) -> Annotations:
    """Read any source but a campaign, with the labels of excluded annotators too.

    Args:
        source: A name, paths, a DataFrame, a `datasets.Dataset` or `Annotations`.
        spec: The reading options.

    Returns:
        The dataset. Several files are read as one.

    Raises:
        InputError: If the files have a ledger, or some of them are a campaign's deliveries.
    """
    is_in_files = is_read_from_files(source, spec)
    if spec.ledger or is_in_files:
        refuse_ledger(spec)
    if isinstance(source, Annotations):
        return apply_options(source, spec)
    if isinstance(spec.path, str) and spec.path in _SYNTHETIC:
        return apply_options(_SYNTHETIC[spec.path](), spec)

    tables = read_tables(source if in_memory_kind(source) else spec, {})[0]
    _refuse_deliveries_beside_a_pilot(tables)
    _remove_added_apostrophes(tables)
    data = read_as_one_dataset(tables, spec)
    for stray in find_stray_ledgers(data, _first_folder(spec)) if is_in_files else ():
        data = data.with_notes(
            f"{stray.name} lists some of these ids, but is another file's ledger and was not read. "
            "If it is about these items, pass it to `budgetsweep migrate` with --ledger: without "
            "it, chosen items pass for a random sample."
        )
    return data


def is_read_from_files(source: Any, spec: DataSource) -> bool:
    """Tell files on this machine from built-in data, Hub datasets and data in memory.

    Args:
        source: Whatever the user gave as data.
        spec: Its paths and reading options.

    Returns:
        Whether any of it is a local file.
    """
    is_in_memory = isinstance(source, Annotations) or in_memory_kind(source)
    return not is_in_memory and any(map(is_local_path, spec.paths))


def as_config_entry(value: Any) -> DataSource | Annotations:
    """Turn one entry under a config's `data` into what the config keeps.

    Args:
        value: A path, a mapping of options, or data in memory. A mapping's `path` may be data in
            memory too, which is how that takes options.

    Returns:
        The annotations if the data is in memory, and otherwise the description of its files.
    """
    if isinstance(value, DataSource | Annotations):
        return value
    source, options = value, {}
    if isinstance(value, dict):
        source, options = value.get("path"), {k: v for k, v in value.items() if k != "path"}
    if isinstance(source, Annotations) or in_memory_kind(source):
        return read_annotations(source, build_data_source(source, options))
    return DataSource.model_validate(value)


def _first_folder(spec: DataSource) -> Path:
    return find_files(next(filter(is_local_path, spec.paths)))[0].parent


def _remove_added_apostrophes(tables: list[Table]) -> None:
    """Undo the guard against formulas in a list of `next`, where a file has the plain cell."""
    columns = [column for table in tables for column in table.columns.values()]
    if len(tables) < 2:
        return
    guarded = {
        unescape_formula(c) for column in columns for c in column.values if unescape_formula(c) != c
    }
    if not guarded:
        return
    known = {cell for column in columns for cell in column.values if cell in guarded}

    def plain(cell: str) -> str:
        return unescape_formula(cell) if unescape_formula(cell) in known else cell

    for table in tables:
        table.columns = {name: column.map(plain) for name, column in table.columns.items()}


def _refuse_deliveries_beside_a_pilot(tables: list[Table]) -> None:
    """Stop, because a delivery's test items and chosen items would pass for random ones."""
    listed = [
        table
        for table in tables
        if (name := find_token_column(table)) and table[name].filled_values
    ]
    if listed and not all(map(has_item_tokens, tables)):
        raise InputError(
            f"{listed[0].origin} answers a list of `budgetsweep next`. Pass it to `budgetsweep "
            "receive CAMPAIGN`, and give the campaign's folder in place of the files. If the list "
            "came from loose files with a ledger, first run `budgetsweep migrate DATA… --ledger "
            "FILE -o CAMPAIGN`."
        )
