"""This module builds `Annotations` from raw labels, and counts all that is left out on the way."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from budgetsweep.data.annotations import MULTI_LABEL_CLASSES, Annotations, Reading
from budgetsweep.data.labels import LabelTable
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.layouts.cells import parse_number
from budgetsweep.readers.layouts.classes import Classes, find_classes
from budgetsweep.readers.layouts.items import (
    Items,
    find_items,
    first_positions,
    normalise_ids,
    read_groups,
    read_splits,
)
from budgetsweep.readers.layouts.machine import machine_annotator_masks, read_machine_labels
from budgetsweep.readers.layouts.raw_labels import RawLabels
from budgetsweep.readers.layouts.repeats import keep_one_answer_per_person
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.layouts.tags import expand_tag_sets
from budgetsweep.readers.layouts.texts import write_out_dialogues
from budgetsweep.readers.limits import MAX_CLASSES, MAX_LABELS
from budgetsweep.readers.names import columns_named
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, format_names, pick_values

_MAX_LABELS_PER_ITEM_IN_SINGLE = 1.05
"""Labels per item up to which a long table is single-label data with a few repeated items."""
_FEWEST_UNANIMOUS_ITEMS = 20
"""From this many items with several labels on, it is suspicious if people never differ."""


class _HumanLabels(NamedTuple):
    """People's labels that count, as parallel arrays.

    Attributes:
        row: Each label's row in the table.
        item: Each label's item.
        answer: Each label's class, or the number of its set of tags.
        annotator: Each label's position in `annotator_names`, or -1.
        weight: How many people gave each label, or None for one each.
        annotator_names: The annotators' names.
    """

    row: np.ndarray
    item: np.ndarray
    answer: np.ndarray
    annotator: np.ndarray
    weight: np.ndarray | None
    annotator_names: tuple[str, ...]


def assemble_annotations(
    table: Table, roles: Roles, raw_labels: RawLabels, spec: DataSource, name: str
) -> Annotations:
    """Match raw labels to classes, items and annotators, and build the dataset.

    Args:
        table: The table that the labels came from. Its texts are normalised, and it gains notes and
            counts of what is left out.
        roles: Which columns hold the id, the texts, the labels and so on.
        raw_labels: Its labels as they are spelt in the file, each with its row and any annotator.
        spec: The user's reading options.
        name: The name to give the dataset.

    Returns:
        The items that have a person's label, in the order of the file, with those labels and any
        that a model gave.

    Raises:
        InputError: If no labelled item is left, or the labels do not make a usable set of classes.
            Also if a person's answers conflict, an annotator
            looks like a model, or a split or a scale's order is unclear.
    """
    write_out_dialogues(table, roles)
    classes, ticks = _find_classes_or_tags(table, roles, raw_labels, spec)
    roles.compare_choices_as_texts(len(classes.names))
    tags = () if ticks is None else classes.names
    items = find_items(table, roles)
    human, machine_answers = _select_labels(table, roles, raw_labels, spec, classes, items)
    _check_usable(table, roles, classes, human.row, len(items.ids))

    order = _labelled_items_in_file_order(human, len(items.ids), len(table))
    new_number = np.full(len(items.ids), -1)
    new_number[order] = np.arange(len(order))
    if (new_number == np.arange(len(items.ids))).all():
        human = human._replace(item=human.item.astype(np.int64))
    else:
        human = human._replace(item=new_number[human.item])
    labels = LabelTable.from_rows(
        human.item,
        human.answer if ticks is None else ticks[human.answer],
        human.annotator,
        human.annotator_names,
        human.weight,
    )

    groups = read_groups(table, roles.group_by, human.item, human.row) if roles.group_by else None
    splits = read_splits(table, roles.split, human.item, human.row) if roles.split else None
    # The appended entry keeps a row of no item at -1.
    item_of_row = np.append(new_number, -1)[items.item_of_row]
    if ticks is not None:
        machine_answers = {
            who: (rows, ticks[sets]) for who, (rows, sets) in machine_answers.items()
        }
    machines = read_machine_labels(
        table, roles, spec, classes.names, item_of_row, bool(tags), machine_answers
    )
    layout = _reported_layout(table, roles, spec, human.row, len(order))
    text_columns = roles.text + roles.choices
    fields = _field_names(text_columns)
    data = Annotations(
        name=name,
        ids=tuple(pick_values(items.ids, order)),
        texts={
            field: tuple(table[column].cells(items.text_row[order]))
            for field, column in zip(fields, text_columns, strict=True)
        },
        classes=MULTI_LABEL_CLASSES if tags else classes.names,
        labels=labels,
        choices=tuple(fields[len(roles.text) :]),
        tags=tags,
        ordinal=None if tags else _ordinal_setting(table, spec, classes.names),
        groups=groups,
        splits=splits,
        reading=Reading(layout, roles.describe(), dict(sorted((+table.dropped).items()))),
    )
    notes = table.notes + _notes_on_text_and_split(table, roles) + _notes_on_unanimity(data.counts)
    return data.with_notes(*notes).with_machine(*machines)


def _find_classes_or_tags(
    table: Table, roles: Roles, raw_labels: RawLabels, spec: DataSource
) -> tuple[Classes, np.ndarray | None]:
    """Work out the classes of a table, or the tags of a multi-label one.

    Args:
        table: The table, which gains notes about doubtful labels.
        roles: Which columns hold the id, the texts, the labels and so on.
        raw_labels: Its labels as they are spelt in the file. With tags, each is a JSON list of
            them.
        spec: The user's reading options.

    Returns:
        The classes and None, or the tags and a boolean array of distinct tag sets × tags that says
        which each set ticks. With tags, `class_of_value` just numbers the distinct sets.

    Raises:
        InputError: If the labels are no usable classes or tags, as `find_classes` judges.
    """
    if not raw_labels.are_tag_sets:
        return find_classes(table, roles, raw_labels, spec), None
    single_ticks, set_of_tick = expand_tag_sets(raw_labels)
    # As in the counts layout, many rare classes are no sign of free text here.
    tags = find_classes(table, replace(roles, layout="counts"), single_ticks, spec)
    tag_of_tick = tags.class_of_value[single_ticks.label.codes]
    set_count = len(raw_labels.label.values)
    ticks = np.zeros((set_count, len(tags.names)), dtype=bool)
    is_kept = tag_of_tick >= 0
    ticks[set_of_tick[is_kept], tag_of_tick[is_kept]] = True
    return Classes(tags.names, np.arange(set_count), {}), ticks


def _select_labels(
    table: Table,
    roles: Roles,
    raw_labels: RawLabels,
    spec: DataSource,
    classes: Classes,
    items: Items,
) -> tuple[_HumanLabels, dict[str, tuple[np.ndarray, np.ndarray]]]:
    """Drop the labels that lack a class or an item or are repeats, and set a model's apart.

    Args:
        table: The table, which gains notes and counts of what is left out.
        roles: Which columns hold the id, the texts, the labels and so on.
        raw_labels: Its labels as they are spelt in the file, each with its row and any annotator.
        spec: The user's reading options. `machine` may name the annotator who is a model, and
            `duplicates` says which of a person's answers to one item count.
        classes: The class of each distinct label.
        items: The item of each row.

    Returns:
        People's labels, and for each annotator that is a model, the rows and the answers of its
        labels.

    Raises:
        InputError: If a person's answers to an item conflict and `duplicates` is not set, an
            annotator looks like a model, or `machine` names nothing in the table.
    """
    row = raw_labels.row
    answer = classes.class_of_value[raw_labels.label.codes]
    item = items.item_of_row[row]
    is_usable = (answer >= 0) & (item >= 0)
    _count_left_out(table, roles, raw_labels, classes, is_usable)
    annotator, annotator_names = _number_annotators(table, raw_labels.annotator, is_usable)
    masks = machine_annotator_masks(table, spec, roles, annotator_names, annotator, item, is_usable)
    selected = np.flatnonzero(is_usable & ~np.any(list(masks.values()), axis=0))
    if annotator_names and raw_labels.count is None and len(selected):
        is_kept = keep_one_answer_per_person(
            table,
            row[selected],
            item[selected],
            annotator[selected],
            answer[selected],
            spec,
            are_from_lists=roles.layout == "lists",
        )
        selected = selected[is_kept]
    weight = None if raw_labels.count is None else raw_labels.count[selected]
    human = _HumanLabels(
        row[selected],
        item[selected],
        answer[selected],
        annotator[selected],
        weight,
        annotator_names,
    )
    return human, {name: (row[mask], answer[mask]) for name, mask in masks.items()}


def _count_left_out(
    table: Table, roles: Roles, raw_labels: RawLabels, classes: Classes, is_usable: np.ndarray
) -> None:
    """Add to `table.dropped` what is left out of a table, under the reason for each.

    It counts the rows without a label, the labels that mark a missing value or that `label_map`
    drops, and the labelled rows that have no text or id.

    Args:
        table: The table, whose counts are changed.
        roles: Which columns hold the id, the texts, the labels and so on.
        raw_labels: Its labels as they are spelt in the file, each with its row.
        classes: The class of each distinct label, or the reason why it has none.
        is_usable: A mask of the labels that have both a class and an item.
    """
    is_blank = raw_labels.label.is_blank()
    has_label = np.zeros(len(table), dtype=bool)
    has_label[raw_labels.row[~is_blank] if is_blank.any() else raw_labels.row] = True
    if raw_labels.are_tag_sets:  # An answer may take several rows, and points only to its first.
        has_label |= np.logical_or.reduce([~table[name].is_blank() for name in roles.label])
    table.dropped["no label"] += int((~has_label).sum())
    if is_usable.all():
        return
    for value, reason in classes.left_out.items():
        if value:
            has_value = raw_labels.label.codes == raw_labels.label.values.index(value)
            counts = has_value if raw_labels.count is None else raw_labels.count[has_value]
            table.dropped[reason] += int(counts.sum())
    lacks_item = ~is_usable & (classes.class_of_value[raw_labels.label.codes] >= 0)
    reason = "no text" if roles.text else "no id"
    table.dropped[reason] += len(np.unique(raw_labels.row[lacks_item]))


def _number_annotators(
    table: Table, annotators: Column | None, is_usable: np.ndarray
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Number the annotators who gave a usable label, in order of name.

    Names that differ only in case, spacing or a final dot are one person.

    Args:
        table: The table, which gains notes on such names, and on labels without a name.
        annotators: The name of each label's annotator, or None if the file does not say.
        is_usable: A mask of the labels that have both a class and an item.

    Returns:
        Each label's position among the names, or -1 if its annotator is not among them, and the
        sorted names. They are empty if no usable label names anyone.
    """
    if annotators is None:
        return np.full(len(is_usable), -1), ()
    annotators = normalise_ids(annotators)
    of_usable_labels = annotators.take(np.flatnonzero(is_usable))
    spellings = of_usable_labels.filled_values
    if not spellings:
        return np.full(len(is_usable), -1), ()
    if unnamed_count := int(of_usable_labels.is_blank().sum()):
        table.notes.append(
            f"Labels without an annotator: {unnamed_count:,}. They count, but `sample: annotators` "
            "is not available."
        )
    spelling_of_key = {_annotator_key(name): name for name in sorted(spellings)}
    if merged_count := len(spellings) - len(spelling_of_key):
        table.notes.append(
            f"Annotators' names that differ from another only in case or a dot: {merged_count:,}. "
            "Each is read as that person."
        )
    people = sorted(spelling_of_key.values())
    number_of_key = {_annotator_key(name): number for number, name in enumerate(people)}
    numbers = [number_of_key.get(_annotator_key(name), -1) for name in annotators.values]
    return np.array(numbers)[annotators.codes], tuple(people)


