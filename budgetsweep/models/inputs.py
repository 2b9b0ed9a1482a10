"""This module reads the texts that a saved model is to classify, without holding them in memory."""

import logging
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
import xxhash

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.readers.layouts.dialogues import write_out_turns
from budgetsweep.readers.layouts.roles import Roles, resolve_id_column
from budgetsweep.readers.pools import find_text_columns
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, concatenate_tables
from budgetsweep.readers.unlabelled import all_blocks, read_unlabelled_tables
from budgetsweep.settings import as_list

log = logging.getLogger(__name__)

_TASK_DESCRIPTIONS = {"single": "one text", "pair": "two texts", "choice": "a text and its choices"}


class Inputs:
    """The inputs are the items to predict. They wait in a temporary file, which has no name.

    All are read before any is predicted, so that a fault in a file's last row wastes no hours.

    Args:
        database: An empty database to keep them in.
        fields: The names of their text fields, choices included.
    """

    def __init__(self, database: sqlite3.Connection, fields: Sequence[str]) -> None:
        self._database, self._fields = database, fields
        self._columns = ", ".join(["id", *(f"text{number}" for number in range(len(fields)))])
        database.execute(f"CREATE TABLE items (hash UNIQUE, {self._columns})")

    def __len__(self) -> int:
        return self._database.execute("SELECT count(*) FROM items").fetchone()[0]

    def add(self, rows: Iterable[Sequence[str]], skip_repeats: bool = False) -> None:
        """Append some items.

        Args:
            rows: Each item's id, followed by its texts.
            skip_repeats: Whether to leave out a row with the same id and texts as an earlier one.
        """
        keyed = (
            (xxhash.xxh3_128_digest("\0".join(row).encode()) if skip_repeats else None, *row)
            for row in rows
        )
        places = ", ".join("?" * (len(self._fields) + 2))
        self._database.executemany(f"INSERT OR IGNORE INTO items VALUES ({places})", keyed)

    def chunks(self, size: int) -> Iterator[tuple[list[str], dict[str, tuple[str, ...]]]]:
        """Go through the items in their order.

        Args:
            size: The most items to give at a time.

        Yields:
            Their ids, and their texts by field.
        """
        cursor = self._database.execute(f"SELECT {self._columns} FROM items ORDER BY rowid")
        while rows := cursor.fetchmany(size):
            ids, *texts = zip(*rows, strict=True)
            yield list(ids), dict(zip(self._fields, texts, strict=True))


@contextmanager
def read_inputs(source: Any, facts: dict[str, Any], reading: dict[str, Any]) -> Iterator[Inputs]:
    """Read the items to predict, for the length of a `with` block.

    With an id column, rows that repeat an id and its texts count once. Without one, every row
    counts, empty ones included, and is numbered from 1. What was guessed or left out is logged.

    Args:
        source: Files, a table, or `Annotations`, whose texts are taken as they are.
        facts: The model's budgetsweep.json, for its task and the columns that it was trained on.
        reading: The user's reading options, such as `text`. They are ignored for `Annotations`.

    Yields:
        The items.

    Raises:
        InputError: If the number of text fields or of choices is not the model's, or the folder for
            temporary files is full.
    """
    with closing(sqlite3.connect("")) as database:
        try:
            if isinstance(source, Annotations):
                fields = fields_for_model(source, facts)
                inputs = Inputs(database, fields)
                inputs.add(zip(source.ids, *(source.texts[name] for name in fields), strict=True))
            else:
                inputs = _read_text_tables(database, source, facts, reading)
        except sqlite3.OperationalError as error:
            raise InputError(
                f"The texts cannot be put in a temporary file: {error}. Set TMPDIR to a folder "
                "with room for them."
            ) from None
        yield inputs


def fields_for_model(data: Annotations, facts: dict[str, Any]) -> list[str]:
    """List a dataset's text fields and choices in the order in which a model reads them.

    Args:
        data: The items.
        facts: The model's budgetsweep.json.

    Returns:
        The text fields in the model's order if they have the names that it was trained with, and
        otherwise in the data's. The choices follow as they are.

    Raises:
        InputError: If the number of text fields or of choices is not the model's.
    """
    _check_field_counts(data.name, data.fields, data.choices, facts)
    trained_fields = usual_columns(facts).get("text", [])
    return [
        *(trained_fields if set(data.fields) == set(trained_fields) else data.fields),
        *data.choices,
    ]


def usual_columns(facts: dict[str, Any]) -> dict[str, list[str]]:
    """Name the columns that a model was trained on.

    Args:
        facts: The model's budgetsweep.json.

    Returns:
        The names under "text" and "choices". The dict is empty for the first exports, which did not
        record them.
    """
    fields = list(facts.get("fields", ()))
    first_choice = len(fields) - _count_choices(facts)
    return {"text": fields[:first_choice], "choices": fields[first_choice:]} if fields else {}


def _count_choices(facts: dict[str, Any]) -> int:
    """Return the number of options that a multiple-choice model reads, or 0 for any other."""
    return len(facts["classes"]) if facts["task"] == "choice" else 0


def _check_field_counts(
    source_name: str, texts: Sequence[str], choices: Sequence[str], facts: dict[str, Any]
) -> None:
    """Raise an `InputError` unless a source has as many texts and choices as a model reads."""
    fields, found = facts.get("fields", ()), len(texts) + len(choices)
    field_count = len(fields) or {"single": 1, "pair": 2}.get(facts["task"], found)
    if found != field_count or len(choices) != _count_choices(facts):
        expected = ", ".join(fields) or _TASK_DESCRIPTIONS[facts["task"]]
        options = "--text and --choices" if _count_choices(facts) else "--text"
        raise InputError(
            f"The model reads {expected}, and {source_name} has {found} such columns. Name them "
            f"with {options}."
        )


