"""What every adapter gives: a row per annotation, and a column per question."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, did_you_mean, option_name
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.roles import count_distinct, is_bookkeeping
from budgetsweep.readers.names import leaf_name
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, cell_to_text, format_names


@dataclass(frozen=True)
class Export:
    table: Table
    id: str | None
    annotator: str | None
    questions: list[str]
    """The columns of answers. A cell is a label, or a list of those that were chosen."""
    shown_columns: list[str]
    """The columns that annotators saw, among which the text is."""
    tag: str | None = None
    """The column that says which tag a yes or a no is about."""

    def choose_question(self, spec: DataSource) -> str:
        """The one that holds the labels."""
        table, found = self.table, self.questions
        if spec.label:
            # A question may be named by one of the columns that it came from.
            asked = [fold(name) + "." for name in spec.label]
            meant = [q for q in found if any(name.startswith(fold(q) + ".") for name in asked)]
            meant = meant or [
                q for q in found if fold(q.partition(":")[2] or leaf_name(q)) + "." in asked
            ]
            found = meant or [name for name in map(table.find_column, spec.label) if name]
        else:
            found = [q for q in found if set(table[q].filled_values) - {"[]"}]
            found = [q for q in found if not is_bookkeeping(q)] or found
            found = [q for q in found if not _is_free_text(table[q])] or found
            classes = set(map(cells.label_key, spec.classes))
            found = [q for q in found if classes & cells.vocabulary(table[q])] or found
        if len(found) != 1:
            choices = self.questions if spec.label else found
            raise InputError(
                f"{table.origin}: the answers are "
                f"{format_names(choices, 30) or 'all empty or missing'}. "
                f"Name the one that holds the labels with {option_name('label')}."
                f"{did_you_mean(''.join(spec.label), choices)}"
            )
        return found[0]


@dataclass(frozen=True)
class Response:
    """One person's answers to one row's item."""

    row: int
    who: Any
    answers: dict[str, Any] = field(default_factory=dict)
    withdrawn: str = ""
    """Why it does not count."""


def from_responses(
    table: Table, responses: Iterable[Response], item: str | None, shown: list[str]
) -> Export:
    """For a tool that nests its answers."""
    try:
        given = list(responses)
    except (AttributeError, TypeError, KeyError, ValueError):
        raise InputError(
            f"{table.origin} starts like a labelling tool's export, but its answers are not as "
            f"that tool writes them. Export it again, or set {option_name('layout')}."
        ) from None
    table.dropped["no label"] += len(table) - len({response.row for response in given})
    table.dropped.update(response.withdrawn for response in given if response.withdrawn)
    kept = [response for response in given if not response.withdrawn]
    questions = list(dict.fromkeys(name for response in kept for name in response.answers))
    table = table.take(np.array([response.row for response in kept], dtype=np.int64))
    for name in questions:
        table.columns[name] = Column.from_cells([response.answers.get(name) for response in kept])
    table.columns["answered by"] = Column.from_cells([response.who for response in kept])
    return Export(table, item, "answered by", questions, [n for n in shown if n not in questions])


def parsed(table: Table, name: str | None) -> list[Any]:
    """Per row, the list or mapping in a column."""
    return (
        [cells.parse_collection(cell, None) for cell in table[name].cells()]
        if name
        else [[]] * len(table)
    )


def split_choices(table: Table, names: list[str], mark: str) -> None:
    """For a tool that joins several choices with this mark."""
    for name in names:
        if not cells.is_structured(table[name]) and not _is_free_text(table[name]):
            parts = [cell.split(mark) for cell in table[name].values]
            joined = [
                cell_to_text(own) if all(own) and own[1:] else mark.join(own) for own in parts
            ]
            table.columns[name] = Column.from_codes(table[name].codes, joined)


def without_status(table: Table, name: str, withdrawn: Sequence[str]) -> Table:
    if column := table.find_column(name):
        for status in withdrawn:
            table = table.drop_rows(table[column].map(fold).mask_where(status.__eq__), status)
    return table


def varying(table: Table, columns: Iterable[str], item: str) -> list[str]:
    """Where answers and uploaded fields look alike: only answers differ within an item."""
    own = _could_be_answers(table, columns)
    return [
        name for name in own if count_distinct(table, [item, name]) > count_distinct(table, [item])
    ]


def answered(table: Table, columns: list[str], item: str) -> list[str]:
    return varying(table, columns, item) or [
        name for name in _could_be_answers(table, columns) if cells.is_categorical(table[name])
    ]


def _could_be_answers(table: Table, columns: Iterable[str]) -> list[str]:
    return [n for n in columns if not is_bookkeeping(n) and not _is_free_text(table[n])]


def ticked_box(boxes: dict[str, np.ndarray]) -> Column:
    """One column that lists the ticked options, from option → the rows on which it is ticked."""
    rows = np.column_stack(list(boxes.values()))
    return Column.from_cells(
        [name for name, ticked in zip(boxes, row, strict=True) if ticked] for row in rows
    )


def _is_free_text(column: Column) -> bool:
    return cells.is_prose(column) and len(column.filled_values) > min(
        (~column.is_blank()).sum() / 4, 20
    )
