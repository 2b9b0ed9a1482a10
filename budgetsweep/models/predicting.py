"""`predict`: a saved model's answers for any table of texts."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep import folders
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.models.exporting import RECORD_FILE
from budgetsweep.progress import Progress
from budgetsweep.readers.pools import find_text_columns
from budgetsweep.readers.reading import read_tables
from budgetsweep.readers.table import Column, Table, concatenate_tables, stack_columns
from budgetsweep.spreadsheet import write_table

_PART_ROWS = 2_048
_READS = {"single": "one text", "pair": "two texts", "choice": "a text and its choices"}


def predict(
    model: str | os.PathLike[str],
    data: Any,
    output: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """`id`, `label` and `p_<class>` for each item, from a folder that `export` wrote.

    `data` is a table of texts, read as a pool is. Without ids, rows are numbered from 1. With
    a focus class, `flagged` says whether an item reaches its threshold.
    """
    table = pd.concat(predict_in_chunks(model, data, reading), ignore_index=True)
    if output is not None:
        save_chunks(iter([table]), Path(output))
    return table


def save_chunks(parts: Iterator[pd.DataFrame], output: Path) -> None:
    with folders.write_new_file(output) as partial:
        write_table(parts, partial, output.suffix)


def predict_in_chunks(
    model: str | os.PathLike[str], data: Any, reading: dict[str, Any]
) -> Iterator[pd.DataFrame]:
    from budgetsweep.learners.engine.predictor import Predictor

    show_progress_messages()
    try:
        facts = json.loads(Path(model, RECORD_FILE).read_bytes())
    except (OSError, ValueError):
        raise InputError(
            f"{model} {'is no model' if Path(model).exists() else 'does not exist'}. Save a model "
            "with `budgetsweep export … -o FOLDER`."
        ) from None
    classes = tuple(facts["classes"])
    ids, texts, choices = _items(data, facts, reading)
    predictor = Predictor(Path(model), bool(choices))
    with Progress("Predicting", len(ids), "items") as progress:
        progress.begin(0)
        for start in range(0, len(ids), _PART_ROWS):
            own = slice(start, start + _PART_ROWS)
            columns = {name: tuple(column[own]) for name, column in texts.items()}
            size = len(ids[own])
            counts, numbers = (
                np.zeros((size, len(classes)), dtype=int),
                tuple(map(str, range(size))),
            )
            part = Annotations.from_counts(
                "texts", numbers, columns, classes, counts, choices=tuple(choices)
            )
            chances = predictor.probabilities(part, progress.advance)
            table = pd.DataFrame(
                chances.astype(float).round(6), columns=[f"p_{name}" for name in classes]
            )
            table.insert(0, "label", _labels(chances, classes, facts.get("thresholds")))
            if "threshold" in facts:
                flagged = chances[:, classes.index(facts["focus"])] >= facts["threshold"]
                table["flagged"] = pd.array(flagged, dtype="boolean")
            table[[not any(row) for row in zip(*columns.values(), strict=True)]] = None
            table.insert(0, "id", ids[own])
            yield table


def _labels(
    chances: np.ndarray, classes: tuple[str, ...], thresholds: dict[str, float] | None
) -> list[str]:
    names = np.array(classes, dtype=object)
    if thresholds:
        return ["; ".join(names[own]) for own in chances >= [thresholds[name] for name in classes]]
    return names[chances.argmax(axis=1)].tolist()


def _items(
    source: Any, facts: dict[str, Any], reading: dict[str, Any]
) -> tuple[list[str], dict[str, list[str]], list[str]]:
    """Their ids, their columns of texts, and which of those are choices."""
    options = len(facts["classes"]) * (facts["task"] == "choice")
    # The first exports did not name their columns, which are then found as a pilot's are.
    names = list(facts.get("fields", ()))
    usual = {"text": names[: len(names) - options], "choices": names[len(names) - options :]}
    if isinstance(source, Annotations):
        name, ids, choices = source.name, list(source.ids), list(source.choices)
        texts = {own: list(source.texts[own]) for own in (*source.fields, *choices)}
    else:
        tables, spec = read_tables(source, reading)
        table = concatenate_tables(tables, name := ", ".join(spec.paths))
        roles = find_text_columns(table, spec, usual if names else {}, is_strict=True)
        columns, choices = {own: table[own] for own in roles.text + roles.choices}, roles.choices
        if roles.id:
            codes = np.column_stack([own.codes for own in (table[roles.id], *columns.values())])
            rows = np.sort(np.unique(codes, axis=0, return_index=True)[1])
            ids = table[roles.id].cells(rows)
        else:
            rows = _with_empty_rows(tables)
            ids = [str(number + 1) for number in range(len(rows))]
        gap = Column.from_texts([""])
        texts = {own: stack_columns([column, gap]).cells(rows) for own, column in columns.items()}
    wanted = len(names) or {"single": 1, "pair": 2}.get(facts["task"], len(texts))
    if (len(texts), len(choices)) != (wanted, options):
        reads = ", ".join(names) or _READS[facts["task"]]
        raise InputError(
            f"The model reads {reads}, and {name} has {len(texts)} such columns. Name them with "
            f"--text{' and --choices' * bool(options)}."
        )
    return ids, texts, choices


def _with_empty_rows(tables: list[Table]) -> np.ndarray:
    """The rows of all tables, and -1 for each empty one, so that answers line up with a sheet."""
    steps = []
    for table in tables:
        own = np.diff(table.row_numbers, prepend=table.header_row or 0)
        # A file with an empty line after every row is only double-spaced.
        steps.append(own if table.header_row is not None and 1 in own else np.ones_like(own))
    places = np.cumsum(np.concatenate(steps)) - 1
    rows = np.full(places[-1] + 1, -1)
    rows[places] = np.arange(len(places))
    return rows
