"""Zooniverse's classifications."""

from collections.abc import Iterator
from typing import Any

from budgetsweep.data.spelling import fold
from budgetsweep.readers.files.records import flatten
from budgetsweep.readers.layouts.tools._export import Export, Response, from_responses, parsed
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table


def recognises(table: Table) -> bool:
    return table.has_columns("classification_id", "annotations", "subject_data")


def read(table: Table, spec: DataSource) -> Export:
    subjects = parsed(table, table.require_column("subject_data", "layout"))
    subjects = [own if isinstance(own, dict) and own else {"": {}} for own in subjects]
    table.columns["subject"] = Column.from_cells([";".join(own) for own in subjects])
    fields = [next(iter(own.values())) for own in subjects]
    table.columns.update(flatten("subject_data", fields, table.origin))
    shown = [
        n
        for n in table.columns_starting_with("subject_data.")
        if not n.startswith("subject_data.retired")
    ]
    return from_responses(
        table, _responses(table), table.find_column("subject_ids") or "subject", shown
    )


def _responses(table: Table) -> Iterator[Response]:
    who, gold, workflow = map(table.find_column, ("user_name", "gold_standard", "workflow_id"))
    several = workflow and len(table[workflow].filled_values) > 1  # each has a T0 of its own
    for row, tasks in enumerate(parsed(table, table.require_column("annotations", "layout"))):
        prefix = f"{table[workflow][row]}:" if workflow and several else ""
        answers = {prefix + name: value for name, value in _answers(tasks)}
        is_gold = gold and fold(table[gold][row]) == "true"
        yield Response(row, who and table[who][row], answers, "gold answer" if is_gold else "")


def _answers(tasks: list[Any]) -> Iterator[tuple[str, Any]]:
    for task in tasks:
        value = task.get("value")
        inner = value[0] if isinstance(value, list) and value and isinstance(value[0], dict) else {}
        if "task" in inner:  # a combo
            yield from _answers(value)
        else:
            is_dropdown = "select_label" in inner
            yield task["task"], [one.get("label") for one in value] if is_dropdown else value
