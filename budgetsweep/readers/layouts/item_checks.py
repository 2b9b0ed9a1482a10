"""This module asks whether rows that were taken for one item are really several items."""

import re
from itertools import combinations, filterfalse

import numpy as np

from budgetsweep.errors import option_name
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.layouts.alternatives import is_summary
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.names import ANY_ID, is_bookkeeping, name_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, count_distinct, format_names, joint_codes

_REPETITION_COLUMN = re.compile(r".*(round|pass|session|trial|attempt|wave|repeat|phase).*")
"""Such a column numbers repeated answers to one item, so it does not tell items apart."""
_MAX_SEARCHED_COLUMNS = 12
_MOST_OFFERED_QUESTIONS = 3


def check_item_columns(table: Table, roles: Roles, spec: DataSource) -> None:
    """Check that no unused column would split the items further, as with one text and two aspects.

    One sign is an id column whose every value belongs to one item, and which has over 10% more
    values than there are items. The other is that over a fifth of the rows repeat an item, or an
    item and its annotator, while one or two more columns would make every row distinct.

    Args:
        table: The table.
        roles: Which columns hold the id, the texts, the labels and so on.
        spec: The user's reading options. Nothing is checked if they name the id, or if the table
            has neither id nor texts.

    Raises:
        Doubt: If there are such columns.
    """
    if spec.id or not roles.item_columns:
        return
    item_count = count_distinct(table, roles.item_columns)
    candidates = _column_sets_that_split_items(table, roles, item_count)
    if not candidates:
        return
    extra_columns = candidates[0]
    current_id = [roles.id] if roles.id else roles.text
    finer_id = [roles.id, *extra_columns] if roles.id else extra_columns
    finer_count = count_distinct(table, roles.item_columns + extra_columns)
    values = table[extra_columns[0]].filled_values
    questions = values[:_MOST_OFFERED_QUESTIONS] if len(values) < item_count else []
    raise Doubt(
        f"{table.origin} has {item_count:,} items by {format_names(current_id)}, and "
        f"{finer_count:,} with {' and '.join(extra_columns)}. Those may be different items, the "
        "same ones, or different questions about them.",
        {"id": finer_id},
        {"id": current_id},
        *({"skip": [*spec.skip, f"{extra_columns[0]}!={value}"]} for value in questions),
        {"multi_label": True},
        advice=f"{option_name('id')} names the columns that tell items apart.",
    )


def check_for_unread_annotators(table: Table, roles: Roles) -> None:
    """Check that no unused column names annotators, some of whom answered an item twice.

    The sign is that its values repeat within an item, but far less often than they would by chance.

    Args:
        table: The table, which has a row for each label and no known annotators.
        roles: What the columns hold. Its id and texts tell the items apart.

    Raises:
        Doubt: If such a column has repeats within items, chance would give over 30 more than three
            times as many, and it has over half as many values as an item has rows.
    """
    rows_per_item = np.bincount(joint_codes([table[name] for name in roles.item_columns]))
    for name in filterfalse(is_bookkeeping, roles.unassigned_columns(table)):
        codes = table[name].codes
        shares = np.bincount(codes) / len(codes)
        # The chance that two rows share a value, times the pairs of rows within items.
        expected_repeats = (shares @ shares) * (rows_per_item @ (rows_per_item - 1)) / 2
        repeats = len(table) - count_distinct(table, [*roles.item_columns, name])
        has_enough_values = rows_per_item.mean() < 2 * len(shares)
        if repeats and expected_repeats > 30 + 3 * repeats and has_enough_values:
            raise Doubt(
                f'{table.origin}: "{name}" seems to name annotators, who gave {repeats:,} answers '
                "twice.",
                {"annotator": name},
                {"duplicates": "keep"},
            )


def _column_sets_that_split_items(table: Table, roles: Roles, item_count: int) -> list[list[str]]:
    """Find the sets of one or two unused columns that may be a part of what identifies an item.

    An item should have one row, or one for each annotator. If over a fifth of the rows are beyond
    that, the sets are those that make every row distinct. Otherwise, and always in a table with a
    row per label and no annotators, they are single id columns that nest within the items and have
    over 10% more values than there are items. Times, notes, numbers of rounds, and columns that
    never or always vary are not considered.

    Args:
        table: The table that is being read.
        roles: Which columns hold the id, the texts, the labels and so on.
        item_count: The number of items by the present id and texts.

    Returns:
        Lists of column names, or an empty list. Sets that make every row distinct are sorted so
        that those which give the fewest items come first.
    """
    item_columns = roles.item_columns

    def count_rows(*column_lists: list[str]) -> int:
        """Count the distinct combinations of values in all the columns that these lists name."""
        return count_distinct(table, [name for columns in column_lists for name in columns])

    usable = [
        name
        for name in roles.unassigned_columns(table)
        if not is_bookkeeping(name)
        and not is_summary(name)
        and not _REPETITION_COLUMN.fullmatch(name_key(name))
        and 1 < len(table[name].filled_values) < len(table)
    ]
    # Each value of such an id belongs to one item, so the id can only split items.
    ids = [
        name
        for name in usable
        if ANY_ID.fullmatch(name) and count_rows(item_columns, [name]) == count_rows([name])
    ]
    finer_ids = [[name] for name in ids if len(table[name].filled_values) > 1.1 * item_count]
    if roles.layout == "long" and not roles.annotator:
        return finer_ids

    # An item should have one row for each annotator, or just one row if the table is not long.
    annotator = [roles.annotator] if roles.annotator else []
    expected_rows = count_rows(item_columns, annotator)
    if expected_rows >= 0.8 * len(table):
        return [columns for columns in finer_ids if count_rows(columns, annotator) > expected_rows]
    candidates = [
        list(columns)
        for size in (1, 2)
        for columns in combinations(ids + usable[:_MAX_SEARCHED_COLUMNS], size)
        if count_rows(item_columns, annotator, list(columns)) == len(table)
    ]
    # Of those that make equally few items, columns that name the items by themselves say it best.
    return sorted(
        candidates, key=lambda columns: (count_rows(item_columns, columns), -count_rows(columns))
    )