def _annotator_key(name: str) -> str:
    """Reduce an annotator's name to a key that ignores case, spacing and a final dot."""
    return fold(name).removesuffix(".")


def _check_usable(
    table: Table, roles: Roles, classes: Classes, label_rows: np.ndarray, item_count: int
) -> None:
    """Check that the labels which are left make a dataset.

    Args:
        table: The table, whose counts of what was left out go into a message.
        roles: Which columns hold the texts and the labels, for a message.
        classes: The classes, or the tags of a multi-label task.
        label_rows: The table row of each human label that counts.
        item_count: The number of items, labelled or not.

    Raises:
        InputError: If no label is left, one of several files gave none, there are under 2 or over
            1,000 classes, or items × classes is over 200 million.
    """
    if not len(label_rows):
        left_out = ", ".join(f"{reason}: {count:,}" for reason, count in (+table.dropped).items())
        raise InputError(
            f"{table.origin}: no labelled item is left ({left_out}). Check {option_name('label')} "
            f"and {option_name('text')}."
        )
    if table.files:
        files_with_labels = set(table.files.take(label_rows).values)
        for file in table.files.values:
            if file not in files_with_labels:
                raise InputError(
                    f"{file} has no labelled item under the columns "
                    f"{format_names(roles.text + roles.label)}. Name its columns as in the other "
                    "files, or leave it out."
                )
    class_count = len(classes.names)
    if not class_count:
        raise InputError(
            f"{table.origin}: no answer has a tick, so there are no tags. Check "
            f"{option_name('label')}."
        )
    if class_count < 2:
        raise InputError(
            f'{table.origin}: every label is "{classes.names[0]:.60}", and at least two classes '
            f"are needed. Check {option_name('label')}, or list them all in "
            f"{option_name('classes')}."
        )
    if class_count > MAX_CLASSES or item_count * class_count > MAX_LABELS:
        raise InputError(
            f"{table.origin}: {item_count:,} items × {class_count:,} classes is over the limit "
            f"of {MAX_CLASSES:,} classes and {MAX_LABELS:,} cells. Use fewer of either."
        )


