"""Every file becomes a `Table` of named text columns before its layout is known.

A column holds each distinct value once, so work in Python grows with the number of items and
not with the number of rows. Lists and mappings are held as JSON.
"""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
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
_MAX_NAME_LENGTH = 40
"""The characters of a name that a message shows."""


@dataclass(frozen=True, eq=False)
class Column:
    """A dictionary-encoded column of text, in which row r holds `values[codes[r]]`.

    Attributes:
        codes: Each row's position in `values`.
        values: The distinct values, all trimmed and all in use. "" is a blank cell.

    Examples:
        >>> column = Column.from_cells(["yes", None, " yes ", 2.0])
        >>> column.values, column.codes.tolist()
        (['yes', '', '2'], [0, 1, 0, 2])
    """

    codes: np.ndarray
    values: list[str]

    @classmethod
    def from_cells(cls, cells: Iterable[Any]) -> Column:
        """Build a column from Python values of any type.

        Args:
            cells: A value for each row, which `cell_to_text` turns into text.

        Returns:
            The column.
        """
        codes, values = factorize(list(map(cell_to_text, cells)))
        return cls(codes, values)

    @classmethod
    def from_texts(cls, cells: Sequence[str]) -> Column:
        """Build a column from strings, faster than `from_cells` since it trims each value once.

        Args:
            cells: A string for each row. It is trimmed, and its CRLF become LF.

        Returns:
            The column.
        """
        codes, values = factorize(cells)
        return cls(codes, values).map(cell_to_text)

    @classmethod
    def from_codes(cls, codes: np.ndarray, values: Sequence[str]) -> Column:
        """Build a column from positions in a list whose values may repeat or be unused.

        Args:
            codes: Each row's position in `values`.
            values: The texts.

        Returns:
            A column with the same cells, in which equal values are merged and unused ones dropped.
        """
        used_codes = np.flatnonzero(np.bincount(codes, minlength=len(values)))
        merged_codes, distinct_values = factorize([values[code] for code in used_codes.tolist()])
        new_code_of = np.zeros(len(values), dtype=np.int32)
        new_code_of[used_codes] = merged_codes
        return cls(new_code_of[codes], distinct_values)

    @cached_property
    def filled_values(self) -> list[str]:
        """The distinct values, without the blank one."""
        return self.values if all(self.values) else [value for value in self.values if value]

    def __getitem__(self, row: int) -> str:
        """Return the text of the cell in a row, counted from 0."""
        return self.values[self.codes[row]]

    def cells(self, rows: np.ndarray | slice = slice(None)) -> list[str]:
        """Decode the column into a string for each row.

        Args:
            rows: The rows' positions, or a mask or a slice of them. The default is all.

        Returns:
            The cells of those rows.
        """
        return pick_values(self.values, self.codes[rows])

    def is_blank(self) -> np.ndarray:
        """Find the blank cells.

        Returns:
            A mask of the rows that hold "".
        """
        has_no_blank = self.filled_values is self.values
        return self.codes == (-1 if has_no_blank else self.values.index(""))

    def mask_where(self, test: Callable[[str], object]) -> np.ndarray:
        """Find the rows whose cell passes a test.

        Args:
            test: It is called once for each distinct value, and its result is taken as a boolean.

        Returns:
            A mask of those rows.
        """
        return np.array([bool(test(value)) for value in self.values], dtype=bool)[self.codes]

    def first_row_with(self, value: str) -> int:
        """Find where a value first occurs.

        Args:
            value: One of the column's values.

        Returns:
            The row's position, from 0.

        Raises:
            ValueError: If the column does not hold the value.
        """
        return int((self.codes == self.values.index(value)).argmax())

    def take(self, rows: np.ndarray) -> Column:
        """Select rows.

        Args:
            rows: Their positions, which may repeat, or a mask.

        Returns:
            A column of those rows.
        """
        return Column.from_codes(self.codes[rows], self.values)

    def map(self, change: Callable[[str], str]) -> Column:
        """Apply a function to every cell.

        Args:
            change: It is called once for each distinct value, the blank one included.

        Returns:
            A new column of the results.
        """
        return Column.from_codes(self.codes, [change(value) for value in self.values])


