"""This module defines `RawLabels`, the form that every layout is brought to."""

import re
from dataclasses import dataclass

import numpy as np

from budgetsweep.readers.layouts import cells, refusals
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table

_FREE_TEXT_VALUES = 5_000
"""A column with more distinct values than this holds free text, and not labels."""


@dataclass(frozen=True)
class RawLabels:
    """Parallel arrays with an entry for each label given, still spelt as in the file.

    Attributes:
        row: The table row that each label came from.
        label: Each label's text, which is empty where the cell was.
        annotator: Who gave each label, or None if the file does not say.
        count: How many people gave each label, or None for one each.
        declared_classes: The classes that the file itself lists, in its order, whether or not
            anyone chose them.
        are_tag_sets: Whether each label is a JSON list of ticked tags.
        rows_are_ticks: Whether each row was one tick, so that an answer without any had no row.
    """

    row: np.ndarray
    label: Column
    annotator: Column | None = None
    count: np.ndarray | None = None
    declared_classes: tuple[str, ...] = ()
    are_tag_sets: bool = False
    rows_are_ticks: bool = False


def check_one_class_each(table: Table, label: Column, row: np.ndarray, spec: DataSource) -> None:
    """Refuse labels that hold several classes, such as `joy|anger` beside `joy` and `anger`.

    Numbers always pass, and nothing is checked if there are over 5,000 distinct labels.

    Args:
        table: The table, which gives the place in a message.
        label: The labels.
        row: The table row of each label.
        spec: The reading options. A label that `classes` or `label_map` names is accepted.

    Raises:
        InputError: If a label is a bracketed list of several, is nested, or has a separator between
            parts that are all labels too.
    """
    if len(label.filled_values) > _FREE_TEXT_VALUES:
        return  # Free text is refused later, with a better message.
    vocabulary = cells.vocabulary(label)
    accepted = {cells.label_key(name) for name in (*spec.classes, *spec.label_map)}
    for value in label.filled_values:
        if cells.label_key(value) in accepted or cells.parse_number(value) is not None:
            continue
        if re.search(r"[,;|#\n]|^[\[{]", value):
            place = table.describe_row(row[label.first_row_with(value)])
            _check_not_joined(value, vocabulary, place)


def _check_not_joined(value: str, vocabulary: set[str], place: str) -> None:
    """Check that one label is a single class, and not several or a nested object.

    Args:
        value: The label as it is spelt.
        vocabulary: All labels of its column, normalised by `label_key`.
        place: The file and row, for the message.

    Raises:
        InputError: If it is an object or holds a list or one, is a bracketed list of several, or
            splits at a comma, `;`, `|`, `#` or a line break into parts that are all in
            `vocabulary`. An object with `choices` is judged by those.
    """
    for separator in ",;|#\n":
        entries = cells.parse_collection(value, separator)
        if isinstance(entries, dict):
            entries = entries.get("choices", [entries])
        if any(isinstance(entry, list | dict) for entry in entries):
            raise refusals.nested_label_error(place, value)
        if len(entries) > 1 and (
            value[0] in "[{" or all(cells.label_key(str(entry)) in vocabulary for entry in entries)
        ):
            raise refusals.multi_label_error(place, f'"{value:.60}" is several labels in one cell')
