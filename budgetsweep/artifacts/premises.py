"""This module reads premises: the texts that writers start from, which need no labels."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import partial_input_fields
from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.loading import load
from budgetsweep.readers.files import read_file, read_lines
from budgetsweep.readers.names import PAIRS, TEXT, columns_named
from budgetsweep.readers.source import BUILT_IN_DATASETS, DataSource, find_files
from budgetsweep.readers.table import cell_to_text, format_names

log = logging.getLogger(__name__)

PremiseSource = str | os.PathLike[str] | Annotations | Sequence[str]


def read_premises(source: PremiseSource, column: str | None) -> list[str]:
    """Read the premises for a writing task, which are the texts that writers start from.

    Args:
        source: A .txt file with one on each line, a table's file, a dataset or a built-in
            dataset's name, or a list of texts.
        column: The column or field that holds them. The default is a table's column with a usual
            name, or a dataset's first field.

    Returns:
        The distinct texts that are not empty, in their order. How many were left out is logged.

    Raises:
        InputError: If there are none, or the column cannot be found.

    Examples:
        >>> read_premises(["A dog runs.", "", "A dog runs.", "It rains."], None)
        ['A dog runs.', 'It rains.']
    """
    if isinstance(source, str) and source in BUILT_IN_DATASETS:
        source = load(source)
    if isinstance(source, Annotations):
        field = partial_input_fields(source, column or source.fields[0])[0]
        cells = list(source.texts[field])
    elif isinstance(source, str | os.PathLike):
        paths = find_files(os.fspath(source))
        cells = [cell for path in paths for cell in _read_premise_file(path, column)]
    else:
        cells = list(source)
    # No page can show a NUL.
    texts = (cell_to_text(cell).replace("\0", "") for cell in cells)
    premises = list(dict.fromkeys(text for text in texts if text))
    if not premises:
        raise InputError("There are no premises. Give a file with one on each line, or a table.")
    if len(premises) < len(cells):
        log.info("%s empty or repeated premises are left out.", f"{len(cells) - len(premises):,}")
    return premises


def _read_premise_file(path: Path, column: str | None) -> list[str]:
    """Read the texts that writers start from out of one file, with any empty or repeated ones.

    Args:
        path: A table, or a .txt file, which is read line by line unless a column is named.
        column: The table's column. With None, it is the first with a usual name, such as "premise"
            or "text".

    Raises:
        InputError: If the table has no such column.
    """
    source = DataSource(path=str(path))
    if path.suffix.lower() == ".txt" and column is None:
        return read_lines(path, source)
    table = read_file(path, source)
    if column is None:
        usual_names = [*(pair[0] for pair in PAIRS), *TEXT]
        candidates = columns_named(table.columns, usual_names)
        premise_column = candidates[0] if candidates else None
    else:
        premise_column = table.find_column(column)
    if premise_column is None:
        raise InputError(
            f"{path}: which of {format_names(table.columns)} holds the premises? Name it with "
            f"--premise-column, or use a .txt file with one on each line."
            f"{did_you_mean(column or '', table.columns)}"
        )
    return table[premise_column].cells()
