"""Writing CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import re
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def write_csv(frame: pd.DataFrame, target: str | Path | IO[bytes]) -> None:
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
        header=[str(_inert(name)) for name in frame.columns],
        lineterminator="\r\n",
        encoding="utf-8",
        errors="replace",
    )


def restored(cell: str) -> str:
    """A cell without the apostrophe that `write_csv` gave it."""
    return cell[1:] if cell[:1] == "'" and _inert(cell[1:]) == cell else cell


def _inert(cell: Any) -> Any:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell
