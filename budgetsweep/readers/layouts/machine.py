"""This module reads a model's labels from a table, and keeps them apart from people's."""

import re
from collections.abc import Sequence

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


def is_named_like_machine(name: str) -> bool:
    """Tell whether a name suggests a model.

    Args:
        name: The name of an annotator or a column.

    Returns:
        Whether it has a word such as `gpt`, `llm` or `predicted`.
    """
    return bool(_MACHINE_NAME.search(name))


def machine_annotator_mask(
    table: Table,
    roles: Roles,
    spec: DataSource,
    annotator_names: Sequence[str],
    annotator: np.ndarray,
    item: np.ndarray,
    is_usable: np.ndarray,
) -> np.ndarray:
    """Find the labels of the annotator whom the `machine` option names as a model.

    Args:
        table: The table, for messages.
        roles: Which columns hold the id, the texts, the labels and so on.
        spec: The user's reading options. Nobody is suspected of being a model if `machine` names an
            annotator or is `none`, or if `label` names a column for each annotator.
        annotator_names: The annotators' names.
        annotator: Each label's position in `annotator_names`, or -1.
        item: Each label's item.
        is_usable: A mask of the labels that have both a class and an item.

    Returns:
        A mask of that annotator's usable labels. It is all false if no annotator is a machine.

    Raises:
        MissingMachineColumnError: If the option names neither a column nor an annotator.
        InputError: If an annotator who would count as a person looks like a model: by a name such
            as `gpt`, or as the only one of a crowd who labelled nearly every item.
    """
    if spec.machine and not roles.machine:
        name_keys = list(map(fold, annotator_names))
        if fold(spec.machine) in name_keys:
            return is_usable & (annotator == name_keys.index(fold(spec.machine)))
        if spec.machine != "none":
            raise MissingMachineColumnError(
                f'{table.origin} has no column or annotator "{spec.machine}", which '
                f"{option_name('machine')} names.{did_you_mean(spec.machine, table.columns)}"
            )
    are_known_people = spec.machine == "none" or (spec.label and roles.layout == "wide")
    if not are_known_people:
        suspect = _suspected_machine(annotator_names, annotator, item, is_usable)
        if suspect is not None:
            is_named_so = is_named_like_machine(suspect)
            reason = "is named like a model" if is_named_so else "alone labelled every item"
            raise InputError(
                f'{table.origin}: the annotator "{suspect}" {reason}. If it is a model, name it '
                f"with {option_name('machine')}. If all are people, set that to none."
            )
    return np.zeros(len(annotator), dtype=bool)


