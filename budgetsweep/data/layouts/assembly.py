"""From marks, classes and items to `Annotations`, counting all that is left out on the way."""

import numpy as np

from budgetsweep.data import names
from budgetsweep.data.annotations import Annotations, Reading, Votes
from budgetsweep.data.layouts.cells import number
from budgetsweep.data.layouts.classes import Classes, find_classes
from budgetsweep.data.layouts.doubts import suspicious_agreement
from budgetsweep.data.layouts.items import find_items, first_rows, per_item, plain_ids, splits_of
from budgetsweep.data.layouts.machine import machine_labels, named_like_machines
from budgetsweep.data.layouts.marks import RawLabels
from budgetsweep.data.layouts.roles import Roles, named
from budgetsweep.data.limits import MAX_CLASSES, MAX_LABELS
from budgetsweep.data.source import DataSource, option
from budgetsweep.data.table import Column, Table, listed, pick
from budgetsweep.errors import InputError

_REPEATS_IN_SINGLE = 1.05
"""Labels per item up to which a table without annotators is single-label data with repeats."""


def assemble(
    table: Table, roles: Roles, marks: RawLabels, spec: DataSource, name: str
) -> Annotations:
    classes = find_classes(table, roles, marks, spec)
    items = find_items(table, roles)
    label, item = classes.of_value[marks.label.codes], items.of_row[marks.row]
    kept = (label >= 0) & (item >= 0)
    _count_left_out(table, roles, marks, classes, kept)
    keep = slice(None) if kept.all() else np.flatnonzero(kept)
    label, item, row = label[keep], item[keep], marks.row[keep]
    _check_usable(table, roles, classes, row, len(items.ids))

    # Items come in the order of the file, without those that have no label left.
    first = np.full(len(items.ids), len(table))
    np.minimum.at(first, item, row)
    order = np.argsort(first, kind="stable")[: int((first < len(table)).sum())]
    renumber = np.full(len(first), -1)
    renumber[order] = np.arange(len(order))
    item = item.astype(np.int64) if (renumber == np.arange(len(first))).all() else renumber[item]

    shape = len(order), len(classes.names)
    weight = None if marks.weight is None else marks.weight[keep]
    counts = np.bincount(item * shape[1] + label, weight, shape[0] * shape[1])
    counts = counts.astype(np.int64, copy=False).reshape(shape)
    texts = roles.text + roles.choices
    fields = [names.fold(names.leaf(column)).replace(" ", "_") for column in texts]
    fields = fields if len(set(fields)) == len(fields) else texts
    groups = splits = None
    if roles.group_by:
        column = plain_ids(table[roles.group_by])
        groups = per_item(table, column, item, row, sorted(column.filled), "group")
    if roles.split:
        splits = splits_of(table, roles.split, item, row)
    votes = _votes(table, marks.annotator, keep, item, label)
    is_complete = votes and len(votes.item) == len(item)
    machine = machine_labels(
        table, roles, spec, classes.names, np.append(renumber, -1)[items.of_row]
    )
    _check_people(table, roles, spec, votes)
    layout = _final_layout(table, roles, spec, row, len(order))
    return Annotations(
        name=name,
        ids=tuple(pick(items.ids, order)),
        texts={
            field: tuple(table[column].cells(items.text_row[order]))
            for field, column in zip(fields, texts, strict=True)
        },
        classes=classes.names,
        counts=counts,
        choices=tuple(fields[len(roles.text) :]),
        votes=votes if is_complete else None,
        some_votes=None if is_complete else votes,
        ordinal=_ordinal(table, spec, classes.names),
        groups=groups,
        splits=splits,
        reading=Reading(
            layout,
            roles.described(),
            dict(sorted((+table.dropped).items())),
            (*table.notes, *_reminders(table, roles), *suspicious_agreement(counts)),
        ),
        machine=machine,
    )


def _count_left_out(
    table: Table, roles: Roles, marks: RawLabels, classes: Classes, kept: np.ndarray
) -> None:
    blank = marks.label.blank()
    labelled = np.zeros(len(table), dtype=bool)
    labelled[marks.row[~blank] if blank.any() else marks.row] = True
    table.dropped["no label"] += int((~labelled).sum())
    if kept.all():
        return
    for value, reason in classes.left_out.items():
        if value:
            chosen = marks.label.codes == marks.label.values.index(value)
            weight = chosen if marks.weight is None else marks.weight[chosen]
            table.dropped[reason] += int(weight.sum())
    homeless = ~kept & (classes.of_value[marks.label.codes] >= 0)
    table.dropped["no text" if roles.text else "no id"] += len(np.unique(marks.row[homeless]))


