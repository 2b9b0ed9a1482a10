"""Prodigy's JSON Lines."""

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.layouts import refusals
from budgetsweep.readers.layouts.roles import columns_named
from budgetsweep.readers.layouts.tools._export import Export, parsed
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table


def recognises(table: Table) -> bool:
    return table.has_columns("answer") and any(
        map(table.find_column, ("_input_hash", "_task_hash", "accept"))
    )


def read(table: Table, spec: DataSource) -> Export:
    if "versions" in table.columns and not spec.label:
        table = _reviewed(table)
    answer = table.require_column("answer", "layout")
    table.columns[answer] = table[answer].map(fold)
    table = table.drop_rows(table[answer].mask_where(lambda value: value == "ignore"), "ignored")
    item = table.find_column("_input_hash")
    people = [name for name in map(table.find_column, ("_annotator_id", "_session_id")) if name]
    who = next((name for name in people if table[name].filled_values), None)
    shown = [name for name in table.columns if not name.startswith(("_", "meta.", "config."))]
    shown = [name for name in shown if name not in (answer, "label", "accept", "options")]
    if spec.label:
        return Export(table, item, who, [answer], shown)
    question = table.find_column("label") if "label" in map(fold, table.columns) else None
    if (accept := table.find_column("accept")) and (
        table[accept].filled_values or "options" in table.columns
    ):
        if question and (table[accept].is_blank() & ~table[question].is_blank()).any():
            raise InputError(
                f"{table.origin} mixes two interfaces: lines with choices, and lines that accept "
                f"or reject a label. Keep one kind, as with {option_name('skip')} "
                "'_view_id!=choice'."
            )
        table = table.drop_rows(
            table[answer].mask_where(lambda value: value == "reject"), "rejected"
        )
        return Export(table, item, who, [accept], shown)
    if not question and any(
        set(table[n].filled_values) - {"[]"} for n in columns_named(table.columns, ["spans"])
    ):
        raise refusals.spans_error(table.origin)
    is_asked = question and len(table[question].filled_values) > 1
    return Export(table, item, who, [answer], shown, question if is_asked else None)


def _reviewed(table: Table) -> Table:
    """A line of `review` has the reviewer's verdict, and annotators' under `versions`."""
    versions = parsed(table, "versions")
    given = [
        (row, own, who)
        for row, some in enumerate(versions)
        for own in some
        for who in own.get("sessions", [""])
    ]
    table.dropped["reviewers' verdicts"] += len(table)
    table = table.take(np.array([row for row, *_ in given], dtype=int))
    own = {
        key: Column.from_cells([version.get(key) for _, version, _ in given])
        for key in ("answer", "accept")
    }
    table.columns |= own | {"_annotator_id": Column.from_cells([who for *_, who in given])}
    table.columns = {n: c for n, c in table.columns.items() if n not in ("versions", "sessions")}
    return table
