"""This module defines the `Export` that every adapter returns, and the steps that they share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, did_you_mean, option_name
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.names import is_bookkeeping, leaf_name
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, cell_to_text, count_distinct, format_names


@dataclass(frozen=True)
class Export:
    """A labelling tool's export, reshaped to a row per annotation and a column per question.

    Attributes:
        table: The annotations that count.
        id: The column of the items' ids, or None if items are known by their texts.
        annotator: The column that says who answered, or None.
        questions: The columns of answers. A cell is a label, or a list of those that were chosen.
        shown_columns: The columns that annotators saw, among which the text is.
        tag: The column that says which tag a yes or a no is about, or None.
    """

    table: Table
    id: str | None
    annotator: str | None
    questions: list[str]
    shown_columns: list[str]
    tag: str | None = None

    def choose_question(self, spec: DataSource) -> str:
        """Choose the question whose answers are the labels.

        A question is a column of answers in the tool's export. Unless the options name one, the
        answered questions are narrowed to those that are no times or notes, are no free text, and
        hold some of the classes. A test that none passes is skipped.

        Args:
            spec: The reading options. `label` names the question, and `classes` help to guess it.

        Returns:
            The name of the question's column.

        Raises:
            InputError: If no question fits, or several do.
        """
        if spec.label:
            candidates = self._named_questions(spec.label)
        else:
            candidates = self._likely_questions(spec.classes)
        if len(candidates) != 1:
            offered = self.questions if spec.label else candidates
            raise Doubt(
                f"{self.table.origin}: the answers are "
                f"{format_names(offered, 30) or 'all empty or missing'}."
                f"{did_you_mean(''.join(spec.label), offered)}",
                *({"label": [question]} for question in offered),
                advice=f"{option_name('label')} names the one that holds the labels.",
            )
        return candidates[0]

    def _named_questions(self, names: list[str]) -> list[str]:
        """Find the columns of answers, the questions, that the user's `label` option names.

        A question may be named in full, or by one of the nested columns that it came from. Failing
        that, it may be named without the tool's prefix, as "tone" for "OUTPUT:tone" or
        "Answer.tone". Failing that too, any column of the table may be named.

        Args:
            names: The option's values, in any case.

        Returns:
            The names of the columns that fit, which may be none.
        """
        keys = [fold(name) for name in names]
        by_full_name = [
            question
            for question in self.questions
            if any(f"{key}.".startswith(f"{fold(question)}.") for key in keys)
        ]
        if by_full_name:
            return by_full_name
        by_short_name = [
            question
            for question in self.questions
            if fold(question.partition(":")[2] or leaf_name(question)) in keys
        ]
        if by_short_name:
            return by_short_name
        return [column for column in map(self.table.find_column, names) if column]

    def _likely_questions(self, classes: list[str]) -> list[str]:
        """Narrow the columns of answers, the questions, to those that look most like labels.

        Of those that anyone answered, it keeps in turn the ones that are not named like times or
        notes, that are no free text, and that hold any of `classes`. A test that none passes is
        skipped.

        Args:
            classes: The classes that the user named, which may be none.

        Returns:
            The columns' names. The list is empty only if no question has an answer.
        """
        table = self.table
        class_keys = set(map(cells.label_key, classes))
        preferences: list[Callable[[str], object]] = [
            lambda question: not is_bookkeeping(question),
            lambda question: not _is_free_text(table[question]),
            lambda question: class_keys & cells.vocabulary(table[question]),
        ]
        candidates = [name for name in self.questions if set(table[name].filled_values) - {"[]"}]
        for is_preferred in preferences:
            if preferred := list(filter(is_preferred, candidates)):
                candidates = preferred
        return candidates


@dataclass(frozen=True)
class Response:
    """One person's answers about one item, taken out of a tool's nested records.

    Attributes:
        row: The position of the table's row that holds the item.
        annotator: The person's id or name, as the tool gives it.
        answers: The label, or the list of labels, that was chosen for each question.
        drop_reason: Why the response does not count, such as "draft", or "" if it counts.
    """

    row: int
    annotator: Any
    answers: dict[str, Any] = field(default_factory=dict)
    drop_reason: str = ""


def export_from_responses(
    table: Table, responses: Iterable[Response], id_column: str | None, shown_columns: list[str]
) -> Export:
    """Build the export of a tool that nests its answers inside each row.

    Args:
        table: The tool's rows. Its `dropped` is changed, to count the rows without a response and
            the responses that do not count.
        responses: Each person's answers about one row. Those with a `drop_reason` do not count. It
            may be a generator that fails on malformed records.
        id_column: The column of the items' ids, or None.
        shown_columns: The columns that annotators saw.

    Returns:
        An export with a new table, which has a row for each response that counts. It has the item's
        columns, one for each question, and the person under "answered by".

    Raises:
        InputError: If the records are not as the tool writes them.
    """
    try:
        responses = list(responses)
    except (AttributeError, TypeError, KeyError, ValueError):
        raise InputError(
            f"{table.origin} starts like a labelling tool's export, but its answers are not as "
            f"that tool writes them. Export it again, or set {option_name('layout')}."
        ) from None
    table.dropped["no label"] += len(table) - len({response.row for response in responses})
    table.dropped.update(response.drop_reason for response in responses if response.drop_reason)
    valid = [response for response in responses if not response.drop_reason]
    questions = list(dict.fromkeys(name for response in valid for name in response.answers))
    table = table.take(np.array([response.row for response in valid], dtype=np.int64))
    for name in questions:
        table.columns[name] = Column.from_cells([response.answers.get(name) for response in valid])
    table.columns["answered by"] = Column.from_cells([response.annotator for response in valid])
    shown_columns = [name for name in shown_columns if name not in questions]
    return Export(table, id_column, "answered by", questions, shown_columns)


def parse_nested_cells(table: Table, name: str | None) -> list[Any]:
    """Parse a column whose cells hold lists or mappings.

    Args:
        table: The tool's rows.
        name: The column, or None for one that the table lacks.

    Returns:
        A list or a dictionary for each row. A blank cell or a missing column gives an empty list.
    """
    if not name:
        return [[]] * len(table)
    return [cells.parse_collection(cell, None) for cell in table[name].cells()]


def split_choices(table: Table, names: list[str], separator: str) -> None:
    """Turn cells in which a tool has joined several choices into JSON lists, in place.

    Args:
        table: The tool's rows.
        names: The columns of answers. Those that hold lists already, or free text, are left alone.
            So is a cell with just one choice, or with an empty one.
        separator: What the tool puts between choices.
    """

    def to_list(cell: str) -> str:
        """Split a cell at `separator`, and return its choices as the text of a JSON list.

        A cell with just one choice, or with an empty one, is returned as it is.
        """
        choices = cell.split(separator)
        return cell_to_text(choices) if len(choices) > 1 and all(choices) else cell

    for name in names:
        if not cells.is_structured(table[name]) and not _is_free_text(table[name]):
            table.columns[name] = table[name].map(to_list)


def drop_rows_with_status(table: Table, name: str, statuses: Sequence[str]) -> Table:
    """Leave out the work that a status column marks as withdrawn.

    Args:
        table: The tool's rows. Its `dropped` is changed, to count the rows under each status.
        name: The status column, which the table need not have.
        statuses: The statuses to leave out, in lower case. Cells match in any case.

    Returns:
        A table of the other rows, or `table` itself if none is left out.
    """
    if column := table.find_column(name):
        for status in statuses:
            table = table.drop_rows(table[column].map(fold).mask_where(status.__eq__), status)
    return table


def columns_varying_within_items(table: Table, columns: Iterable[str], id_column: str) -> list[str]:
    """Tell answers from uploaded fields, by the fact that only answers differ within an item.

    Args:
        table: A row per annotation.
        columns: The columns that could be either.
        id_column: The column of the items' ids.

    Returns:
        The names of those that have several values for some item, and are neither free text nor
        named like times, notes and other bookkeeping. There may be none.
    """
    return [
        name
        for name in _possible_answer_columns(table, columns)
        if count_distinct(table, [id_column, name]) > count_distinct(table, [id_column])
    ]


def guess_answer_columns(table: Table, columns: list[str], id_column: str) -> list[str]:
    """Guess which columns hold answers, where a tool does not set them apart from uploaded fields.

    Args:
        table: A row per annotation.
        columns: The columns that could be either.
        id_column: The column of the items' ids.

    Returns:
        The names of those that have several values for some item or, if none has, of those with few
        enough values to be labels. Free text, and columns named like times or notes, are never
        among them.
    """
    if varying := columns_varying_within_items(table, columns, id_column):
        return varying
    candidates = _possible_answer_columns(table, columns)
    return [name for name in candidates if cells.is_categorical(table[name])]


def merge_checkboxes(is_ticked_by_option: dict[str, np.ndarray]) -> Column:
    """Merge a column for each checkbox into one column of answers.

    Args:
        is_ticked_by_option: For each option, a mask of the rows on which it is ticked.

    Returns:
        A column that holds each row's ticked options as a JSON list.
    """
    options = list(is_ticked_by_option)
    ticks = np.column_stack(list(is_ticked_by_option.values()))
    return Column.from_cells(
        [option for option, is_ticked in zip(options, row, strict=True) if is_ticked]
        for row in ticks
    )


def _possible_answer_columns(table: Table, columns: Iterable[str]) -> list[str]:
    """Select the columns that could hold labels.

    Args:
        table: A tool's rows.
        columns: The names of the columns to consider.

    Returns:
        Those that are neither free text nor named like times, notes and other bookkeeping, in
        order.
    """
    return [name for name in columns if not is_bookkeeping(name) and not _is_free_text(table[name])]


def _is_free_text(column: Column) -> bool:
    """Tell whether a column holds sentences, and too many different ones to be fixed options.

    Most of its distinct values must be sentences, and they must number over 20, or over a quarter
    of its filled cells.
    """
    if not cells.is_prose(column):
        return False
    filled_rows = (~column.is_blank()).sum()
    return len(column.filled_values) > min(filled_rows / 4, 20)
