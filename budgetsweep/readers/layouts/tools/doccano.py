"""This adapter reads doccano's export, in which each member has a file with all of the items."""

from pathlib import PurePath

import numpy as np

from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.tools._export import Export, split_choices
from budgetsweep.readers.names import columns_named
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

FILE_PER_PERSON = True
"""Two identical files are two members who agree, or who have both labelled nothing."""


def recognises(table: Table) -> bool:
    """Tell whether a table is an export of doccano.

    Args:
        table: A file's rows.

    Returns:
        Whether it has `id` and labels, and either `text` and `Comments` or, as in older versions,
        a text under `data`.
    """
    if not ("id" in table.columns and _find_label_column(table)):
        return False
    is_older = "data" in table.columns and not cells.is_structured(table["data"])
    return is_older or {"text", "Comments"} <= set(table.columns)


def read(table: Table, spec: DataSource) -> Export:
    """Read an export of doccano.

    Args:
        table: The rows of one or more project members' files. It may be changed.
        spec: The reading options. With `multi_label`, an empty list is an answer that ticks no tag,
            unless its file has no other answer. Without, it is no answer.

    Returns:
        The rows that have an answer, in which labels joined by `#` become a list. The others are
        counted in `dropped`. With several files, each one's name without its extension is its
        annotator.

    Raises:
        InputError: If the table has no column of labels.
    """
    label_column = _find_label_column(table) or "label"
    text_column = "text" if "text" in table.columns else "data"
    labels = table[table.require_column(label_column, "label")]
    is_unanswered = labels.mask_where(lambda cell: cell in ("", "[]"))
    if spec.multi_label:
        # An empty list is then an answer, but not in the file of a member who gave no other.
        file_of_row = table.file_column.codes
        is_unanswered = ~np.isin(file_of_row, file_of_row[~is_unanswered])
    table = table.drop_rows(is_unanswered, "no label")
    split_choices(table, [label_column], "#")
    annotator_column = None
    if table.files:
        annotator_column = "member"
        table.columns[annotator_column] = table.files.map(lambda name: PurePath(name).stem)
    return Export(table, "id", annotator_column, [label_column], [text_column])


def _find_label_column(table: Table) -> str | None:
    """Name the column called `label`, `labels` or `cats`, or return None if there is none."""
    return next(iter(columns_named(table.columns, ("label", "labels", "cats"))), None)
