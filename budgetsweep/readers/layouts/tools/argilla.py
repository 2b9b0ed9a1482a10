"""This adapter reads Argilla 1 and 2, as nested records or in the flat forms that the Hub gets."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from budgetsweep.readers.layouts.tools._export import (
    Export,
    Response,
    drop_rows_with_status,
    export_from_responses,
    parse_nested_cells,
)
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

_ANSWER_KEYS = ("value", "user_id", "status")
_PARALLEL_SUFFIXES = {
    ".responses.users": (".responses", ".responses.users", ".responses.status"),
    ".user_id": (".value", ".user_id", ".status"),
}
"""The suffixes of a question's columns of answers, people and statuses, in versions 2 and 1.

Each cell holds a list. The three are found by the column of people.
"""
_INTERNAL_COLUMN = re.compile(
    r"[.-]suggestion|\.responses|^(_server_id|external_id|status|metadata|vectors)"
)


class _Answer(NamedTuple):
    """One person's answer to one question about one record.

    Attributes:
        row: The record's position in the table.
        question: The question's name.
        position: The answer's place in its list, which tells people without a `user_id` apart.
        fields: Its `value`, `user_id` and `status`, as far as the export has them.
    """

    row: int
    question: str
    position: int
    fields: dict[str, Any]


def recognises(table: Table) -> bool:
    """Tell whether a table is an export of Argilla.

    Args:
        table: A file's rows.

    Returns:
        Whether it holds responses in any of the forms that Argilla writes.
    """
    return (
        _is_record_per_person(table)
        or _has_nested_responses(table)
        or bool(_parallel_list_columns(table))
        or bool(_response_list_columns(table))
    )


def read(table: Table, spec: DataSource) -> Export:
    """Read an export of Argilla.

    Args:
        table: A row per record. It may be changed, and gains a note if a nested export has no
            statuses.
        spec: The reading options, of which this adapter needs none.

    Returns:
        A row for each person and record. Where the export marks them, drafts and discarded
        responses are left out, and counted in `dropped`.

    Raises:
        InputError: If the responses are not as Argilla writes them.
    """
    if _is_record_per_person(table):
        table = drop_rows_with_status(table, "status", ["discarded", "edited"])
        text_columns = table.columns_starting_with("text")
        shown_columns = text_columns[:1] if text_columns else table.columns_starting_with("inputs.")
        return Export(table, None, "annotation_agent", ["annotation"], shown_columns)

    id_columns = [name for name in ("id", "external_id") if name in table.columns]
    id_column = next((name for name in id_columns if not table[name].is_blank().any()), None)
    shown_columns = table.columns_starting_with("fields.")
    if not shown_columns:
        shown_columns = [name for name in table.columns if not _INTERNAL_COLUMN.search(name)]
    if _has_nested_responses(table):
        sample = "".join(table["responses"].filled_values[:100])
        if "status" not in sample:
            table.notes.append(
                "Argilla's nested export does not say which responses are drafts or discarded, so "
                "all count. An export with flatten=True does."
            )
    return export_from_responses(table, _extract_responses(table), id_column, shown_columns)


def _is_record_per_person(table: Table) -> bool:
    """Tell whether a table is Argilla's oldest export, in which a row is one person's annotation.

    It is known by the columns `annotation` and `annotation_agent`.
    """
    return table.has_columns("annotation", "annotation_agent")


def _has_nested_responses(table: Table) -> bool:
    """Tell whether a table is Argilla's nested export, with all of a record's answers in one cell.

    It is known by a column `responses`, and at least one whose name starts with `fields.`.
    """
    return "responses" in table.columns and bool(table.columns_starting_with("fields."))


def _parallel_list_columns(table: Table) -> dict[str, list[str | None]]:
    """Find the questions that an Argilla export stores as parallel lists, with an entry per person.

    The columns are `Q.responses`, `Q.responses.users` and `Q.responses.status` in version 2, and
    `Q.value`, `Q.user_id` and `Q.status` in version 1. The first two must exist, and the first must
    hold lists.

    Returns:
        For each such question Q, the names of its columns of answers, people and statuses. The last
        is None if it is missing. The mapping is empty if there is no such question.
    """
    columns_of_question = {}
    for people_suffix, suffixes in _PARALLEL_SUFFIXES.items():
        for people_column in table.columns:
            if not people_column.endswith(people_suffix):
                continue
            question = people_column.removesuffix(people_suffix)
            names = [question + suffix for suffix in suffixes]
            if names[0] not in table.columns:
                continue
            if all(cell.startswith("[") for cell in table[names[0]].filled_values[:100]):
                columns_of_question[question] = [
                    name if name in table.columns else None for name in names
                ]
    return columns_of_question


def _response_list_columns(table: Table) -> list[str]:
    """Name the columns in which Argilla 1 keeps all answers to one question.

    Such a column has, among its first 20 distinct values, a list or mapping with the keys `value`,
    `user_id` and `status`. There may be none.
    """
    patterns = [re.compile(rf"""^[\[{{].*['"]{key}['"]:""") for key in _ANSWER_KEYS]
    return [
        name
        for name, column in table.columns.items()
        if any(all(key.search(cell) for key in patterns) for cell in column.filled_values[:20])
    ]


def _extract_responses(table: Table) -> Iterator[Response]:
    """Gather each person's answers to all questions about each record of an Argilla export.

    Yields:
        A `Response` for each record and person. Drafts and discarded answers come in responses of
        their own, with that status as the `drop_reason`. People without a `user_id` are told apart
        by their place in the list, and have the name "".
    """
    extract = _answers_in_nested_form if _has_nested_responses(table) else _answers_in_flat_form
    answers_by_response: dict[tuple[int, Any, str], dict[str, Any]] = {}
    for row, question, position, fields in extract(table):
        status = fields.get("status")
        drop_reason = str(status) if status in ("draft", "discarded") else ""
        person = fields.get("user_id") or position
        answers = answers_by_response.setdefault((row, person, drop_reason), {})
        answers[question] = fields.get("value")
    for (row, person, drop_reason), answers in answers_by_response.items():
        yield Response(row, person if isinstance(person, str) else "", answers, drop_reason)


def _answers_in_nested_form(table: Table) -> Iterator[_Answer]:
    """Take the single answers out of the `responses` column of an Argilla export.

    A cell maps each question to its answers, or lists each person's response.

    Yields:
        For each answer, its row's position, its question, its place in its list, and its fields,
        such as `value`, `user_id` and `status`. A listed response without answers gives one for the
        question "".
    """
    for row, responses in enumerate(parse_nested_cells(table, "responses")):
        if isinstance(responses, dict):
            for question, answers in responses.items():
                for position, fields in enumerate(answers or ()):
                    yield _Answer(row, question, position, fields)
        elif isinstance(responses, list):
            for position, response in enumerate(responses):
                # A response without answers still has a status, under which it is counted.
                values = response.get("values") or {"": {}}
                for question, fields in values.items():
                    yield _Answer(row, question, position, response | fields)


def _answers_in_flat_form(table: Table) -> Iterator[_Answer]:
    """Take the single answers out of an Argilla export that has columns for each question.

    A question has either one column of whole answers, or parallel lists of values, people and
    statuses.

    Yields:
        For each answer, its row's position, its question, its place in its list, and a mapping of
        its `value`, `user_id` and `status`, as far as the export has them.
    """
    cells_of_question = {
        name: parse_nested_cells(table, name) for name in _response_list_columns(table)
    }
    for question, names in _parallel_list_columns(table).items():
        columns = [parse_nested_cells(table, name) for name in names]
        cells_of_question[question] = [
            dict(zip(_ANSWER_KEYS, lists, strict=True)) for lists in zip(*columns, strict=True)
        ]
    for question, question_cells in cells_of_question.items():
        for row, cell in enumerate(question_cells):
            answers = _zip_lists(cell) if isinstance(cell, dict) else cell
            for position, fields in enumerate(answers):
                yield _Answer(row, question, position, fields)


def _zip_lists(lists: dict[str, Any]) -> list[dict[str, Any]]:
    """Turn a mapping of equally long lists into a list with a mapping for each position.

    A key whose list is empty or None is left out.

    Raises:
        ValueError: If the other lists differ in length.
    """
    filled = {key: values for key, values in lists.items() if values}
    return [dict(zip(filled, row, strict=True)) for row in zip(*filled.values(), strict=True)]