@dataclass(eq=False)
class Table:
    """The rows of one or more files as named columns of text, with a record of how they were read.

    Attributes:
        origin: What messages call the table, which is usually its file's path.
        columns: The columns by name, in the file's order.
        row_numbers: Each row's number in its file, as the user would count it.
        row_unit: What those numbers count: "row", "line" or "record".
        files: Each row's file, where there are several.
        class_names: The names that a column's numbers stand for, from a Hugging Face ClassLabel.
        notes: Sentences that tell the user what was guessed.
        dropped: How many rows or labels were left out for each reason.
        header_row: In a CSV file or a worksheet, the number of the row above the data.
        later_blocks: If these are only a large file's first rows, an iterator over the others.
    """

    origin: str
    columns: dict[str, Column]
    row_numbers: np.ndarray
    row_unit: str = "row"
    files: Column | None = None
    class_names: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    header_row: int | None = None
    later_blocks: Iterator[Table] | None = None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __getitem__(self, name: str) -> Column:
        """Return the column with exactly this name, or raise a `KeyError`."""
        return self.columns[name]

    @property
    def file_column(self) -> Column:
        """A column with the name of each row's file, which is `origin` where all are from one."""
        return self.files or Column.from_texts([self.origin] * len(self))

    def columns_starting_with(self, prefix: str) -> list[str]:
        """List the columns whose names start with a prefix, in any case.

        Args:
            prefix: The start of the names, in lower case.

        Returns:
            Their names, in the table's order.
        """
        return [name for name in self.columns if fold(name).startswith(prefix)]

    def has_columns(self, *names: str) -> bool:
        """Tell whether the table has all of some columns.

        Args:
            *names: Their names. Case, spacing, separators and a nested field's prefix may differ,
                as in `find_column`.

        Returns:
            Whether each name fits just one column.
        """
        return all(map(self.find_column, names))

    def describe_row(self, row: int) -> str:
        """Say where a row stands in its file, for a message.

        Args:
            row: The row's position in the table, from 0.

        Returns:
            Words such as "pilot.csv, row 212".
        """
        file = self.files[row] if self.files else self.origin
        return f"{file}, {self.row_unit} {self.row_numbers[row]}"

    def copy(self) -> Table:
        """Copy the table, since working out its layout adds columns, notes and counts to it.

        Returns:
            A table that shares only the immutable columns and the row numbers with this one.
        """
        return replace(
            self,
            columns=dict(self.columns),
            class_names=dict(self.class_names),
            notes=list(self.notes),
            dropped=self.dropped.copy(),
        )

    def take(self, rows: np.ndarray) -> Table:
        """Select rows, without counting the others as left out.

        Args:
            rows: Their positions, which may repeat, or a mask.

        Returns:
            A table of those rows. It shares its `notes` and `dropped` with this one.
        """
        return replace(
            self,
            columns={name: column.take(rows) for name, column in self.columns.items()},
            row_numbers=self.row_numbers[rows],
            files=self.files.take(rows) if self.files else None,
        )

    def drop_rows(self, unwanted: np.ndarray, reason: str) -> Table:
        """Select the rows that are wanted, and count the others in this table's `dropped`.

        Args:
            unwanted: A mask of the rows to leave out.
            reason: The words under which the user is told of them.

        Returns:
            A new table of the other rows, which shares `notes` and `dropped` with this one. This
            one keeps its rows, and is returned itself if no row is unwanted.
        """
        if not unwanted.any():
            return self
        self.dropped[reason] += int(unwanted.sum())
        return self.take(np.flatnonzero(~unwanted))

    def find_column(self, name: str) -> str | None:
        """Look a column up by its name, however the table spells that.

        The exact name is tried first, then any case and spacing, then any separators, and last the
        final part of a nested field's name. The first of these that fits just one column wins.

        Args:
            name: The name to look for.

        Returns:
            The column's name as the table spells it, or None if no column or several fit.
        """
        comparisons: tuple[tuple[Callable[[str], str], str], ...] = (
            (str, name),
            (fold, fold(name)),
            (name_key, name_key(name)),
            (lambda column: name_key(leaf_name(column)), name_key(name)),
        )
        for normalise, wanted in comparisons:
            matches = [column for column in self.columns if normalise(column) == wanted]
            if len(matches) == 1:
                return matches[0]
        return None

    def require_column(self, name: str, key: str) -> str:
        """Look up a column that a reading option names, and stop if there is none.

        Args:
            name: The name to look for, in any case or spelling that `find_column` accepts. If it is
                "file" and there is no such column, the table gains one, in place, that says which
                file each row is from.
            key: The option that names the column, for the message.

        Returns:
            The column's name as the table spells it.

        Raises:
            InputError: If no column fits the name, or several do.
        """
        column = self.find_column(name)
        if column is not None:
            return column
        if name == "file":
            files = self.file_column
            self.columns["file"] = Column.from_codes(files.codes, _shortest_tails(files.values))
            return "file"
        raise InputError(
            f'{self.origin} has no column "{name}", which {option_name(key)} names.'
            f"{did_you_mean(name, self.columns)} Its columns are {format_names(self.columns, 30)}."
        )

    def matching_columns(self, name: str) -> list[str]:
        """List the columns that a name or a pattern stands for.

        Args:
            name: A column's name, a pattern in which `*` matches any characters, or the name of a
                nested object, which stands for all of its fields.

        Returns:
            Their names in the table's order, or an empty list. Case does not matter.
        """
        if "*" in name:
            pattern = fold(name)
        else:
            column = self.find_column(name)
            if column is not None:
                return [column]
            pattern = fold(name) + ".*"
        pattern = pattern.replace("[", "[[]")  # A bracket in a name is no set of characters.
        return [column for column in self.columns if fnmatchcase(fold(column), pattern)]

    def require_columns(self, names: Iterable[str], key: str) -> list[str]:
        """Look up all the columns that a reading option names, and stop if one is missing.

        Args:
            names: Columns' names, patterns in which `*` matches any characters, or names of nested
                objects, which stand for all their fields. The name "file" adds a column of each
                row's file to a table that has none.
            key: The option that names them, for the message.

        Returns:
            The columns' names as the table spells them, each once.

        Raises:
            InputError: If a name or a pattern fits no column.
        """
        columns: list[str] = []
        for name in names:
            columns += self.matching_columns(name) or [self.require_column(name, key)]
        return list(dict.fromkeys(columns))


