"""This module finds the row of a CSV file or a worksheet that names its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise, zip_longest
from statistics import median_low

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.names import is_role_name, is_sentence

Row = Sequence[str]

TOP_ROWS = 60
"""How many rows are looked at to find the header."""
_HEADER_LOOKAHEAD_ROWS = 6
"""How many rows are searched for a better header than a row that might be one."""


def filled_width(row: Row) -> int:
    """Measure a row without the blank cells at its end.

    Args:
        row: The row's cells.

    Returns:
        The number of cells up to the last that is filled, which is 0 for a blank row.
    """
    return next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0)


def count_role_names(row: Row) -> int:
    """Count the conventional column names in a row, such as `id`, `text` and `label`.

    Args:
        row: A row that might be the header.

    Returns:
        The number of cells that are usual names for ids, annotators, texts, labels or totals. A
        name that repeats, in any case, counts once.
    """
    return len({fold(cell) for cell in row if is_role_name(cell)})


def find_header(rows: Sequence[Row], header_row: int | None, origin: str) -> int:
    """Find the row that names the columns, below any title.

    Args:
        rows: All of a file's rows. A guess looks at the first 60.
        header_row: The row that the user named, from 1. It is 0 for no header, and None to guess.
        origin: The file's name, for messages.

    Returns:
        The header's position, from 0, or -1 if the file has none.

    Raises:
        InputError: If the named row does not exist. In a guess, if the file is empty, has a title
            but no header, or starts with a row of numbers that could be either a header or labels.

    Examples:
        >>> rows = [["Pilot, round 1"], [], ["text", "label"], ["Good", "1"], ["Bad", "0"]]
        >>> find_header(rows, None, "pilot.csv")
        2
    """
    if header_row is None:
        return _guess_header(rows[:TOP_ROWS], origin)
    if header_row > len(rows):
        raise InputError(f"{origin} has no row {header_row}. Check {option_name('header_row')}.")
    return header_row - 1


def _guess_header(top: Sequence[Row], origin: str) -> int:
    """Guess which of a file's top rows names the columns.

    A first row of 0, 1, 2, … or 1, 2, 3, … is the header. Otherwise it is the first row that fills
    as many cells as is usual further down, or that has two conventional column names such as `id`
    and `text`, so that titles are skipped. If it lacks two such names, a full row that has them
    wins, up to five filled rows further down. So does a header below a block of statistics, or on
    two rows.

    Args:
        top: The file's first rows, with any blank ones.
        origin: The file's name, for messages.

    Returns:
        The header's position, from 0. It is -1 if that row or the first filled one looks like data,
        because its cells recur below.

    Raises:
        InputError: If all rows are blank, there is a title but no header, or a first row of numbers
            could as well be labels.
    """
    positions = [position for position, row in enumerate(top) if filled_width(row)]
    if not positions:
        raise InputError(f"{origin} is empty. Export the annotations again.")
    first = positions[0]
    if _is_numbered_header(top[first], top[first + 1 :], origin):
        return first

    # A title, or a line such as "Exported: Monday", fills fewer cells than the rows below.
    filled_cells = {
        position: sum(bool(cell.strip()) for cell in top[position]) for position in positions
    }
    usual_cells = median_low(list(filled_cells.values())[len(positions) // 3 :])
    candidate = next(
        position
        for position in positions
        if filled_cells[position] >= usual_cells or count_role_names(top[position]) >= 2
    )
    # pandas leaves the header's first cell empty, above its index.
    if not top[first][0].strip() and filled_cells[first] == usual_cells - 1:
        candidate = first

    if (later := _header_above_texts(top, candidate)) is not None:
        return later
    if any(_is_data_row(top[position], top[position + 1 :]) for position in {first, candidate}):
        _refuse_title_above_data([top[position] for position in positions], origin)
        return -1
    if count_role_names(top[candidate]) < 2:
        for position in positions[: positions.index(candidate) + _HEADER_LOOKAHEAD_ROWS]:
            if count_role_names(top[position]) >= 2 and filled_cells[position] >= usual_cells:
                return position
    return candidate


def _header_above_texts(top: Sequence[Row], candidate: int) -> int | None:
    """Find a header that stands under a block of statistics, or takes two rows.

    Args:
        top: The file's first rows, with any blank ones.
        candidate: The position of the row that would otherwise be taken for the header.

    Returns:
        The position of the row right above the first three sentences in a column of texts, if it
        names all columns with words that do not recur in them. It must need the row before it for
        that, or have numbers above it. Otherwise None.
    """
    rows = [(position, row) for position, row in enumerate(top) if filled_width(row)]
    with_sentences = [{n for n, cell in enumerate(row) if is_sentence(cell)} for _, row in rows]
    sentence_counts = Counter(chain(*with_sentences))
    of_texts = {column for column, count in sentence_counts.items() if count > len(rows) / 2}
    starts = (n for n in range(len(rows) - 2) if of_texts.intersection(*with_sentences[n : n + 3]))
    start = next(starts, 0)
    if start < 2:
        return None
    position = rows[start - 1][0]
    header = header_titles(top, position)
    columns = zip_longest(header, *(row for _, row in rows[start:]), fillvalue="")
    names_all = all(
        re.search(r"[^\W\d]", name) and name not in below
        for name, *below in columns
        if sum(map(bool, below)) > len(below) / 2
    )
    above = chain(*top[candidate:position])
    has_numbers = any(re.fullmatch(r"-?[\d.,]+%?", cell.strip()) for cell in above)
    is_no_worse = count_role_names(header) >= min(count_role_names(top[candidate]), 2)
    takes_two_rows = header != list(top[position])
    return position if names_all and (takes_two_rows or (has_numbers and is_no_worse)) else None


def header_titles(rows: Sequence[Row], header: int) -> list[str]:
    """Read the columns' titles from a header, which may take two rows.

    Args:
        rows: A file's rows.
        header: The position of the header, or of its lower row, from 0.

    Returns:
        The header's cells. If the row above heads some of them, it names the blank ones too.
    """
    upper, lower = rows[header - 1] if header else (), rows[header]
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    # A merged cell above several columns has its text above the first of them.
    heads_a_group = any(
        first_upper and first and second and not second_upper
        for (first_upper, first), (second_upper, second) in pairwise(pairs)
    )
    if not heads_a_group or not any(above and not own for above, own in pairs):
        return list(lower)
    return [own or above for above, own in pairs]


def _refuse_title_above_data(rows: Sequence[Row], origin: str) -> None:
    """Stop if a file that has no header starts with a title, which would be read as data.

    Args:
        rows: The file's top rows, without the blank ones.
        origin: The file's name, for messages.

    Raises:
        InputError: If the first row has just one distinct value, which no later row has.
    """
    first_values, *later_values = (set(filter(str.strip, row)) for row in rows)
    if len(first_values) == 1 and not first_values & set().union(*later_values):
        raise InputError(f"{origin} has a title but no header. Remove the title, or add a header.")


def _is_numbered_header(row: Row, below: Sequence[Row], origin: str) -> bool:
    """Tell whether a row is a header of 0, 1, 2, … or 1, 2, 3, …, as pandas names columns.

    There must be at least two numbers. A blank cell for the index may come first.

    Args:
        row: The file's first row that is not blank.
        below: The rows that follow it.
        origin: The file's name, for messages.

    Raises:
        InputError: If the row counts up so, but could as well be labels: the rows below are all
            numeric, hold each of its numbers, and have no index column under a blank first cell.
    """
    cells = [cell.strip() for cell in row[: filled_width(row)]]
    starts_blank = not cells[0]
    numbers = cells[1:] if starts_blank else cells
    counts_up = any(
        numbers == [str(number) for number in range(start, start + len(numbers))]
        for start in (0, 1)
    )
    if len(numbers) < 2 or not counts_up:
        return False
    values_below = {cell.strip() for other in below for cell in other}
    has_index = starts_blank and len({other[0] for other in below if other}) > 0.9 * len(below)
    could_be_labels = set(numbers) <= values_below and re.fullmatch(
        r"[\d.-]*", "".join(values_below)
    )
    if has_index or not could_be_labels:
        return True
    raise header_doubt(f"{origin}: the first row could be a header or labels.")


def header_doubt(cause: str) -> Doubt:
    """Build the doubt about whether a file's first row is its header.

    Args:
        cause: What is unclear, as a sentence that names the file.

    Returns:
        The doubt, for the caller to raise.
    """
    return Doubt(
        cause,
        {"header_row": 1},
        {"header_row": 0},
        advice=f"{option_name('header_row')} is 1 if it names the columns, and 0 if it is data.",
    )


def _is_data_row(row: Row, below: Sequence[Row]) -> bool:
    """Guess whether a row is data and no header, from how many of its cells recur below.

    All but two of its filled cells, which may be an id and a text, must recur. If it has a sentence
    above a column of mostly sentences, at least one must. If not, at least two must, and exactly
    two count only if they are equal or are all that it has.

    Args:
        row: A row that might be the header.
        below: The rows that follow it.

    Returns:
        Whether that holds. It is False in any case if the row has a conventional column name, such
        as `text`, or one of the next six rows has two.
    """
    cells = [fold(cell) for cell in row if cell.strip()]
    values_below = {fold(cell) for other in below if other != row for cell in other}
    recurring = [cell for cell in cells if cell in values_below]
    has_text = any(
        is_sentence(cell) and sum(map(is_sentence, cells_below)) > len(cells_below) / 2
        for cell, *cells_below in zip_longest(row, *below, fillvalue="")
    )
    min_recurring = max(1 if has_text else 2, len(cells) - 2)
    if len(recurring) < min_recurring or count_role_names(row):
        return False
    if any(count_role_names(other) > 1 for other in below[:_HEADER_LOOKAHEAD_ROWS]):
        return False  # It is above the real header.
    repeats_a_value = len(set(recurring)) < len(recurring)
    return has_text or repeats_a_value or recurring == cells or len(recurring) > 2
