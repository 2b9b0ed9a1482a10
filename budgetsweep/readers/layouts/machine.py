"""A machine's column of labels, which is kept apart from the people's."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from budgetsweep.data.labels import MachineLabels
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, did_you_mean, option_name
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.cells import label_key
from budgetsweep.readers.layouts.classes import class_number
from budgetsweep.readers.layouts.roles import MissingMachineColumnError, Roles
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, format_names

_MACHINE_NAME = re.compile(
    r"(?<![a-z])((chat)?gpt|llm|llama|gemini|gemma|mi[sx]tral|qwen|claude|sonnet|deepseek|grok"
    r"|openai|ai|bot|model|machine|auto|suggest(ed|ion)|predict(ed|ion))(?![a-z])",
    re.I,
)


def named_like_machines(names: Iterable[str]) -> list[str]:
    return [name for name in names if _MACHINE_NAME.search(name)]


def machine_among(
    table: Table,
    roles: Roles,
    spec: DataSource,
    people: Sequence[str],
    who: np.ndarray,
    item: np.ndarray,
    kept: np.ndarray,
) -> np.ndarray:
    """Which labels are those of the annotator whom the options call a machine."""
    keys = list(map(fold, people))
    if spec.machine and not roles.machine and fold(spec.machine) in keys:
        return kept & (who == keys.index(fold(spec.machine)))
    if spec.machine not in (None, "none") and not roles.machine:
        raise MissingMachineColumnError(
            f'{table.origin} has no column or annotator "{spec.machine}", which '
            f"{option_name('machine')} "
            f"names.{did_you_mean(spec.machine, table.columns)}"
        )
    if len(people) > 1 and spec.machine != "none" and not (spec.label and roles.layout == "wide"):
        named, size = kept & (who >= 0), item.max() + 1
        covered = np.bincount(np.unique(who[named] * size + item[named]) // size) / len(
            np.unique(item[kept])
        )
        is_alone = (
            len(people) > 3 and size >= 50 and covered.max() > 0.98 and np.sort(covered)[-2] < 0.75
        )
        suspects = named_like_machines(people)
        suspects = suspects * (len(suspects) < len(people)) or [
            people[int(covered.argmax())]
        ] * int(is_alone)
        for name in suspects:
            why = (
                "is named like a model"
                if named_like_machines([name])
                else "alone labelled every item"
            )
            raise InputError(
                f'{table.origin}: the annotator "{name}" {why}. If it is a model, name it with '
                f"{option_name('machine')}. If all are people, set that to none."
            )
    return np.zeros(len(who), dtype=bool)


def read_machine_labels(
    table: Table,
    roles: Roles,
    spec: DataSource,
    classes: Sequence[str],
    item_of_row: np.ndarray,
    as_annotator: tuple[np.ndarray, np.ndarray] | None = None,
) -> MachineLabels | None:
    """`item_of_row` is -1 for a row of no item. `as_annotator` are the rows and labels of one."""
    if as_annotator and len(rows := as_annotator[0]):
        label, sure = np.full(item_of_row.max() + 2, -1), np.full(item_of_row.max() + 2, np.nan)
        label[item_of_row[rows]] = as_annotator[1]
        if spec.machine_confidence:
            name = table.require_column(spec.machine_confidence, "machine_confidence")
            sure[item_of_row[rows]] = _confidences(table, name)[rows]
        return MachineLabels(spec.machine or "", label[:-1], sure[:-1])
    if not roles.machine:
        return None
    column = table[roles.machine]
    of_row = np.array([_class_of(value, spec, classes) for value in column.values])[column.codes]
    gaps = column.mask_where(lambda value: not value or label_key(value) in cells.NOT_AVAILABLE)
    if (unknown := (of_row < 0) & ~gaps).any():
        row = int(unknown.argmax())
        found = f'{table.describe_row(row)}: the machine label "{column[row]:.60}"'
        if unknown.sum() > (of_row >= 0).sum() / 4:
            raise InputError(
                f"{found} is not one of {format_names(classes, 12)}, like {unknown.sum() - 1:,} "
                "more. "
                f"Map them with {option_name('label_map')}."
            )
        table.notes.append(f"{found} is no class. All {unknown.sum():,} such count as missing.")
    rows = np.flatnonzero((of_row >= 0) & (item_of_row >= 0))
    label = np.full(item_of_row.max() + 1, -1)
    label[item_of_row[rows]] = of_row[rows]
    if len(differing := rows[label[item_of_row[rows]] != of_row[rows]]):
        raise InputError(
            f'{table.describe_row(differing[0])}: this item has another "{roles.machine}" in a '
            "later row. "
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
            f'{table.describe_row(row)}: the confidence "{column[row]:.60}" is not a number. Write '
            "one on "
            "any scale where higher is surer, or leave the cell empty."
        )
    return np.where(
        column.mask_where(lambda value: cells.parse_number(value) is None), np.nan, numbers
    )
