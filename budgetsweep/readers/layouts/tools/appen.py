"""This adapter reads the full report of Appen, once called CrowdFlower and Figure Eight."""

from budgetsweep.data.spelling import fold
from budgetsweep.readers.layouts.tools._export import (
    Export,
    columns_varying_within_items,
    guess_answer_columns,
    split_choices,
)
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table


def recognises(table: Table) -> bool:
    """Tell whether a table is Appen's full report.

    Args:
        table: A file's rows.

    Returns:
        Whether it has the columns `_unit_id` and `_worker_id`.
    """
    return {"_unit_id", "_worker_id"} <= set(map(fold, table.columns))


def read(table: Table, spec: DataSource) -> Export:
    """Read Appen's full report, and tell its questions from the fields that were uploaded.

    A question is a column that has a `_gold` twin, or that varies within an item. If there is none,
    the columns with few values are taken. Choices on several lines of a cell become a list.

    Args:
        table: A row per judgment. It may be changed.
        spec: The reading options, of which this adapter needs none.

    Returns:
        The judgments, with the names of the columns of items, workers and questions. Those that
        Appen marks as tainted are left out, and counted in `dropped`.
    """
    if tainted := table.find_column("_tainted"):
        is_tainted = table[tainted].mask_where(lambda cell: fold(cell) == "true")
        table = table.drop_rows(is_tainted, "tainted")
    id_column = table.require_column("_unit_id", "layout")
    annotator_column = table.require_column("_worker_id", "layout")
    job_columns = [
        name
        for name in table.columns
        if not name.startswith(("_", "orig_")) and not name.endswith(("_gold", "_gold_reason"))
    ]
    # Only a question has a column for the answers to test questions.
    with_gold = [name for name in job_columns if f"{name}_gold" in table.columns]
    varying = columns_varying_within_items(table, job_columns, id_column)
    questions = list(dict.fromkeys(with_gold + varying))
    if not questions:
        questions = guess_answer_columns(table, job_columns, id_column)
    split_choices(table, questions, "\n")
    shown_columns = [name for name in job_columns if name not in questions]
    return Export(table, id_column, annotator_column, questions, shown_columns)
