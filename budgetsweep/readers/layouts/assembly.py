"""From marks, classes and items to `Annotations`, counting all that is left out on the way."""

import re
from dataclasses import replace

import numpy as np

from budgetsweep.data.annotations import MULTI_LABEL_CLASSES, Annotations, Reading
from budgetsweep.data.labels import LabelTable
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.layouts.cells import parse_number
from budgetsweep.readers.layouts.classes import Classes, find_classes
from budgetsweep.readers.layouts.items import (
    find_items,
    first_rows,
    normalise_ids,
    per_item,
    splits_of,
)
from budgetsweep.readers.layouts.machine import machine_among, read_machine_labels
from budgetsweep.readers.layouts.marks import RawLabels
from budgetsweep.readers.layouts.repeats import one_per_person
from budgetsweep.readers.layouts.roles import Roles, columns_named
from budgetsweep.readers.layouts.tags import expand_tag_sets
from budgetsweep.readers.limits import MAX_CLASSES, MAX_LABELS
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, format_names, pick_values

_REPEATS_IN_SINGLE = 1.05
"""Labels per item up to which a table without annotators is single-label data with repeats."""


def assemble(
    table: Table, roles: Roles, marks: RawLabels, spec: DataSource, name: str
) -> Annotations:
    classes, ticks = _classes(table, roles, marks, spec)
    items = find_items(table, roles)
    label, item = classes.of_value[marks.label.codes], items.item_of_row[marks.row]
    kept = (label >= 0) & (item >= 0)
    _count_left_out(table, roles, marks, classes, kept)
    who, people = _annotators(table, marks.annotator, kept)
    by_machine = machine_among(table, roles, spec, people, who, item, kept)
    keep = np.flatnonzero(kept & ~by_machine)
    if people and marks.count is None:
        own = marks.row[keep], item[keep], who[keep], label[keep]
        keep = keep[one_per_person(table, *own, spec, roles.layout == "lists")]
    machine_rows = marks.row[by_machine], label[by_machine]
    label, item, row, who = label[keep], item[keep], marks.row[keep], who[keep]
    _check_usable(table, roles, classes, row, len(items.ids))

    # Items come in the order of the file, without those that have no label left.
    first = np.full(len(items.ids), len(table))
    np.minimum.at(first, item, row)
    order = np.argsort(first, kind="stable")[: int((first < len(table)).sum())]
    renumber = np.full(len(first), -1)
    renumber[order] = np.arange(len(order))
    item = item.astype(np.int64) if (renumber == np.arange(len(first))).all() else renumber[item]

    count = None if marks.count is None else marks.count[keep]
    labels = LabelTable.from_rows(
        item, label if ticks is None else ticks[label], who, people, count
    )
    tags = () if ticks is None else classes.names

    texts = roles.text + roles.choices
    fields = [fold(names.leaf_name(column)).replace(" ", "_") for column in texts]
    fields = fields if len(set(fields)) == len(fields) else texts
    groups = splits = None
    if roles.group_by:
        column = normalise_ids(table[roles.group_by])
        groups = per_item(table, column, item, row, sorted(column.filled_values), "group")
    if roles.split:
        splits = splits_of(table, roles.split, item, row)
    item_of_row = np.append(renumber, -1)[items.item_of_row]
    machine = read_machine_labels(table, roles, spec, classes.names, item_of_row, machine_rows)
    if tags and machine:
        raise InputError(
            f"{table.origin}: machine labels need one class per item, so remove "
            f"{option_name('machine')}."
        )
    layout = _final_layout(table, roles, spec, row, len(order))
    data = Annotations(
        name=name,
        ids=tuple(pick_values(items.ids, order)),
        texts={
            field: tuple(table[column].cells(items.text_row[order]))
            for field, column in zip(fields, texts, strict=True)
        },
        classes=MULTI_LABEL_CLASSES if tags else classes.names,
        labels=labels,
        choices=tuple(fields[len(roles.text) :]),
        tags=tags,
        ordinal=None if tags else _ordinal(table, spec, classes.names),
        groups=groups,
        splits=splits,
        reading=Reading(layout, roles.describe(), dict(sorted((+table.dropped).items()))),
    )
    notes = (*table.notes, *_reminders(table, roles), *_suspicious_agreement(data.counts))
    return data.with_notes(*notes).with_machine(machine)


def _classes(
    table: Table, roles: Roles, marks: RawLabels, spec: DataSource
) -> tuple[Classes, np.ndarray | None]:
    """Where labels are sets of tags, each distinct one is numbered, and comes with its ticks."""
    if not marks.are_tag_sets:
        return find_classes(table, roles, marks, spec), None
    each, answer = expand_tag_sets(marks)
    found = find_classes(table, replace(roles, layout="counts"), each, spec)
    tag, size = found.of_value[each.label.codes], len(marks.label.values)
    ticks = np.zeros((size, len(found.names)), dtype=bool)
    ticks[answer[tag >= 0], tag[tag >= 0]] = True
    return Classes(found.names, np.arange(size), {}), ticks


