"""This module reads CSV and TSV, and detects their delimiter and quoting."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.files import grid
from budgetsweep.readers.files.headers import TOP_ROWS, count_role_names, filled_width, find_header
from budgetsweep.readers.limits import MAX_BYTES
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

csv.field_size_limit(MAX_BYTES)

_DELIMITERS = ",\t;|"
_SAMPLED_CHARACTERS = 2**20
"""How much of a file's start is parsed to choose among the delimiters."""
_EXCEL_DELIMITER_LINE = re.compile(r'"?sep=([!#-~\t])"?[,;]*(?=\n)')
_STRAY_QUOTE_IN_TSV = re.compile(r'(?m)(^|\t)"(?!([^"\t]|"")*+"(\t|$))')
"""A quote that opens a cell, and is not closed just before the next tab or a line's end."""


class _DelimiterScore(NamedTuple):
    """How much a file looks like a table under one delimiter. Greater is better, field by field.

    Attributes:
        is_plausible: Whether over a third of the rows have the commonest length, or a row has
            several conventional column names.
        role_names: The most such names in any of the first rows.
        regular_share: The share of the rows that have the commonest length.
        columns: That length, which is the commonest among rows with two cells or more.
    """

    is_plausible: bool
    role_names: int
    regular_share: float
    columns: int


def read(text: str, origin: str, spec: DataSource) -> Table:
    """Parse the text of a CSV or TSV file.

    Args:
        text: The whole file, with LF line ends.
        origin: Its name, for messages.
        spec: The reading options. The delimiter and the header's row are detected unless set here.

    Returns:
        The rows below the header.

    Raises:
        InputError: If a quote is not closed, a row has more cells than the header, the header is
            unclear, or there are no rows or too many.
    """
    grid.check_row_count(text.count("\n"), origin)
    return next(read_blocks(lambda: iter([text]), origin, spec, None))


def read_blocks(
    read_texts: Callable[[], Iterator[str]], origin: str, spec: DataSource, block_rows: int | None
) -> Iterator[Table]:
    """Parse a CSV or TSV file block by block.

    Args:
        read_texts: Starts to read the file, in blocks of whole lines with LF line ends.
        origin: Its name, for messages.
        spec: The reading options. The delimiter and the header's row are detected unless set here.
        block_rows: The most rows of a table, or None for one table of all.

    Yields:
        Consecutive tables of the rows below the header.

    Raises:
        InputError: As `read` does.
    """
    texts = read_texts()
    start, delimiter = next(texts), spec.delimiter
    if declaration := _EXCEL_DELIMITER_LINE.match(start):
        start = start[declaration.end() :]
        delimiter = delimiter or declaration[1]
    delimiter = delimiter or _guess_delimiter(start[:_SAMPLED_CHARACTERS])
    is_unquoted = delimiter == "\t" and _is_unquoted_tsv(
        chain([start], islice(read_texts(), 1, None))
    )
    all_rows = _parse_rows(chain([start], texts), delimiter, is_unquoted, origin)
    rows = list(islice(all_rows, block_rows))
    header = find_header(rows, spec.header_row, origin)
    top, rows_skipped = rows[: header + 1], 0
    while len(rows) > len(top) or not rows_skipped:
        next_rows = list(islice(all_rows, block_rows))
        _check_row_lengths(rows, header, delimiter, origin, rows_skipped)
        if not rows_skipped or any(map(filled_width, rows[len(top) :])):
            is_last = not any(map(filled_width, next_rows))
            table = grid.build_table(rows, header, origin, spec.header_row is None, is_last)
            table.row_numbers += rows_skipped
            yield table
        rows_skipped += len(rows) - len(top)
        rows = top + next_rows


def _csv_reader(texts: Iterable[str], delimiter: str, **dialect: Any) -> Any:
    """Return a `csv.reader` over a text, which skips the spaces that follow a delimiter.

    Args:
        texts: The content to split into rows, in blocks of whole lines.
        delimiter: The character between cells. If it is a space itself, none are skipped.
        **dialect: Further arguments of `csv.reader`, such as `quoting`.
    """
    lines = chain.from_iterable(map(io.StringIO, texts))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", **dialect)


