"""What every file becomes before its layout is known: named columns of text.

A column holds each distinct value once, so work in Python grows with the number of items and
not with the number of rows. Lists and mappings are held as JSON.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, did_you_mean, option_name
from budgetsweep.readers.names import leaf_name, name_key

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, eq=False)
class Column:
    """Row r holds `values[codes[r]]`. Values are distinct, trimmed and all in use; "" is a gap."""

    codes: np.ndarray
    values: list[str]

    @classmethod
    def from_cells(cls, cells: Iterable[Any]) -> Column:
        return cls(*factorize(list(map(cell_to_text, cells))))

    @classmethod
    def from_texts(cls, cells: Sequence[str]) -> Column:
        return cls(*factorize(cells)).map(cell_to_text)

    @classmethod
    def from_codes(cls, codes: np.ndarray, values: Sequence[str]) -> Column:
        """From values that may repeat or be unused."""
        used = np.flatnonzero(np.bincount(codes, minlength=len(values)))
        recode = np.zeros(len(values), dtype=np.int32)
        recode[used], distinct = factorize([values[code] for code in used.tolist()])
        return cls(recode[codes], distinct)

    @cached_property
    def filled_values(self) -> list[str]:
        """The distinct values without the gap."""
        return self.values if all(self.values) else [value for value in self.values if value]

    def __getitem__(self, row: int) -> str:
        return self.values[self.codes[row]]

    def cells(self, rows: np.ndarray | slice = slice(None)) -> list[str]:
        return pick_values(self.values, self.codes[rows])

    def is_blank(self) -> np.ndarray:
        return self.codes == (-1 if self.filled_values is self.values else self.values.index(""))

    def mask_where(self, test: Callable[[str], object]) -> np.ndarray:
        return np.array([bool(test(value)) for value in self.values], dtype=bool)[self.codes]

    def first_row_with(self, value: str) -> int:
        return int((self.codes == self.values.index(value)).argmax())

    def take(self, rows: np.ndarray) -> Column:
        return Column.from_codes(self.codes[rows], self.values)

    def map(self, change: Callable[[str], str]) -> Column:
        return Column.from_codes(self.codes, [change(value) for value in self.values])


@dataclass(eq=False)
class Table:
    origin: str
    columns: dict[str, Column]
    row_numbers: np.ndarray
    """Per row, its number in its file, as the user would count it."""
    row_unit: str = "row"
    files: Column | None = None
    """Per row, its file, where there are several."""
    class_names: dict[str, list[str]] = field(default_factory=dict)
    """Column → the names that its numbers stand for, from a Hugging Face ClassLabel."""
    notes: list[str] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    header_row: int | None = None
    """In a CSV file or a worksheet, the number of the row above the data."""

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    @property
    def file_column(self) -> Column:
        return self.files or Column.from_texts([self.origin] * len(self))

    def columns_starting_with(self, prefix: str) -> list[str]:
        """The columns whose names start so, in any case."""
        return [name for name in self.columns if fold(name).startswith(prefix)]

    def has_columns(self, *names: str) -> bool:
        return all(map(self.find_column, names))

    def describe_row(self, row: int) -> str:
        """The place of a row, for messages."""
        file = self.files[row] if self.files else self.origin
        return f"{file}, {self.row_unit} {self.row_numbers[row]}"

    def copy(self) -> Table:
        """Reading changes a table."""
        return replace(
            self,
            columns=dict(self.columns),
            class_names=dict(self.class_names),
            notes=list(self.notes),
            dropped=self.dropped.copy(),
        )

    def take(self, rows: np.ndarray) -> Table:
        return replace(
            self,
            columns={name: column.take(rows) for name, column in self.columns.items()},
            row_numbers=self.row_numbers[rows],
            files=self.files and self.files.take(rows),
        )

    def drop_rows(self, unwanted: np.ndarray, reason: str) -> Table:
        """The other rows. Those left out are counted."""
        if not unwanted.any():
            return self
        self.dropped[reason] += int(unwanted.sum())
        return self.take(np.flatnonzero(~unwanted))

    def find_column(self, name: str) -> str | None:
        """The column of this name, whatever its case and spacing."""
        forms: tuple[Callable[[str], str], ...] = (
            str,
            fold,
            name_key,
            lambda n: name_key(leaf_name(n)),
        )
        for form in forms:
            wanted = name_key(name) if form is forms[-1] else form(name)
            if len(found := [other for other in self.columns if form(other) == wanted]) == 1:
                return found[0]
        return None

    def require_column(self, name: str, key: str) -> str:
        """The column that the option `key` names."""
        if (found := self.find_column(name)) is not None:
            return found
        if name == "file":
            files = self.file_column
            # As little of each path as tells them apart, so that moving the data changes nothing.
            for depth in range(1, 100):
                tails = ["/".join(PurePath(file).parts[-depth:]) for file in files.values]
                if len(set(tails)) == len(tails):
                    break
            self.columns["file"] = Column.from_codes(files.codes, tails)
            return "file"
        raise InputError(
            f'{self.origin} has no column "{name}", which {option_name(key)} names.'
            f"{did_you_mean(name, self.columns)} Its columns are {format_names(self.columns, 30)}."
        )

    def matching_columns(self, name: str) -> list[str]:
        """The column of this name, those of this pattern, or the fields of this object."""
        if "*" not in name and (found := self.find_column(name)) is not None:
            return [found]
        pattern = fold(name).replace("[", "[[]") + ("" if "*" in name else ".*")
        return [other for other in self.columns if fnmatchcase(fold(other), pattern)]

    def require_columns(self, names: Iterable[str], key: str) -> list[str]:
        found = [
            own
            for name in names
            for own in self.matching_columns(name) or [self.require_column(name, key)]
        ]
        return list(dict.fromkeys(found))


def concatenate_tables(tables: Sequence[Table], origin: str) -> Table:
    """Rows of several files, whose columns are matched by name."""
    if len(tables) == 1:
        return tables[0]
    spelling: dict[str, str] = {}
    parts = [
        {spelling.setdefault(fold(name), name): column for name, column in table.columns.items()}
        for table in tables
    ]

    def joined(name: str) -> Column:
        gaps = (Column.from_texts([""] * len(table)) for table in tables)
        return stack_columns([part.get(name, gap) for part, gap in zip(parts, gaps, strict=True)])

    if any(table.class_names != tables[0].class_names for table in tables):
        raise InputError(f"{origin}: the parts name their classes differently. Read them apart.")
    return Table(
        origin,
        {name: joined(name) for name in spelling.values()},
        np.concatenate([table.row_numbers for table in tables]),
        tables[0].row_unit,
        stack_columns([table.file_column for table in tables]),
        tables[0].class_names,
        list(dict.fromkeys(note for table in tables for note in table.notes)),
        sum((table.dropped for table in tables), Counter()),
    )


def stack_columns(columns: Sequence[Column]) -> Column:
    """One column under another."""
    starts = np.cumsum([0, *(len(column.values) for column in columns[:-1])])
    codes = np.concatenate([c.codes + start for c, start in zip(columns, starts, strict=True)])
    return Column.from_codes(codes, [value for column in columns for value in column.values])


def pick_values(values: list[str], positions: np.ndarray) -> list[str]:
    return np.array(values, dtype=object)[positions].tolist()


def factorize(cells: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    encoded = pa.array(cells, pa.large_string()).dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def cell_to_text(cell: Any) -> str:
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    if cell is None or isinstance(cell, bytes):
        return ""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return "" if cell != cell else str(int(cell)) if cell.is_integer() else str(cell)
    if isinstance(cell, list | tuple | dict):
        cell = json.dumps(cell, ensure_ascii=False, default=_plain, skipkeys=True)
    text = str(cell).strip().replace("\r\n", "\n")
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def format_names(names: Iterable[str], most: int = 8) -> str:
    names = [name if len(name) <= 40 else name[:39] + "…" for name in names]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
