"""Excel workbooks."""

import io
import warnings
import zipfile
from itertools import islice
from typing import Any

from budgetsweep.data.files import grid
from budgetsweep.data.files.content import unpacks_too_far
from budgetsweep.data.limits import MAX_LABELS, unpacked_limit
from budgetsweep.data.names import fold
from budgetsweep.data.source import DataSource, option
from budgetsweep.data.table import Table, as_text, listed
from budgetsweep.errors import InputError


def read(raw: bytes, origin: str, spec: DataSource) -> Table:
    import openpyxl

    try:
        members = zipfile.ZipFile(io.BytesIO(raw)).infolist()
        if sum(member.file_size for member in members) > unpacked_limit(len(raw)):
            raise unpacks_too_far(origin)
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
            sheet, notes = _choose(book.worksheets, origin, spec.sheet)
            rows = _rows(sheet, origin)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a bad file
        raise InputError(
            f"{origin} is a zip archive but not a readable xlsx workbook ({error}). Unpack it, "
            "or save it again as xlsx or CSV."
        ) from None
    top = rows[: max(grid.TOP_ROWS, spec.header_row or 0)]
    table = grid.from_rows(rows, grid.find_header(top, spec.header_row, origin), origin)
    table.notes += notes
    return table


def _choose(sheets: list[Any], origin: str, wanted: str | None) -> tuple[Any, list[str]]:
    if wanted:
        fitting = [sheet for sheet in sheets if fold(sheet.title) == fold(wanted)]
    else:
        tops = {sheet: _rows(sheet, origin, grid.TOP_ROWS) for sheet in sheets}
        used = [sheet for sheet, top in tops.items() if any(map(grid.width, top))]
        if len(used) <= 1:
            return (used or sheets)[0], []
        fitting = [sheet for sheet in used if any(grid.width(row) > 1 for row in tops[sheet][1:])]
        if len(fitting) > 1:
            fitting = [sheet for sheet in fitting if any(map(grid.known_names, tops[sheet][:10]))]
    if len(fitting) != 1:
        raise InputError(
            f"{origin} has the sheets {listed(sheet.title for sheet in sheets)}. Name the one "
            f"that holds the annotations with {option('sheet')}."
        )
    note = f"Only sheet {sheets.index(fitting[0]) + 1} looks like annotations, and it was read."
    return fitting[0], [] if wanted else [note]


def _rows(sheet: Any, origin: str, most: int | None = None) -> list[list[str]]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some writers declare a size that cuts rows off
    rows, cells = [], 0
    for values in islice(sheet.iter_rows(values_only=True), most):
        cells += len(values) + 1
        if cells > MAX_LABELS // 10:
            raise InputError(f"{origin} has over {MAX_LABELS // 10:,} cells. Save it as CSV.")
        row = [as_text(unescape(cell) if isinstance(cell, str) else cell) for cell in values]
        rows.append(row[: grid.width(row)])
    return rows
