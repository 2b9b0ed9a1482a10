"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.files import grid
from budgetsweep.readers.limits import MAX_BYTES
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

csv.field_size_limit(MAX_BYTES)


def read(text: str, origin: str, spec: DataSource) -> Table:
    delimiter = spec.delimiter
    if hint := re.match(r'"?sep=([!#-~\t])"?[,;]*(?=\n)', text):  # Excel's own way to name it
        delimiter, text = delimiter or hint[1], text[hint.end() :]
    delimiter = delimiter or max(",\t;|", key=lambda candidate: _fit(text[: 2**20], candidate))
    grid.check_size(text.count("\n"), origin)
    # TSV is often written with no quoting at all, and a quote in it is then text.
    has_stray = delimiter == "\t" and re.search(r'(?m)(^|\t)"(?!([^"\t]|"")*+"(\t|$))', text)
    is_bare = has_stray and len({line.count("\t") for line in text.split("\n") if line}) == 1
    reader = _rows(
        text, delimiter, strict=True, quoting=csv.QUOTE_NONE if is_bare else csv.QUOTE_MINIMAL
    )
    try:
        rows = list(reader)
    except csv.Error:
        raise _badly_quoted(
            origin, f"line {reader.line_num}: a quote is not closed", delimiter
        ) from None
    header = grid.find_header(
        rows[: max(grid.TOP_ROWS, spec.header_row or 0)], spec.header_row, origin
    )
    size = len(rows[header]) if header >= 0 else max(map(len, rows))
    for number, row in enumerate(rows[header + 1 :], start=header + 2):
        if len(row) > size and grid.width(row) > (named := grid.width(rows[header])):
            cause = f"row {number}: {grid.width(row)} cells, but the header has {named}"
            raise _badly_quoted(origin, cause, delimiter)
    return grid.from_rows(rows, header, origin, guessed=spec.header_row is None)


def _rows(text: str, delimiter: str, **dialect: Any) -> Any:
    return csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != " ", **dialect
    )


def _fit(sample: str, delimiter: str) -> tuple[bool, int, float, int]:
    """How much the top of the file looks like a table under this delimiter."""
    rows = list(filter(grid.width, islice(_rows(sample, delimiter), grid.TOP_ROWS)))
    if not (sizes := Counter(len(row) for row in rows if len(row) > 1)):
        return False, 0, 0, 0
    [(size, times)] = sizes.most_common(1)
    known = max(grid.known_names(row) for row in rows[:10] if len(row) > 1 or row is rows[0])
    return times > len(rows) / 3 or known > 1, known, times / len(rows), size


def _badly_quoted(origin: str, cause: str, delimiter: str) -> InputError:
    return InputError(
        f"{origin}, {cause}. Put double quotes around a text that holds {delimiter!r} or a quote, "
        f"and double any quote inside it. If the file is fine, set {option_name('delimiter')} or "
        f"{option_name('header_row')}."
    )
