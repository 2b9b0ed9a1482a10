"""What CSV and worksheets share: finding the header, and rows that are not data."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from statistics import median_low

import numpy as np

from budgetsweep.data.limits import MAX_COLUMNS, MAX_ROWS
from budgetsweep.data.names import fold, names_a_role
from budgetsweep.data.source import option
from budgetsweep.data.table import Column, Table
from budgetsweep.errors import InputError

Row = Sequence[str]

TOP_ROWS = 60
"""How many rows are looked at to find the header."""
_TOTALS = re.compile(r"(grand )?(totals?|sum):?")


def width(row: Row) -> int:
    """Cells up to the last that is filled."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0)


def known_names(row: Row) -> int:
    return len({fold(cell) for cell in row if names_a_role(cell)})


def find_header(top: Sequence[Row], given: int | None, origin: str) -> int:
    """The header's position among the first rows, or -1 where the user says there is none."""
    if given is not None:
        if given > len(top):
            raise InputError(f"{origin} has no row {given}. Check {option('header_row')}.")
        return given - 1
    used = [position for position, row in enumerate(top) if width(row)]
    if not used:
        raise InputError(f"{origin} is empty. Export the annotations again.")
    filled = {position: sum(bool(cell.strip()) for cell in top[position]) for position in used}
    # A title, or a line such as "Exported: Monday", fills fewer cells than the rows below.
    usual = median_low(list(filled.values())[len(used) // 3 :])
    first = next(p for p in used if filled[p] >= usual or known_names(top[p]) >= 2)
    if known_names(top[first]) < 2:
        for position in used[: used.index(first) + 6]:
            if known_names(top[position]) >= 2 and filled[position] >= usual:
                return position
    return first


def column_names(header: Row, origin: str) -> list[str]:
    """Trimmed and distinct. Columns of one name are numbered, as `label (1)` and `label (2)`."""
    if len(header) > MAX_COLUMNS:
        raise InputError(
            f"{origin} has {len(header):,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Export it with a row per annotation."
        )
    names = [" ".join(cell.split()) or f"column {n}" for n, cell in enumerate(header, start=1)]
    repeats = Counter(map(fold, names))
    taken = set(repeats)
    for position, name in enumerate(names):
        if repeats[fold(name)] > 1:
            number = next(n for n in range(1, 2**31) if fold(f"{name} ({n})") not in taken)
            names[position] = f"{name} ({number})"
            taken.add(fold(names[position]))
    return names


def check_size(rows: int, origin: str) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{origin} is over the limit of {MAX_ROWS:,} rows. Use a sample of it.")


def from_rows(rows: Sequence[Row], header: int, origin: str) -> Table:
    """A table from all of a file's rows. Short rows end in gaps."""
    body = rows[header + 1 :]
    columns = [Column.of(cells) for cells in zip_longest(*body, fillvalue="")]
    columns += [Column.of([""] * len(body)) for _ in range(len(rows[header]) - len(columns))]
    return from_columns(columns, rows[: header + 1], len(body), origin)


def from_columns(columns: list[Column], above: Sequence[Row], size: int, origin: str) -> Table:
    """`above` holds the rows before the data, of which the last is the header."""
    check_size(size, origin)
    if not size:
        raise InputError(f"{origin} has a header but no rows. Export the annotations again.")
    header = list(above[-1]) if above else [str(n + 1) for n in range(len(columns))]
    header += [""] * (len(columns) - len(header))
    names = column_names(header, origin)
    numbers = np.arange(size, dtype=np.int32) + len(above) + 1
    table = Table(origin, dict(zip(names, columns, strict=True)), numbers)
    if any(map(width, above[:-1])):
        table.notes.append(f"The header is row {len(above)}. What is above it was skipped.")
    if (empty := _rows_equal_to([""] * len(names), table)).any():
        table = table.take(np.flatnonzero(~empty))
    if above:
        table = table.without(_rows_equal_to(header, table), "repeated header")
    if len(table) > 1 and _is_totals(table, len(table) - 1):
        table = table.without(np.arange(len(table)) == len(table) - 1, "row of totals")
    return table


def _rows_equal_to(row: Row, table: Table) -> np.ndarray:
    same = np.ones(len(table), dtype=bool)
    for cell, column in zip(row, table.columns.values(), strict=True):
        absent = cell.strip() not in column.values if cell else column.filled is column.values
        if absent or not same.any():
            return np.zeros(len(table), dtype=bool)
        same &= column.codes == column.values.index(cell.strip())
    return same


def _is_totals(table: Table, row: int) -> bool:
    columns = iter(table.columns.values())
    first = next(column for column in columns if column[row])
    if not _TOTALS.fullmatch(fold(first[row])):
        return False
    # An item may read "total" too, but its labels are then like those of other rows.
    rest = [column for column in columns if column[row]]
    return all(re.fullmatch(r"[\d.,%-]+", column[row]) for column in rest) and (
        not rest or any(column.first_row(column[row]) == row for column in rest)
    )
