"""This module reads a model's labels from a table, and keeps them apart from people's."""

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest

import numpy as np

from budgetsweep.data.labels import MachineLabels
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, did_you_mean, option_name
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.cells import label_key
from budgetsweep.readers.layouts.classes import class_number
from budgetsweep.readers.layouts.roles import MissingMachineColumnError, Roles
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, format_names
from budgetsweep.settings import as_list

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


def machine_annotator_masks(
    table: Table,
    spec: DataSource,
    roles: Roles,
    annotator_names: Sequence[str],
    annotator: np.ndarray,
    item: np.ndarray,
    is_usable: np.ndarray,
) -> dict[str, np.ndarray]:
    """Find the labels of the annotators whom the `machine` option names as models.

    Args:
        table: The table, for its columns and for messages.
        spec: The user's reading options. Nobody is suspected of being a model if `machine` is
            `none`, or if `label` names a column for each annotator.
        roles: Which columns hold the id, the texts, the labels and so on.
        annotator_names: The annotators' names.
        annotator: Each label's position in `annotator_names`, or -1.
        item: Each label's item.
        is_usable: A mask of the labels that have both a class and an item.

    Returns:
        For each name in the option that is an annotator's, a mask of their usable labels.

    Raises:
        MissingMachineColumnError: If the option names neither a column nor an annotator.
        InputError: If an annotator who would count as a person looks like a model: by a name such
            as `gpt`, or as the only one of a crowd who labelled nearly every item.
    """
    name_keys, masks = list(map(fold, annotator_names)), {}
    for name in spec.machines:
        if table.find_column(name):
            continue
        if fold(name) not in name_keys:
            raise MissingMachineColumnError(
                f'{table.origin} has no column or annotator "{name}", which '
                f"{option_name('machine')} names.{did_you_mean(name, table.columns)}"
            )
        masks[name] = is_usable & (annotator == name_keys.index(fold(name)))
    if "none" in as_list(spec.machine) or (spec.label and roles.layout == "wide"):
        return masks
    if masks:
        others = [name for name in annotator_names if fold(name) not in map(fold, masks)]
        named_so = list(filter(is_named_like_machine, others))
        suspect = named_so[0] if 0 < len(named_so) < len(others) else None
    else:
        suspect = _suspected_machine(annotator_names, annotator, item, is_usable)
    if suspect is not None:
        is_named_so = is_named_like_machine(suspect)
        reason = "is named like a model" if is_named_so else "alone labelled every item"
        given = as_list(spec.machine or [])
        confidences = as_list(spec.machine_confidence or [])
        raise Doubt(
            f'{table.origin}: the annotator "{suspect}" {reason}.',
            {
                "machine": [*given, suspect],
                "machine_confidence": [*confidences, "none"] if confidences else None,
            },
            {"machine": [*given, "none"]},
            advice=f"{option_name('machine')} names the models, and none says that "
            f"{'the others' if masks else 'all'} are people.",
        )
    return masks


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
    outcomes: Sequence[str],
    item_of_row: np.ndarray,
    has_tags: bool = False,
    as_annotators: Mapping[str, tuple[np.ndarray, np.ndarray]] | None = None,
) -> list[MachineLabels]:
    """Collect for each item the label and the confidence of each machine, a model that gave labels.

    Args:
        table: The table, which gains a note if a few of a machine's labels are no class.
        roles: Which columns hold the id, the texts, the labels and so on.
        spec: The user's reading options. `label_map` and `bins` apply to the machines' columns too.
        outcomes: The dataset's classes or tags.
        item_of_row: Each row's item, or -1 for a row of no item.
        has_tags: Whether the task is multi-label, so that a machine's cell lists tags.
        as_annotators: For each machine that is one of the annotators and not a column, the rows of
            its labels, and their class numbers or ticks.

    Returns:
        The machines in the order of the option, each with an entry for every item.

    Raises:
        InputError: If a confidence is not a number, a machine gives an item two different labels,
            or over a fifth of a column's labels are no class.
    """
    machines = {}
    for name, (rows, answers) in (as_annotators or {}).items():
        confidence = spec.machines[name]
        confidence = confidence and table.require_column(confidence, "machine_confidence")
        machines[name] = _arrange_by_item(table, name, confidence, item_of_row, rows, answers)
    for column, confidence in zip_longest(roles.machine, roles.machine_confidence):
        answer_of_row = _read_answers(table, column, spec, outcomes, has_tags)
        rows = np.flatnonzero(answer_of_row.reshape(len(table), -1)[:, 0] >= 0)
        machines[column] = _arrange_by_item(
            table, column, confidence, item_of_row, rows, answer_of_row[rows]
        )
    order = [table.find_column(name) or name for name in spec.machines]
    return [machines[name] for name in dict.fromkeys([*order, *machines]) if name in machines]