def concatenate_tables(tables: Sequence[Table], origin: str) -> Table:
    """Join the rows of several tables, whose columns are matched by name in any case.

    Args:
        tables: At least one table. Where one lacks a column, its rows are blank there.
        origin: What messages call the result.

    Returns:
        A new table of all rows, which knows each row's file, and has all the tables' notes and
        counts of what was left out. A single table is returned as it is.

    Raises:
        InputError: If the tables differ in `class_names`, the names that their label numbers stand
            for.
    """
    if len(tables) == 1:
        return tables[0]
    if any(table.class_names != tables[0].class_names for table in tables):
        raise InputError(
            f"{origin}: the parts name their classes differently. Read them separately."
        )
    spelling: dict[str, str] = {}
    columns_by_table = [
        {spelling.setdefault(fold(name), name): column for name, column in table.columns.items()}
        for table in tables
    ]

    def join_column(name: str) -> Column:
        """Stack the tables' columns of this name, with blanks for a table that has none."""
        parts = [
            columns[name] if name in columns else Column.from_texts([""] * len(table))
            for table, columns in zip(tables, columns_by_table, strict=True)
        ]
        return stack_columns(parts)

    return Table(
        origin=origin,
        columns={name: join_column(name) for name in spelling.values()},
        row_numbers=np.concatenate([table.row_numbers for table in tables]),
        row_unit=tables[0].row_unit,
        files=stack_columns([table.file_column for table in tables]),
        class_names=tables[0].class_names,
        notes=list(dict.fromkeys(note for table in tables for note in table.notes)),
        dropped=sum((table.dropped for table in tables), Counter()),
    )


