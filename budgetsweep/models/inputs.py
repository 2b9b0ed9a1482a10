"""This module reads the texts that a saved model is to classify."""

import logging
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.readers.pools import find_text_columns
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, concatenate_tables, stack_columns
from budgetsweep.readers.unlabelled import read_unlabelled_tables

log = logging.getLogger(__name__)

_TASK_DESCRIPTIONS = {"single": "one text", "pair": "two texts", "choice": "a text and its choices"}


class Inputs(NamedTuple):
    """The inputs are the items to predict, as they were read.

    Attributes:
        source_name: What messages call their file.
        ids: Each item's id.
        texts: For each text field, choices included, one text per item.
        choices: The fields that are the options of a multiple-choice task.
    """

    source_name: str
    ids: list[str]
    texts: dict[str, list[str]]
    choices: list[str]


def read_inputs(source: Any, facts: dict[str, Any], reading: dict[str, Any]) -> Inputs:
    """Read the items to predict, and check that they have as many text fields as the model reads.

    Args:
        source: Files, a table, or `Annotations`, whose texts are taken as they are.
        facts: The model's budgetsweep.json, for its task and the columns that it was trained on.
        reading: The user's reading options, such as `text`. They are ignored for `Annotations`.

    Returns:
        The source's name, the items' ids, their texts by field, and the fields that are choices.

    Raises:
        InputError: If the number of text fields or of choices is not the model's.
    """
    choice_count = len(facts["classes"]) if facts["task"] == "choice" else 0
    # The first exports did not name their columns, which are then found as a pilot's are.
    fields = list(facts.get("fields", ()))
    if isinstance(source, Annotations):
        texts = {name: list(source.texts[name]) for name in (*source.fields, *source.choices)}
        inputs = Inputs(source.name, list(source.ids), texts, list(source.choices))
    else:
        first_choice = len(fields) - choice_count
        usual_columns = {"text": fields[:first_choice], "choices": fields[first_choice:]}
        inputs = _read_text_table(source, reading, usual_columns if fields else {})

    field_count = len(fields) or {"single": 1, "pair": 2}.get(facts["task"], len(inputs.texts))
    if len(inputs.texts) != field_count or len(inputs.choices) != choice_count:
        expected = ", ".join(fields) or _TASK_DESCRIPTIONS[facts["task"]]
        options = "--text and --choices" if choice_count else "--text"
        raise InputError(
            f"The model reads {expected}, and {inputs.source_name} has {len(inputs.texts)} such "
            f"columns. Name them with {options}."
        )
    return inputs


def _read_text_table(
    source: Any, reading: dict[str, Any], usual_columns: dict[str, list[str]]
) -> Inputs:
    """Read ids and texts from files or a table, preferring the columns the model was trained on.

    With an id column, rows that repeat an id and its texts count once. Without one, every row
    counts, empty ones included, and is numbered from 1. What was guessed or left out is logged.

    Args:
        source: The files or the table.
        reading: The user's reading options. Columns that they name come before the usual ones.
        usual_columns: The model's training columns under "text" and "choices", or an empty dict.
            Where the table lacks them, columns are guessed.

    Returns:
        The source's name, the items' ids, their texts by field, and the fields that are choices.
    """
    usual_names = [name for names in usual_columns.values() for name in names]
    tables, spec = read_unlabelled_tables(source, reading, usual_names)
    source_name = ", ".join(spec.paths)
    table = concatenate_tables(_with_same_text_columns(tables, spec, usual_columns), source_name)
    roles = find_text_columns(table, spec, usual_columns, is_strict=True)
    for note in dict.fromkeys(table.notes):
        log.info("%s: %s", source_name, note)
    for reason, count in (+table.dropped).items():
        log.warning("%s: %s left out: %s", source_name, f"{count:,}", reason)
    columns = {name: table[name] for name in roles.text + roles.choices}
    if roles.id:
        codes = np.column_stack([column.codes for column in (table[roles.id], *columns.values())])
        rows = np.sort(np.unique(codes, axis=0, return_index=True)[1])
        ids = table[roles.id].cells(rows)
    else:
        if len(table.columns) > len(columns):
            log.info("%s: Rows are numbered from 1. Name a column of ids with --id.", source_name)
        rows = _rows_with_gaps(tables)
        ids = [str(number + 1) for number in range(len(rows))]
    empty_cell = Column.from_texts([""])  # It is stacked last, so that row -1 selects it.
    texts = {
        name: stack_columns([column, empty_cell]).cells(rows) for name, column in columns.items()
    }
    return Inputs(source_name, ids, texts, roles.choices)


def _with_same_text_columns(
    tables: list[Table], spec: DataSource, usual_columns: dict[str, list[str]]
) -> list[Table]:
    """Name all files' text columns as the first file's, so that no file's texts are taken as blank.

    Args:
        tables: The files' rows, which are not changed.
        spec: The user's reading options.
        usual_columns: The model's training columns under "text" and "choices", or an empty dict.

    Returns:
        The tables in order. One that lacks the first one's text columns has its own renamed.

    Raises:
        InputError: If such a table has no texts, or another number of text columns.
    """

    def text_columns(table: Table) -> list[str]:
        """Name one table's columns of texts and of choices."""
        roles = find_text_columns(table.copy(), spec, usual_columns, is_strict=True)
        return roles.text + roles.choices

    if len({frozenset(table.columns) for table in tables}) == 1:
        return tables
    first_names = text_columns(tables[0])
    renamed = []
    for table in tables:
        if not all(name in table.columns for name in first_names):
            names = text_columns(table)
            if len(names) != len(first_names):
                raise InputError(
                    f"{table.origin} and {tables[0].origin} have different numbers of text "
                    "columns. Give both the same header."
                )
            others = {name: column for name, column in table.columns.items() if name not in names}
            texts = {new: table[old] for old, new in zip(names, first_names, strict=True)}
            table = replace(table, columns=others | texts)
        renamed.append(table)
    return renamed


def _rows_with_gaps(tables: list[Table]) -> np.ndarray:
    """Put the empty lines back among some tables' rows, so that predictions line up with a sheet.

    Only a CSV file or a worksheet keeps empty lines, and not one that is double-spaced
    throughout. Those after a table's last row are dropped.

    Args:
        tables: The tables as they were read, which know their rows' line numbers.

    Returns:
        For each line, its row's position in the tables laid end to end, or -1 for an empty line.
    """
    steps = []
    for table in tables:
        line_steps = np.diff(table.row_numbers, prepend=table.header_row or 0)
        # A file with an empty line after every row is only double-spaced.
        between_rows = line_steps if table.header_row else line_steps[1:]
        keeps_gaps = table.header_row is not None and 1 in between_rows
        steps.append(line_steps if keeps_gaps else np.ones_like(line_steps))
    positions = np.cumsum(np.concatenate(steps)) - 1
    rows = np.full(positions[-1] + 1, -1)
    rows[positions] = np.arange(len(positions))
    return rows