def _count_left_out(
    table: Table, roles: Roles, marks: RawLabels, classes: Classes, kept: np.ndarray
) -> None:
    blank = marks.label.is_blank()
    labelled = np.zeros(len(table), dtype=bool)
    labelled[marks.row[~blank] if blank.any() else marks.row] = True
    if marks.are_tag_sets:  # an answer may take several rows
        labelled |= np.logical_or.reduce([~table[name].is_blank() for name in roles.label])
    table.dropped["no label"] += int((~labelled).sum())
    if kept.all():
        return
    for value, reason in classes.left_out.items():
        if value:
            chosen = marks.label.codes == marks.label.values.index(value)
            weight = chosen if marks.count is None else marks.count[chosen]
            table.dropped[reason] += int(weight.sum())
    homeless = ~kept & (classes.of_value[marks.label.codes] >= 0)
    table.dropped["no text" if roles.text else "no id"] += len(np.unique(marks.row[homeless]))


def _check_usable(table: Table, roles: Roles, classes: Classes, row: np.ndarray, size: int) -> None:
    left_out = ", ".join(f"{reason}: {count:,}" for reason, count in (+table.dropped).items())
    if not len(row):
        raise InputError(
            f"{table.origin}: no labelled item is left ({left_out}). Check {option_name('label')} "
            "and "
            f"{option_name('text')}."
        )
    if table.files and len(read := table.files.take(row).values) < len(table.files.values):
        file = next(file for file in table.files.values if file not in read)
        raise InputError(
            f"{file} has no labelled item under the columns "
            f"{format_names(roles.text + roles.label)}. "
            "Name its columns as in the other files, or leave it out."
        )
    if len(classes.names) < 2:
        raise InputError(
            f'{table.origin}: every label is "{classes.names[0]:.60}", and at least two classes '
            f"are needed. Check {option_name('label')}, or list them all in "
            f"{option_name('classes')}."
        )
    if len(classes.names) > MAX_CLASSES or size * len(classes.names) > MAX_LABELS:
        raise InputError(
            f"{table.origin}: {size:,} items × {len(classes.names):,} classes is over the limit "
            f"of {MAX_CLASSES:,} classes and {MAX_LABELS:,} cells. Use fewer of either."
        )


def _annotators(
    table: Table, who: Column | None, kept: np.ndarray
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Per label, its annotator's number or -1, and their names."""
    if who is None or not (present := normalise_ids(who).take(kept.nonzero()[0])).filled_values:
        return np.full(len(kept), -1), ()
    if unknown := int(present.is_blank().sum()):
        table.notes.append(
            f"Labels without an annotator: {unknown:,}. They count, but `sample: annotators` is "
            "not available."
        )
    spelling = {_person(name): name for name in sorted(present.filled_values)}
    if merged := len(present.filled_values) - len(spelling):
        table.notes.append(
            f"Annotators' names that differ from another only in case or a dot: {merged:,}. Each "
            "is read as that person."
        )
    people, who = sorted(spelling.values()), normalise_ids(who)
    place = {_person(name): position for position, name in enumerate(people)}
    return np.array([place.get(_person(name), -1) for name in who.values])[who.codes], tuple(people)


def _person(name: str) -> str:
    return fold(name).removesuffix(".")


def _ordinal(table: Table, spec: DataSource, classes: tuple[str, ...]) -> bool | None:
    in_order = spec.classes or spec.bins or names.natural_class_order(classes)
    steps = [int(found[0]) for name in classes if (found := re.match(r"\d+", name))]
    is_numbered = len(steps) == len(classes) and steps == sorted(set(steps))
    if (
        spec.ordinal
        and not (in_order or is_numbered)
        and any(parse_number(name) is None for name in classes)
    ):
        raise InputError(
            f"{table.origin}: the order of {format_names(classes)} is not known. List them from "
            "lowest "
            f"to highest in {option_name('classes')}."
        )
    return True if spec.ordinal is None and len(spec.bins) > 1 else spec.ordinal


def _final_layout(table: Table, roles: Roles, spec: DataSource, row: np.ndarray, size: int) -> str:
    layout = roles.layout
    if spec.multi_label:
        return "tags"
    rows = len(row) if layout == "long" else int((first_rows(row) < len(row)).sum())
    if spec.layout == "single" or (
        layout == "long" and not spec.layout and rows <= size * _REPEATS_IN_SINGLE
    ):
        layout = "single"
    if layout != "long" and rows > size and not (layout == "counts" and roles.annotator):
        table.notes.append(
            f"Rows that repeat an earlier {'id' if roles.id else 'text'}: {rows - size:,}. Their "
            "labels were added to that item's."
        )
    return layout


def _reminders(table: Table, roles: Roles) -> list[str]:
    notes = []
    if not roles.text:
        notes.append(
            f"There are no texts, so no model can be trained. Name the column with "
            f"{option_name('text')}, or a second file with {option_name('texts')}."
        )
    if not roles.split and (found := columns_named(table.columns, names.SPLIT[:3])):
        notes.append(
            f'The column "{found[0]}" was not used: items rotate through train, dev and test. To '
            f"keep its assignments, name it with {option_name('split')}."
        )
    return notes


def _suspicious_agreement(counts: np.ndarray) -> list[str]:
    depth = counts.sum(axis=1)
    if counts.shape[1] < 2 or (depth > 1).sum() < 20 or (counts.max(axis=1) < depth).any():
        return []
    return [
        f"Annotators agree on all {(depth > 1).sum():,} items that have several labels, which "
        f"people rarely do. Check that {option_name('label')} is no gold or pre-filled column, and "
        "that "
        "rows are not copies."
    ]
