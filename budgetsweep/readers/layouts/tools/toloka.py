"""This adapter reads Toloka's assignments.

The `GOLDEN:` and `HINT:` columns hold the requester's answers, and are not read.
"""

from budgetsweep.readers.layouts.tools._export import Export, drop_rows_with_status
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

_STATUSES_TO_DROP = ("rejected", "skipped", "expired", "active")


def recognises(table: Table) -> bool:
    """Tell whether a table holds Toloka's assignments.

    Args:
        table: A file's rows.

    Returns:
        Whether it has both `INPUT:` and `OUTPUT:` columns.
    """
    return bool(table.columns_starting_with("input:") and table.columns_starting_with("output:"))


def read(table: Table, spec: DataSource) -> Export:
    """Read Toloka's assignments.

    Args:
        table: A row per worker and task. It may be changed.
        spec: The reading options, of which this adapter needs none.

    Returns:
        The rows, whose `OUTPUT:` columns are the questions. Each `INPUT:` column gets a copy
        without that prefix. Rejected, skipped, expired and active assignments are left out, and
        counted in `dropped`.
    """
    table = drop_rows_with_status(table, "ASSIGNMENT:status", _STATUSES_TO_DROP)
    inputs = {name.partition(":")[2]: table[name] for name in table.columns_starting_with("input:")}
    table.columns.update(inputs)
    return Export(
        table,
        id=table.find_column("ASSIGNMENT:task_id"),
        annotator=table.find_column("ASSIGNMENT:worker_id"),
        questions=table.columns_starting_with("output:"),
        shown_columns=list(inputs),
    )
