"""This module reads JSON and JSON Lines, and flattens nested records into columns."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.files.grid import check_row_count, unique_column_names
from budgetsweep.readers.limits import MAX_COLUMNS, MAX_DEPTH, MAX_LABELS
from budgetsweep.readers.table import Column, Table, format_names

_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_JSON_FILE = re.compile(r"\.(jsonl?|ndjson)(\.gz)?$", re.I)
_MAX_WRAPPER_DEPTH = 3
_MAX_FLATTENED_KEYS = 500
"""An object with more keys than this, over all records, is a mapping and not a set of fields."""


def looks_like_json(text: str, origin: str) -> bool:
    """Tell whether a text file is JSON or JSON Lines, and not CSV or TSV.

    Args:
        text: The file's content, or its start.
        origin: Its name.

    Returns:
        Whether it starts like JSON, or has such an extension.
    """
    return bool(_JSON_FILE.search(origin) or _JSON_START.match(text))


def read(text: str, origin: str, key: str | None = None) -> Table:
    """Parse the text of a JSON or JSON Lines file.

    Args:
        text: The whole file. It holds an object on each line, or a single document: a list of
            records, an object that wraps one or is keyed by id, or one of pandas' forms.
        origin: Its name, for messages.
        key: The key that the records are under, with dots between levels, if the user named one.

    Returns:
        A table with a row for each record.

    Raises:
        Doubt: If the records could be under several keys.
        InputError: If the text is not valid JSON, or does not hold records.

    Examples:
        >>> table = read('[{"example": {"text": "Good"}, "labels": [1, 0]}]', "pilot.json")
        >>> {name: column.cells() for name, column in table.columns.items()}
        {'example.text': ['Good'], 'labels': ['[1, 0]']}
    """
    lines = []
    documents = []
    for line, document in _parse_documents(text, origin):
        lines.append(line)
        documents.append(document)
    if len(documents) > 1:
        return from_records(documents, origin, lines, "line")
    records = (
        None if key and key in _find_collections(documents[0]) else _extract_records(documents[0])
    )
    notes = []
    if records is None:
        collections = _find_collections(documents[0])
        key = key if key in collections else _choose_collection(collections, origin)
        records = collections[key] if key else documents
        notes = [f'The records are those under "{key}".'] if key else []
    table = from_records(records, origin, range(1, len(records) + 1), "record")
    table.notes += notes
    return table


def read_line_blocks(texts: Iterable[str], origin: str) -> Iterator[Table]:
    """Parse a JSON Lines file block by block.

    Args:
        texts: The file's content, in blocks of whole lines.
        origin: Its name, for messages.

    Yields:
        A table for each block that has records.

    Raises:
        InputError: If a line is not a valid JSON object.
    """
    lines_before = 0
    for text in texts:
        if parsed := list(_parse_documents(text, origin, lines_before)):
            lines, documents = zip(*parsed, strict=True)
            yield from_records(documents, origin, lines, "line")
        lines_before += text.count("\n")


def from_records(records: Sequence[Any], origin: str, numbers: Sequence[int], unit: str) -> Table:
    """Build a table from parsed JSON objects.

    Args:
        records: A dictionary for each row. A field that one lacks is a blank cell.
        origin: The file's name.
        numbers: Each record's number in the file.
        unit: What those numbers count: "line" or "record".

    Returns:
        A table with a column for each field. Those of nested objects are named as in
        `example.premise`.

    Raises:
        InputError: If a record is no object, or there are too many records, fields or levels of
            nesting.
    """
    check_row_count(len(records), origin)
    for number, record in zip(numbers, records, strict=True):
        if not isinstance(record, dict):
            raise InputError(
                f"{origin}, {unit} {number}: expected an object with named fields, such as "
                '{"text": "…", "label": "…"}. Fix or remove it.'
            )
    columns: dict[str, Column] = {}
    for name, cells in _cells_by_field(records, origin).items():
        columns.update(flatten(name, cells, origin))
    return Table(origin, with_unique_names(list(columns.items()), origin), np.array(numbers), unit)


def with_unique_names(columns: list[tuple[str, Column]], origin: str) -> dict[str, Column]:
    """Key columns by their names, which are trimmed and made distinct.

    A blank name becomes "column N" by its position. Names that are equal but for case are numbered,
    as "label (1)" and "label (2)".

    Args:
        columns: Pairs of a name, which may repeat, and a column.
        origin: The file's name, for messages.

    Returns:
        All of the columns, in the same order.

    Raises:
        InputError: If there are over 20,000 columns.
    """
    unique_names = unique_column_names([name for name, _ in columns], origin)
    return dict(zip(unique_names, (column for _, column in columns), strict=True))


def flatten(
    name: str, cells: list[Any], origin: str, depth: int = 1
) -> Iterator[tuple[str, Column]]:
    """Turn one field into columns, with a column for each field of nested objects.

    A field stays one column, with any objects as JSON, if its name says that it holds labels,
    counts or shares, if it has no values or any that are no objects, or if its objects have over
    500 different keys.

    Args:
        name: The field's name.
        cells: Its value in each row, or None.
        origin: The file's name, for messages.
        depth: The field's level of nesting, from 1.

    Yields:
        Each column with its name, in which dots join the levels, as in `example.premise`.

    Raises:
        InputError: If the objects are nested over 32 levels deep.
    """
    if depth > MAX_DEPTH:
        raise _nesting_error(origin)
    values = [cell for cell in cells if cell is not None]
    key = names.name_key(names.leaf_name(name))
    holds_labels = key in names.LABEL or names.COUNTS.fullmatch(key) or names.SHARES.fullmatch(key)
    if (
        holds_labels
        or not values
        or not all(isinstance(value, dict) for value in values)
        or len(set().union(*values)) > _MAX_FLATTENED_KEYS
    ):
        yield name, Column.from_cells(cells)
        return
    objects = [cell or {} for cell in cells]
    for inner_name, inner_cells in _cells_by_field(objects, origin).items():
        yield from flatten(f"{name}.{inner_name}", inner_cells, origin, depth + 1)


def _cells_by_field(records: Sequence[dict], origin: str) -> dict[str, list[Any]]:
    """Turn JSON records into a list of values for each field.

    Keys that differ only in case or spacing are one field, unless some record fills both.

    Args:
        records: A dictionary for each row.
        origin: The file's name, for messages.

    Returns:
        Under each field's name, its value in each record, or None where a record lacks it.

    Raises:
        InputError: If there are over 20,000 different keys, or over 200 million keys × records.
    """
    keys = dict.fromkeys(key for record in records for key in record)
    if len(keys) > MAX_COLUMNS or len(keys) * len(records) > MAX_LABELS:
        raise InputError(
            f"{origin}: its records have {len(keys):,} different fields, too many to read. "
            "Export one record per item or annotation, each with the same fields."
        )
    fields: dict[str, list[Any]] = {}
    first_spelling: dict[str, str] = {}
    for key in keys:
        cells = [record.get(key) for record in records]
        name = first_spelling.setdefault(fold(str(key)), str(key))
        pairs = list(zip(fields[name], cells, strict=True)) if name in fields else []
        if pairs and all(old is None or new is None for old, new in pairs):
            fields[name] = [new if old is None else old for old, new in pairs]
        else:
            fields[str(key)] = cells
    return fields


def _parse_documents(text: str, origin: str, lines_before: int = 0) -> Iterator[tuple[int, Any]]:
    """Parse the top-level values of a text: one in a JSON file, and many in JSON Lines.

    Args:
        text: The file's content.
        origin: The file's name, for messages.
        lines_before: The file's lines above this text, if it is only a block.

    Yields:
        For each value, a pair of the line on which it starts, from 1, and the parsed value.

    Raises:
        InputError: If the text is not valid JSON, an object has one key with two different values,
            or the nesting is too deep to parse.
    """
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_dict_without_conflicts)
    whitespace = json.decoder.WHITESPACE  # type: ignore[attr-defined]
    line = 1
    previous_start = 0
    start = whitespace.match(text).end()
    while start < len(text):
        line += text.count("\n", previous_start, start)
        try:
            document, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise _nesting_error(origin) from None
        except ValueError as error:
            raise InputError(
                f"{origin}, line {lines_before + getattr(error, 'lineno', line)}: not valid JSON "
                f"({getattr(error, 'msg', error)}). Fix it, or export the file again."
            ) from None
        yield lines_before + line, document
        previous_start = start
        start = whitespace.match(text, end).end()


def _dict_without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object's dictionary from its keys and values. A key may repeat with one value.

    Raises:
        ValueError: If a key occurs with two different values.
    """
    fields = dict(pairs)
    if len(fields) < len(pairs) and any(fields[key] != value for key, value in pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f'one object has the key "{key}" twice, with different values')
    return fields


