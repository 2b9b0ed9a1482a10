"""`predict` applies a saved model to any table of texts."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from budgetsweep import folders
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import keep_text_ends
from budgetsweep.errors import InputError
from budgetsweep.models.records import (
    confidence_for_accuracy,
    read_record,
    without_flooding_thresholds,
)
from budgetsweep.progress import Progress
from budgetsweep.readers.pools import find_text_columns
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, concatenate_tables, stack_columns
from budgetsweep.readers.unlabelled import read_unlabelled_tables
from budgetsweep.scoring.abstention import answer_confidence
from budgetsweep.spreadsheet import write_table

log = logging.getLogger(__name__)

UNSURE_COLUMN = "unsure"
_LABEL_COLUMNS = ("id", "label", "flagged", "source", "human_labels", UNSURE_COLUMN)
_CHUNK_ROWS = 2_048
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


def predict(
    model: str | os.PathLike[str],
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    accuracy: float | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Give each text a label and a probability per class, with a saved model.

    Args:
        model: A folder that `export` wrote.
        data: A file or a table of texts. It needs no labels.
        output: A file to write the result to as well, which must not exist yet.
        accuracy: How often the rows that are not marked `unsure` should be right, such as 0.9.
        **reading: Reading options, such as `text` for the column of texts.

    Returns:
        A row per item, with `id`, `label` and a column `p_<class>` for each class. Without ids,
        rows are numbered from 1. In a multi-label task, `label` joins the tags that reach their
        thresholds with "; ". If the model was exported with a threshold for one class in focus,
        `flagged` says whether an item reaches it. With `accuracy`, `unsure` and the texts follow.
        An item without any text has only its id.

    Raises:
        InputError: If the folder holds no model, the data lacks the columns that it reads, the
            model cannot promise that accuracy, or `output` exists or cannot be written.

    Example:
        >>> import budgetsweep as bs
        >>> _ = bs.advise("pilot.csv", 100, model="encoder", output="job")
        >>> _ = bs.Campaign("job").export("model")
        >>> texts = pd.DataFrame({"text": ["nurse writing writing writing writing park garden"]})
        >>> table = bs.predict("model", texts)
        >>> list(table.columns), table.label[0]
        (['id', 'label', 'p_bike', 'p_broom', 'p_pen'], 'pen')
    """
    table = pd.concat(predict_in_chunks(model, data, reading, accuracy), ignore_index=True)
    if output is not None:
        save_chunks(iter([table]), Path(output))
    return table


def save_chunks(chunks: Iterator[pd.DataFrame], output: Path) -> None:
    """Write tables one after another to a new file, which appears only once it is complete.

    Args:
        chunks: Tables with the same columns.
        output: The file. Its suffix selects the format.

    Raises:
        InputError: If the file exists, or cannot be written.
    """
    with folders.write_new_file(output) as partial:
        write_table(chunks, partial, output.suffix)


def predict_in_chunks(
    model: str | os.PathLike[str], data: Any, reading: dict[str, Any], accuracy: float | None = None
) -> Iterator[pd.DataFrame]:
    """Predict 2,048 items at a time with a progress bar, so that the result need not fit in memory.

    Args:
        model: A folder that `export` wrote.
        data: A file or a table of texts.
        reading: Reading options, such as `text` for the column of texts.
        accuracy: How often the rows that are not marked `unsure` should be right, or None.

    Yields:
        Consecutive parts of the table that `predict` returns, with `id`, `label` and a column of
        probabilities for each class.

    Raises:
        InputError: If the folder holds no usable model, or the data lacks its columns.
    """
    from budgetsweep.learners.engine.predictor import Predictor  # torch is slow to import.

    show_progress_messages()
    record = read_record(Path(model))
    facts = without_flooding_thresholds(record)
    classes = tuple(facts["classes"])
    least_confidence = None if accuracy is None else confidence_for_accuracy(record, accuracy)
    _, ids, texts, choices = read_inputs(data, facts, reading)
    predictor = Predictor(Path(model), bool(choices))
    if read_record(Path(model)) != record:
        raise InputError(f"{model} was exported anew while it was loaded. Run this again.")
    with Progress("Predicting", len(ids), "items") as progress:
        progress.begin(0)
        for start in range(0, len(ids), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            columns = {name: tuple(column[rows]) for name, column in texts.items()}
            size = len(ids[rows])
            # The user's ids may repeat, which those of a dataset must not.
            row_numbers = tuple(map(str, range(size)))
            no_labels = np.zeros((size, len(classes)), dtype=int)
            chunk = Annotations.from_counts(
                "texts", row_numbers, columns, classes, no_labels, choices=tuple(choices)
            )
            chunk = keep_text_ends(chunk, None)  # The model's tokenizer cuts out any middle.
            probabilities = predictor.probabilities(chunk, progress.advance)
            table = prediction_table(probabilities, facts)
            if least_confidence is not None:
                by_tag = facts.get("thresholds")
                thresholds = np.array([by_tag[name] for name in classes]) if by_tag else None
                is_unsure = answer_confidence(probabilities, thresholds) < least_confidence
                table[UNSURE_COLUMN] = pd.array(is_unsure, dtype="boolean")
                # `label --texts` needs them, under the names that the model was trained with.
                names = text_column_names(facts["fields"])
                table[names] = np.array(list(columns.values()), dtype=object).T
            has_no_text = [not any(row) for row in zip(*chunk.texts.values(), strict=True)]
            table[has_no_text] = None
            table.insert(0, "id", ids[rows])
            yield table


def text_column_names(fields: Iterable[str]) -> list[str]:
    """Name the columns that hold items' texts, in a table that also has their labels.

    Args:
        fields: The names of the text fields.

    Returns:
        The same names, with "_text" after any that such a table needs for something else.
    """
    return [
        f"{name}_text" if name in _LABEL_COLUMNS or name.startswith("p_") else name
        for name in fields
    ]


def prediction_table(probabilities: np.ndarray, facts: dict[str, Any]) -> pd.DataFrame:
    """Turn a model's probabilities into the table that the user gets, without its ids.

    Args:
        probabilities: Items × classes, or items × tags.
        facts: The model's budgetsweep.json, for its classes and thresholds.

    Returns:
        A row per item, with `label` and a `p_<class>` for each class, rounded to six decimals. If
        the model has a threshold for one class in focus, `flagged` says whether that is reached.
    """
    classes = tuple(facts["classes"])
    columns = [f"p_{name}" for name in classes]
    table = pd.DataFrame(probabilities.astype(float).round(6), columns=columns)
    table.insert(0, "label", _predicted_labels(probabilities, classes, facts.get("thresholds")))
    if "threshold" in facts:
        flagged = probabilities[:, classes.index(facts["focus"])] >= facts["threshold"]
        table["flagged"] = pd.array(flagged, dtype="boolean")
    return table


def _predicted_labels(
    probabilities: np.ndarray, classes: tuple[str, ...], thresholds: dict[str, float] | None
) -> list[str]:
    """Name each item's likeliest class, or in a multi-label task the tags that apply to it.

    Args:
        probabilities: Items × classes, or items × tags.
        classes: The names of those columns.
        thresholds: The least probability at which each tag applies, or None if there are no tags.

    Returns:
        A string for each item. Tags are joined with "; ", and an item without any gets "".
    """
    names = np.array(classes, dtype=object)
    if thresholds:
        ticks = probabilities >= [thresholds[name] for name in classes]
        return ["; ".join(names[is_ticked]) for is_ticked in ticks]
    return names[probabilities.argmax(axis=1)].tolist()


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
