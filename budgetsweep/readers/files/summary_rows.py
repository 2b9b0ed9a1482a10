"""This module finds the rows of totals, means and counts that people put under a sheet's table."""

import re
import statistics
from collections import Counter
from collections.abc import Callable

import numpy as np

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
_NAMED = {name: name for name in ("sum", "mean", "median", "mode", "min", "max")} | {
    "total": "sum",
    "average": "mean",
    "count": "filled",
}
"""The statistic that each of some captions stands for."""
_CAPTION_COLUMNS = 3
_MOST_ROWS_AFTER_GAP = 10
_NUMBER = re.compile(r"-?\d{1,15}([.,]\d+)?(e-?\d{1,2})? ?%?")


def find_statistics_rows(table: Table) -> np.ndarray:
    """Find the rows that sum a table up, and are no items or people.

    Args:
        table: A sheet's rows, without the blank ones.

    Returns:
        A mask of the rows that have a caption such as "Median" and that statistic of the other
        rows, and of a block of statistics at the end.
    """
    is_statistic = _find_captioned_statistics(table)
    first = _start_of_last_block(table, is_statistic)
    if first < len(table):
        is_statistic[_include_rows_after_gap(table, first) :] = True
    return is_statistic


def _find_captioned_statistics(table: Table) -> np.ndarray:
    """Mark the rows, wherever they stand, whose numbers are what their caption says."""
    has_caption = np.zeros(len(table), dtype=bool)
    for column in list(table.columns.values())[:_CAPTION_COLUMNS]:
        has_caption |= column.mask_where(
            lambda cell: len(cell) < 9 and _caption_key(cell) in _NAMED
        )
    is_statistic = np.zeros(len(table), dtype=bool)
    if not 0 < has_caption.sum() <= min(_MOST_ROWS, len(table) - _FEWEST_SUMMED_ROWS):
        return is_statistic
    for row in np.flatnonzero(has_caption).tolist():
        caption, numbers = _split_caption(table, row)
        tallies = (Counter(column.cells(~has_caption)) for column in numbers)
        is_statistic[row] = bool(caption in _NAMED and numbers) and all(
            _is_rounded_from(column[row], _statistic(_NAMED[caption], tally))
            for column, tally in zip(numbers, tallies, strict=True)
        )
    return is_statistic


def _include_rows_after_gap(table: Table, first: int) -> int:
    """Move a block's start up to the table's only blank row, if just short captions lie between."""
    gaps = np.flatnonzero(np.diff(table.row_numbers) > 1) + 1
    if len(gaps) != 1 or not 0 < first - gaps[0] <= _MOST_ROWS_AFTER_GAP:
        return first
    first_cells = next(iter(table.columns.values())).cells(slice(gaps[0], first))
    are_captions = all(re.fullmatch(r"[^\W\d]+( [^\W\d]+){0,3}:?", cell) for cell in first_cells)
    return int(gaps[0]) if are_captions else first


def _start_of_last_block(table: Table, is_known: np.ndarray) -> int:
    """Find where a block of statistics starts, among the last 40 rows and the later half of all.

    Its first row is known to be one, has a caption such as "Total", has numbers where its columns
    have words, or has the sums, means or counts of the rows above. No later row has an id, a text
    or a time like those of the table.

    Returns:
        That row's position, or the number of rows if there is no such block.
    """
    body_end = max(len(table) - _MOST_ROWS, (len(table) + 1) // 2)
    body = np.unique(np.linspace(0, body_end - 1, _COMPARED_ROWS).astype(int))
    samples = {column: set(column.cells(body)) for column in table.columns.values()}
    # Ids, texts and times name a row: they are always there, and have many different values.
    keys = {
        column: values
        for column, values in samples.items()
        if "" not in values and len(values) > min(len(body) / 2, 20)
    }
    with_words = [
        column
        for column, values in samples.items()
        if column not in keys and any(values) and not any(map(_is_number, values))
    ]
    first = len(table)
    for row in range(len(table) - 1, body_end - 1, -1):
        numbers_among_words = sum(_is_number(column[row]) for column in with_words)
        is_named = any(
            _names_a_row(column[row], values, len(body)) for column, values in keys.items()
        )
        if is_known[row] or _has_caption(table, row) or numbers_among_words > 1:
            first = row
        elif is_named or not keys or row < _FEWEST_SUMMED_ROWS:
            break
        elif numbers_among_words or _sums_up_the_rows_above(table, row):
            first = row
    return first


def _names_a_row(cell: str, values: set[str], rows: int) -> bool:
    """Tell whether a cell is another id, text or time like the values that some rows have."""
    if not all(map(_is_number, values)):
        return _form(cell) in set(map(_form, values))
    are_ids = len(values) > 0.9 * rows and all(map(str.isdecimal, (cell, *values)))
    return are_ids and _is_number(cell) and int(cell) <= 3 * max(map(int, values)) + _MOST_ROWS


def _split_caption(table: Table, row: int) -> tuple[str, list[Column]]:
    """Return a row's one cell that is no number, in lower case, and its columns of numbers.

    The text is empty unless the row has exactly one such cell.
    """
    filled = [column for column in table.columns.values() if column[row]]
    words = [column[row] for column in filled if not _is_number(column[row])]
    numbers = [column for column in filled if _is_number(column[row])]
    return _caption_key(words[0]) if len(words) == 1 else "", numbers


def _has_caption(table: Table, row: int) -> bool:
    """Tell whether a row is a word such as "Total", alone or before numbers of which one is new."""
    caption, numbers = _split_caption(table, row)
    if not _CAPTION.fullmatch(caption):
        return False
    if not numbers:
        return caption.startswith(("total", "grand", "sum"))
    # An item may read "total" too, but its labels are then like those of other rows.
    return any(_is_new(column, row) for column in numbers)


def _sums_up_the_rows_above(table: Table, row: int) -> bool:
    """Tell whether a row's numbers are all one statistic of their columns.

    An item's may be so by chance. So two must be new to their columns, or one after a blank row.
    """
    columns = [column for column in table.columns.values() if _is_number(column[row])]
    is_set_apart = table.row_numbers[row] > table.row_numbers[row - 1] + 1
    if sum(_is_new(column, row) for column in columns) + is_set_apart < 2:
        return False
    tallies = [Counter(column.cells(slice(row))) for column in columns]
    names = ["sum", "mean", "filled"]
    if len(columns) > 1:
        names += [f"count {value}" for value, _ in sum(tallies, Counter()).most_common(20)]
    return any(
        all(
            _is_rounded_from(column[row], _statistic(name, tally))
            for column, tally in zip(columns, tallies, strict=True)
        )
        for name in names
    )


def _statistic(name: str, tally: Counter[str]) -> float:
    """Compute one of `_NAMED`'s statistics, or "count VALUE", from a column's tally of cells."""
    if name.startswith("count "):
        return tally[name.removeprefix("count ")]
    numbers = [_to_number(cell) for cell in tally.elements() if _is_number(cell)]
    functions: dict[str, Callable[[list[float]], float]] = {
        "sum": sum,
        "filled": len,
        "mean": statistics.fmean,
        "median": statistics.median,
        "mode": statistics.mode,
        "min": min,
        "max": max,
    }
    return functions[name](numbers) if numbers else np.nan


def _caption_key(cell: str) -> str:
    """Reduce a cell to lower case, without a final colon."""
    return cell.lower().removesuffix(":")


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
