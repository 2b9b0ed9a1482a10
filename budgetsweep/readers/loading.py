"""Files, built-in datasets and data in memory are read into one `Annotations` here."""

from pathlib import Path
from typing import Any

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.demo import demo
from budgetsweep.data.demo_tickets import demo_tickets
from budgetsweep.data.exclusion import without_annotators
from budgetsweep.errors import InputError
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.ledgers import find_stray_ledgers, refuse_ledger
from budgetsweep.readers.matching import find_token_column, has_item_tokens
from budgetsweep.readers.questions import build_question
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

_SYNTHETIC_DATASETS = {"demo": demo, "demo-tickets": demo_tickets}


def read_annotations(source: Any, spec: DataSource) -> Annotations:
    """Read annotations, and leave out the annotators that the option `exclude` names.

    A campaign, which is the folder that records a labelling job, is not read here.

    Args:
        source: A name, paths, a DataFrame, a `datasets.Dataset` or `Annotations`.
        spec: The validated paths and reading options. Files are read from its paths.

    Returns:
        The dataset, without the items that only excluded annotators labelled.

    Raises:
        InputError: If the data cannot be read, or `exclude` names nobody or leaves no label.

    Examples:
        >>> data = read_annotations("pilot.csv", DataSource(path="pilot.csv", exclude=["c"]))
        >>> len(data), data.labels.total  # Each item is left with two of its three labels.
        (300, 600)
    """
    data = read_all_labels(source, spec)
    return without_annotators(data, spec.exclude) if spec.exclude else data


def read_all_labels(source: Any, spec: DataSource) -> Annotations:
    """Read annotations with everyone's labels, whatever the option `exclude` says.

    A campaign, which is the folder that records a labelling job, is not read here.

    Args:
        source: A name, paths, a DataFrame, a `datasets.Dataset` or `Annotations`.
        spec: The validated paths and reading options. Files are read from its paths.

    Returns:
        The dataset. Several files are read as one. It gets a note for each ledger in the first
        file's folder that is named after another file, but lists some of these items.

    Raises:
        UnclearReading: If the data could be read in several ways, or the result looks wrong.
        InputError: If the data cannot be read, if it has a ledger (the file in which earlier
            releases listed the items sent out), or if filled-in lists of `budgetsweep next` are
            mixed with other rows.
    """
    is_in_files = is_read_from_files(source, spec)
    if spec.ledger or is_in_files:
        refuse_ledger(spec)
    if isinstance(source, Annotations):
        return apply_options(source, spec)
    if isinstance(spec.path, str) and spec.path in _SYNTHETIC_DATASETS:
        return apply_options(_SYNTHETIC_DATASETS[spec.path](), spec)

    data = _read_or_ask(source, spec)
    if not is_in_files:
        return data
    for stray in find_stray_ledgers(data, _folder_of_first_file(spec)):
        data = data.with_notes(
            f"{stray.name} lists some of these ids, but is another file's ledger and was not read. "
            "If it is about these items, pass it to `budgetsweep migrate` with --ledger: without "
            "it, chosen items pass for a random sample."
        )
    return data


def _read_or_ask(source: Any, spec: DataSource) -> Annotations:
    """Read files or a frame as one dataset, or raise the question that a doubt leads to."""
    parsed: dict[tuple[object, ...], list[Table]] = {}

    def read(options: DataSource) -> Annotations:
        """Read the source with some options. Its files are parsed again only for a new format."""
        key = (options.sheet, options.header_row)
        if key not in parsed:
            tables, _ = read_tables(source if in_memory_kind(source) else options, {})
            _refuse_deliveries_beside_a_pilot(tables)
            _unescape_cells_seen_plain(tables)
            parsed[key] = tables
        return read_as_one_dataset(parsed[key], options)

    try:
        return read(spec)
    except Doubt as doubt:
        rows = sum(len(table) for tables in parsed.values() for table in tables)
        raise build_question(doubt, spec, read, rows) from None


def is_read_from_files(source: Any, spec: DataSource) -> bool:
    """Tell files on this machine from built-in data, Hub datasets and data in memory.

    Args:
        source: Whatever the user gave as data.
        spec: Its paths and reading options.

    Returns:
        Whether the source is not in memory, and any of its paths is local. The file need not exist.
    """
    is_in_memory = isinstance(source, Annotations) or in_memory_kind(source)
    return not is_in_memory and any(map(is_local_path, spec.paths))


def as_config_entry(value: Any) -> DataSource | Annotations:
    """Turn one entry under a config's `data` into what the config keeps.

    Args:
        value: A path, a list of paths, a mapping of options, or data in memory. A mapping's `path`
            may be data in memory too, which is how that takes options.

    Returns:
        `Annotations` if the data is in memory, which is read at once. Otherwise a validated
        `DataSource`, whose files are not opened. A value of either type is returned as it is.
    """
    if isinstance(value, DataSource | Annotations):
        return value
    source = value
    options = {}
    if isinstance(value, dict):
        options = dict(value)
        source = options.pop("path", None)
    if isinstance(source, Annotations) or in_memory_kind(source):
        return read_annotations(source, build_data_source(source, options))
    return DataSource.model_validate(value)


def _folder_of_first_file(spec: DataSource) -> Path:
    """Return the folder that holds the first local data file.

    Args:
        spec: The data's paths, of which at least one must be local. A glob stands for its first
            match in sorted order.
    """
    first_entry = next(filter(is_local_path, spec.paths))
    return find_files(first_entry)[0].parent


def _unescape_cells_seen_plain(tables: list[Table]) -> None:
    """Remove the apostrophe that keeps a cell from running as a formula, if it also occurs without.

    budgetsweep writes `=1+1` to a CSV file as `'=1+1`. Where any cell of the tables has the plain
    spelling, the escaped one becomes that too, so that both are read as one text.

    Args:
        tables: The files' rows, whose columns are replaced in place. With fewer than two tables,
            nothing is done.
    """
    if len(tables) < 2:
        return
    columns = [column for table in tables for column in table.columns.values()]
    unescaped = {
        unescape_formula(cell)
        for column in columns
        for cell in column.values
        if unescape_formula(cell) != cell
    }
    if not unescaped:
        return
    seen_plain = {cell for column in columns for cell in column.values if cell in unescaped}

    def unescape_if_seen_plain(cell: str) -> str:
        """Return a cell without the apostrophe before its formula, if some table has it without.

        Any other cell is returned as it is.
        """
        plain = unescape_formula(cell)
        return plain if plain in seen_plain else cell

    for table in tables:
        table.columns = {
            name: column.map(unescape_if_seen_plain) for name, column in table.columns.items()
        }


def _refuse_deliveries_beside_a_pilot(tables: list[Table]) -> None:
    """Stop if a filled-in list of `budgetsweep next` is read together with other labelled data.

    Such a list is known by its item tokens, the ids in its `budgetsweep_id` column. Its test items,
    and those that a model chose, would otherwise pass for random ones.

    Args:
        tables: The files that are to be read as one dataset.

    Raises:
        InputError: If some table has a token, unless every table has one in over 90% of its rows.
    """
    deliveries = []
    for table in tables:
        token_column = find_token_column(table)
        if token_column and table[token_column].filled_values:
            deliveries.append(table)
    if deliveries and not all(map(has_item_tokens, tables)):
        raise InputError(
            f"{deliveries[0].origin} answers a list of `budgetsweep next`. Pass it to `budgetsweep "
            "receive CAMPAIGN`, and give the campaign's folder in place of the files. If the list "
            "came from loose files with a ledger, first run `budgetsweep migrate DATA… --ledger "
            "FILE -o CAMPAIGN`."
        )
