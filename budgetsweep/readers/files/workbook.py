"""Excel workbooks."""

import io
import re
import warnings
from collections import Counter
from fnmatch import fnmatchcase
from itertools import compress
from typing import Any

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.files import grid
from budgetsweep.readers.limits import MAX_LABELS
from budgetsweep.readers.names import ANNOTATOR, name_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, cell_to_text, concatenate_tables, format_names

_NO_PERSON = re.compile(
    r"round|final|gold|copy|backup|clean|raw|merged|master|adjudicat|summary|^(all|old|new|v\d)\b"
)


def read(raw: bytes, origin: str, spec: DataSource) -> Table:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
            sheets = {sheet.title: _rows(sheet, origin) for sheet in book.worksheets}
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a bad file
        raise InputError(
            f"{origin} is not a readable xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    fitting = _fitting(sheets)
    chosen = _named(spec.sheet, fitting if spec.sheet == "*" else [*sheets]) or fitting
    tables = []
    for title in chosen:
        rows, place = sheets[title], origin if len(chosen) == 1 else f"{origin}/{title}"
        top = rows[: max(grid.TOP_ROWS, spec.header_row or 0)]
        header = grid.find_header(top, spec.header_row, place)
        tables.append(grid.from_rows(rows, header, place, guessed=spec.header_row is None))
    if spec.sheet in (None, "*"):  # a list of the items lacks the labels' column
        headers = [set(table.columns) for table in tables]
        full = [
            not any(own < other and headers.count(other) > 1 for other in headers)
            for own in headers
        ]
        chosen, tables = list(compress(chosen, full)), list(compress(tables, full))
    people = len(tables) > 1 and _label_the_same_items(tables)
    clear = len(tables) == 1 or (people and not any(_NO_PERSON.search(fold(n)) for n in chosen))
    if not (_named(spec.sheet, chosen) if spec.sheet else clear):
        raise InputError(
            f"{origin} has the sheets {format_names(sheets, 30)}. Set {option_name('sheet')} to "
            "'*' to read "
            "all that hold annotations, or to the names of some."
        )
    table = concatenate_tables(tables, origin)
    if people:
        table.columns["annotator"] = table.file_column.map(lambda name: name.rpartition("/")[2])
        table.notes.append(f"{len(tables)} sheets hold the same items: each is one annotator's.")
    if unread := sum(any(rows) for title, rows in sheets.items() if title not in chosen):
        table.notes.append(f"Sheets that were not read: {unread}. {option_name('sheet')} chooses.")
    return table


def _named(pattern: str | None, titles: list[str]) -> list[str]:
    patterns = list(map(fold, [pattern, *pattern.split(",")])) if pattern else []
    return [t for t in titles if any(fold(t) == p or fnmatchcase(fold(t), p) for p in patterns)]


def _fitting(sheets: dict[str, list[list[str]]]) -> list[str]:
    """The sheets that look most like annotations."""
    used = [title for title, rows in sheets.items() if any(rows)] or [*sheets][:1]
    wide = [title for title in used if any(len(row) > 1 for row in sheets[title][1:])] or used
    return [title for title in wide if any(map(grid.known_names, sheets[title][:10]))] or wide


def _label_the_same_items(tables: list[Table]) -> bool:
    first = tables[0]
    if any(name_key(name) in ANNOTATOR for name in first.columns):
        return False
    # Row numbers are alike in any two sheets, so texts come first.
    key = max(first.columns, key=lambda name: sum(map(len, first[name].filled_values)))
    found = [
        table.columns.get(table.find_column(key) or "", Column.from_cells([])).filled_values
        for table in tables
    ]
    sheets = Counter(item for items in found for item in items)
    copies = len({str([c.cells() for c in table.columns.values()]) for table in tables}) == 1
    return not copies and all(sum(sheets[i] > 1 for i in own) > len(own) / 2 for own in found)


def _rows(sheet: Any, origin: str) -> list[list[str]]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some writers declare a size that cuts rows off
    rows, cells = [], 0
    for values in sheet.iter_rows(values_only=True):
        cells += len(values) + 1
        if cells > MAX_LABELS // 10:
            raise InputError(f"{origin} has over {MAX_LABELS // 10:,} cells. Save it as CSV.")
        row = [cell_to_text(unescape(cell) if isinstance(cell, str) else cell) for cell in values]
        rows.append(row[: grid.width(row)])
    return rows
