"""Toloka's assignments. `GOLDEN:` and `HINT:` hold the requester's answers, and are not read."""

from budgetsweep.readers.layouts.tools._export import Export, without_status
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table


def recognises(table: Table) -> bool:
    return bool(table.columns_starting_with("input:") and table.columns_starting_with("output:"))


def read(table: Table, spec: DataSource) -> Export:
    table = without_status(table, "ASSIGNMENT:status", ["rejected", "skipped", "expired", "active"])
    shown = {name.partition(":")[2]: table[name] for name in table.columns_starting_with("input:")}
    table.columns.update(shown)
    item, who = (table.find_column(f"ASSIGNMENT:{name}") for name in ("task_id", "worker_id"))
    return Export(table, item, who, table.columns_starting_with("output:"), list(shown))
