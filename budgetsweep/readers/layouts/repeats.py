"""What is in a file twice, and must count once."""

import re

import numpy as np

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.layouts.roles import Roles, columns_named, joint_codes
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

COPIES = "exact copies"
_FEWEST_ROWS = 20


def without_copied_rows(table: Table, roles: Roles, spec: DataSource) -> Table:
    """Where no annotator is named. Two people who agree make equal rows too, but not so many."""
    if (
        spec.duplicates == "keep"
        or not roles.item_columns
        or (roles.annotator and roles.layout == "long")
    ):
        return table
    item = joint_codes([table[name] for name in roles.item_columns])
    row = joint_codes([table[name] for name in roles.item_columns + roles.label])
    turn = _turns(row)
    times = np.bincount(row)
    if roles.layout != "long":
        is_doubled = (times > 1).sum() >= max(_FEWEST_ROWS, (np.bincount(item) > 1).sum() * 0.9)
        is_copy = (turn > 0) & ((bool(roles.id) and roles.layout != "counts") or is_doubled)
        return table.drop_rows(
            is_copy & (roles.annotator is None or roles.layout == "lists"), COPIES
        )
    # An item on which people differ, and whose every label is there an even number of times.
    odd, kinds = np.bincount(item, times[row] % 2), np.bincount(item, turn == 0)
    is_even = odd == 0
    runs = np.split(kinds[item] > 1, np.flatnonzero(np.diff(is_even[item])) + 1)
    starts = np.cumsum([0, *map(len, runs[:-1])])
    is_doubled = np.zeros(len(kinds), dtype=bool)
    for start, disputed in zip(starts, runs, strict=True):
        own = item[start : start + len(disputed)]
        if (
            disputed.sum() >= _FEWEST_ROWS
            and is_even[own[0]]
            and len(set(own[disputed])) >= 5
            and len(set(own)) >= _FEWEST_ROWS
        ):
            is_doubled[own] = True
    return table.drop_rows(is_doubled[item] & (turn >= times[row] // 2), COPIES)


def one_per_person(
    table: Table,
    row: np.ndarray,
    item: np.ndarray,
    who: np.ndarray,
    label: np.ndarray,
    spec: DataSource,
    is_list: bool,
) -> np.ndarray:
    """Which of these labels count. `who` is -1 where the annotator is not known."""
    pair = np.where(who < 0, -1 - np.arange(len(who)), item * (who.max() + 1) + who)
    if is_list:  # one cell's list is an item's labels as they were published, whoever is named
        pair = pair * 1_000 + _turns(pair * (row.max() + 1) + row).clip(max=999) * (who >= 0)
    when = _times(table)[row] if spec.duplicates in ("first", "last") else row
    in_time = np.argsort(when, kind="stable")[:: -1 if spec.duplicates == "last" else 1]
    order = in_time[np.argsort(pair[in_time], kind="stable")]
    is_later = np.append(False, np.diff(pair[order]) == 0)
    kept = np.ones(len(pair), dtype=bool)
    if spec.duplicates == "keep" or not is_later.any():
        return kept
    differs = is_later & np.append(False, np.diff(label[order]) != 0)
    if differs.any() and not spec.duplicates:
        raise InputError(
            f"{table.describe_row(row[order[differs]].min())}: this annotator gave the item "
            "another answer "
            f"too (cases in all: {differs.sum():,}). Set {option_name('duplicates')} to last for "
            "corrections, to first, or to keep for answers that all count. If a row is one tick "
            f"of several, set {option_name('multi_label')}."
            + f" If each file is one person's, set {option_name('annotator')} to file."
            * bool(table.files)
        )
    kept[order[is_later]] = False
    table.dropped["repeated answers" if differs.any() else COPIES] += int(is_later.sum())
    return kept


def _times(table: Table) -> np.ndarray:
    """Per row, what sorts it in time: a column of ISO dates, or else its place in the file."""
    wanted = ("updatedat", "submittedat", "submittime", "timestamp", "createdat", "time", "date")
    for name in columns_named(table.columns, wanted):
        if all(re.match(r"\d{4}-\d\d-\d\d", cell) for cell in table[name].values):
            return np.argsort(np.argsort(table[name].values))[table[name].codes]
    return np.arange(len(table))


def _turns(codes: np.ndarray) -> np.ndarray:
    """How often each entry's code has come before."""
    order, turn = np.argsort(codes, kind="stable"), np.empty(len(codes), dtype=np.int64)
    turn[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return turn
