"""What CSV and worksheets share: finding the header, and rows that are not data."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, zip_longest
from statistics import median_low

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.limits import MAX_COLUMNS, MAX_ROWS
from budgetsweep.readers.names import is_role_name, is_sentence
from budgetsweep.readers.table import Column, Table

Row = Sequence[str]

TOP_ROWS = 60
"""How many rows are looked at to find the header."""
_TOTALS = re.compile(r"(grand )?(totals?|sum):?")


def width(row: Row) -> int:
    """Cells up to the last that is filled."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0)


def known_names(row: Row) -> int:
    return len({fold(cell) for cell in row if is_role_name(cell)})


def find_header(top: Sequence[Row], given: int | None, origin: str) -> int:
    """The header's position among the first rows, or -1 where there is none."""
    if given is not None:
        if given > len(top):
            raise InputError(f"{origin} has no row {given}. Check {option_name('header_row')}.")
        return given - 1
    used = [position for position, row in enumerate(top) if width(row)]
    if not used:
        raise InputError(f"{origin} is empty. Export the annotations again.")
    if _is_numbered(top[used[0]], top[used[0] + 1 :], origin):
        return used[0]
    filled = {position: sum(bool(cell.strip()) for cell in top[position]) for position in used}
    # A title, or a line such as "Exported: Monday", fills fewer cells than the rows below.
    usual = median_low(list(filled.values())[len(used) // 3 :])
    first = next(p for p in used if filled[p] >= usual or known_names(top[p]) >= 2)
    # pandas leaves the header's first cell empty, above its index.
    first = used[0] if not top[used[0]][0].strip() and filled[used[0]] == usual - 1 else first
    if any(_is_data(top[p], top[p + 1 :]) for p in {used[0], first}):
        opening, *rest = (set(filter(str.strip, top[position])) for position in used)
        if len(opening) == 1 and not opening & set().union(*rest):
            raise InputError(
                f"{origin} has a title but no header. Remove the title, or add a header."
            )
        return -1
    if known_names(top[first]) < 2:
        for position in used[: used.index(first) + 6]:
            if known_names(top[position]) >= 2 and filled[position] >= usual:
                return position
    return first


def _is_numbered(row: Row, below: Sequence[Row], origin: str) -> bool:
    """Whether it is 0, 1, 2, … as pandas names columns, perhaps after one for its index."""
    cells = [cell.strip() for cell in row[: width(row)]]
    numbers, later = cells[not cells[0] :], {cell.strip() for other in below for cell in other}
    if len(numbers) < 2 or all(
        numbers != [str(n + s) for n in range(len(numbers))] for s in (0, 1)
    ):
        return False
    has_index = not cells[0] and len({other[0] for other in below if other}) > 0.9 * len(below)
    if has_index or not set(numbers) <= later or not re.fullmatch(r"[\d.-]*", "".join(later)):
        return True
    raise InputError(
        f"{origin}: the first row could be a header or labels. Set {option_name('header_row')} to "
        "1 if "
        "it names the columns, or to 0 if it is data."
    )


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether its cells, but for an id and a text, are labels that come again further down."""
    cells = [fold(cell) for cell in row if cell.strip()]
    later = {fold(cell) for other in below if other != row for cell in other}
    again = [cell for cell in cells if cell in later]
    has_text = any(
        is_sentence(cell) and sum(map(is_sentence, rest)) > len(rest) / 2
        for cell, *rest in zip_longest(row, *below, fillvalue="")
    )
    if len(again) < max(2 - has_text, len(cells) - 2) or known_names(row):
        return False
    if any(known_names(other) > 1 for other in below[:6]):  # it is above the real header
        return False
    return has_text or len(set(again)) < len(again) or again == cells or len(again) > 2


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


def from_rows(rows: Sequence[Row], header: int, origin: str, guessed: bool) -> Table:
    """A table from all of a file's rows. Short rows end in gaps."""
    above, body = rows[: header + 1], rows[header + 1 :]
    if not any(map(width, body)):
        raise InputError(f"{origin} has a header but no rows. Export the annotations again.")
    size = max(map(len, rows[max(header, 0) :]))
    titles = [*above[-1], *[""] * size][:size] if above else [str(n + 1) for n in range(size)]
    names = column_names(titles, origin)
    columns = map(Column.from_texts, islice(zip_longest(*body, titles, fillvalue=""), size))
    numbers = np.arange(len(body) + 1) + len(above) + 1
    table = Table(origin, dict(zip(names, columns, strict=True)), numbers, header_row=len(above))
    if any(map(width, above[:-1])):
        table.notes.append(f"The header is row {len(above)}. What is above it was skipped.")
    elif guessed and not above:
        table.notes.append("The first row looks like data, so the columns are called 1, 2, …")
    # The header was added as a last row, to compare the others with.
    is_header = np.all([c.codes == c.codes[-1] for c in table.columns.values()], axis=0)[:-1]
    used = np.flatnonzero(~np.all([c.is_blank() for c in table.columns.values()], axis=0)[:-1])
    table = table.take(used).drop_rows(is_header[used] & bool(above), "repeated header")
    if len(table) > 1 and _is_totals(table, len(table) - 1):
        table = table.drop_rows(np.arange(len(table)) == len(table) - 1, "row of totals")
    return table


def _is_totals(table: Table, row: int) -> bool:
    columns = iter(table.columns.values())
    first = next(column for column in columns if column[row])
    if not _TOTALS.fullmatch(fold(first[row])):
        return False
    # An item may read "total" too, but its labels are then like those of other rows.
    rest = [column for column in columns if column[row]]
    return all(re.fullmatch(r"[\d.,%-]+", column[row]) for column in rest) and (
        not rest or any(column.first_row_with(column[row]) == row for column in rest)
    )