def _extract_records(document: Any) -> list[Any] | None:
    """Take the list of records, one for each row, out of a JSON file that holds nothing else.

    Args:
        document: The file's one top-level value.

    Returns:
        A list as it is. For an object, the records of the first shape that fits: pandas' `columns`
        and `data`, one item, lists of records by split or by item, or keys that are column names or
        item ids. It is None for an object of any other shape.
    """
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    for extract in (_records_from_split_form, _records_from_wrapper, _records_from_keyed_form):
        records = extract(document)
        if records is not None:
            return records
    return [document] if _is_one_item(document) else None


def _is_one_item(document: dict[str, Any]) -> bool:
    """Tell whether a JSON object has a key such as `text`, or is a task of Label Studio."""
    is_task = isinstance(document.get("data"), dict) and "annotations" in document
    return is_task or any(names.name_key(key) in names.SURE_TEXT for key in document)


def _is_list_of_records(value: Any) -> bool:
    """Tell whether a JSON value is a list of one or more objects."""
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def _find_collections(document: Any, depth: int = 1) -> dict[str, list[Any]]:
    """Find the lists of records in a JSON object, and its objects of records by id.

    Returns:
        Each one's records under its key. Dots join the keys of up to three levels.
    """
    if not isinstance(document, dict) or depth > _MAX_WRAPPER_DEPTH:
        return {}
    collections = {}
    for key, value in document.items():
        if _is_list_of_records(value):
            collections[key] = value
        elif isinstance(value, dict) and _are_alike_records(list(value.values())):
            collections[key] = _records_from_keyed_form(value) or []
        else:
            inner = _find_collections(value, depth + 1)
            collections |= {f"{key}.{name}": records for name, records in inner.items()}
    return collections