def _guess_delimiter(sample: str) -> str:
    """Choose the delimiter under which the start of a file looks most like a table.

    One that splits only a few rows, and not the first, is a part of the texts in a single column.
    The file is then taken for a CSV, whose texts are quoted if they hold a comma.
    """
    scores = {candidate: _score_delimiter(sample, candidate) for candidate in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    first_row: list[str] = next(filter(None, _csv_reader([sample], best)), [])
    return best if scores[best].is_plausible or len(first_row) > 1 else ","


def _score_delimiter(sample: str, delimiter: str) -> _DelimiterScore:
    """Measure how much the top of a file looks like a table when it is split at this delimiter.

    Args:
        sample: The start of the file's text, of which the first 60 rows are split. Blank ones are
            then ignored.
        delimiter: The character to try.

    Returns:
        A tuple that is greater for a better delimiter. It holds whether the split is plausible, the
        most conventional column names (such as `text`) in any of the first 10 rows, the share of
        rows that have the commonest length above one, and that length. A split is plausible if that
        share is over a third or there are two such names. If no row splits, all are False or 0.
    """
    top_rows = islice(_csv_reader([sample], delimiter), TOP_ROWS)
    rows = [row for row in top_rows if filled_width(row)]
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    if not lengths:
        return _DelimiterScore(is_plausible=False, role_names=0, regular_share=0, columns=0)
    [(columns, regular_rows)] = lengths.most_common(1)
    role_names = max(count_role_names(row) for row in rows[:10] if len(row) > 1 or row is rows[0])
    return _DelimiterScore(
        is_plausible=regular_rows > len(rows) / 3 or role_names > 1,
        role_names=role_names,
        regular_share=regular_rows / len(rows),
        columns=columns,
    )


def _parse_rows(
    texts: Iterable[str], delimiter: str, is_unquoted: bool, origin: str
) -> Iterator[list[str]]:
    """Split a CSV or TSV file into rows of cells, with the header and blank rows among them.

    Args:
        texts: The file's content, in blocks of whole lines.
        delimiter: The character between cells.
        is_unquoted: Whether double quotes are part of the texts, and do not enclose cells.
        origin: The file's name, for messages.

    Raises:
        InputError: If a quote is not closed, or other text follows it in its cell.
    """
    quoting = csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL
    reader = _csv_reader(texts, delimiter, strict=True, quoting=quoting)
    try:
        yield from reader
    except csv.Error:
        cause = f"line {reader.line_num}: a quote is not closed"
        raise _quoting_error(origin, cause, delimiter) from None


def _is_unquoted_tsv(texts: Iterable[str]) -> bool:
    """Tell whether a TSV file's quotes are part of its texts, as when it was written unquoted.

    That is so if some cell opens with a quote that is not closed just before the next tab or line
    end, and all lines that are not empty have the same number of tabs.

    Args:
        texts: The file's content, in blocks of whole lines.
    """
    has_stray_quote, tab_counts = False, set()
    for text in texts:
        has_stray_quote = has_stray_quote or bool(_STRAY_QUOTE_IN_TSV.search(text))
        tab_counts |= {line.count("\t") for line in text.split("\n") if line}
    return has_stray_quote and len(tab_counts) == 1


def _check_row_lengths(
    rows: list[list[str]], header: int, delimiter: str, origin: str, rows_skipped: int
) -> None:
    """Stop if a row below the header has too many cells, as when a text's commas are not quoted.

    Args:
        rows: A file's rows down to its header, and a block of those below.
        header: The header's position among them, from 0. With -1 for no header, nothing is checked.
        delimiter: The character between cells, for the message.
        origin: The file's name, for messages.
        rows_skipped: The number of rows between the header and that block.

    Raises:
        InputError: If a row is longer than the header, and has text past the header's last name.
    """
    if header < 0:
        return
    header_length = len(rows[header])
    header_width = filled_width(rows[header])
    for number, row in enumerate(rows[header + 1 :], start=rows_skipped + header + 2):
        if len(row) > header_length and filled_width(row) > header_width:
            cause = f"row {number}: {filled_width(row)} cells, but the header has {header_width}"
            if header_width == 1 and delimiter != "\t":
                cause += ". If each line is one text, give --delimiter tab"
            raise _quoting_error(origin, cause, delimiter)


def _quoting_error(origin: str, cause: str, delimiter: str) -> InputError:
    """Build, without raising it, the error for a CSV file that does not split into rows.

    Args:
        origin: The file's name.
        cause: The place and the fault, such as "line 7: a quote is not closed".
        delimiter: The character between cells, for the advice on what to quote.
    """
    return InputError(
        f"{origin}, {cause}. Put double quotes around a text that holds {delimiter!r} or a quote, "
        f"and double any quote inside it. If the file is fine, set {option_name('delimiter')} or "
        f"{option_name('header_row')}."
    )
