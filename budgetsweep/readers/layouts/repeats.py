"""This module finds rows and answers that are in a file twice, and must count once."""

import re

import numpy as np

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.doubt import Doubt, Options
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.names import columns_named
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, joint_codes

_COPIES = "exact copies"
"""The reason under which copied rows are counted in `Table.dropped`."""
_FEWEST_COPIES = 20
"""Fewer repeated rows or items than this do not show that a part of a file is in it twice."""
_FEWEST_DISPUTED_ITEMS = 5
_MAX_LIST_ENTRIES = 1_000
"""How many of one person's labels in one cell are told apart."""
_TIME_COLUMNS = ("updatedat", "submittedat", "submittime", "timestamp", "createdat", "time", "date")


def drop_copied_rows(table: Table, roles: Roles, spec: DataSource) -> Table:
    """Leave out rows that are copies of earlier ones, where a row is not a named person's answer.

    Two people who agree make equal rows too, so equal items and labels are not enough. In a table
    with a row per label, it takes a run of 20 or more items whose every label comes an even number
    of times, although people differ on five of them, and half of the equal rows go. In other tables
    all but the first go, if the table has an id and does not hold counts, or if at least 20 rows
    have copies and these are at least 90% as many as the items that repeat.

    Nothing is dropped without an id or texts, or where a column names each row's one annotator.
    Those repeats are left to `keep_one_answer_per_person`.

    Args:
        table: The table, in which the rows that are left out are counted.
        roles: Which columns hold the id, the texts, the labels and so on.
        spec: The reading options. With `duplicates: keep`, every row stays.

    Returns:
        A table of the remaining rows, which is the same object if none is dropped.
    """
    if spec.duplicates == "keep" or not roles.item_columns:
        return table
    if roles.annotator and roles.layout != "lists":
        return table
    item = joint_codes([table[name] for name in roles.item_columns])
    content = joint_codes([table[name] for name in roles.item_columns + roles.label])
    if roles.layout == "long":
        return table.drop_rows(_copies_in_long_table(item, content), _COPIES)
    repeated_contents = (np.bincount(content) > 1).sum()
    repeated_items = (np.bincount(item) > 1).sum()
    is_doubled = repeated_contents >= max(_FEWEST_COPIES, repeated_items * 0.9)
    if is_doubled or (roles.id and roles.layout != "counts"):
        return table.drop_rows(_count_earlier_occurrences(content) > 0, _COPIES)
    return table


