"""doccano's export: a file per member of the project, each with all of the items."""

from pathlib import PurePath

import numpy as np

from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.roles import columns_named
from budgetsweep.readers.layouts.tools._export import Export, split_choices
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

FILE_PER_PERSON = True


def recognises(table: Table) -> bool:
    if not ("id" in table.columns and _labels(table)):
        return False
    is_older = "data" in table.columns and not cells.is_structured(table["data"])
    return is_older or {"text", "Comments"} <= set(table.columns)


def read(table: Table, spec: DataSource) -> Export:
    [label], text = _labels(table) or ["label"], "text" if "text" in table.columns else "data"
    is_empty = table[table.require_column(label, "label")].mask_where(
        lambda cell: cell in ("", "[]")
    )
    if (
        spec.multi_label
    ):  # an empty list is then an answer, but not in the file of one who gave none
        files = table.file_column.codes
        is_empty = ~np.isin(files, files[~is_empty])
    table = table.drop_rows(is_empty, "no label")
    split_choices(table, [label], "#")
    if table.files:
        table.columns["member"] = table.files.map(lambda name: PurePath(name).stem)
    return Export(table, "id", "member" if table.files else None, [label], [text])


def _labels(table: Table) -> list[str]:
    return columns_named(table.columns, ("label", "labels", "cats"))[:1]