def _labelled_items_in_file_order(
    labels: _HumanLabels, item_count: int, row_count: int
) -> np.ndarray:
    """List the items that have a human label, in the order of their first label's row.

    Args:
        labels: People's labels, each with its row and its item.
        item_count: The number of items, labelled or not.
        row_count: The number of rows in the table.

    Returns:
        The numbers of those items.
    """
    first_row = np.full(item_count, row_count)
    np.minimum.at(first_row, labels.item, labels.row)
    labelled_count = int((first_row < row_count).sum())
    return np.argsort(first_row, kind="stable")[:labelled_count]


def _field_names(text_columns: list[str]) -> list[str]:
    """Name the dataset's text fields after their columns: `premise` for `Input.Premise`.

    The columns' full names are used if the short ones would clash.
    """
    fields = [fold(names.leaf_name(column)).replace(" ", "_") for column in text_columns]
    return fields if len(set(fields)) == len(fields) else text_columns


def _ordinal_setting(table: Table, spec: DataSource, classes: tuple[str, ...]) -> bool | None:
    """Tell whether the options make the classes steps on a scale.

    Args:
        table: The table, for the message.
        spec: The user's reading options, of which `ordinal`, `bins` and `classes` are used.
        classes: The classes' names, in order.

    Returns:
        The `ordinal` option. If that is not set, True where `bins` cuts ratings into three or more
        classes, and otherwise None.

    Raises:
        InputError: If `ordinal` is true, but neither `classes`, `bins` nor the names give an order.
    """
    if spec.ordinal is None and len(spec.rating_bins) > 1:
        return True
    if spec.ordinal and not (spec.classes or spec.bins or _have_evident_order(classes)):
        raise InputError(
            f"{table.origin}: the order of {format_names(classes)} is not known. List them from "
            f"lowest to highest in {option_name('classes')}."
        )
    return spec.ordinal