def _check_usable(table: Table, roles: Roles, classes: Classes, row: np.ndarray, size: int) -> None:
    left_out = ", ".join(f"{reason}: {count:,}" for reason, count in (+table.dropped).items())
    if not len(row):
        raise InputError(
            f"{table.origin}: no labelled item is left ({left_out}). Check {option('label')} and "
            f"{option('text')}."
        )
    if table.files and len(read := table.files.take(row).values) < len(table.files.values):
        file = next(file for file in table.files.values if file not in read)
        raise InputError(
            f"{file} has no labelled item under the columns {listed(roles.text + roles.label)}. "
            "Name its columns as in the other files, or leave it out."
        )
    if len(classes.names) < 2:
        raise InputError(
            f'{table.origin}: every label is "{classes.names[0]:.60}", and at least two classes '
            f"are needed. Check {option('label')}, or list them all in {option('classes')}."
        )
    if len(classes.names) > MAX_CLASSES or size * len(classes.names) > MAX_LABELS:
        raise InputError(
            f"{table.origin}: {size:,} items × {len(classes.names):,} classes is over the limit "
            f"of {MAX_CLASSES:,} classes and {MAX_LABELS:,} cells. Use fewer of either."
        )


def _votes(
    table: Table, who: Column | None, keep: np.ndarray | slice, item: np.ndarray, label: np.ndarray
) -> Votes | None:
    if who is None:
        return None
    who = plain_ids(who if isinstance(keep, slice) else who.take(keep))
    if not who.filled:
        return None
    if unknown := int(who.blank().sum()):
        table.notes.append(
            f"Labels without an annotator: {unknown:,}. They count, but `sample: annotators` is "
            "not available."
        )
    spelling = {_person(name): name for name in sorted(who.filled)}
    if merged := len(who.filled) - len(spelling):
        table.notes.append(
            f"Annotators' names that differ from another only in case or a dot: {merged:,}. Each "
            "is read as that person."
        )
    people = sorted(spelling.values())
    place = {_person(name): position for position, name in enumerate(people)}
    annotator = np.array([place.get(_person(name), -1) for name in who.values])[who.codes]
    item, annotator, label = (values[annotator >= 0] for values in (item, annotator, label))
    if repeats := len(item) - len(np.unique(item * len(people) + annotator)):
        table.notes.append(
            f"Repeated item–annotator pairs: {repeats:,}. Every label was kept. "
            + f"If each file is one person's, set {option('annotator')} to file. "
            * bool(table.files)
            + "If these are corrections or a double export, remove the extra ones."
        )
    return Votes(item, annotator, label, tuple(people))


def _person(name: str) -> str:
    return names.fold(name).removesuffix(".")


def _ordinal(table: Table, spec: DataSource, classes: tuple[str, ...]) -> bool | None:
    in_order = spec.classes or spec.bins or names.known_scale(classes)
    if spec.ordinal and not in_order and any(number(name) is None for name in classes):
        raise InputError(
            f"{table.origin}: the order of {listed(classes)} is not known. List them from lowest "
            f"to highest in {option('classes')}."
        )
    return True if spec.ordinal is None and len(spec.bins) > 1 else spec.ordinal


def _check_people(table: Table, roles: Roles, spec: DataSource, votes: Votes | None) -> None:
    people = votes.annotators if votes and not spec.label else ()
    if not 0 < len(machines := named_like_machines(people)) < len(people):
        return
    if roles.layout == "wide":
        raise InputError(
            f'{table.origin}: "{machines[0]}" looks like a model among the annotators. If it is '
            f"one, name it with {option('machine')}. If its labels are to count as a person's, "
            f"list all of the annotators' columns with {option('label')}."
        )
    table.notes.append(
        "An annotator is named like a language model, and counts as a person. To keep its labels "
        f"out of the reference, move them to a column, and name that with {option('machine')}."
    )


def _final_layout(table: Table, roles: Roles, spec: DataSource, row: np.ndarray, size: int) -> str:
    layout = roles.layout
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
            f"{option('text')}, or a second file with {option('texts')}."
        )
    if not roles.split and (found := named(table.columns, names.SPLIT[:3])):
        notes.append(
            f'The column "{found[0]}" was not used: items rotate through train, dev and test. To '
            f"keep its assignments, name it with {option('split')}."
        )
    return notes
