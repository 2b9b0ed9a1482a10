"""This module lists the other ways in which a table could hold labels. It judges none of them."""

import re
from itertools import filterfalse
from os.path import commonprefix

from budgetsweep.readers import names
from budgetsweep.readers.doubt import Options
from budgetsweep.readers.layouts import cells, counts
from budgetsweep.readers.layouts.detection import columns_sharing_labels
from budgetsweep.readers.layouts.dialogues import holds_dialogues
from budgetsweep.readers.layouts.machine import is_named_like_machine
from budgetsweep.readers.names import columns_named, field_key, is_bookkeeping
from budgetsweep.readers.table import Table

_MOST_LISTED_COLUMNS = 4
"""More columns than this are named by a pattern, if one fits just them."""
_MOST_SEARCHED_COLUMNS = 200
_MOST_INTENSITIES = 5
_NO_INTENSITY = {"none", "no", "not at all", "absent"}


def possible_readings(table: Table, columns: list[str]) -> list[Options]:
    """List the options that would read labels from some of a table's columns.

    Args:
        table: The table.
        columns: The names of the columns to consider.

    Returns:
        For each group of columns that belong together, the options that read it as annotators, as
        classes and as tags, and then those that read each column by itself. Most will not work.
    """
    usable = [name for name in columns if _could_hold_labels(table, name)][:_MOST_SEARCHED_COLUMNS]
    with_lists = [name for name in usable if cells.holds_lists(table[name])]
    plain = [name for name in usable if name not in with_lists]
    readings = [
        label_options(table, [name], layout)
        for name in with_lists
        for layout in ("lists", "counts")
    ]
    for group in _groups_of_columns(table, [name for name in plain if not is_summary(name)]):
        if all(cells.is_numeric(table[name]) for name in group):
            readings.append(label_options(table, group, "counts"))
        readings += [label_options(table, group, "wide"), _as_tags(table, group)]
    totals = [name for name in columns if names.TOTAL.fullmatch(field_key(name))]
    numeric = counts.possible_count_columns(table, plain) if totals else []
    readings += [
        label_options(table, [name]) | {"total": total}
        for total in totals
        for name in numeric
        if name != total
    ]
    joined = [name for name in plain if cells.holds_joined_tags(table[name])]
    readings += [_as_tags(table, [name]) for name in with_lists + joined]
    readings.append(_as_tags(table, []))
    if not any(cells.is_prose(table[name]) for name in filterfalse(is_bookkeeping, table.columns)):
        readings.append(label_options(table, [], "survey"))
    categorical = [name for name in plain if cells.is_categorical(table[name])]
    return readings + [label_options(table, [name]) for name in categorical]


def label_options(table: Table, columns: list[str], layout: str | None = None) -> Options:
    """Build the options that read some columns as the labels, in place of any others.

    Args:
        table: The table.
        columns: The columns' names.
        layout: How they hold the labels, or None to detect that.

    Returns:
        The options. Many columns are named by a pattern if they alone start alike.
    """
    pattern = commonprefix(columns) + "*"  # noqa: RUF071 (no paths)
    if len(columns) > _MOST_LISTED_COLUMNS and table.matching_columns(pattern) == columns:
        columns = [pattern]
    return {"label": columns, "layout": layout, "multi_label": None}


def is_summary(name: str) -> bool:
    """Tell whether a column's name says that it holds a consensus or a model's labels.

    Args:
        name: The column's name.

    Returns:
        True for names such as `gold`, `majority_vote` and `gpt_label`.
    """
    is_prediction = field_key(name).startswith("pred")
    return names.is_consensus_name(name) or is_prediction or is_named_like_machine(name)


def _as_tags(table: Table, columns: list[str]) -> Options:
    """Build the options that read some columns as tags, or with none, whichever are detected.

    If they hold a few words such as none, slight and strong, all but the first are ticks.
    """
    options = label_options(table, columns) | {"multi_label": True}
    words = {cells.label_key(cell) for name in columns for cell in table[name].filled_values[:20]}
    if len(columns) > 1 and 2 < len(words) <= _MOST_INTENSITIES and words & _NO_INTENSITY:
        ticks = {word: "no" if word in _NO_INTENSITY else "yes" for word in sorted(words)}
        return options | {"label_map": ticks}
    return options


def _could_hold_labels(table: Table, name: str) -> bool:
    """Tell whether a column is filled, and is no id, person, time, note or free text."""
    column = table[name]
    has_other_role = names.ID + names.MEDIA + names.ANNOTATOR + names.ANNOTATORS + names.PERSON
    if not column.filled_values or is_bookkeeping(name) or columns_named([name], has_other_role):
        return False
    if cells.is_categorical(column) or cells.is_numeric(column) or cells.holds_joined_tags(column):
        return True
    return cells.holds_lists(column) and not holds_dialogues(column)


def _groups_of_columns(table: Table, columns: list[str]) -> list[list[str]]:
    """Find the sets of columns that add up to another, are named alike, or hold the same labels."""
    numeric = counts.possible_count_columns(table, columns)
    runs = [run for run, _ in counts.runs_with_a_total(table, numeric)]
    groups = list(runs)
    by_shared_part: dict[tuple[str, ...], list[str]] = {}
    for name in columns:
        words = re.findall(r"[^\W\d_]+", name.lower())
        for part in (("all", *words), ("first", *words[:1]), ("last", *words[-1:])):
            by_shared_part.setdefault(part, []).append(name)
    groups += by_shared_part.values()
    remaining = [name for name in columns if cells.is_categorical(table[name])]
    while alike := columns_sharing_labels(table, remaining):
        groups.append(alike)
        remaining = [name for name in remaining if name not in alike]
    if not runs:
        groups.append(numeric)
    return [list(group) for group in dict.fromkeys(map(tuple, groups)) if len(group) > 1]
