"""Argilla 1 and 2: nested records, and the flat form that `datasets` and the Hub get."""

import re
from collections.abc import Iterator
from typing import Any

from budgetsweep.readers.layouts.tools._export import (
    Export,
    Response,
    from_responses,
    parsed,
    without_status,
)
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table

_PARALLEL = {
    ".responses.users": (".responses", ".responses.users", ".responses.status"),
    ".user_id": (".value", ".user_id", ".status"),
}
"""Columns that hold a list each of answers, people and statuses, in versions 2 and 1."""
_OWN = re.compile(r"[.-]suggestion|\.responses|^(_server_id|external_id|status|metadata|vectors)")


def recognises(table: Table) -> bool:
    return _is_per_person(table) or _is_nested(table) or bool(_parallel(table) or _listed(table))


def read(table: Table, spec: DataSource) -> Export:
    ids = [name for name in ("id", "external_id") if name in table.columns]
    item = next((name for name in ids if not table[name].is_blank().any()), None)
    shown = table.columns_starting_with("fields.") or [
        n for n in table.columns if not _OWN.search(n)
    ]
    if _is_per_person(table):
        table = without_status(table, "status", ["discarded", "edited"])
        shown = table.columns_starting_with("text")[:1] or table.columns_starting_with("inputs.")
        return Export(table, None, "annotation_agent", ["annotation"], shown)
    if _is_nested(table) and "status" not in "".join(table["responses"].filled_values[:100]):
        table.notes.append(
            "Argilla's nested export does not say which responses are drafts or discarded, so all "
            "count. An export with flatten=True does."
        )
    return from_responses(table, _responses(table), item, shown)


def _is_per_person(table: Table) -> bool:
    """A record per person, from before datasets had questions."""
    return table.has_columns("annotation", "annotation_agent")


def _is_nested(table: Table) -> bool:
    return "responses" in table.columns and bool(table.columns_starting_with("fields."))


def _parallel(table: Table) -> dict[str, list[str | None]]:
    found = {}
    for ending, parts in _PARALLEL.items():
        for question in (n.removesuffix(ending) for n in table.columns if n.endswith(ending)):
            names = [
                question + part if question + part in table.columns else None for part in parts
            ]
            if names[0] and all(cell[0] == "[" for cell in table[names[0]].filled_values[:100]):
                found[question] = names
    return found


def _listed(table: Table) -> list[str]:
    """Version 1's questions, whose cells hold the responses."""
    keys = [re.compile(rf"""^[\[{{].*['"]{key}['"]:""") for key in ("user_id", "value", "status")]
    return [
        name
        for name, column in table.columns.items()
        if any(all(key.search(cell) for key in keys) for cell in column.filled_values[:20])
    ]


def _responses(table: Table) -> Iterator[Response]:
    people: dict[tuple[int, Any, str], dict[str, Any]] = {}
    for row, question, turn, entry in _entries(table):
        withdrawn = entry.get("status") if entry.get("status") in ("draft", "discarded") else ""
        who = entry.get("user_id") or turn
        people.setdefault((row, who, str(withdrawn)), {})[question] = entry.get("value")
    for (row, who, withdrawn), answers in people.items():
        yield Response(row, who if isinstance(who, str) else "", answers, withdrawn)


def _entries(table: Table) -> Iterator[tuple[int, str, int, dict[str, Any]]]:
    """Row, question, place in its list, and a response's value, user_id and status."""
    if _is_nested(table):
        for row, responses in enumerate(parsed(table, "responses")):
            for question, entries in responses.items() if isinstance(responses, dict) else ():
                yield from ((row, question, *entry) for entry in enumerate(entries or ()))
            for turn, one in enumerate(responses if isinstance(responses, list) else ()):
                values = one.get("values") or {"": {}}
                yield from ((row, name, turn, one | answer) for name, answer in values.items())
        return
    questions = {name: parsed(table, name) for name in _listed(table)}
    for question, names in _parallel(table).items():
        lists = zip(*(parsed(table, name) for name in names), strict=True)
        questions[question] = [
            dict(zip(("value", "user_id", "status"), own, strict=True)) for own in lists
        ]
    for question, rows in questions.items():
        for row, entries in enumerate(rows):
            if isinstance(entries, dict):
                columns = {key: values for key, values in entries.items() if values}
                entries = [
                    dict(zip(columns, own, strict=True))
                    for own in zip(*columns.values(), strict=True)
                ]
            yield from ((row, question, *entry) for entry in enumerate(entries))
