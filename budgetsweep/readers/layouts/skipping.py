"""This module applies the `skip` option, and asks about rows that seem to need it."""

import re

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.names import AGGREGATE, field_key, name_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, count_distinct

_STATUS_COLUMN = re.compile(r".*(status|state)")
_WITHDRAWN = re.compile(
    r"(is)?(rejected|discarded|draft|tainted|cancell?ed|skipped|withdrawn|returned|invalid"
    r"|deleted|superseded)"
)
_YES = ("true", "t", "1", "yes", "y", "x")
_NO = ("false", "f", "0", "no", "n")


def drop_skipped_rows(table: Table, spec: DataSource) -> Table:
    """Leave out the rows that the `skip` option names.

    Args:
        table: The table, in which the rows that are left out are counted. It gains a note for each
            rule whose value no row has.
        spec: The user's reading options. The rule `column=value` drops the rows that have that
            value, whatever its case, and `column!=value` drops all others. `none` drops nothing.

    Returns:
        A table of the remaining rows.

    Raises:
        InputError: If a rule's column does not exist, or no row is left.
    """
    for rule in spec.skip:
        if rule == "none":
            continue
        left_side, _, value = rule.partition("=")
        name = left_side.removesuffix("!")
        column = table[table.require_column(name, "skip")]
        has_value = column.map(fold).mask_where(fold(value).__eq__)
        if not has_value.any():
            table.notes.append(f"No row has {name}={value}, which {option_name('skip')} names.")
        is_skipped = ~has_value if left_side.endswith("!") else has_value
        table = table.drop_rows(is_skipped, f"skipped by {name}")
    if not len(table):
        raise InputError(f"{table.origin}: {option_name('skip')} leaves no row. Check its value.")
    return table


def check_for_rows_to_skip(table: Table, roles: Roles, spec: DataSource) -> None:
    """Check that no rows look like withdrawn work, or like a consensus of the other rows.

    Withdrawn work shows in an unused column, as with `status=rejected` or `approved=no`. A
    consensus shows as one of several annotators with a name such as `gold` or `majority`.

    Args:
        table: The table.
        roles: Which columns hold the id, the texts, the labels and so on.
        spec: The reading options. Any `skip` rule settles the question of a consensus, and any
            but a `column!=value` rule that of withdrawn work.

    Raises:
        Doubt: If there are such rows.
    """
    if all("!=" in rule for rule in spec.skip):
        _check_for_withdrawn_work(table, _columns_about_answers(table, roles), spec.skip)
    if roles.annotator and not spec.skip:
        _check_for_consensus_annotator(table, roles.annotator)


def _columns_about_answers(table: Table, roles: Roles) -> list[str]:
    """List the unused columns that may describe a person's answer, and not the item.

    Args:
        table: The table that is being read.
        roles: Which columns are used already. Its id and texts tell the items apart.

    Returns:
        The names of the unused columns. If some item has several rows, only those that vary within
        an item.
    """
    columns = roles.unassigned_columns(table)
    if not roles.item_columns:
        return columns
    item_count = count_distinct(table, roles.item_columns)
    if item_count >= len(table):
        return columns
    return [
        name for name in columns if count_distinct(table, [*roles.item_columns, name]) > item_count
    ]


def _check_for_withdrawn_work(table: Table, columns: list[str], rules: list[str]) -> None:
    """Check that no column marks rows as rejected, deleted, invalid or the like.

    Args:
        table: The table that is being read.
        columns: The names of the columns to check.
        rules: The `skip` rules that the user gave, which an answer keeps.

    Raises:
        Doubt: If one does.
    """
    markers = [(name, value) for name in columns for value in _withdrawal_values(table, name)]
    if markers:
        raise Doubt(
            f'{table.origin}: "{markers[0][0]}" seems to mark work that was withdrawn.',
            {"skip": [*rules, *(f"{name}={value}" for name, value in markers)]},
            {"skip": [*rules, "none"]},
            advice=f"{option_name('skip')} names the rows to leave out.",
        )


def _withdrawal_values(table: Table, name: str) -> list[str]:
    """List the values of a column that mark a row as withdrawn work.

    Args:
        table: The table that is being read.
        name: The column's name, which decides what is looked for.

    Returns:
        Words such as `rejected` or `draft` if the name ends in "status" or "state", forms of yes
        under a name such as `is_deleted`, and forms of no under `valid` or `approved`. They are
        spelt as in the file. For any other column the list is empty.
    """
    key = field_key(name)
    if _STATUS_COLUMN.fullmatch(key):
        return [
            value for value in table[name].filled_values if _WITHDRAWN.fullmatch(name_key(value))
        ]
    if _WITHDRAWN.fullmatch(key):
        return [value for value in table[name].filled_values if fold(value) in _YES]
    if key in ("isvalid", "valid", "approved", "isapproved"):
        return [value for value in table[name].filled_values if fold(value) in _NO]
    return []


def _check_for_consensus_annotator(table: Table, annotator_column: str) -> None:
    """Check that no annotator is really a consensus of the others.

    Args:
        table: The table that is being read.
        annotator_column: The name of the column that says who gave each label.

    Raises:
        InputError: If there are two or more annotators, and one has a name such as `gold` or
            `majority`.
    """
    people = table[annotator_column].filled_values
    if len(people) < 2:
        return
    for name in people:
        if AGGREGATE.fullmatch(name_key(name)):
            raise Doubt(
                f'{table.origin}: the annotator "{name}" seems to sum up the others.',
                {"skip": [f"{annotator_column}={name}"]},
                {"skip": ["none"]},
                advice=f"{option_name('skip')} names the rows to leave out.",
            )
