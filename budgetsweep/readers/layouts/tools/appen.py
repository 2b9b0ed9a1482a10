"""The full report of Appen, once called CrowdFlower and Figure Eight."""

from budgetsweep.data.spelling import fold
from budgetsweep.readers.layouts.tools._export import Export, answered, split_choices, varying
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table


def recognises(table: Table) -> bool:
    return {"_unit_id", "_worker_id"} <= set(map(fold, table.columns))


def read(table: Table, spec: DataSource) -> Export:
    if tainted := table.find_column("_tainted"):
        table = table.drop_rows(table[tainted].mask_where(lambda v: fold(v) == "true"), "tainted")
    item, who = (table.require_column(name, "layout") for name in ("_unit_id", "_worker_id"))
    own = [name for name in table.columns if not name.startswith(("_", "orig_"))]
    own = [name for name in own if not name.endswith(("_gold", "_gold_reason"))]
    # Only a question has a column for the answers to test questions.
    questions = [name for name in own if f"{name}_gold" in table.columns]
    questions = list(dict.fromkeys(questions + varying(table, own, item))) or answered(
        table, own, item
    )
    split_choices(table, questions, "\n")
    return Export(table, item, who, questions, [name for name in own if name not in questions])
