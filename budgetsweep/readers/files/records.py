"""JSON and JSON Lines."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError
from budgetsweep.readers import names
from budgetsweep.readers.files.grid import check_size, column_names
from budgetsweep.readers.limits import MAX_COLUMNS, MAX_DEPTH, MAX_LABELS
from budgetsweep.readers.table import Column, Table

_WIDEST_OBJECT = 500
"""An object with more keys than this, over all records, is a mapping and not a set of fields."""


def read(text: str, origin: str) -> Table:
    lines, values = [], []
    for line, value in _documents(text, origin):
        lines.append(line)
        values.append(value)
    if len(values) > 1:
        return from_records(values, origin, lines, "line")
    records = _records_in(values[0])
    return from_records(records, origin, range(1, len(records) + 1), "record")


def from_records(records: Sequence[Any], origin: str, numbers: Sequence[int], unit: str) -> Table:
    check_size(len(records), origin)
    for number, record in zip(numbers, records, strict=True):
        if not isinstance(record, dict):
            raise InputError(
                f"{origin}, {unit} {number}: expected an object with named fields, such as "
                '{"text": "…", "label": "…"}. Fix or remove it.'
            )
    fields = _fields(records, origin)
    columns = dict(part for name in fields for part in flatten(name, fields[name], origin))
    return Table(origin, distinct_columns(list(columns.items()), origin), np.array(numbers), unit)


def distinct_columns(columns: list[tuple[str, Column]], origin: str) -> dict[str, Column]:
    distinct = column_names([name for name, _ in columns], origin)
    return dict(zip(distinct, (column for _, column in columns), strict=True))


def flatten(
    name: str, cells: list[Any], origin: str, depth: int = 1
) -> Iterator[tuple[str, Column]]:
    """A column for each field of nested objects, as `example.premise`. Labels stay whole."""
    if depth > MAX_DEPTH:
        raise _too_deep(origin)
    objects = [cell for cell in cells if cell is not None]
    key = names.name_key(names.leaf_name(name))
    holds_labels = key in names.LABEL or names.COUNTS.fullmatch(key) or names.SHARES.fullmatch(key)
    if (
        holds_labels
        or not objects
        or not all(isinstance(cell, dict) for cell in objects)
        or len(set().union(*objects)) > _WIDEST_OBJECT
    ):
        yield name, Column.from_cells(cells)
        return
    for inner, inner_cells in _fields([cell or {} for cell in cells], origin).items():
        yield from flatten(f"{name}.{inner}", inner_cells, origin, depth + 1)


def _fields(records: Sequence[dict], origin: str) -> dict[str, list[Any]]:
    """Field → its value in each record. Spellings that differ in case or spacing are one field."""
    keys = dict.fromkeys(key for record in records for key in record)
    if len(keys) > MAX_COLUMNS or len(keys) * len(records) > MAX_LABELS:
        raise InputError(
            f"{origin}: its records have {len(keys):,} different fields, too many to read. "
            "Export one record per item or annotation, each with the same fields."
        )
    fields: dict[str, list[Any]] = {}
    spelling: dict[str, str] = {}
    for key in keys:
        cells = [record.get(key) for record in records]
        name = spelling.setdefault(fold(str(key)), str(key))
        pairs = list(zip(fields[name], cells, strict=True)) if name in fields else []
        if pairs and all(old is None or new is None for old, new in pairs):
            fields[name] = [new if old is None else old for old, new in pairs]
        else:
            fields[str(key)] = cells
    return fields


def _documents(text: str, origin: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value with its line: one for a JSON file, many for JSON Lines."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_object)
    space = json.decoder.WHITESPACE  # type: ignore[attr-defined]
    line, last, position = 1, 0, 0
    while (position := space.match(text, position).end()) < len(text):
        line, last = line + text.count("\n", last, position), position
        try:
            value, position = decoder.raw_decode(text, position)
        except RecursionError:
            raise _too_deep(origin) from None
        except ValueError as error:
            raise InputError(
                f"{origin}, line {getattr(error, 'lineno', line)}: not valid JSON "
                f"({getattr(error, 'msg', error)}). Fix it, or export the file again."
            ) from None
        yield line, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs) and any(found[key] != value for key, value in pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f'one object has the key "{key}" twice, with different values')
    return found


def _records_in(document: Any) -> list[Any]:
    """The records of a list, an object keyed by id, a wrapper, or one of pandas' forms."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        header = [str(name) for name in document["columns"]]
        if all(isinstance(row, list) and len(row) == len(header) for row in document["data"]):
            return [dict(zip(header, row, strict=True)) for row in document["data"]]
    lists = {
        key: value
        for key, value in document.items()
        if isinstance(value, list) and value and all(isinstance(entry, dict) for entry in value)
    }
    is_task = isinstance(document.get("data"), dict) and "annotations" in document
    if lists and not is_task and not any(names.name_key(key) in names.TEXT for key in document):
        if len(lists) == 1:
            return next(iter(lists.values()))
        key = "split" if {"train", "test", "dev"} & set(lists) else "id"
        if key == "split" or len(lists) == len(document):
            return [{key: name, **record} for name in lists for record in lists[name]]
    by_column = any(map(names.is_role_name, document))
    if values and all(isinstance(value, dict) for value in values):
        if by_column and all(value.keys() == values[0].keys() for value in values):
            return [{name: document[name][row] for name in document} for row in values[0]]
        return [{"id": key, **record} for key, record in document.items()]
    if values and all(isinstance(value, list) for value in values):
        if not by_column:
            return [{"id": key, "labels": labels} for key, labels in document.items()]
        if len(set(map(len, values))) == 1:
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return [document]


def _too_deep(origin: str) -> InputError:
    return InputError(
        f"{origin} is nested more than {MAX_DEPTH} levels deep. Export flatter records."
    )
