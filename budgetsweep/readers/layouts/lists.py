"""The lists layout: all of an item's labels in one cell."""

from typing import Any

import numpy as np

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.layouts import cells, refusals
from budgetsweep.readers.layouts.marks import RawLabels, check_one_label_each
from budgetsweep.readers.layouts.roles import Roles, columns_named
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, cell_to_text, format_names

_SAMPLE = 2_000


def vocabulary(column: Column) -> set[str]:
    """The labels in a sample of a column's lists."""
    mark = cells.find_separator(column)
    found: set[str] = set()
    for cell in column.filled_values[:_SAMPLE]:
        entries = cells.parse_collection(cell, mark)
        found.update(cells.label_key(cell_to_text(entry)) for entry in entries)
    return found - {""}


def layout_of(table: Table, name: str, paired: bool, total: str | None, spec: DataSource) -> str:
    """long, lists or counts, for one column of labels. `paired` says that annotators are named."""
    column, key = table[name], names.name_key(names.leaf_name(name))
    structured = cells.is_structured(column)
    mark = None if structured else cells.find_separator(column)
    if not structured and not mark:
        return "lists" if paired and columns_named(table.columns, names.ANNOTATORS) else "long"
    if names.COUNTS.fullmatch(key) or names.SHARES.fullmatch(key) or spec.total:
        return "counts"
    parsed = [cells.parse_collection(cell, mark) for cell in column.filled_values[:_SAMPLE]]
    parsed = [entries for entries in parsed if entries]
    rows = [list(p.values()) if isinstance(p, dict) else p for p in parsed]
    if paired or not rows or any(isinstance(e, list | dict) for row in rows for e in row):
        return "lists"
    numbers = [[cells.parse_number(cell_to_text(entry) or "0") for entry in row] for row in rows]
    if all(None not in row for row in numbers):
        sums = {round(sum(filter(None, row)), 1) for row in numbers}
        if isinstance(parsed[0], dict):
            return _kind_of_mapping(table, name, parsed, len(sums) == 1 and len(parsed) > 2)
        same_length = len(set(map(len, rows))) == 1
        if same_length and total:
            stated = cells.as_numbers(table[total])
            if (stated != len(rows[0])).any() and not column.is_blank().any():
                return "counts"
        elif same_length and (len(sums) == 1 < len(rows) or key in ("votes", "vote")):
            raise _counts_or_labels(table, name, "a count for each class")
    repeats = any(len(set(map(cell_to_text, row))) < len(row) for row in rows)
    if not repeats and max(map(len, rows)) > 1 and not isinstance(parsed[0], dict):
        raise refusals.multi_label_error(
            table.origin,
            f'no list in "{name}" holds a label twice, as it would where annotators agree',
            f" If each entry is one annotator's label, set {option_name('layout')} to lists.",
        )
    return "lists"


def from_lists(table: Table, roles: Roles, spec: DataSource) -> RawLabels:
    column = table[roles.label[0]]
    mark = _mark(column)
    parsed = [_entries(cell, mark, table, column) for cell in column.values]
    row, label = _exploded(column, [labels for labels, _ in parsed])
    check_one_label_each(table, label, row, spec)
    if any(people for _, people in parsed):
        people = [who or [""] * len(labels) for labels, who in parsed]
        return RawLabels(row, label, _exploded(column, people)[1])
    if not roles.annotator:
        return RawLabels(row, label)

    who = table[roles.annotator]
    people = _parsed(who)
    sizes = np.array([len(labels) for labels, _ in parsed])[column.codes]
    named_sizes = np.array([len(entries) for entries in people])[who.codes]
    if (wrong := np.flatnonzero((sizes != named_sizes) & (sizes > 0) & (named_sizes > 0))).size:
        at = int(wrong[0])
        if named_sizes.max() == 1:
            raise refusals.multi_label_error(
                table.describe_row(at), f"one annotator gave {sizes[at]} labels"
            )
        raise InputError(
            f"{table.describe_row(at)}: {sizes[at]} labels but {named_sizes[at]} annotators. Make "
            "the two "
            "lists the same length."
        )
    flat = Column.from_cells([*(name for entries in people for name in entries), ""])
    starts = np.cumsum([0, *map(len, people)])[who.codes]
    position = np.where(named_sizes[row] > 0, starts[row] + _turns(sizes), -1)
    return RawLabels(row, label, flat.take(position))


