"""This module asks whether rows that were taken for one item are really several items."""

import re
from itertools import combinations

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.layouts.roles import Roles, count_distinct, is_bookkeeping
from budgetsweep.readers.names import ANY_ID, name_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

_REPETITION_COLUMN = re.compile(r".*(round|pass|session|trial|attempt|wave|repeat|phase).*")
"""Such a column numbers repeated answers to one item, so it does not tell items apart."""
_MAX_SEARCHED_COLUMNS = 12


def check_item_columns(table: Table, roles: Roles, spec: DataSource) -> None:
    """Ask if unused columns would split the items further, as with one text and two aspects.

    Args:
        table: The table.
        roles: Its columns' roles.
        spec: The reading options. Nothing is asked if they name the id.

    Raises:
        InputError: If there are such columns. The message gives the `id` for either reading.
    """
    if spec.id or not roles.item_columns:
        return
    item_count = count_distinct(table, roles.item_columns)
    candidates = _column_sets_that_split_items(table, roles, item_count)
    if not candidates:
        return
    extra_columns = candidates[0]
    current_id = roles.id or ",".join(roles.text)
    finer_id = ",".join([roles.id, *extra_columns] if roles.id else extra_columns)
    finer_count = count_distinct(table, roles.item_columns + extra_columns)
    message = (
        f"{table.origin} has {item_count:,} items by {current_id}, and {finer_count:,} with "
        f"{' and '.join(extra_columns)}. Set {option_name('id')} to '{finer_id}' if those are "
        f"different items, or to '{current_id}' if they are the same."
    )
    values = table[extra_columns[0]].filled_values
    if len(values) <= item_count:
        message += (
            f" If they are different questions, read one with {option_name('skip')} "
            f"'{extra_columns[0]}!={values[0]}'."
        )
    raise InputError(message)


def _column_sets_that_split_items(table: Table, roles: Roles, item_count: int) -> list[list[str]]:
    """Return sets of one or two unused columns that may also identify items, likeliest first."""
    item_columns = roles.item_columns

    def count_rows(*column_lists: list[str]) -> int:
        """Count the distinct rows of all these columns together."""
        return count_distinct(table, [name for columns in column_lists for name in columns])

    usable = [
        name
        for name in roles.unassigned_columns(table)
        if not is_bookkeeping(name)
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