def stack_columns(columns: Sequence[Column]) -> Column:
    """Put columns one under another.

    Args:
        columns: At least one column.

    Returns:
        A column with the rows of all, in order.
    """
    offsets = np.cumsum([0, *(len(column.values) for column in columns[:-1])])
    codes = np.concatenate(
        [column.codes + offset for column, offset in zip(columns, offsets, strict=True)]
    )
    return Column.from_codes(codes, [value for column in columns for value in column.values])


def pick_values(values: list[str], positions: np.ndarray) -> list[str]:
    """Index a list of strings with an array.

    Args:
        values: The strings.
        positions: Positions in the list, which may repeat.

    Returns:
        The string at each position.
    """
    return np.array(values, dtype=object)[positions].tolist()


def factorize(cells: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Dictionary-encode strings.

    Args:
        cells: The strings.

    Returns:
        Each string's position among the distinct ones, and those in order of first appearance.
    """
    encoded = pa.array(cells, pa.large_string()).dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def cell_to_text(cell: Any) -> str:
    """Turn a value from any file format into the text that a column holds for it.

    Args:
        cell: A Python or NumPy value.

    Returns:
        Trimmed, valid Unicode with LF for CRLF. None, NaN and bytes give "", a whole float has no
        decimals, a boolean is in lower case, and a list or a mapping is JSON.

    Examples:
        >>> [cell_to_text(cell) for cell in (2.0, True, float("nan"), ["a", "b"])]
        ['2', 'true', '', '["a", "b"]']
    """
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    if cell is None or isinstance(cell, bytes):
        return ""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        if math.isnan(cell):
            return ""
        return str(int(cell)) if cell.is_integer() else str(cell)
    if isinstance(cell, list | tuple | dict):
        cell = json.dumps(cell, ensure_ascii=False, default=_to_json_value, skipkeys=True)
    text = str(cell).strip().replace("\r\n", "\n")
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def format_names(names: Iterable[str], most: int = 8) -> str:
    """List names in a message, and shorten both long names and a long list.

    Args:
        names: The names of columns, files or classes. Each is cut to 40 characters.
        most: How many to show.

    Returns:
        The first names with commas between them, and the number of the others.

    Examples:
        >>> format_names(["id", "text", "label", "notes"], most=2)
        'id, text and 2 more'
    """
    names = [
        name if len(name) <= _MAX_NAME_LENGTH else name[: _MAX_NAME_LENGTH - 1] + "…"
        for name in names
    ]
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text


def _shortest_tails(paths: list[str]) -> list[str]:
    """Cut paths to as few last parts as tell them all apart, so that moving files changes nothing.

    Returns:
        Each path's last parts, joined by "/". All keep the same number of parts, at most 99.
    """
    for depth in range(1, 100):
        tails = ["/".join(PurePath(path).parts[-depth:]) for path in paths]
        if len(set(tails)) == len(tails):
            break
    return tails


def _to_json_value(value: Any) -> Any:
    """Turn a value that JSON cannot hold into one it can: NumPy's into Python's, others to text."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def joint_codes(columns: Sequence[Column]) -> np.ndarray:
    """Number the distinct combinations of values in some columns.

    Args:
        columns: One or more columns of the same length.

    Returns:
        A code from 0 up for each row. Two rows share one if they are equal in all the columns.
    """
    codes = columns[0].codes
    for column in columns[1:]:
        pairs = codes.astype(np.int64) * len(column.values) + column.codes
        codes = np.unique(pairs, return_inverse=True)[1]
    return codes


def count_distinct(table: Table, columns: Sequence[str]) -> int:
    """Count the distinct combinations of values in some columns.

    Args:
        table: The table.
        columns: The names of one or more of its columns.

    Returns:
        How many different rows those columns have. An empty cell counts as a value.
    """
    return int(joint_codes([table[name] for name in columns]).max(initial=-1)) + 1