def _parsed(column: Column) -> list[list[str]]:
    mark = _mark(column)
    return [list(map(cell_to_text, cells.parse_collection(cell, mark))) for cell in column.values]


def _mark(column: Column) -> str | None:
    sample = column.filled_values[:_SAMPLE]
    present = (mark for mark in "|;#,\n/+" if any(mark in cell for cell in sample))
    return (
        None if cells.is_structured(column) else cells.find_separator(column) or next(present, None)
    )


def _entries(
    cell: str, mark: str | None, table: Table, column: Column
) -> tuple[list[str], list[str]]:
    """A cell's labels, and their annotators where the cell itself names them."""

    def place() -> str:
        return table.describe_row(column.first_row_with(cell))

    entries: Any = cells.parse_collection(cell, mark)
    people: list[Any] = []
    if isinstance(entries, dict):
        label, who = _fields_of(entries)
        if label and isinstance(entries[label], list):  # how `datasets` holds a list of objects
            entries, people = entries[label], entries[who] if who else []
        else:
            entries, people = list(entries.values()), list(entries)
    if entries and all(isinstance(entry, dict) for entry in entries):
        label, who = _fields_of(entries[0])
        if columns_named(map(str, entries[0]), ("start", "end", "startoffset")):
            raise refusals.spans_error(place())
        if not label:
            raise InputError(
                f"{place()}: each annotation has the fields {format_names(entries[0])}. Rename the "
                "one "
                'that holds its class to "label".'
            )
        people = [entry.get(who) for entry in entries] if who else people
        entries = [entry.get(label) for entry in entries]
    for entry in entries:
        if isinstance(entry, dict) or (isinstance(entry, list) and len(entry) > 1):
            if isinstance(entry, dict) or isinstance(entry[0], int | list | dict):
                raise refusals.nested_label_error(place(), cell)
            raise refusals.multi_label_error(place(), f"one annotator gave {len(entry)} labels")
    if not isinstance(people, list) or len(people) not in (0, len(entries)):
        raise InputError(f"{place()}: labels and annotators differ in number. Make them match.")
    labels = [next(iter(entry), "") if isinstance(entry, list) else entry for entry in entries]
    return list(map(cell_to_text, labels)), list(map(cell_to_text, people))


def _fields_of(entry: dict[Any, Any]) -> tuple[str | None, str | None]:
    keys = [key for key in entry if isinstance(key, str)]
    label = columns_named(keys, (*names.LABEL, "value", "category", "score"))
    who = columns_named(keys, names.ANNOTATOR + names.PERSON + names.ANNOTATORS)
    return next(iter(label), None), next(iter(who), None)


def _exploded(column: Column, lists: list[list[str]]) -> tuple[np.ndarray, Column]:
    """Each entry's row, and the entries, given the list that each distinct cell holds."""
    sizes = np.array([len(entries) for entries in lists])[column.codes]
    row = np.repeat(np.arange(len(sizes)), sizes)
    starts = np.cumsum([0, *map(len, lists)])[column.codes]
    flat = Column.from_cells([entry for entries in lists for entry in entries])
    return row, flat.take(starts[row] + _turns(sizes))


def _turns(sizes: np.ndarray) -> np.ndarray:
    """Each entry's position in its own list."""
    return np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)


def _kind_of_mapping(table: Table, name: str, parsed: list[Any], same_sum: bool) -> str:
    """Whether numbers in a mapping count a class, or are the label that an annotator gave."""
    keys = {str(key) for entries in parsed for key in entries}
    if all(names.ANNOTATOR_COLUMN.fullmatch(names.name_key(key)) for key in keys):
        return "lists"
    if same_sum or names.natural_class_order(keys):
        return "counts"
    raise _counts_or_labels(table, name, "class → count")


def _counts_or_labels(table: Table, name: str, meaning: str) -> InputError:
    return InputError(
        f'{table.origin}: the numbers in "{name}" could be counts or labels. Set '
        f"{option_name('layout')} to counts if a cell holds {meaning}, or to lists if it holds "
        "each "
        "annotator's label."
    )
