"""Potato's annotated instances. A box's cell holds its key, its name or true when it is ticked."""

import re
from collections.abc import Iterator

from budgetsweep.data.spelling import fold
from budgetsweep.readers.layouts.tools._export import Export, Response, from_responses, parsed
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

_BOX = re.compile(r"(?!span_annotation)(.+?):::(.+)|label_annotations\.(.+?)\.(.+)")
_BOX_IN_VERSION_2 = re.compile(r"(.+?)\.(.+)")


def recognises(table: Table) -> bool:
    return bool(
        _boxes(table) or table.columns_starting_with("label_annotations.")
    ) or table.has_columns("instance_id", "user_id", "labels", "spans", "links")


def read(table: Table, spec: DataSource) -> Export:
    item = table.find_column("instance_id") or table.require_column("id", "id")
    table = table.drop_rows(
        table[item].mask_where(lambda name: name.endswith(".html")), "survey page"
    )
    table = table.drop_rows(
        table[item].mask_where(lambda name: "_testing" in name), "attention check"
    )
    return from_responses(table, _responses(table), item, table.columns_starting_with("displayed"))


def _boxes(table: Table) -> dict[str, list[str]]:
    """Column → its question and option."""
    names = list(table.columns)
    is_version_2 = names[:2] == ["instance_id", "user_id"] and all("." in n for n in names[2:])
    matches = map((_BOX_IN_VERSION_2 if is_version_2 else _BOX).fullmatch, names)
    return {match[0]: list(filter(None, match.groups())) for match in matches if match}


def _responses(table: Table) -> Iterator[Response]:
    who, boxes = table.find_column("user") or table.find_column("user_id"), _boxes(table)
    questions = [
        name for name in table.columns_starting_with("label_annotations.") if name not in boxes
    ]
    mappings = {name.partition(".")[2]: parsed(table, name) for name in questions}
    for row, nested in enumerate(parsed(table, None if boxes or mappings else "labels")):
        nested = nested or {question: own[row] for question, own in mappings.items()}
        ticked = [box for name, box in boxes.items() if fold(table[name][row]) not in ("", "false")]
        ticked += [[question, label] for question in nested for label in nested[question]]
        answers: dict[str, list[str]] = {}
        for question, label in ticked:
            if label not in ("free_response", "text_box", "bad_text"):
                answers.setdefault(question, []).append(re.sub(r"^scale_(?=\d+$)", "", label))
        yield Response(row, who and table[who][row], answers)
