"""This module writes tables in such a way that a spreadsheet runs none of their cells."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from budgetsweep.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_WORKSHEET_ROWS = 2**20
_NON_TEXT_KINDS = "biufcmM"
"""NumPy's codes for booleans, numbers and times."""


def write_table(parts: Iterable[pd.DataFrame], target: Path, extension: str) -> None:
    """Write a table to a file, in the format that an extension names.

    The index is not written. In CSV and TSV, a cell that looks like a formula gets a leading
    apostrophe, and in xlsx every string is marked as text. In JSON and xlsx, which have no such
    numbers, a missing or infinite value is null or an empty cell.

    Args:
        parts: Consecutive blocks of rows with the same columns. They are written one by one, so
            the whole table need not be in memory.
        target: The file to write, which is overwritten if it exists. Its own extension is ignored.
        extension: .xlsx, .parquet, .json, .jsonl, .ndjson or .tsv. Any other gives CSV.

    Raises:
        InputError: If there are more rows than a worksheet has.
    """
    with target.open("wb") as file:
        match extension.lower():
            case ".xlsx":
                _write_workbook(parts, file)
            case ".parquet":
                _write_parquet(parts, file)
            case ".json":
                file.write(b"[")
                for number, record in enumerate(_json_records(parts)):
                    file.write((b",\n" if number else b"\n") + record)
                file.write(b"\n]\n")
            case ".jsonl" | ".ndjson":
                file.writelines(record + b"\n" for record in _json_records(parts))
            case other:
                delimiter = "\t" if other == ".tsv" else ","
                for number, part in enumerate(parts):
                    write_csv(part, file, delimiter, header=number == 0)


def _json_records(parts: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    """Yield each row of some tables as a JSON object on one line, in UTF-8."""
    for part in parts:
        for record in _with_none_for_missing(part).to_dict("records"):
            yield json.dumps(record, ensure_ascii=False).encode()


def _write_parquet(parts: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    """Write tables to an open file as Parquet. The first gives the columns' types."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    remaining = iter(parts)
    first = next(remaining)
    schema = pa.Schema.from_pandas(first, preserve_index=False)
    with ParquetWriter(file, schema) as writer:
        for part in chain([first], remaining):
            writer.write_table(pa.Table.from_pandas(part, schema, preserve_index=False))


def _with_none_for_missing(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of a table as Python objects, with None for NaN, NA and infinity."""
    is_missing = frame.isna() | frame.isin([np.inf, -np.inf])
    return frame.astype(object).mask(is_missing.to_numpy(dtype=bool), None)


def _write_workbook(parts: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    """Write a table as an xlsx workbook of one sheet, in which no string is a formula.

    Args:
        parts: Consecutive blocks of rows. The columns' names go above them.
        file: A file that is open for writing bytes. It is left open.
    """
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def to_cell(value: Any) -> Any:
        """Turn a string into a cell of type text, and return any other value as it is.

        Each control character that xlsx forbids becomes a space.
        """
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        cell.data_type = "s"
        return cell

    rows = 1
    for number, part in enumerate(parts):
        if not number:
            sheet.append(list(map(to_cell, part.columns)))
        rows += len(part)
        if rows > _WORKSHEET_ROWS:
            raise InputError(f"A worksheet holds {_WORKSHEET_ROWS:,} rows. Write CSV or Parquet.")
        for row in _with_none_for_missing(part).itertuples(index=False):
            sheet.append(list(map(to_cell, row)))
    workbook.save(file)


def write_csv(
    frame: pd.DataFrame, target: str | Path | IO[bytes], delimiter: str = ",", header: bool = True
) -> None:
    """Write a table as UTF-8 CSV, without its index.

    A cell or header that a spreadsheet would run as a formula gets a leading apostrophe.
    Numbers are left alone, also those held as text, such as the class `-1`.

    Args:
        frame: The table, which is not changed.
        target: A path, which is overwritten, or a file that is open for writing bytes.
        delimiter: The character between cells.
        header: Whether to write the columns' names.

    Examples:
        >>> import pandas as pd
        >>> write_csv(pd.DataFrame({"text": ["=1+1", "-1"]}), "safe.csv")
        >>> Path("safe.csv").read_text().split()
        ['text', "'=1+1", '-1']
    """
    escaped = frame.copy(deep=False)
    escape_each = np.frompyfunc(_escape_formula, 1, 1)
    for position, dtype in enumerate(frame.dtypes):
        column = frame.iloc[:, position]
        if dtype.kind in _NON_TEXT_KINDS:
            continue
        # A column of text takes ten times the memory as Python objects, and is seldom changed.
        if dtype == "str" and all(_escape_formula(cell) is cell for cell in column.unique()):
            continue
        escaped.isetitem(position, escape_each(column.to_numpy(dtype=object)))
    # With CRLF as the line ending, a cell that holds either character is quoted.
    escaped.to_csv(
        target,
        index=False,
        sep=delimiter,
        header=[str(_escape_formula(name)) for name in frame.columns] if header else False,
        lineterminator="\r\n",
        encoding="utf-8",
        errors="replace",
    )


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `write_csv` puts before a cell that looks like a formula.

    Args:
        cell: A cell of a file that has come back.

    Returns:
        The cell as it was before writing. Any other leading apostrophe stays.
    """
    if cell[:1] == "'" and _escape_formula(cell[1:]) == cell:
        return cell[1:]
    return cell


def _escape_formula(cell: Any) -> Any:
    """Put an apostrophe before a string that a spreadsheet would run as a formula.

    That is a string that starts with a tab or a carriage return, or with =, +, - or @ (also in full
    width) after any white space, unless it is a plain number such as `-1`. Any other value is
    returned as it is.
    """
    if isinstance(cell, str) and _FORMULA_START.match(cell) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell
