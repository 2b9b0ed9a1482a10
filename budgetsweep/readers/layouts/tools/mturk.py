"""Mechanical Turk's batch results."""

import re
from dataclasses import replace

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.readers.files.records import flatten
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.tools._export import Export, parsed, ticked_box, without_status
from budgetsweep.readers.names import leaf_name
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, concatenate_tables

_SLOT = re.compile(r"(answer\.(?:form\.)?[^.]*?)_?(\d+)([^.\d]*(?:\..*)?)", re.I)
_INPUT_SLOT = re.compile(r"(input\..*?)_?(\d+)(\D*)", re.I)


def recognises(table: Table) -> bool:
    return bool(
        table.columns_starting_with("answer.")
        and (table.find_column("HITId") or table.columns_starting_with("input."))
    )


def read(table: Table, spec: DataSource) -> Export:
    table = without_status(table, "AssignmentStatus", ["rejected"])
    if packed := table.find_column("Answer.taskAnswers"):
        # Crowd HTML Elements put the whole form in one cell, as a list of one object.
        forms = [f[0] if isinstance(f, list) and f else None for f in parsed(table, packed)]
        del table.columns[packed]
        table.columns.update(flatten("Answer.form", forms, table.origin))
    table = _a_row_per_item(table, spec)
    answers = table.require_columns(spec.label, "label") or table.columns_starting_with("answer.")
    boxes = [name for name in answers if _is_box(table, name)]
    if len(boxes) > 1:
        ticks = [_ticks(table, name) for name in boxes]
        question = spec.label[0] if spec.label else "Answer.*"
        table.columns[question] = ticked_box(dict(zip(_options(boxes), ticks, strict=True)))
        answers = [question, *(name for name in answers if name not in boxes)]
    return Export(
        table,
        table.find_column("HITId"),
        table.find_column("WorkerId"),
        answers,
        table.columns_starting_with("input."),
    )


def _is_box(table: Table, name: str) -> bool:
    return bool(table[name].filled_values) and cells.vocabulary(table[name]) <= {"true", "false"}


def _ticks(table: Table, name: str) -> np.ndarray:
    return table[name].mask_where(lambda value: fold(value) == "true")


def _options(boxes: list[str]) -> list[str]:
    """A box is `Answer.NAME.VALUE` or `Answer.VALUE.on`, and a value may hold dots."""
    names = [re.sub(r"(?i)^answer\.(form\.)?|\.on$", "", name) for name in boxes]
    parts = [name.partition(".") for name in names]
    if len({first for first, _, _ in parts}) == 1 and cells.parse_number(names[0]) is None:
        return [value for _, _, value in parts]
    leaves = list(map(leaf_name, names))
    return leaves if len(set(leaves)) == len(leaves) else names


def _a_row_per_item(table: Table, spec: DataSource) -> Table:
    """A HIT holds several items where numbered answers have inputs of the same numbers."""
    answers, inputs = (
        {name: match for name in table.columns if (match := pattern.fullmatch(name))}
        for pattern in (_SLOT, _INPUT_SLOT)
    )
    slots, input_slots = (sorted({int(m[2]) for m in own.values()}) for own in (answers, inputs))
    shift = input_slots[0] - slots[0] if slots and input_slots else 0  # one may count from 0
    # Answer.1.on and Answer.2.on choose between two inputs.
    is_choice = len(answers) == len(slots) and all(_is_box(table, name) for name in answers)
    if is_choice and slots:
        is_choice = np.sum([_ticks(table, name) for name in answers], axis=0).max(initial=0) <= 1
    words = [
        set().union(*(cells.vocabulary(table[n]) for n, m in answers.items() if int(m[2]) == slot))
        for slot in slots
    ]
    # Two questions about one pair of texts have answers of different kinds.
    is_pair = len(slots) == 2 and not words[0] & words[1]
    if len(slots) < 2 or is_choice or is_pair or input_slots != [n + shift for n in slots]:
        return table
    if any(table.find_column(name) in answers for name in spec.label):
        table.notes.append(f"Each HIT holds {len(slots)} items, and the options read one of them.")
        return table
    numbered, parts = answers | inputs, []
    for slot in slots:
        columns = {name: table[name] for name in table.columns if name not in numbered}
        for own, number in ((answers, slot), (inputs, slot + shift)):
            columns |= {m[1] + m[3]: table[n] for n, m in own.items() if int(m[2]) == number}
        if hit := table.find_column("HITId"):
            columns[hit] = table[hit].map(lambda name, n=slot: f"{name}-{n}")  # type: ignore[misc]
        parts.append(replace(table, columns=columns))
    table.notes.append(f"Each HIT holds {len(slots)} items, and all were read.")
    stacked = concatenate_tables(parts, table.origin)
    return replace(stacked, dropped=table.dropped, files=table.files and stacked.files)