def _copies_in_long_table(item: np.ndarray, content: np.ndarray) -> np.ndarray:
    """Find the rows that seem to be second copies, in a table with a row per anonymous label.

    The sign is an unbroken run of rows about 20 or more items whose every label is there an even
    number of times, although people differ on at least five of them, with 20 rows between them.

    Args:
        item: Each row's item.
        content: A code for each row, which rows with the same item and label share.

    Returns:
        A mask of the rows. It is true for the later half of each such item's equal rows.
    """
    occurrence = _count_earlier_occurrences(content)
    equal_rows = np.bincount(content)[content]
    has_even_counts = np.bincount(item, equal_rows % 2) == 0
    distinct_labels = np.bincount(item, occurrence == 0)
    run_starts = np.flatnonzero(np.diff(has_even_counts[item])) + 1
    is_doubled = np.zeros(len(distinct_labels), dtype=bool)
    start = 0
    for is_disputed in np.split(distinct_labels[item] > 1, run_starts):
        run_items = item[start : start + len(is_disputed)]
        start += len(is_disputed)
        if (
            is_disputed.sum() >= _FEWEST_COPIES
            and has_even_counts[run_items[0]]
            and len(set(run_items[is_disputed])) >= _FEWEST_DISPUTED_ITEMS
            and len(set(run_items)) >= _FEWEST_COPIES
        ):
            is_doubled[run_items] = True
    return is_doubled[item] & (occurrence >= equal_rows // 2)


def keep_one_answer_per_person(
    table: Table,
    row: np.ndarray,
    item: np.ndarray,
    annotator: np.ndarray,
    label: np.ndarray,
    spec: DataSource,
    are_from_lists: bool,
) -> np.ndarray:
    """Choose which labels count, where a person answered an item more than once.

    Args:
        table: The table, in which the labels that are left out are counted.
        row: Each label's row.
        item: Each label's item.
        annotator: Each label's annotator, or -1 where that is not known. Such labels all count.
        label: Each label's class.
        spec: The user's reading options. `duplicates` keeps the first answer, the last or all.
            First and last go by a column of ISO dates, or else by row. By default, equal answers
            count once.
        are_from_lists: Whether a cell holds all of an item's labels. Those in one cell then all
            count, as they were published, even if a person is named twice.

    Returns:
        A mask of the labels that count.

    Raises:
        InputError: If a person gave an item different answers, and `duplicates` is not set.
    """
    # Labels with the same key are one person's answers to one item.
    key = np.where(
        annotator < 0, -1 - np.arange(len(annotator)), item * (annotator.max() + 1) + annotator
    )
    if are_from_lists:
        repeat_in_cell = _count_earlier_occurrences(key * (row.max() + 1) + row)
        repeat_in_cell = repeat_in_cell.clip(max=_MAX_LIST_ENTRIES - 1) * (annotator >= 0)
        key = key * _MAX_LIST_ENTRIES + repeat_in_cell
    time_rank = _time_ranks(table)[row] if spec.duplicates in ("first", "last") else row
    by_preference = np.argsort(time_rank, kind="stable")
    if spec.duplicates == "last":
        by_preference = by_preference[::-1]
    order = by_preference[np.argsort(key[by_preference], kind="stable")]
    is_repeat = np.append(False, np.diff(key[order]) == 0)
    is_kept = np.ones(len(key), dtype=bool)
    if spec.duplicates == "keep" or not is_repeat.any():
        return is_kept
    differs = is_repeat & np.append(False, np.diff(label[order]) != 0)
    if differs.any() and not spec.duplicates:
        raise _conflicting_answers_error(table, row[order[differs]])
    is_kept[order[is_repeat]] = False
    table.dropped["repeated answers" if differs.any() else _COPIES] += int(is_repeat.sum())
    return is_kept


def _conflicting_answers_error(table: Table, rows: np.ndarray) -> InputError:
    """Build, without raising it, the error for a person who gave one item different answers.

    Args:
        table: The table, which gives the place in the message.
        rows: The row of each answer that contradicts an earlier one. The message counts them, and
            names the first.
    """
    answers: list[Options] = [{"annotator": "file"}] if table.files else []
    answers += [{"duplicates": rule} for rule in ("last", "first", "keep")]
    return Doubt(
        f"{table.describe_row(rows.min())}: this annotator gave the item another answer too (cases "
        f"in all: {len(rows):,}). That may be a correction, a second round or a second tag.",
        *answers,
        {"multi_label": True},
        advice=f"{option_name('duplicates')} says which of the answers count. If a row is one tick "
        f"of several, set {option_name('multi_label')}.",
    )


def _time_ranks(table: Table) -> np.ndarray:
    """Return an integer for each row of a table that sorts the rows from earliest to latest.

    It comes from the best column with a name such as `updated_at` or `timestamp` whose every cell
    starts with an ISO date. Those are compared as text, and equal ones share a rank. Without such a
    column it is the row's position.
    """
    for name in columns_named(table.columns, _TIME_COLUMNS):
        column = table[name]
        if all(re.match(r"\d{4}-\d\d-\d\d", cell) for cell in column.values):
            return np.argsort(np.argsort(column.values))[column.codes]
    return np.arange(len(table))


def _count_earlier_occurrences(codes: np.ndarray) -> np.ndarray:
    """Return, for each entry, how many earlier entries have the same code."""
    order = np.argsort(codes, kind="stable")
    earlier = np.empty(len(codes), dtype=np.int64)
    earlier[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return earlier