def _have_evident_order(classes: tuple[str, ...]) -> bool:
    """Tell whether the names of classes show their order.

    They do if they belong to a well-known scale such as low, medium and high, if all are numbers,
    or if all start with whole numbers that rise strictly in the order given.
    """
    if names.natural_class_order(classes):
        return True
    if all(parse_number(name) is not None for name in classes):
        return True
    matches = [re.match(r"\d+", name) for name in classes]
    steps = [int(match[0]) for match in matches if match]
    return len(steps) == len(classes) and steps == sorted(set(steps))


def _reported_layout(
    table: Table, roles: Roles, spec: DataSource, label_rows: np.ndarray, item_count: int
) -> str:
    """Name the table's layout, which is the way it holds its labels, for the user.

    Args:
        table: The table. It gains a note if it should have one row per item, and an item has
            several.
        roles: What the columns hold, with the layout that the table was read in.
        spec: The user's reading options, of which `multi_label` and `layout` are used.
        label_rows: The table row of each human label that counts.
        item_count: The number of labelled items.

    Returns:
        "tags" for multi-label data. "single" if the options say so, or if they name no layout and a
        table with a row per label has at most 1.05 labels per item. Otherwise `roles.layout`.
    """
    if spec.multi_label:
        return "tags"
    layout = roles.layout
    if layout == "long":
        row_count = len(label_rows)
    else:
        row_count = int((first_positions(label_rows) < len(label_rows)).sum())
    has_one_label_each = row_count <= item_count * _MAX_LABELS_PER_ITEM_IN_SINGLE
    if spec.layout == "single" or (layout == "long" and not spec.layout and has_one_label_each):
        layout = "single"
    has_row_per_answer = layout == "long" or (layout == "counts" and roles.annotator)
    if row_count > item_count and not has_row_per_answer:
        table.notes.append(
            f"Rows that repeat an earlier {'id' if roles.id else 'text'}: "
            f"{row_count - item_count:,}. Their labels were added to that item's."
        )
    return layout


