"""This module reads tables of texts alone, in which no repeated labels show what a header is."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.names import BOOKKEEPING, is_role_name, is_sentence, name_key
from budgetsweep.readers.reading import read_tables
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, concatenate_tables, format_names
from budgetsweep.settings import as_list

_SAMPLED_ROWS = 60
_MAX_HEADER_CHARACTERS = 40
_NUMBER = re.compile(r"\b[\da-f]{4,}\b|\d+")
_BLANK_CELL = re.compile(r"column \d+")
"""What a column is called whose header cell is blank."""


def read_unlabelled_tables(
    source: Any, options: dict[str, Any], expected_columns: Collection[str], in_blocks: bool = False
) -> tuple[list[Table], DataSource]:
    """Read files or frames of texts, without losing the first row of a file that has no header.

    Args:
        source: Paths, a dataset's name, a DataFrame or a `datasets.Dataset`.
        options: The reading options. With `header_row`, nothing is guessed.
        expected_columns: The names that the text columns have in the labelled data. A row with one
            of them is a header, whatever it looks like.
        in_blocks: Whether a large file's table may hold only its first rows. `all_blocks` then
            gives the others.

    Returns:
        A table for each file or split, and the validated options. A file without a header has the
        columns 1, 2, … and a note that says so.

    Raises:
        InputError: If a file cannot be read, its first row could as well be a header as a text, or
            it has no header and its lines seem to have been split in the middle of their texts.
    """
    without_header = options | {"header_row": 0}
    try:
        tables, spec = read_tables(source, options, in_blocks)
    except InputError:
        # A file of one text reads as a header without rows.
        with suppress(InputError):
            tables, spec = read_tables(source, without_header, in_blocks)
            if len(tables) == len(tables[0]) == len(tables[0].columns) == 1:
                [(name, column)] = tables[0].columns.items()
                if name == "1" and is_sentence(column[0]) and column[0] not in expected_columns:
                    return tables, spec
        raise
    if spec.header_row is None:
        named = list(expected_columns)
        for option in (spec.text, spec.choices, spec.id):
            named += as_list(option or [])
        lacks_header = [_header_is_data(table, named) for table in tables]
        if any(lacks_header):
            for number, table in enumerate(read_tables(source, without_header, in_blocks)[0]):
                if lacks_header[number]:
                    table.notes.append(
                        "The first row looks like data, so the columns are called 1, 2, … If it "
                        f"is a header, set {option_name('header_row')} to 1."
                    )
                    tables[number] = table
    if not spec.text and not spec.delimiter:
        for table in tables:
            _refuse_split_texts(table, table.header_row)
    return tables, spec


def all_blocks(table: Table, spec: DataSource) -> Iterator[Table]:
    """Go through all rows of a file that may have been read only in part. This works once.

    Args:
        table: One of the tables of `read_unlabelled_tables`.
        spec: The options that it returned.

    Yields:
        That table, and then any later blocks of its file.

    Raises:
        InputError: If a later block is faulty, or its lines seem to have been split in the middle
            of their texts.
    """
    yield table
    for block in table.later_blocks or ():
        if table.header_row == 0 and not spec.text and not spec.delimiter:
            _refuse_split_texts(concatenate_tables([table, block], table.origin), 0)
        yield block


def _header_is_data(table: Table, named_columns: Collection[str]) -> bool:
    """Tell whether the row that was taken for a table's header is one of its items.

    Args:
        table: A file's rows. It gains a note if its header is kept only for want of evidence.
        named_columns: The columns that the user's options or the labelled data name.

    Returns:
        Whether each of the row's cells is like those below it. It is False if there is no such row,
        or a cell is a named column or a conventional name, such as `text` or `date`.

    Raises:
        InputError: If only some cells are like those below. Also if there is one cell, and it is
            either a short sentence with a conventional name among its words, as "Text of the
            review" is, or a phrase that is no sentence and has none, as "love it" is.
    """
    cells = [name for name in table.columns if not _BLANK_CELL.fullmatch(name)]
    keys = {name_key(name) for name in named_columns if not name.isdigit()}
    if not table.header_row or all(cell.isdigit() for cell in cells):  # pandas numbers columns.
        return False
    for cell in cells:
        if is_role_name(cell) or name_key(cell) in keys or BOOKKEEPING.fullmatch(name_key(cell)):
            return False
    is_like_data = [_is_like_its_column(cell, table[cell]) for cell in cells]
    if len(cells) > 1:
        is_unclear = any(is_like_data) and not all(is_like_data)
    elif len(cells[0]) <= _MAX_HEADER_CHARACTERS and any(
        map(is_role_name, re.split(r"[\W_]+", cells[0]))
    ):
        is_unclear = is_like_data[0]
    else:
        is_unclear = not is_like_data[0] and not re.fullmatch(r"[\w.-]+", cells[0])
    if is_unclear:
        raise InputError(
            f"{table.origin}: the first row, {format_names(cells)}, could be a header or data. "
            f'Give the texts the header "text", or set {option_name("header_row")} to 1 if that '
            "row is a header and to 0 if it is data."
        )
    if not any(is_like_data):
        table.notes.append(
            f"{format_names(cells)}: taken for the header. If that row is data, set "
            f"{option_name('header_row')} to 0."
        )
    return all(is_like_data)


def _is_like_its_column(cell: str, column: Column) -> bool:
    """Tell whether a cell of a file's first row could be one of the values below it.

    Args:
        cell: The cell.
        column: The values below, of which the first 60 are looked at.

    Returns:
        Whether it is a sentence, occurs below, or differs from a value below only in its decimal or
        hexadecimal numbers, as ids and dates do.
    """
    if is_sentence(cell):
        return True
    shapes = {_NUMBER.sub("0", value) for value in column.cells(slice(_SAMPLED_ROWS))}
    return _NUMBER.sub("0", cell) in shapes


def _refuse_split_texts(table: Table, header_row: int | None) -> None:
    """Stop if a list of texts, one to a line and without quotes, has been split at its commas.

    Args:
        table: A file's rows.
        header_row: The number of its header's row, which is 0 if it has none.

    Raises:
        InputError: If it has no header and several columns, of which the first has sentences and
            the last is blank in some rows.
    """
    columns = list(table.columns.values())
    if header_row != 0 or len(columns) < 2 or not columns[-1].filled_values:
        return
    if columns[-1].is_blank().any() and any(map(is_sentence, columns[0].values)):
        raise InputError(
            f"{table.origin} has no header, and its rows have different numbers of cells. If each "
            f"line is one text, set {option_name('delimiter')} to tab. Otherwise add a header."
        )
