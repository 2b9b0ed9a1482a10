"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from budgetsweep.data.files import grid
from budgetsweep.data.source import DataSource, option
from budgetsweep.data.table import Table
from budgetsweep.errors import InputError

_SAMPLE = 2**20


def read(text: str, origin: str, spec: DataSource) -> Table:
    delimiter = spec.delimiter
    if hint := re.match(r'"?sep=([!#-~\t])"?[,;]*(?=\n)', text):  # Excel's own way to name it
        delimiter, text = delimiter or hint[1], text[hint.end() :]
    delimiter = delimiter or max(",\t;|", key=lambda candidate: _fit(text[:_SAMPLE], candidate))
    grid.check_size(text.count("\n"), origin)
    top = list(islice(_loose_rows(text, delimiter), max(grid.TOP_ROWS, spec.header_row or 0)))
    header = grid.find_header(top, spec.header_row, origin)
    size = len(top[header]) if header >= 0 else max(map(len, top))
    named = grid.width(top[header]) if header >= 0 else size

    def regular(**dialect: Any) -> list[list[str]]:
        """No rows unless all are well quoted and full."""
        try:
            rows = list(csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, **dialect))
        except csv.Error:
            return []
        return rows if {len(row) for row in rows[header + 1 :]} <= {0, size} else []

    rows = regular(skipinitialspace=delimiter != " ")
    if delimiter == "\t" and '"' in text:  # TSV is often written with no quoting at all
        plain = regular(quoting=csv.QUOTE_NONE)
        rows = top[: header + 1] + plain[header + 1 :] if len(plain) > len(rows) else rows
    rows = rows or list(_loose_rows(text, delimiter, size))
    for number, row in enumerate(rows[header + 1 :], start=header + 2):
        if len(row) > size and grid.width(row) > named:
            raise InputError(
                f"{origin}, row {number}: {grid.width(row)} cells, but the header has {named}. "
                f"Put double quotes around a text that holds {delimiter!r}, and double any quote "
                f"inside it. If the file is fine, set {option('delimiter')} or "
                f"{option('header_row')}."
            )
    return grid.from_rows(rows, header, origin, guessed=spec.header_row is None)


def _fit(sample: str, delimiter: str) -> tuple[bool, int, float, int]:
    """How much the top of the file looks like a table under this delimiter."""
    if delimiter not in sample:
        return False, 0, 0, 0
    rows = list(filter(grid.width, islice(_loose_rows(sample, delimiter), grid.TOP_ROWS)))
    sizes = Counter(len(row) for row in rows if len(row) > 1)
    if not sizes:
        return False, 0, 0, 0
    [(size, times)] = sizes.most_common(1)
    known = max(grid.known_names(row) for row in rows[:10] if len(row) > 1 or row is rows[0])
    return times > len(rows) / 3 or known > 1, known, times / len(rows), size


def _loose_rows(text: str, delimiter: str, size: int = 0) -> Iterator[list[str]]:
    """For stray quotes, after which CSV libraries swallow rows. Such a quote is text."""
    d = re.escape(delimiter)
    doubled, escaped = r'(?:[^"]++|"")*+', r'(?:[^"\\]++|\\.)*+'
    cell = re.compile(rf' *"(?:({doubled})|({escaped}))" *(?=[\n{d}]|\Z)|[^\n{d}]*')

    def split(position: int, stop: int) -> tuple[list[str], int]:
        row = []
        while match := cell.match(text, position, stop):
            if match[1] is not None:
                row.append(match[1].replace('""', '"'))
            else:
                row.append(match[0] if match[2] is None else re.sub(r'\\(["\\])', r"\1", match[2]))
            position = match.end() + 1
            if match.end() == stop or text[match.end()] == "\n":
                break
        return row, position

    position = 0
    while position < len(text):
        line_end = text.find("\n", position)
        line_end = len(text) if line_end < 0 else line_end
        if '"' not in (line := text[position:line_end]):
            row, end = line.split(delimiter), line_end + 1
        else:
            row, end = split(position, len(text))
            if end > line_end + 1 and size:
                # Two stray quotes can look like one long cell, but each line is then a full row.
                lines = text[position : end - 1].split("\n")
                if all(other.count(delimiter) >= size - 1 for other in lines if other) and (
                    len(row) != size or all(other.count(delimiter) < size for other in lines)
                ):
                    row, end = split(position, line_end)
        yield row
        position = end
