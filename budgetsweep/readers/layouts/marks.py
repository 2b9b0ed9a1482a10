"""The form that every layout is brought to, and the two layouts that nearly have it."""

import re
from dataclasses import dataclass

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.layouts import cells, refusals
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.names import ANNOTATOR, is_role_name, name_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, cell_to_text, stack_columns


@dataclass(frozen=True)
class RawLabels:
    """Parallel arrays with an entry per label given, still spelt as in the file."""

    row: np.ndarray
    label: Column
    annotator: Column | None = None
    count: np.ndarray | None = None
    """How many people gave the label. The default is one."""
    declared_classes: tuple[str, ...] = ()
    """Classes that the file itself lists, in its order, whether or not anyone chose them."""
    are_tag_sets: bool = False
    """Whether each label is a JSON list of ticked tags."""


def from_long(table: Table, roles: Roles, spec: DataSource) -> RawLabels:
    [name] = roles.label
    _check_header(table, name, spec)
    row, label = np.arange(len(table)), table[name].map(_unwrapped)
    check_one_label_each(table, label, row, spec)
    return RawLabels(row, label, table[roles.annotator] if roles.annotator else None)


def _unwrapped(cell: str) -> str:
    """A tool that lets people choose several gives one choice as a list too."""
    is_json_list = re.fullmatch(r'\[("[^"]*"|-?[\d.]+|true|false|null|)\]|\[\'[^\']*\'\]', cell)
    return (
        cell_to_text(next(iter(cells.parse_collection(cell, None)), "")) if is_json_list else cell
    )


def from_wide(table: Table, roles: Roles, spec: DataSource) -> RawLabels:
    rows = [np.flatnonzero(~table[name].is_blank()) for name in roles.label]
    label = stack_columns(
        [table[name].take(part) for name, part in zip(roles.label, rows, strict=True)]
    )
    who = np.repeat(np.arange(len(rows)), [len(part) for part in rows])
    row = np.concatenate(rows)
    check_one_label_each(table, label, row, spec)
    # With worker1, label1, worker2, label2 a column is a turn, and not a person.
    people = [_partner(table, roles, name) for name in roles.label]
    if all(people):
        parts = [table[name].take(part) for name, part in zip(people, rows, strict=True)]
        return RawLabels(row, label, stack_columns(parts))
    return RawLabels(row, label, Column.from_codes(who, [fold(name) for name in roles.label]))


def _partner(table: Table, roles: Roles, label: str) -> str:
    """The column that says who gave the labels in a numbered one, or nothing."""
    if len(roles.label) <= 100 and (turn := re.findall(r"\d+", label)):
        for name in roles.unassigned_columns(table):
            if re.findall(r"\d+", name) == turn and re.sub(r"[a-z]?\d+", "", name_key(name)) in (
                *ANNOTATOR,
                *(own[:-1] for own in ANNOTATOR),
            ):
                return name
    return ""


def _check_header(table: Table, name: str, spec: DataSource) -> None:
    column = table[name]
    if (
        spec.header_row is None
        and table.row_unit == "row"
        and cells.label_key(name) in cells.vocabulary(column)
        and not spec.label
        and not any(map(is_role_name, table.columns))
        and "0" not in table.columns  # pandas' numbers
        and table.row_numbers[0] > 1
    ):
        raise InputError(
            f'{table.origin}: the header "{name}" is also one of the labels, so the first row '
            f"may be data. Add a header, or set {option_name('header_row')} to 0 for none or 1 to "
            "keep it."
        )


def check_one_label_each(table: Table, label: Column, row: np.ndarray, spec: DataSource) -> None:
    """Refuse `joy|anger` where `joy` and `anger` are labels too, unless the options name it."""
    if len(label.filled_values) > 5_000:
        return  # free text, which is refused with a better message
    words = cells.vocabulary(label)
    accepted = {cells.label_key(name) for name in (*spec.classes, *spec.label_map)}
    for value in label.filled_values:
        if cells.label_key(value) in accepted or cells.parse_number(value) is not None:
            continue
        if not re.search(r"[,;|#\n]|^[\[{]", value):
            continue
        place = table.describe_row(row[label.first_row_with(value)])
        for mark in ",;|#\n":
            entries = cells.parse_collection(value, mark)
            entries = entries.get("choices", [entries]) if isinstance(entries, dict) else entries
            if any(isinstance(entry, list | dict) for entry in entries):
                raise refusals.nested_label_error(place, value)
            if len(entries) > 1 and (
                value[0] in "[{" or all(cells.label_key(str(e)) in words for e in entries)
            ):
                raise refusals.multi_label_error(
                    place,
                    f'"{value:.60}" is several labels in one cell',
                    f" If they come from different annotators, set {option_name('layout')} to "
                    "lists; "
                    f"if it is a class of its own, list it in {option_name('classes')}.",
                )
