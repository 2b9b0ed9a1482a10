"""This module reads the two layouts that have one label in a cell: long and wide."""

import re

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.readers.files.headers import header_doubt
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.raw_labels import RawLabels, check_one_class_each
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.names import ANNOTATOR, is_role_name, name_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, cell_to_text, stack_columns

_LIST_OF_AT_MOST_ONE = re.compile(r'\[("[^"]*"|-?[\d.]+|true|false|null|)\]|\[\'[^\']*\'\]')
_MAX_PAIRED_COLUMNS = 100
"""In a wider table, no label column is searched for a column that names its annotators."""


def read_long(table: Table, roles: Roles, spec: DataSource) -> RawLabels:
    """Extract the labels of a table that has a row for each label.

    Args:
        table: The table.
        roles: Which columns hold the annotator and the labels. There is exactly one of labels.
        spec: The user's reading options.

    Returns:
        An entry for every row, including those whose label is empty. A list of one label, such as
        `["a"]`, is unwrapped.

    Raises:
        InputError: If a cell holds several classes, or the header may be a row of data.
    """
    [name] = roles.label
    _check_header_is_not_data(table, name, spec)
    row = np.arange(len(table))
    label = table[name].map(_unwrap_single_choice)
    check_one_class_each(table, label, row, spec)
    return RawLabels(row, label, table[roles.annotator] if roles.annotator else None)


def read_wide(table: Table, roles: Roles, spec: DataSource) -> RawLabels:
    """Extract the labels of a table that has a column for each annotator.

    A label's annotator is its column's name. But in a table such as `worker1, label1, worker2,
    label2`, a label column is not one person. If every label column has such a partner with the
    same number, the annotators come from those.

    Args:
        table: The table.
        roles: Which columns hold the id, the texts, the labels and so on. It gains such partners.
        spec: The user's reading options.

    Returns:
        An entry for every filled cell of the label columns, column by column.

    Raises:
        InputError: If a cell holds several classes.
    """
    filled_rows = [np.flatnonzero(~table[name].is_blank()) for name in roles.label]

    def stack_filled_rows(columns: list[str]) -> Column:
        """Put columns one under another, each cut to the rows that its label column fills.

        Args:
            columns: A column's name for each label column, in their order: that column itself, or
                the one that names its annotators.

        Returns:
            One column with an entry for each label.
        """
        return stack_columns(
            [table[name].take(rows) for name, rows in zip(columns, filled_rows, strict=True)]
        )

    label = stack_filled_rows(roles.label)
    row = np.concatenate(filled_rows)
    check_one_class_each(table, label, row, spec)
    annotator_columns = [_paired_annotator_column(table, roles, name) for name in roles.label]
    if all(annotator_columns):
        roles.annotator_columns = annotator_columns
        return RawLabels(row, label, stack_filled_rows(annotator_columns))
    column_number = np.repeat(np.arange(len(filled_rows)), [len(rows) for rows in filled_rows])
    annotator = Column.from_codes(column_number, [fold(name) for name in roles.label])
    return RawLabels(row, label, annotator)


def _unwrap_single_choice(cell: str) -> str:
    """Return `a` for `["a"]` and an empty string for `[]`, and any other cell as it is.

    A tool that lets people choose several classes writes a single choice as a list too.
    """
    if not _LIST_OF_AT_MOST_ONE.fullmatch(cell):
        return cell
    return cell_to_text(next(iter(cells.parse_collection(cell, None)), ""))


def _paired_annotator_column(table: Table, roles: Roles, label_column: str) -> str:
    """Find the column that says who gave a numbered column's labels, as `worker2` for `label2`.

    Args:
        table: The table that is being read.
        roles: What the columns hold. Only columns that have no use yet are searched.
        label_column: The name of the column of labels.

    Returns:
        The first column that has the same numbers in its name and is named like an annotator. It is
        an empty string if there is none, the name has no number, or there are over 100 label
        columns.
    """
    numbers = re.findall(r"\d+", label_column)
    if not numbers or len(roles.label) > _MAX_PAIRED_COLUMNS:
        return ""
    for name in roles.unassigned_columns(table):
        if re.findall(r"\d+", name) != numbers:
            continue
        # A letter before the number goes with it, so the stem may lack its last letter.
        stem = re.sub(r"[a-z]?\d+", "", name_key(name))
        if any(stem in (word, word[:-1]) for word in ANNOTATOR):
            return name
    return ""


def _check_header_is_not_data(table: Table, label_column: str, spec: DataSource) -> None:
    """Check that the row which was taken for the header is not a row of data.

    Args:
        table: The table. Only one from a file with a header row, such as a CSV file, is checked.
        label_column: The name of the column of labels.
        spec: The user's reading options. Nothing is checked if they set `header_row` or `label`.

    Raises:
        InputError: If that name is also one of the column's labels, and no column has a
            conventional name such as `text` or is called `0`.
    """
    if (
        spec.header_row is None
        and table.row_unit == "row"
        and cells.label_key(label_column) in cells.vocabulary(table[label_column])
        and not spec.label
        and not any(map(is_role_name, table.columns))
        and "0" not in table.columns  # pandas numbers unnamed columns from 0
        and table.row_numbers[0] > 1
    ):
        raise header_doubt(
            f'{table.origin}: the header "{label_column}" is also one of the labels.'
        )