def _are_alike_records(values: list[Any]) -> bool:
    """Tell whether JSON values are several objects that share most of the smallest one's keys."""
    if len(values) < 2 or not _is_list_of_records(values):
        return False
    return len(set(values[0]).intersection(*values)) > min(map(len, values)) / 2


def _choose_collection(collections: dict[str, list[Any]], origin: str) -> str | None:
    """Name the only list of records, or the longest if the others are short, as a schema is.

    Raises:
        Doubt: If there are several lists, and the second has ten records, or a fifth as many.
    """
    keys = sorted(collections, key=lambda key: -len(collections[key]))
    if len(keys) > 1 and len(collections[keys[1]]) >= min(10, len(collections[keys[0]]) / 5):
        raise Doubt(
            f"{origin} has records under {format_names(keys)}.",
            *({"sheet": key} for key in keys),
            *({"sheet": key, "texts": origin} for key in keys),
            advice=f"{option_name('sheet')} names the key to read.",
        )
    return next(iter(keys), None)


def _records_from_split_form(document: dict[str, Any]) -> list[Any] | None:
    """Read the records of JSON in pandas' split form, `{"columns": […], "data": [[…], …]}`.

    Returns:
        A dictionary for each row. It is None if either list is missing, or any row is not a list
        with a cell for each column.
    """
    columns = document.get("columns")
    rows = document.get("data")
    if not (isinstance(columns, list) and isinstance(rows, list)):
        return None
    header = [str(name) for name in columns]
    if not all(isinstance(row, list) and len(row) == len(header) for row in rows):
        return None
    return [dict(zip(header, row, strict=True)) for row in rows]


def _records_from_wrapper(document: dict[str, Any]) -> list[Any] | None:
    """Join the lists of records in a JSON object that has one for each split or for each item.

    Each record gets its list's key: as `split` if any key is train, test or dev, or else as `id` if
    the object holds nothing but such lists, and their first records are alike.

    Returns:
        The records, or None if there are not several such lists.
    """
    record_lists = {key: value for key, value in document.items() if _is_list_of_records(value)}
    if len(record_lists) < 2 or _is_one_item(document):
        return None
    first_records = [records[0] for records in record_lists.values()]
    if {"train", "test", "dev"} & set(record_lists):
        field = "split"
    elif len(record_lists) == len(document) and _are_alike_records(first_records):
        field = "id"
    else:
        return None
    return [{field: key, **record} for key, records in record_lists.items() for record in records]


def _records_from_keyed_form(document: dict[str, Any]) -> list[Any] | None:
    """Read the records of a JSON object whose keys are column names or item ids.

    The keys are taken for columns if any is a conventional name, such as `text`. The values must
    then be equally long lists, or objects with the same keys. Otherwise each key becomes a record's
    `id`, and its value is either an object of the other fields or a list, which becomes `labels`.

    Returns:
        A dictionary for each row. It is None if the object is empty, its values are not all objects
        or all lists, or its columns are lists of unequal length.
    """
    values = list(document.values())
    if not values:
        return None
    is_by_column = any(map(names.is_role_name, document))
    if all(isinstance(value, dict) for value in values):
        if is_by_column and all(value.keys() == values[0].keys() for value in values):
            return [{name: document[name][row] for name in document} for row in values[0]]
        if _are_alike_records(values) or not _find_collections(document):
            return [{"id": key, **record} for key, record in document.items()]
    if all(isinstance(value, list) for value in values):
        if not is_by_column and any(map(_is_list_of_records, values)):
            return None
        if not is_by_column:
            return [{"id": key, "labels": labels} for key, labels in document.items()]
        if len(set(map(len, values))) == 1 and len(values) > 1:
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return None


def _nesting_error(origin: str) -> InputError:
    """Build, without raising it, the error for JSON nested too deeply in the file `origin`."""
    return InputError(
        f"{origin} is nested more than {MAX_DEPTH} levels deep. Export flatter records."
    )
