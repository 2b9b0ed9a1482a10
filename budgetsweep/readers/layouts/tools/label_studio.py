"""Label Studio's JSON, and its flat CSV and JSON-MIN."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from budgetsweep.readers.layouts import cells, refusals
from budgetsweep.readers.layouts.roles import columns_named, joint_codes
from budgetsweep.readers.layouts.tools._export import (
    Export,
    Response,
    answered,
    from_responses,
    parsed,
)
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, cell_to_text

_FLAT = ("id", "annotator", "annotation_id", "lead_time")


def recognises(table: Table) -> bool:
    sample = [cell for name in _nested(table) for cell in table[name].filled_values[:100]]
    return table.has_columns(*_FLAT) or any(
        re.match(r'\[\s*\{.*"result"\s*:', c, re.S) for c in sample
    )


def read(table: Table, spec: DataSource) -> Export:
    if table.has_columns(*_FLAT):
        return _flat(table)
    field = next(iter(_nested(table)), None) or table.require_column("annotations", "layout")
    regions: list[str] = []
    item = "id" if "id" in table.columns else None
    export = from_responses(
        table, _responses(table, field, regions), item, table.columns_starting_with("data.")
    )
    if not export.questions and any(kind.endswith(("labels", "choices")) for kind in regions):
        raise refusals.spans_error(table.origin)
    return _one_id_per_text(export)


def _nested(table: Table) -> list[str]:
    return columns_named(table.columns, ("annotations", "completions"))[:1]


def _responses(table: Table, field: str, regions: list[str]) -> Iterator[Response]:
    for row, annotations in enumerate(parsed(table, field)):
        for annotation in annotations:
            answers: dict[str, list[Any]] = {}
            for result in annotation.get("result") or []:
                value = result.get("value") or {}
                if (chosen := _chosen(value)) and value.get("start") is None:
                    answers.setdefault(str(result.get("from_name") or "choices"), []).extend(chosen)
                else:
                    regions.append(str(result.get("type")))
            who = annotation.get("completed_by")
            who = who.get("id", who.get("email")) if isinstance(who, dict) else who
            cancelled = annotation.get("was_cancelled") or annotation.get("skipped")
            is_gold = annotation.get("ground_truth")
            yield Response(
                row, who, answers, "cancelled" if cancelled else "gold answer" if is_gold else ""
            )


def _chosen(value: dict[str, Any]) -> list[Any]:
    paths = [path[-1] for path in value.get("taxonomy") or () if path]
    chosen = value.get("choices") or value.get("rating") or paths
    return chosen if isinstance(chosen, list) else [chosen]


def _flat(table: Table) -> Export:
    item, who, number, _ = (table.require_column(name, "layout") for name in _FLAT)
    table = table.drop_rows(table[number].is_blank(), "no label")
    for flag, reason in (("ground_truth", "gold answer"), ("was_cancelled", "cancelled")):
        if flag in table.columns and set(cells.vocabulary(table[flag])) <= {"true", "false"}:
            table = table.drop_rows(
                table[flag].mask_where(lambda cell: cell.lower() == "true"), reason
            )
            del table.columns[flag]
    own = [name for name in table.columns if name not in (item, who, number, "history")]

    def plain(cell: str) -> str:
        value: Any = cells.parse_collection(cell, None) if cell[:1] in "[{" else None
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        return cell_to_text(_chosen(value) or cell) if isinstance(value, dict) else cell

    table.columns.update({name: table[name].map(plain) for name in own})
    questions = answered(table, own, item)
    if len(table[item].values) == len(table):  # one annotation each, so all columns are constant
        questions = [name for name in questions if not cells.is_prose(table[name])]
        # An uploaded `label` looks just like an answer, so only a lone candidate is taken.
        questions = (
            questions
            if "label" in questions
            else columns_named(questions, ["sentiment", "choice"]) or questions
        )
    shown = [name for name in own if name not in questions and table[name].filled_values]
    shown = [name for name in shown if name not in ("created_at", "updated_at")]
    return _one_id_per_text(Export(table, item, who, questions, shown))


def _one_id_per_text(export: Export) -> Export:
    """Each project numbers its tasks anew, so across projects an item is known by its text."""
    table, texts = (
        export.table,
        [n for n in export.shown_columns if cells.is_prose(export.table[n])],
    )
    if not (table.files and export.id and texts and len(table)):
        return export
    if joint_codes([table[name] for name in texts]).max() + 1 > 0.8 * len(table[export.id].values):
        return export
    table.notes.append("The projects number their tasks differently, so rows were matched by text.")
    return replace(export, id=None)
