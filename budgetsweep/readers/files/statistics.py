"""This module finds the rows of totals, means and counts that people put under a sheet's table."""

import re
from collections import Counter

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.readers.names import is_sentence
from budgetsweep.readers.table import Column, Table

_MOST_ROWS = 40
_COMPARED_ROWS = 400
_FEWEST_SUMMED_ROWS = 5
"""Among fewer rows, one may equal a statistic of the others by chance."""
_CAPTION = re.compile(
    r"((grand|sub) ?)?(totals?|sum|count|n|mean|average|avg|median|sd|std|stdev|min|max|kappa|alpha"
    r"|agreement|%):?"
)
_NUMBER = re.compile(r"-?\d{1,15}([.,]\d+)?(e-?\d{1,2})? ?%?")


def count_statistics_rows(table: Table) -> int:
    """Count the rows at a table's end that sum it up, and are no items or people.

    The first of them has a caption such as "Total", has numbers where its columns have words, or
    has the sums, means or counts of the rows above. No later row has an id, a text or a time like
    those of the table.

    Args:
        table: A sheet's rows, without the blank ones.

    Returns:
        Their number, which is at most 40 and at most half of all.
    """
    body_end = max(len(table) - _MOST_ROWS, (len(table) + 1) // 2)
    body = np.unique(np.linspace(0, body_end - 1, _COMPARED_ROWS).astype(int))
    samples = {column: set(column.cells(body)) for column in table.columns.values()}
    # Ids, texts and times name a row: they are always there, and have many different values.
    forms_of_key = {
        column: set(map(_form, values))
        for column, values in samples.items()
        if "" not in values and len(values) > min(len(body) / 2, 20)
    }
    with_words = [
        column
        for column, values in samples.items()
        if column not in forms_of_key and any(values) and not any(map(_is_number, values))
    ]
    first = len(table)
    for row in range(len(table) - 1, body_end - 1, -1):
        numbers_among_words = sum(_is_number(column[row]) for column in with_words)
        is_named = all(_form(column[row]) in forms for column, forms in forms_of_key.items())
        if _has_caption(table, row) or numbers_among_words > 1:
            first = row
        elif is_named or row < _FEWEST_SUMMED_ROWS:
            break
        elif numbers_among_words or _sums_up_the_rows_above(table, row):
            first = row
    return len(table) - first


def _has_caption(table: Table, row: int) -> bool:
    """Tell whether a row is a word such as "Total", alone or before numbers of which one is new."""
    caption, *others = (column for column in table.columns.values() if column[row])
    if not _CAPTION.fullmatch(fold(caption[row])):
        return False
    if not others:
        return fold(caption[row]).startswith(("total", "grand", "sum"))
    # An item may read "total" too, but its labels are then like those of other rows.
    are_numbers = all(_is_number(column[row]) for column in others)
    return are_numbers and any(_is_new(column, row) for column in others)


def _sums_up_the_rows_above(table: Table, row: int) -> bool:
    """Tell whether a row's numbers, of which one is new, are all one statistic of their columns."""
    columns = [column for column in table.columns.values() if _is_number(column[row])]
    if not any(_is_new(column, row) for column in columns):
        return False
    tallies = [Counter(column.cells(slice(row))) for column in columns]
    statistics = ["sum", "mean", "filled"]
    if len(columns) > 1:
        statistics += [f"count {value}" for value, _ in sum(tallies, Counter()).most_common(20)]
    return any(
        all(
            _is_rounded_from(column[row], _statistic(name, tally))
            for column, tally in zip(columns, tallies, strict=True)
        )
        for name in statistics
    )


def _statistic(name: str, tally: Counter[str]) -> float:
    """Compute "sum", "mean", "filled" or "count VALUE" from how often a column has each cell."""
    if name.startswith("count "):
        return tally[name.removeprefix("count ")]
    numbers = {cell: count for cell, count in tally.items() if _is_number(cell)}
    total = sum(_to_number(cell) * count for cell, count in numbers.items())
    filled = sum(numbers.values())
    return {"sum": total, "mean": total / filled if filled else np.nan, "filled": filled}[name]


def _is_rounded_from(cell: str, value: float) -> bool:
    """Tell whether a cell shows a value exactly, or to its own number of decimals."""
    decimals = re.search(r"[.,](\d+)", cell)
    tolerance = 0.51 * 10.0 ** -len(decimals[1]) if decimals else 0
    return abs(_to_number(cell) - value) <= max(tolerance, 1e-9)


def _is_new(column: Column, row: int) -> bool:
    """Tell whether no earlier row has a row's cell."""
    return column.first_row_with(column[row]) == row


def _is_number(cell: str) -> bool:
    """Tell whether a cell is a number or a percentage."""
    return len(cell) < 30 and bool(_NUMBER.fullmatch(cell.lower()))


def _to_number(cell: str) -> float:
    """Read a cell that `_is_number` accepts, without regard to any percent sign."""
    return float(cell.replace(",", ".").rstrip(" %"))


def _form(cell: str) -> str:
    """Reduce a cell to its form: a number, a sentence, or its pattern of letters and signs."""
    if _is_number(cell):
        return "number"
    if is_sentence(cell):
        return "sentence"
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", cell))
