"""`predict`: a saved model's answers for any table of texts."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep import folders
from budgetsweep.campaign.exporting import RECORD
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.pools import find_texts
from budgetsweep.data.reading import read_tables
from budgetsweep.data.table import Column, concatenate
from budgetsweep.errors import InputError
from budgetsweep.progress import Progress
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

    `data` is a table of texts, read as a pool is. Without ids, rows are numbered from 1.
    """
    table = pd.concat(predicted_parts(model, data, reading), ignore_index=True)
    if output is not None:
        save_parts(iter([table]), Path(output))
    return table


def save_parts(parts: Iterator[pd.DataFrame], output: Path) -> None:
    with folders.new_file(output) as partial:
        write_table(parts, partial, output.suffix)


def predicted_parts(
    model: str | os.PathLike[str], data: Any, reading: dict[str, Any]
) -> Iterator[pd.DataFrame]:
    from budgetsweep.learners.engine.predictor import Predictor

    show_progress_messages()
    try:
        facts = json.loads(Path(model, RECORD).read_bytes())
    except (OSError, ValueError):
        raise InputError(
            f"{model} is no model. Save one with `budgetsweep export … -o FOLDER`."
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
            part = Annotations("texts", numbers, columns, classes, counts, tuple(choices))
            chances = predictor.chances(part, progress.advance)
            table = pd.DataFrame(
                chances.astype(float).round(6), columns=[f"p_{name}" for name in classes]
            )
            table.insert(0, "label", _labels(chances, classes, facts.get("thresholds")))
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
        table = concatenate(tables, name := ", ".join(spec.paths))
        roles = find_texts(table, spec, usual if names else {}, is_own=True)
        columns, choices = {own: table[own] for own in roles.text + roles.choices}, roles.choices
        numbers = table[roles.id] if roles.id else Column.of(range(1, len(table) + 1))
        codes = np.column_stack([column.codes for column in (numbers, *columns.values())])
        rows = np.sort(np.unique(codes, axis=0, return_index=True)[1])
        ids, texts = numbers.cells(rows), {own: columns[own].cells(rows) for own in columns}
    wanted = len(names) or {"single": 1, "pair": 2}.get(facts["task"], len(texts))
    if (len(texts), len(choices)) != (wanted, options):
        reads = ", ".join(names) or _READS[facts["task"]]
        raise InputError(
            f"The model reads {reads}, and {name} has {len(texts)} such columns. Name them with "
            f"--text{' and --choices' * bool(options)}."
        )
    return ids, texts, choices