def _suspected_machine(
    annotator_names: Sequence[str], annotator: np.ndarray, item: np.ndarray, is_usable: np.ndarray
) -> str | None:
    """Find an annotator who looks like a model.

    That is the first with a name such as `gpt`, unless all have one. Failing that, among four or
    more annotators and 50 or more items, it is one who labelled over 98% of the labelled items
    while every other labelled under 75%.

    Args:
        annotator_names: The annotators' names.
        annotator: Each label's position in `annotator_names`, or -1.
        item: Each label's item, or -1.
        is_usable: A mask of the labels that have both a class and an item.

    Returns:
        The annotator's name, or None.
    """
    suspects = list(filter(is_named_like_machine, annotator_names))
    if 0 < len(suspects) < len(annotator_names):
        return suspects[0]
    if len(annotator_names) <= 3:
        return None
    item_count = item.max() + 1
    if item_count < 50:
        return None
    is_named = is_usable & (annotator >= 0)
    pairs = np.unique(annotator[is_named] * item_count + item[is_named])
    share_labelled = np.bincount(pairs // item_count) / len(np.unique(item[is_usable]))
    if share_labelled.max() > 0.98 and np.sort(share_labelled)[-2] < 0.75:
        return annotator_names[int(share_labelled.argmax())]
    return None


def read_machine_labels(
    table: Table,
    roles: Roles,
    spec: DataSource,
    classes: Sequence[str],
    item_of_row: np.ndarray,
    as_annotator: tuple[np.ndarray, np.ndarray] | None = None,
) -> MachineLabels | None:
    """Collect for each item the label and the confidence of a machine, a model that gave labels.

    Args:
        table: The table, which gains a note if a few of the machine's labels are no class.
        roles: Which columns hold the id, the texts, the labels and so on.
        spec: The user's reading options. `label_map` and `bins` apply to the machine's column too.
        classes: The dataset's classes.
        item_of_row: Each row's item, or -1 for a row of no item.
        as_annotator: The rows and the class numbers of the machine's labels, if it is one of the
            annotators and not a column.

    Returns:
        A class number per item, or -1, with a confidence or NaN. It is None if the table has no
        machine.

    Raises:
        InputError: If a confidence is not a number. For a machine's column, also if over a fifth of
            its labels are no class, or an item has two different ones.
    """
    if as_annotator is not None and len(as_annotator[0]):
        rows, class_numbers = as_annotator
        return _labels_of_annotator(table, spec, item_of_row, rows, class_numbers)
    if not roles.machine:
        return None
    class_of_row = _read_class_numbers(table, roles.machine, spec, classes)
    rows = np.flatnonzero((class_of_row >= 0) & (item_of_row >= 0))
    label = np.full(item_of_row.max() + 1, -1)
    label[item_of_row[rows]] = class_of_row[rows]
    overwritten_rows = rows[label[item_of_row[rows]] != class_of_row[rows]]
    if len(overwritten_rows):
        raise InputError(
            f'{table.describe_row(overwritten_rows[0])}: this item has another "{roles.machine}" '
            "in a later row. Give each item one machine label."
        )
    confidence = np.full(len(label), np.nan)
    if roles.machine_confidence:
        confidence[item_of_row[rows]] = _read_confidences(table, roles.machine_confidence)[rows]
    return MachineLabels(roles.machine, label, confidence)


def _labels_of_annotator(
    table: Table,
    spec: DataSource,
    item_of_row: np.ndarray,
    rows: np.ndarray,
    class_numbers: np.ndarray,
) -> MachineLabels:
    """Arrange by item the labels of a model that is listed as one of the annotators.

    Args:
        table: The table, from which the confidences are read.
        spec: The user's reading options. `machine` is the model's name, and `machine_confidence`
            may name a column of how sure it was.
        item_of_row: Each row's item, or -1 for a row of no item.
        rows: The table row of each of the model's labels.
        class_numbers: The class of each of those labels. Of several on one item, the last is kept.

    Returns:
        A class number per item, or -1, with a confidence or NaN.

    Raises:
        InputError: If the column of confidences is missing, or has a cell that is no number.
    """
    # A spare last entry takes the rows whose item is -1.
    size = item_of_row.max() + 2
    label = np.full(size, -1)
    label[item_of_row[rows]] = class_numbers
    confidence = np.full(size, np.nan)
    if spec.machine_confidence:
        name = table.require_column(spec.machine_confidence, "machine_confidence")
        confidence[item_of_row[rows]] = _read_confidences(table, name)[rows]
    return MachineLabels(spec.machine or "", label[:-1], confidence[:-1])


def _read_class_numbers(
    table: Table, name: str, spec: DataSource, classes: Sequence[str]
) -> np.ndarray:
    """Match a column of a model's labels to the dataset's classes.

    Args:
        table: The table, which gains a note if some labels are no class.
        name: The column's name.
        spec: The user's reading options, whose `label_map` and `bins` apply.
        classes: The classes' names, in order.

    Returns:
        Each row's position in `classes`. It is -1 for a cell that is empty, is a mark such as `NA`,
        is dropped by `label_map`, or is no class.

    Raises:
        InputError: If the last two kinds come to more than one for every four valid labels.
    """
    column = table[name]
    new_name_of = {label_key(old): new for old, new in spec.label_map.items()}
    labels = [new_name_of.get(label_key(value), value) or "" for value in column.values]
    class_of_row = np.array([class_number(label, spec, classes) for label in labels])[column.codes]
    is_gap = column.mask_where(lambda value: not value or label_key(value) in cells.NOT_AVAILABLE)
    is_unknown = (class_of_row < 0) & ~is_gap
    if is_unknown.any():
        row = int(is_unknown.argmax())
        subject = f'{table.describe_row(row)}: the machine label "{column[row]:.60}"'
        if is_unknown.sum() > (class_of_row >= 0).sum() / 4:
            raise InputError(
                f"{subject} is not one of {format_names(classes, 12)}, like "
                f"{is_unknown.sum() - 1:,} more. Map them with {option_name('label_map')}."
            )
        table.notes.append(
            f"{subject} is no class. All {is_unknown.sum():,} such count as missing."
        )
    return class_of_row


def _read_confidences(table: Table, name: str) -> np.ndarray:
    """Read a column that says how sure a model was of its labels.

    Args:
        table: The table that is being read.
        name: The column's name.

    Returns:
        A float for each row, on the column's own scale, or NaN for an empty cell or a mark like
        `NA`.

    Raises:
        InputError: If any other cell is not a number.
    """
    column = table[name]
    numbers = cells.as_numbers(column)
    if np.isnan(numbers).any():
        row = int(np.isnan(numbers).argmax())
        raise InputError(
            f'{table.describe_row(row)}: the confidence "{column[row]:.60}" is not a number. Write '
            "one on any scale where higher is surer, or leave the cell empty."
        )
    is_gap = column.mask_where(lambda value: cells.parse_number(value) is None)
    return np.where(is_gap, np.nan, numbers)