def _read_text_tables(
    database: sqlite3.Connection, source: Any, facts: dict[str, Any], reading: dict[str, Any]
) -> Inputs:
    """Read ids and texts from files or a table, preferring the columns the model was trained on.

    Args:
        database: Where to keep the items.
        source: The files or the table.
        facts: The model's budgetsweep.json. Where a table lacks its columns, they are guessed.
        reading: The user's reading options. Columns that they name come before the model's.
    """
    usual = usual_columns(facts)
    tables, spec = read_unlabelled_tables(source, reading, facts.get("fields", ()), in_blocks=True)
    source_name = ", ".join(spec.paths)
    renamings = _text_column_renamings(tables, spec, usual)
    start = concatenate_tables(list(map(_renamed, tables, renamings)), source_name).copy()
    roles = find_text_columns(start, spec, usual, is_strict=True)
    roles.compare_choices_as_texts(len(facts["classes"]))
    _check_field_counts(source_name, roles.text, roles.choices, facts)
    fields = roles.text + roles.choices
    if not roles.id and len(start.columns) > len(fields):
        start.notes.append("Rows are numbered from 1. Name a column of ids with --id.")

    inputs, notes, dropped = Inputs(database, fields), dict.fromkeys(start.notes), Counter[str]()
    next_number = 1
    for table, renaming in zip(tables, renamings, strict=True):
        keeps_gaps, last_line = _keeps_empty_lines(table), table.header_row or 0
        for block in all_blocks(table, spec):
            notes |= dict.fromkeys(block.notes)
            dropped += block.dropped
            block = _renamed(block, renaming)
            texts = [_cells(block, name) for name in fields]
            if facts.get("turns_as_lines"):
                texts = [list(map(write_out_turns, column)) for column in texts]
            if roles.id:
                inputs.add(zip(_ids(block, roles, spec), *texts, strict=True), skip_repeats=True)
                continue
            steps = (
                np.diff(block.row_numbers, prepend=last_line) if keeps_gaps else [1] * len(block)
            )
            inputs.add(_numbered_rows(texts, steps, next_number))
            next_number += int(np.sum(steps))
            last_line += int(np.sum(steps))
    for note in notes:
        log.info("%s: %s", source_name, note)
    for reason, count in dropped.items():
        log.warning("%s: %s left out: %s", source_name, f"{count:,}", reason)
    return inputs


def _cells(table: Table, name: str) -> list[str]:
    """Return the cells of a column in any spelling of its name, or blanks if the table lacks it."""
    column = table.find_column(name)
    return table[column].cells() if column else [""] * len(table)


def _ids(table: Table, roles: Roles, spec: DataSource) -> list[str]:
    """Return the ids of a table's rows, joined if the user named several columns for them."""
    names = as_list(spec.id or [])
    if names and table.has_columns(*(name for name in names if name != "file")):
        return table[resolve_id_column(table, names)].cells()
    return _cells(table, roles.id or "")


def _numbered_rows(
    texts: list[list[str]], steps: Iterable[int], number: int
) -> Iterator[Sequence[str]]:
    """Number some rows, and put back the empty lines among them, so that they line up with a sheet.

    Args:
        texts: For each field, the rows' texts.
        steps: For each row, how many lines it is below the one before.
        number: The number of the first line.

    Yields:
        Each line's number, followed by its texts.
    """
    for step, row in zip(steps, zip(*texts, strict=True), strict=True):
        for empty_line in range(number, number + step - 1):
            yield (str(empty_line), *[""] * len(row))
        number += step
        yield (str(number - 1), *row)


def _keeps_empty_lines(table: Table) -> bool:
    """Tell whether a table is from a CSV file or a worksheet that is not merely double-spaced."""
    steps = np.diff(table.row_numbers, prepend=table.header_row or 0)
    return table.header_row is not None and 1 in (steps if table.header_row else steps[1:])


def _text_column_renamings(
    tables: list[Table], spec: DataSource, usual: dict[str, list[str]]
) -> list[dict[str, str]]:
    """Match all files' text columns with the first file's, so that no file's are taken as blank.

    Args:
        tables: The files' rows, which are not changed.
        spec: The user's reading options.
        usual: The model's training columns under "text" and "choices", or an empty dict.

    Returns:
        For each table, the first one's name for each of its text columns. That is empty if it has
        those names already.

    Raises:
        InputError: If a table that lacks them has no texts, or another number of text columns.
    """

    def text_columns(table: Table) -> list[str]:
        """Name one table's columns of texts and of choices."""
        roles = find_text_columns(table.copy(), spec, usual, is_strict=True)
        return roles.text + roles.choices

    if len({frozenset(table.columns) for table in tables}) == 1:
        return [{} for _ in tables]
    first_names = text_columns(tables[0])
    renamings: list[dict[str, str]] = []
    for table in tables:
        if all(name in table.columns for name in first_names):
            renamings.append({})
            continue
        names = text_columns(table)
        if len(names) != len(first_names):
            raise InputError(
                f"{table.origin} and {tables[0].origin} have different numbers of text columns. "
                "Give both the same header."
            )
        renamings.append(dict(zip(names, first_names, strict=True)))
    return renamings


def _renamed(table: Table, new_names: dict[str, str]) -> Table:
    """Copy a table, with new names for some columns. They replace any others that have those."""
    renamed = table.copy()
    moved = {
        new: renamed.columns.pop(old) for old, new in new_names.items() if old in table.columns
    }
    renamed.columns |= moved
    return renamed
