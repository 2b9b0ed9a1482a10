"""Writing tables, such that a spreadsheet runs none of their cells."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def write_table(parts: Iterable[pd.DataFrame], target: Path, extension: str) -> None:
    """In the format that the extension names, or else as CSV. Lines are written part by part."""
    import pandas as pd

    with target.open("wb") as file:
        match extension.lower():
            case ".xlsx":
                _write_workbook(pd.concat(parts), file)
            case ".parquet":
                pd.concat(parts).to_parquet(file, index=False)
            case ".json":
                records = pd.concat(parts).to_dict("records")
                file.write(json.dumps(records, ensure_ascii=False, indent=1).encode())
            case ".jsonl" | ".ndjson":
                for record in (record for part in parts for record in part.to_dict("records")):
                    file.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")
            case other:
                for number, part in enumerate(parts):
                    write_csv(part, file, "\t" if other == ".tsv" else ",", header=not number)


def _write_workbook(frame: pd.DataFrame, file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    sheet = (workbook := Workbook(write_only=True)).create_sheet()

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            value = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
            value.data_type = "s"
        return value

    for row in (frame.columns, *frame.itertuples(index=False)):
        sheet.append(list(map(cell, row)))
    workbook.save(file)


def write_csv(
    frame: pd.DataFrame, target: str | Path | IO[bytes], delimiter: str = ",", header: bool = True
) -> None:
    """Write UTF-8 CSV without the index.

    A cell or header that a spreadsheet would run as a formula gets a leading apostrophe.
    Numbers are left alone, also those held as text, such as the class `-1`.
    """
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        column = frame.iloc[:, position]
        # A column of text takes ten times the memory as Python objects, and is seldom changed.
        harmless = dtype == "str" and all(_inert(cell) is cell for cell in column.unique())
        if dtype.kind not in "biufcmM" and not harmless:
            safe.isetitem(position, np.frompyfunc(_inert, 1, 1)(column.to_numpy(dtype=object)))
    # With CRLF as the line ending, a cell that holds either character is quoted.
    safe.to_csv(
        target,
        index=False,
        sep=delimiter,
        header=header and [str(_inert(name)) for name in frame.columns],
        lineterminator="\r\n",
        encoding="utf-8",
        errors="replace",
    )


def unescape_formula(cell: str) -> str:
    """A cell without the apostrophe that `write_csv` gave it."""
    return cell[1:] if cell[:1] == "'" and _inert(cell[1:]) == cell else cell


def _inert(cell: Any) -> Any:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell
