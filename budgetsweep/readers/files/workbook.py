"""This module reads Excel workbooks, and chooses the sheets that hold annotations."""

import io
import re
import warnings
from collections import Counter
from fnmatch import fnmatchcase
from typing import Any

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.files import grid
from budgetsweep.readers.files.headers import count_role_names, filled_width, find_header
from budgetsweep.readers.limits import MAX_LABELS
from budgetsweep.readers.names import ANNOTATOR, name_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, cell_to_text, concatenate_tables, format_names

_Sheets = dict[str, list[list[str]]]
"""Each sheet's rows of cells, under its title."""

_MAX_CELLS = MAX_LABELS // 10
_VERSION_TITLE = re.compile(
    r"round|final|gold|copy|backup|clean|raw|merged|master|adjudicat|summary|^(all|old|new|v\d)\b"
)
"""A sheet's title that names a version or a summary of the labels, and not a person."""


def read(raw: bytes, origin: str, spec: DataSource) -> Table:
    """Parse an xlsx workbook.

    Without the option `sheet`, either just one sheet must look like annotations, or each such sheet
    must be one person's labels for the same items, with no title such as "final" or "round 2".

    Args:
        raw: The file's content.
        origin: Its name.
        spec: The reading options, of which `sheet` and `header_row` are used.

    Returns:
        The rows of the chosen sheets in one table. If each sheet is a person's, a column
        `annotator` is added with its title. Notes say so, and how many sheets were not read.

    Raises:
        InputError: If the file is damaged or too large, or it is not clear which sheets to read.
    """
    sheets = _load_sheets(raw, origin)
    titles = _choose_sheets(sheets, spec.sheet)
    table_of_title = {}
    for title in titles:
        place = origin if len(titles) == 1 else f"{origin}/{title}"
        header = find_header(sheets[title], spec.header_row, place)
        table_of_title[title] = grid.build_table(
            sheets[title], header, place, is_header_guessed=spec.header_row is None
        )
    if spec.sheet in (None, "*"):
        table_of_title = _drop_item_lists(table_of_title)
    titles = list(table_of_title)
    tables = list(table_of_title.values())

    is_sheet_per_person = len(tables) > 1 and _is_sheet_per_person(tables)
    if spec.sheet:
        is_choice_clear = bool(_matching_titles(spec.sheet, titles))
    elif is_sheet_per_person:
        is_choice_clear = not any(_VERSION_TITLE.search(fold(title)) for title in titles)
    else:
        is_choice_clear = len(tables) == 1
    if not is_choice_clear:
        raise Doubt(
            f"{origin} has the sheets {format_names(sheets, 30)}.",
            {"sheet": "*"},
            *({"sheet": title} for title in titles),
            advice=f"{option_name('sheet')} names some, or is '*' for all that hold annotations.",
        )

    table = concatenate_tables(tables, origin)
    if is_sheet_per_person:
        table.columns["annotator"] = table.file_column.map(lambda place: place.rpartition("/")[2])
        table.notes.append(f"{len(tables)} sheets hold the same items: each is one annotator's.")
    if unread := sum(any(rows) for title, rows in sheets.items() if title not in titles):
        table.notes.append(f"Sheets that were not read: {unread}. {option_name('sheet')} chooses.")
    return table


def _load_sheets(raw: bytes, origin: str) -> _Sheets:
    """Load every sheet of a workbook as text, with the saved values of its formulas.

    Args:
        raw: The xlsx file's content.
        origin: The file's name, for messages.

    Returns:
        Each sheet's rows under its title. A row is a list of strings, without blanks at its end.

    Raises:
        InputError: If the file is no readable workbook, or a sheet has over 20 million cells.
    """
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles, which are not read.
            book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
            return {sheet.title: _read_sheet_rows(sheet, origin) for sheet in book.worksheets}
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type for a bad file.
        raise InputError(
            f"{origin} is not a readable xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None


def _read_sheet_rows(sheet: Any, origin: str) -> list[list[str]]:
    """Read all rows of a worksheet as lists of strings, without the blank cells at their ends.

    Args:
        sheet: A read-only sheet of openpyxl. The size that it declares is reset.
        origin: The file's name, for messages.

    Returns:
        The rows. A blank one is an empty list.

    Raises:
        InputError: If the sheet has over 20 million cells.
    """
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some writers declare a size that cuts rows off.
    rows = []
    cell_count = 0
    for values in sheet.iter_rows(values_only=True):
        cell_count += len(values) + 1
        if cell_count > _MAX_CELLS:
            raise InputError(f"{origin} has over {_MAX_CELLS:,} cells. Save it as CSV.")
        row = [cell_to_text(unescape(cell) if isinstance(cell, str) else cell) for cell in values]
        rows.append(row[: filled_width(row)])
    return rows


def _choose_sheets(sheets: _Sheets, pattern: str | None) -> list[str]:
    """Choose which sheets of a workbook to read.

    Args:
        sheets: Each sheet's rows under its title.
        pattern: The option `sheet`: a title, a glob, several of those with commas, or None.

    Returns:
        The titles that the pattern fits. If it is None or `*`, or fits none, the titles of the
        sheets that look most like annotations.
    """
    if pattern and pattern != "*" and (titles := _matching_titles(pattern, list(sheets))):
        return titles
    return _likely_annotation_sheets(sheets)


def _matching_titles(pattern: str, titles: list[str]) -> list[str]:
    """Select the worksheets' titles that the option `sheet` names, in any case.

    Args:
        pattern: A title, a glob, or several of those with commas between them.
        titles: The titles to choose from.

    Returns:
        Those that fit, in their own order, which may be none.
    """
    globs = [fold(glob) for glob in (pattern, *pattern.split(","))]
    return [
        title
        for title in titles
        if any(fold(title) == glob or fnmatchcase(fold(title), glob) for glob in globs)
    ]


def _likely_annotation_sheets(sheets: _Sheets) -> list[str]:
    """Return the titles of the sheets that look most like annotations.

    They are not empty, have a row of several cells below the first, and have a conventional column
    name, such as `text`, in the first ten rows. Each of the last two tests counts only if some
    remaining sheet passes it. If all sheets are empty, the first is returned.

    Args:
        sheets: Each sheet's rows under its title.
    """
    titles = [title for title, rows in sheets.items() if any(rows)]
    if not titles:
        titles = list(sheets)[:1]
    if wide := [title for title in titles if any(len(row) > 1 for row in sheets[title][1:])]:
        titles = wide
    with_header = [title for title in titles if any(map(count_role_names, sheets[title][:10]))]
    return with_header or titles


def _drop_item_lists(table_of_title: dict[str, Table]) -> dict[str, Table]:
    """Leave out the worksheets that seem only to list the items, without labels.

    Such a sheet's columns are a strict subset of a set of columns that two or more other sheets
    have.

    Args:
        table_of_title: Each sheet's table under its title.

    Returns:
        A new mapping of the other sheets.
    """
    headers = [set(table.columns) for table in table_of_title.values()]
    shared_headers = [header for header in headers if headers.count(header) > 1]
    return {
        title: table
        for title, table in table_of_title.items()
        if not any(set(table.columns) < header for header in shared_headers)
    }


def _is_sheet_per_person(tables: list[Table]) -> bool:
    """Tell whether each sheet seems to be one person's labels for the same items.

    That is so if the first has no annotator column, the sheets are not all identical, and over half
    of each one's items are in another too. Items are compared by the column that has the most text
    in the first sheet.

    Args:
        tables: A table for each sheet.
    """
    first = tables[0]
    if any(name_key(name) in ANNOTATOR for name in first.columns):
        return False
    # Row numbers are alike in any two sheets, so the column with the most text is compared.
    item_column = max(first.columns, key=lambda name: sum(map(len, first[name].filled_values)))
    items_by_sheet = []
    for table in tables:
        name = table.find_column(item_column)
        items_by_sheet.append(table[name].filled_values if name else [])
    sheets_with_item = Counter(item for items in items_by_sheet for item in items)
    contents = {str([column.cells() for column in table.columns.values()]) for table in tables}
    return len(contents) > 1 and all(
        sum(sheets_with_item[item] > 1 for item in items) > len(items) / 2
        for items in items_by_sheet
    )
