"""CSV and TSV.

pyarrow reads a regular file. Like pandas, it swallows rows after a stray quote without a word,
so quoting is checked first, and an irregular file is split here, row by row.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from budgetsweep.data.files import grid
from budgetsweep.data.source import DataSource, option
from budgetsweep.data.table import Column, Table
from budgetsweep.errors import InputError

_SAMPLE = 2**20


def read(raw: bytes, origin: str, spec: DataSource) -> Table:
    delimiter = spec.delimiter
    if hint := re.match(rb'"?sep=([!#-~\t])"?[,;]*(?=\n)', raw):  # Excel's own way to name it
        delimiter, raw = delimiter or hint[1].decode(), raw[hint.end() :]
    sample = raw[:_SAMPLE].decode(errors="ignore")
    delimiter = delimiter or max(",\t;|", key=lambda candidate: _fit(sample, candidate))
    wanted = max(grid.TOP_ROWS, min(spec.header_row or 0, _SAMPLE))
    top = list(islice(_rows(sample, delimiter), wanted))
    rows = [row for row, _ in top]
    header = grid.find_header(rows, spec.header_row, origin)
    size = len(rows[header]) if header >= 0 else max(map(len, rows))
    grid.column_names(rows[header], origin)
    if sample.count("\n") * len(raw) > grid.MAX_ROWS * len(sample) / 2:
        grid.check_size(raw.count(b"\n"), origin)
    start = len(sample[: top[header][1]].encode()) if header >= 0 else 0
    body = pa.py_buffer(raw)[min(start, len(raw)) :]

    quoted = b'"' in raw
    regular = not quoted or _well_quoted(body, delimiter)
    parsed = _parse(body, delimiter, size, quoted) if regular else None
    if quoted and delimiter == "\t":
        # TSV is often written with no quoting at all, and then every line is one full row.
        plain = _parse(body, delimiter, size, quoted=False)
        if plain is not None and (parsed is None or parsed.num_rows < plain.num_rows):
            parsed = plain
    if parsed is None:
        return _read_irregular(raw.decode(), delimiter, header, size, origin)
    return grid.from_columns(Column.of_csv(parsed), rows[: header + 1], parsed.num_rows, origin)


def _fit(sample: str, delimiter: str) -> tuple[bool, int, float, int]:
    """How much the top of the file looks like a table under this delimiter."""
    if delimiter not in sample:
        return False, 0, 0, 0
    rows = [row for row, _ in islice(_rows(sample, delimiter), grid.TOP_ROWS) if grid.width(row)]
    sizes = Counter(len(row) for row in rows if len(row) > 1)
    if not sizes:
        return False, 0, 0, 0
    [(size, times)] = sizes.most_common(1)
    known = max(grid.known_names(row) for row in rows[:10] if len(row) > 1 or row is rows[0])
    return times > len(rows) / 3 or known > 1, known, times / len(rows), size


def _well_quoted(body: pa.Buffer, delimiter: str) -> bool:
    """Whether every cell that starts with a quote is quoted as RFC 4180 says."""
    data = np.frombuffer(body, np.uint8)
    blocks = range(0, len(data) + 1, _SAMPLE)
    quotes = np.concatenate([np.flatnonzero(data[n : n + _SAMPLE] == ord('"')) + n for n in blocks])
    # Usually each pair of quotes encloses a cell. The full grammar is slower, and also allows
    # a quote inside an unquoted cell.
    beside = np.concatenate((quotes[::2] - 1, quotes[1::2] + 1))
    beside = data[beside[(beside >= 0) & (beside < len(data))]]
    if len(quotes) % 2 == 0 and np.isin(beside, list(f'{delimiter}"\n'.encode())).all():
        return True
    d = f"\\x{ord(delimiter):02x}"
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^ "\n{d}][^\n{d}]*)?)'
    offsets = pa.py_buffer(np.array([0, body.size], dtype=np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, body])
    return pc.match_substring_regex(whole, rf"\A{cell}(?:[\n{d}]{cell})*\z")[0].as_py()


def _parse(body: pa.Buffer, delimiter: str, size: int, quoted: bool) -> pa.Table | None:
    """All cells as text, or None unless every row has `size` of them."""
    names = [str(number) for number in range(size)]
    try:
        return pyarrow.csv.read_csv(
            body,
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**22),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None


def _read_irregular(text: str, delimiter: str, header: int, size: int, origin: str) -> Table:
    rows = [row for row, _ in _rows(text, delimiter, size)]
    named = grid.width(rows[header]) if header >= 0 else size
    for number, row in enumerate(rows[header + 1 :], start=header + 2):
        if len(row) > size and grid.width(row) > named:
            raise InputError(
                f"{origin}, row {number}: {grid.width(row)} cells, but the header has {named}. "
                f"Put double quotes around a text that holds {delimiter!r}, and double any quote "
                f"inside it. If the file is fine, set {option('delimiter')} or "
                f"{option('header_row')}."
            )
    return grid.from_rows(rows, header, origin)


def _rows(text: str, delimiter: str, size: int = 0) -> Iterator[tuple[list[str], int]]:
    """Each row, and where it ends. A quote that does not enclose its cell is part of the text."""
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
        yield row, end
        position = end
