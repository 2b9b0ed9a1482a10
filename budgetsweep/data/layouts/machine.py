"""A machine's column of labels, which is kept apart from the people's."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from budgetsweep.data.annotations import MachineLabels
from budgetsweep.data.layouts import cells
from budgetsweep.data.layouts.cells import label_key
from budgetsweep.data.layouts.classes import class_number
from budgetsweep.data.layouts.roles import Roles
from budgetsweep.data.source import DataSource, option
from budgetsweep.data.table import Table, listed
from budgetsweep.errors import InputError

_MACHINE_NAME = re.compile(r"(?<![a-z])(chat)?(gpt|llm|llama|gemini|mistral|qwen)(?![a-z])", re.I)


def named_like_machines(names: Iterable[str]) -> list[str]:
    return [name for name in names if _MACHINE_NAME.search(name)]


def machine_labels(
    table: Table, roles: Roles, spec: DataSource, classes: Sequence[str], item_of_row: np.ndarray
) -> MachineLabels | None:
    """`item_of_row` is -1 for a row that belongs to no item."""
    if not roles.machine:
        return None
    column = table[roles.machine]
    of_row = np.array([_class_of(value, spec, classes) for value in column.values])[column.codes]
    gaps = column.where(lambda value: not value or label_key(value) in cells.NOT_AVAILABLE)
    if (unknown := (of_row < 0) & ~gaps).any():
        row = int(unknown.argmax())
        found = f'{table.at(row)}: the machine label "{column[row]:.60}"'
        if unknown.sum() > (of_row >= 0).sum() / 4:
            raise InputError(
                f"{found} is not one of {listed(classes, 12)}, like {unknown.sum() - 1:,} more. "
                f"Map them with {option('label_map')}."
            )
        table.notes.append(f"{found} is no class. All {unknown.sum():,} such count as missing.")
    rows = np.flatnonzero((of_row >= 0) & (item_of_row >= 0))
    label = np.full(item_of_row.max() + 1, -1)
    label[item_of_row[rows]] = of_row[rows]
    if len(differing := rows[label[item_of_row[rows]] != of_row[rows]]):
        raise InputError(
            f'{table.at(differing[0])}: this item has another "{roles.machine}" in a later row. '
            "Give each item one machine label."
        )
    confidence = np.full(len(label), np.nan)
    if roles.machine_confidence:
        confidence[item_of_row[rows]] = _confidences(table, roles.machine_confidence)[rows]
    return MachineLabels(roles.machine, label, confidence)


def _class_of(value: str, spec: DataSource, classes: Sequence[str]) -> int:
    renamed = {label_key(old): new for old, new in spec.label_map.items()}
    return class_number(renamed.get(label_key(value), value) or "", spec, classes)


def _confidences(table: Table, name: str) -> np.ndarray:
    column, numbers = table[name], cells.as_numbers(table[name])
    if np.isnan(numbers).any():
        row = int(np.isnan(numbers).argmax())
        raise InputError(
            f'{table.at(row)}: the confidence "{column[row]:.60}" is not a number. Write one on '
            "any scale where higher is surer, or leave the cell empty."
        )
    return np.where(column.where(lambda value: cells.number(value) is None), np.nan, numbers)