def _arrange_by_item(
    table: Table,
    name: str,
    confidence_column: str | None,
    item_of_row: np.ndarray,
    rows: np.ndarray,
    answers: np.ndarray,
) -> MachineLabels:
    """Lay out one model's labels with an entry for each item.

    Args:
        table: The table, from which the confidences are read.
        name: The model's name.
        confidence_column: The column that says how sure it was, if there is one.
        item_of_row: Each row's item, or -1 for a row of no item.
        rows: The table row of each of the model's labels.
        answers: Each of those labels, as a class number or a row of ticks.

    Returns:
        A label per item, or -1, with a confidence or NaN.

    Raises:
        InputError: If an item has two different labels, or a confidence is no number.
    """
    has_item = item_of_row[rows] >= 0
    rows, answers = rows[has_item], answers[has_item]
    items = item_of_row[rows]
    label = np.full((item_of_row.max() + 1, *answers.shape[1:]), -1)
    label[items] = answers
    overwritten = np.nonzero(label[items] != answers)[0]
    if len(overwritten):
        raise InputError(
            f'{table.describe_row(rows[overwritten[0]])}: this item has another "{name}" in a '
            "later row. Give each item one machine label."
        )
    confidence = np.full(len(label), np.nan)
    if confidence_column:
        confidence[items] = _read_confidences(table, confidence_column)[rows]
    return MachineLabels(name, label, confidence)


def _read_answers(
    table: Table, name: str, spec: DataSource, outcomes: Sequence[str], has_tags: bool
) -> np.ndarray:
    """Match a column of a model's labels to the dataset's classes or tags.

    Args:
        table: The table, which gains a note if some labels are no class.
        name: The column's name.
        spec: The user's reading options, whose `label_map` and `bins` apply.
        outcomes: The names of the classes or tags, in order.
        has_tags: Whether a cell lists tags. `[]` or `none` is then an answer without a tick.

    Returns:
        Each row's position in `outcomes`, or rows × tags with 1 for a tick. It is -1 for a cell
        that is empty, is a mark such as `NA`, is dropped by `label_map`, or names what is no class
        or tag.

    Raises:
        InputError: If the last kind comes to more than one for every four valid labels.
    """
    column = table[name]
    new_name_of = {label_key(old): new for old, new in spec.label_map.items()}

    def number_of(word: str) -> int | None:
        """Return a word's position in `outcomes`, -1 if it has none, or None if it is dropped."""
        renamed = new_name_of.get(label_key(word), word)
        return None if renamed is None else class_number(renamed, spec, outcomes)

    separator = cells.first_separator_used(column.filled_values, "|;\n,") if has_tags else None
    answers = np.full((len(column.values), len(outcomes) if has_tags else 1), -1)
    is_unknown_value = np.zeros(len(answers), dtype=bool)
    for position, value in enumerate(column.values):
        words = [value]
        if has_tags and number_of(value) == -1:
            listed = cells.parse_collection(value, separator)
            words = [str(word) for word in listed if label_key(str(word)) != "none"]
        numbers = [number for number in map(number_of, words) if number is not None]
        if -1 in numbers:
            is_unknown_value[position] = bool(value) and label_key(value) not in cells.NOT_AVAILABLE
        elif has_tags and value:
            answers[position] = np.isin(np.arange(len(outcomes)), numbers)
        elif numbers:
            answers[position] = numbers[0]

    answer_of_row, is_unknown = answers[column.codes], is_unknown_value[column.codes]
    if is_unknown.any():
        row = int(is_unknown.argmax())
        subject = f'{table.describe_row(row)}: the machine label "{column[row]:.60}"'
        if is_unknown.sum() > (answer_of_row[:, 0] >= 0).sum() / 4:
            raise InputError(
                f"{subject} is not one of {format_names(outcomes, 12)}, like "
                f"{is_unknown.sum() - 1:,} more. Map them with {option_name('label_map')}."
            )
        table.notes.append(
            f"{subject} is not a class. All {is_unknown.sum():,} such labels count as missing."
        )
    return answer_of_row if has_tags else answer_of_row[:, 0]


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
