"""This module builds a table from the rows of a CSV file or a worksheet that are data."""

from collections import Counter
from collections.abc import Sequence
from itertools import count, islice, zip_longest

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError
from budgetsweep.readers.files.headers import Row, filled_width, header_titles
from budgetsweep.readers.files.summary_rows import find_statistics_rows
from budgetsweep.readers.limits import MAX_COLUMNS, MAX_ROWS
from budgetsweep.readers.table import Column, Table


def unique_column_names(header: Row, origin: str) -> list[str]:
    """Turn a header's cells into trimmed, distinct column names.

    Args:
        header: The cells.
        origin: The file's name, for messages.

    Returns:
        A name for each cell. A blank one is named by its position, and equal ones are numbered.

    Raises:
        InputError: If there are over 20,000 columns.

    Examples:
        >>> unique_column_names(["", " text ", "label", "label"], "pilot.csv")
        ['column 1', 'text', 'label (1)', 'label (2)']
    """
    if len(header) > MAX_COLUMNS:
        raise InputError(
            f"{origin} has {len(header):,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Export it with a row per annotation."
        )
    names = [" ".join(cell.split()) or f"column {n}" for n, cell in enumerate(header, start=1)]
    occurrences = Counter(map(fold, names))
    taken = set(occurrences)
    for position, name in enumerate(names):
        if occurrences[fold(name)] > 1:
            number = next(n for n in count(1) if fold(f"{name} ({n})") not in taken)
            names[position] = f"{name} ({number})"
            taken.add(fold(names[position]))
    return names


def check_row_count(rows: int, origin: str) -> None:
    """Stop if a file has more rows than `limits.MAX_ROWS`, which is 50 million.

    Args:
        rows: Its number of rows.
        origin: Its name, for the message.

    Raises:
        InputError: If it is over the limit.
    """
    if rows > MAX_ROWS:
        raise InputError(f"{origin} is over the limit of {MAX_ROWS:,} rows. Use a sample of it.")


def build_table(
    rows: Sequence[Row], header: int, origin: str, is_header_guessed: bool, is_last: bool = True
) -> Table:
    """Build a table from the rows below the header.

    Blank rows, repeats of the header and any rows of statistics are left out.

    Args:
        rows: All of a file's rows. Short ones are filled up with blank cells.
        header: The header's position, from 0. With -1, the columns are called 1, 2, …
        origin: The file's name.
        is_header_guessed: Whether `header` was detected. A missing header is then noted.
        is_last: Whether these rows end the file. Otherwise none is a row of statistics.

    Returns:
        The table. Its `dropped` counts the repeated headers and the rows of statistics, and it has
        a note if filled rows above the header were skipped.

    Raises:
        InputError: If there are no filled rows below the header, or too many columns.
    """
    has_header = header >= 0
    header_row = header + 1
    body = rows[header_row:]
    if not any(map(filled_width, body)):
        raise InputError(f"{origin} has a header but no rows. Export the annotations again.")
    width = max(map(len, rows[max(header, 0) :]))
    if has_header:
        titles = (header_titles(rows, header) + [""] * width)[:width]
    else:
        titles = [str(number) for number in range(1, width + 1)]
    names = unique_column_names(titles, origin)

    # The titles are added as a last row, to compare the others with.
    cells_by_column = islice(zip_longest(*body, titles, fillvalue=""), width)
    columns = dict(zip(names, map(Column.from_texts, cells_by_column), strict=True))
    row_numbers = np.arange(len(body) + 1) + header_row + 1
    table = Table(origin, columns, row_numbers, header_row=header_row)
    if has_header and any(map(filled_width, rows[:header])):
        table.notes.append(f"The header is row {header_row}. What is above it was skipped.")
    elif is_header_guessed and not has_header:
        table.notes.append("The first row looks like data, so the columns are called 1, 2, …")

    equals_titles = np.all(
        [column.codes == column.codes[-1] for column in columns.values()], axis=0
    )
    is_blank = np.all([column.is_blank() for column in columns.values()], axis=0)
    filled_rows = np.flatnonzero(~is_blank[:-1])
    table = table.take(filled_rows)
    is_statistic = np.zeros(len(table), dtype=bool)
    if is_last and len(table) > 1:
        is_statistic = find_statistics_rows(table)
    table = table.drop_rows(is_statistic, "row of statistics")
    if has_header:
        table = table.drop_rows(equals_titles[filled_rows][~is_statistic], "repeated header")
    return table
