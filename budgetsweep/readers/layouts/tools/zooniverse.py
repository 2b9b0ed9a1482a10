"""This adapter reads Zooniverse's classifications, in which an item is called a subject."""

from collections.abc import Iterator
from typing import Any

from budgetsweep.data.spelling import fold
from budgetsweep.readers.files.records import flatten
from budgetsweep.readers.layouts.tools._export import (
    Export,
    Response,
    export_from_responses,
    parse_nested_cells,
)
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table


def recognises(table: Table) -> bool:
    """Tell whether a table holds Zooniverse's classifications.

    Args:
        table: A file's rows.

    Returns:
        Whether it has `classification_id`, `annotations` and `subject_data`.
    """
    return table.has_columns("classification_id", "annotations", "subject_data")


def read(table: Table, spec: DataSource) -> Export:
    """Read Zooniverse's classifications, each of which is one volunteer's answers about one item.

    Args:
        table: A row per classification. It gains columns for the id and the fields of the item,
            which Zooniverse calls a subject.
        spec: The reading options, of which this adapter needs none.

    Returns:
        The classifications, with a column of answers for each task, which is Zooniverse's word for
        a question. Gold-standard ones are left out, and counted in `dropped`.

    Raises:
        InputError: If `subject_data` or `annotations` is missing, or the annotations are malformed.
    """
    # A cell maps each subject's id to its fields.
    subject_cells = parse_nested_cells(table, table.require_column("subject_data", "layout"))
    subjects = [cell if isinstance(cell, dict) and cell else {"": {}} for cell in subject_cells]
    table.columns["subject"] = Column.from_cells([";".join(subject) for subject in subjects])
    fields = [next(iter(subject.values())) for subject in subjects]
    table.columns.update(flatten("subject_data", fields, table.origin))
    shown_columns = [
        name
        for name in table.columns_starting_with("subject_data.")
        if not name.startswith("subject_data.retired")
    ]
    id_column = table.find_column("subject_ids") or "subject"
    return export_from_responses(table, _extract_responses(table), id_column, shown_columns)


def _extract_responses(table: Table) -> Iterator[Response]:
    """Read one volunteer's answers from each row of Zooniverse's classifications.

    Yields:
        A `Response` for each row, with the answers under their tasks' names, such as "T0". Every
        workflow has a T0, so with several workflows a name is "WORKFLOW_ID:T0". A gold-standard row
        has a `drop_reason`.

    Raises:
        InputError: If the table has no column `annotations`.
    """
    annotator_column = table.find_column("user_name")
    gold_column = table.find_column("gold_standard")
    workflow_column = table.find_column("workflow_id")
    annotations_column = table.require_column("annotations", "layout")
    for row, tasks in enumerate(parse_nested_cells(table, annotations_column)):
        prefix = ""
        if workflow_column and len(table[workflow_column].filled_values) > 1:
            prefix = f"{table[workflow_column][row]}:"
        answers = {prefix + task: answer for task, answer in _task_answers(tasks)}
        annotator = table[annotator_column][row] if annotator_column else None
        is_gold = gold_column and fold(table[gold_column][row]) == "true"
        yield Response(row, annotator, answers, "gold answer" if is_gold else "")


def _task_answers(tasks: list[Any]) -> Iterator[tuple[str, Any]]:
    """List the answers in one Zooniverse classification.

    Args:
        tasks: Its annotations, each a mapping with the question's name under `task`, and a `value`.

    Yields:
        Pairs of a name and an answer. A combo task gives those of the tasks within it, a dropdown
        gives the list of its selected labels, and any other task its value as it is.
    """
    for task in tasks:
        value = task.get("value")
        is_list_of_objects = isinstance(value, list) and value and isinstance(value[0], dict)
        if is_list_of_objects and "task" in value[0]:
            yield from _task_answers(value)
        elif is_list_of_objects and "select_label" in value[0]:
            yield task["task"], [selection.get("label") for selection in value]
        else:
            yield task["task"], value