def _notes_on_text_and_split(table: Table, roles: Roles) -> list[str]:
    """Write notes for the user if there are no texts, or a column of splits went unused.

    Args:
        table: The table, which is searched for a column named `split`, `data split` or `partition`.
        roles: Which columns were used as the texts and as the split.

    Returns:
        Up to two notes. They are not added to the table.
    """
    notes = []
    if not roles.text:
        notes.append(
            f"There are no texts, so no model can be trained. Name the column with "
            f"{option_name('text')}, or a second file with {option_name('texts')}."
        )
    # The later names in that list, `subset` and `set`, often mean something else.
    split_columns = columns_named(table.columns, names.SPLIT[:3])
    if split_columns and not roles.split:
        notes.append(
            f'The column "{split_columns[0]}" was not used: items rotate through train, dev and '
            f"test. To keep its assignments, name it with {option_name('split')}."
        )
    return notes


def _notes_on_unanimity(counts: np.ndarray) -> list[str]:
    """Write a warning for the user if annotators never differ, which suggests a misread table.

    Args:
        counts: Items × classes: how many people chose each class.

    Returns:
        One note if at least 20 items have several labels and none has two that differ. Otherwise,
        and for counts of a single column, an empty list.
    """
    labels_per_item = counts.sum(axis=1)
    repeated_count = (labels_per_item > 1).sum()
    if counts.shape[1] < 2 or repeated_count < _FEWEST_UNANIMOUS_ITEMS:
        return []
    if (counts.max(axis=1) < labels_per_item).any():
        return []
    return [
        f"Annotators agree on all {repeated_count:,} items that have several labels, which people "
        f"rarely do. Check that {option_name('label')} is no gold or pre-filled column, and that "
        "rows are not copies."
    ]
