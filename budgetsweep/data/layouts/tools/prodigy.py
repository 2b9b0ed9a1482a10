"""Prodigy's JSON Lines."""

from budgetsweep.data.layouts import refusals
from budgetsweep.data.layouts.roles import named
from budgetsweep.data.layouts.tools._export import Export
from budgetsweep.data.names import fold
from budgetsweep.data.source import DataSource
from budgetsweep.data.table import Table, listed


def recognises(table: Table) -> bool:
    return table.has("answer") and any(map(table.get, ("_input_hash", "_task_hash", "accept")))


def read(table: Table, spec: DataSource) -> Export:
    answer = table.find("answer", "layout")
    table.columns[answer] = table[answer].map(fold)
    table = table.without(table[answer].where(lambda value: value == "ignore"), "ignored")
    item = table.get("_input_hash")
    people = [name for name in map(table.get, ("_annotator_id", "_session_id")) if name]
    who = next((name for name in people if table[name].filled), None)
    shown = [name for name in table.columns if not name.startswith(("_", "meta.", "config."))]
    shown = [name for name in shown if name not in (answer, "label", "accept", "options")]
    if spec.label:
        return Export(table, item, who, [answer], shown)
    if (accept := table.get("accept")) and (table[accept].filled or "options" in table.columns):
        table = table.without(table[answer].where(lambda value: value == "reject"), "rejected")
        return Export(table, item, who, [accept], shown)

    question = table.get("label") if "label" in map(fold, table.columns) else None
    if not question and any(set(table[n].filled) - {"[]"} for n in named(table.columns, ["spans"])):
        raise refusals.spans(table.origin)
    if question and len(table[question].filled) > 1:
        raise refusals.multi_label(
            table.origin,
            f"annotators accepted or rejected {listed(sorted(table[question].filled))}",
            " To do so, keep only the lines of one of them.",
        )
    return Export(table, item, who, [answer], shown)
