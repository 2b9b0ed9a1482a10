"""This adapter reads Qualtrics surveys, which have a row per person and a column per item.

Below the header comes a row with the questions' texts and, in a CSV file, one with their ids.
"""

import re
from dataclasses import replace

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.readers.layouts.tools import survey
from budgetsweep.readers.layouts.tools._export import Export
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table

_METADATA_COLUMN = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|duration \(in seconds\)|finished|v\d+"
    r"|responseid|recipient.*|externalreference|location.*|distributionchannel|userlanguage"
)
_NO_REAL_RESPONSE = re.compile(r".*(preview|test|spam).*|1|2|8|9|12|17|40")
"""The values of Status that mark previews, tests and spam, as words or as codes."""


def recognises(table: Table) -> bool:
    """Tell whether a table is an export of Qualtrics.

    Args:
        table: A file's rows.

    Returns:
        Whether it has `StartDate` and `ResponseId` or, in the legacy format, that id under `V1`.
    """
    if table.has_columns("StartDate", "ResponseId"):
        return True
    first_column = table.find_column("V1")
    return first_column is not None and table[first_column][0] == "ResponseID"


def read(table: Table, spec: DataSource) -> Export:
    """Read an export of Qualtrics.

    Args:
        table: The rows below the header: those with the questions' texts and ids, and then one per
            person. Each question's column is an item.
        spec: The reading options, of which `label` may name the items' columns.

    Returns:
        A row for each person and item that they answered. Previews, tests and spam are left out,
        and counted in the table's `dropped`.

    Raises:
        InputError: If the column of response ids is missing, or it is not clear which columns are
            items.
    """
    person_column = table.find_column("ResponseId") or table.require_column("V1", "layout")
    is_heading = _find_heading_rows(table[person_column])
    headings = {name: table[name][0] if is_heading[0] else "" for name in table.columns}
    table = table.take(np.flatnonzero(~is_heading))
    if status_column := table.find_column("Status") or table.find_column("V7"):
        is_unreal = table[status_column].mask_where(
            lambda cell: _NO_REAL_RESPONSE.fullmatch(fold(cell))
        )
        table = table.drop_rows(is_unreal, "preview, test or spam")
    answer_columns = {
        name: column
        for name, column in table.columns.items()
        if not _METADATA_COLUMN.fullmatch(fold(name))
    }
    answers = replace(table, columns=answer_columns)
    return survey.unpivot(answers, table[person_column], headings, spec)


def _find_heading_rows(response_ids: Column) -> np.ndarray:
    """Find the rows of a Qualtrics export that hold questions' texts and ids, and no response.

    Every file or sheet repeats them. They are the rows whose id does not start with `R_`. If no id
    does, they are those with an `ImportId` or with the first row's value.

    Args:
        response_ids: The column `ResponseId`.

    Returns:
        A mask of those rows.
    """
    is_heading = response_ids.mask_where(lambda cell: not cell.startswith("R_"))
    if is_heading.all():
        return response_ids.mask_where(lambda cell: "ImportId" in cell or cell == response_ids[0])
    return is_heading
