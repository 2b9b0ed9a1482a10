"""This module recognises and reads the lists layout, which has an item's labels in one cell."""

from collections.abc import Callable
from typing import Any

import numpy as np

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.layouts import cells, refusals
from budgetsweep.readers.layouts.raw_labels import RawLabels, check_one_class_each
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.names import columns_named, field_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, cell_to_text, format_names

_SAMPLE_SIZE = 2_000
"""How many distinct cells of a column are parsed to tell what its lists hold."""


def holds_annotation_records(column: Column) -> bool:
    """Tell whether a column's cells list objects that each say who gave which label.

    Args:
        column: The column, of which the first distinct cell that is no empty list is read.

    Returns:
        Whether that cell's first entry is an object with a field for each.
    """
    cell = next((cell for cell in column.filled_values[:2] if cell != "[]"), "")
    entries: Any = cells.parse_literal(cell) if cell.startswith("[{") else None
    return bool(entries) and all(_label_and_annotator_fields(entries[0]))


def detect_single_column_layout(
    table: Table, name: str, has_annotators: bool, total: str | None, spec: DataSource
) -> str:
    """Tell whether a column holds one label per cell, a list of labels, or a list of counts.

    Args:
        table: The table.
        name: Its one column of labels.
        has_annotators: Whether another column says who gave the labels.
        total: The name of a column that may give each row's number of labels, or None.
        spec: The user's reading options. If `total` is set there, lists hold counts.

    Returns:
        "long" for one label per cell, "lists" for several people's labels, or "counts" for a count
        or a share per class.

    Raises:
        InputError: If the lists could be either counts or labels, or look like sets of tags: nobody
            is named, and some list has several entries but none has a label twice.
    """
    column = table[name]
    is_structured = cells.is_structured(column)
    separator = None if is_structured else cells.find_separator(column)
    if not is_structured and not separator:
        if has_annotators and columns_named(table.columns, names.ANNOTATORS):
            return "lists"
        return "long"
    key = field_key(name)
    if names.COUNTS.fullmatch(key) or names.SHARES.fullmatch(key) or spec.total:
        return "counts"

    sample = [
        cells.parse_collection(cell, separator) for cell in column.filled_values[:_SAMPLE_SIZE]
    ]
    sample = [collection for collection in sample if collection]
    entry_lists = [
        list(collection.values()) if isinstance(collection, dict) else collection
        for collection in sample
    ]
    is_nested = any(isinstance(entry, list | dict) for entries in entry_lists for entry in entries)
    if has_annotators or not sample or is_nested:
        return "lists"
    are_mappings = isinstance(sample[0], dict)
    sums = _distinct_sums(entry_lists)
    if sums is not None:
        if are_mappings:
            has_constant_sum = len(sums) == 1 and len(sample) > 2
            return _layout_of_numeric_mappings(table, name, sample, has_constant_sum)
        if _are_lists_of_counts(table, name, entry_lists, sums, total):
            return "counts"
    has_repeats = any(
        len(set(map(cell_to_text, entries))) < len(entries) for entries in entry_lists
    )
    if not has_repeats and max(map(len, entry_lists)) > 1 and not are_mappings:
        raise refusals.multi_label_error(
            table.origin,
            f'no list in "{name}" holds a label twice, as it would where annotators agree',
        )
    return "lists"


def _distinct_sums(entry_lists: list[list[Any]]) -> set[float] | None:
    """Add up each list of numbers, to see whether all have the same sum.

    Args:
        entry_lists: The entries of each cell, as numbers or as text. An empty entry counts as 0.

    Returns:
        The set of the sums, rounded to one decimal, or None if any entry is not a number.
    """
    number_lists = [
        [cells.parse_number(cell_to_text(entry) or "0") for entry in entries]
        for entries in entry_lists
    ]
    if any(None in numbers for numbers in number_lists):
        return None
    return {round(sum(filter(None, numbers)), 1) for numbers in number_lists}


def _layout_of_numeric_mappings(
    table: Table, name: str, mappings: list[Any], has_constant_sum: bool
) -> str:
    """Tell whether mappings to numbers are annotator → label, or class → count.

    Args:
        table: The table, for the message.
        name: The column that holds the mappings, for the message.
        mappings: A sample of its parsed cells.
        has_constant_sum: Whether there are three or more, and the numbers of each have the same
            sum.

    Returns:
        "lists" if all keys are named like annotators, such as `rater1`. Otherwise "counts", if the
        sum is constant or the keys are well-known classes.

    Raises:
        InputError: If neither holds.
    """
    keys = {str(key) for mapping in mappings for key in mapping}
    if all(names.ANNOTATOR_COLUMN.fullmatch(names.name_key(key)) for key in keys):
        return "lists"
    if has_constant_sum or names.natural_class_order(keys):
        return "counts"
    raise _counts_or_labels_error(table, name, "class → count")


def _are_lists_of_counts(
    table: Table, name: str, number_lists: list[list[Any]], sums: set[float], total: str | None
) -> bool:
    """Tell whether a column's lists of numbers hold a count per class, and not people's labels.

    Args:
        table: The table that is being read.
        name: The column's name.
        number_lists: A sample of its distinct lists.
        sums: The different sums of those lists.
        total: The name of a column that may give each row's number of labels, or None.

    Returns:
        True only if all lists have one length, `total` differs from that length in some row, and no
        cell of the column is empty.

    Raises:
        InputError: If the lists have one length and there is no `total`, but two or more lists all
            have one sum or the column is called `votes` or `vote`. They could then be either.
    """
    if len(set(map(len, number_lists))) > 1:
        return False
    if total:
        differs_from_length = cells.as_numbers(table[total]) != len(number_lists[0])
        return bool(differs_from_length.any() and not table[name].is_blank().any())
    if (len(sums) == 1 and len(number_lists) > 1) or field_key(name) in ("votes", "vote"):
        raise _counts_or_labels_error(table, name, "a count for each class")
    return False


def _counts_or_labels_error(table: Table, name: str, meaning_as_counts: str) -> InputError:
    """Build, without raising it, the error that asks whether numbers are counts or labels.

    Args:
        table: The table, whose file the message names.
        name: The column whose cells hold the numbers.
        meaning_as_counts: Words for what a cell would hold as counts, such as "a count for each
            class".
    """
    return Doubt(
        f'{table.origin}: a cell of "{name}" could hold {meaning_as_counts}, or each annotator\'s '
        "label.",
        {"layout": "counts"},
        {"layout": "lists"},
        advice=f"{option_name('layout')} says which, as counts or lists.",
    )


def read_lists(table: Table, roles: Roles, spec: DataSource) -> RawLabels:
    """Extract the labels of a table that has all of an item's labels in one cell.

    The annotators come from the cells themselves, or else from a column of matching lists.

    Args:
        table: The table.
        roles: Which columns hold the id, the texts and so on, with one column of labels.
        spec: The user's reading options.

    Returns:
        An entry for each element of each row's list.

    Raises:
        InputError: If an element holds more than one class, or the labels and the annotators
            differ in number.
    """
    column = table[roles.label[0]]
    separator = _list_separator(column)
    parsed = [
        _parse_labels_and_annotators(cell, separator, table, column) for cell in column.values
    ]
    label_lists = [labels for labels, _ in parsed]
    row, label = _explode(column, label_lists)
    check_one_class_each(table, label, row, spec)
    if any(people for _, people in parsed):
        annotator_lists = [people or [""] * len(labels) for labels, people in parsed]
        _, annotator = _explode(column, annotator_lists)
        return RawLabels(row, label, annotator)
    if not roles.annotator:
        return RawLabels(row, label)
    label_counts = np.array([len(labels) for labels in label_lists])[column.codes]
    annotator = _match_annotator_lists(table, table[roles.annotator], row, label_counts)
    return RawLabels(row, label, annotator)


def _match_annotator_lists(
    table: Table, column: Column, row: np.ndarray, label_counts: np.ndarray
) -> Column:
    """Give each label the annotator who has the same position in the row's list of annotators.

    Args:
        table: The table, for messages.
        column: The lists of annotators. Each must be empty, or as long as its row's labels.
        row: Each label's row, in rising order.
        label_counts: Each row's number of labels.

    Returns:
        A column with an annotator's name for each label, which is empty if its row names nobody.

    Raises:
        InputError: If a row has both labels and annotators, in different numbers. If no row names
            more than one annotator, the message suggests that the labels are tags.
    """
    separator = _list_separator(column)
    name_lists = [
        list(map(cell_to_text, cells.parse_collection(cell, separator))) for cell in column.values
    ]
    name_counts = np.array([len(people) for people in name_lists])[column.codes]
    is_mismatched = (label_counts != name_counts) & (label_counts > 0) & (name_counts > 0)
    if is_mismatched.any():
        bad_row = int(is_mismatched.argmax())
        place = table.describe_row(bad_row)
        if name_counts.max() == 1:
            raise refusals.multi_label_error(
                place, f"one annotator gave {label_counts[bad_row]} labels"
            )
        raise InputError(
            f"{place}: {label_counts[bad_row]} labels but {name_counts[bad_row]} annotators. Make "
            "the two lists the same length."
        )
    # The last entry, a gap, is for the rows that name nobody.
    all_names = Column.from_cells([name for people in name_lists for name in people] + [""])
    starts = np.cumsum([0, *map(len, name_lists)])[column.codes]
    positions = np.where(name_counts[row] > 0, starts[row] + _positions_in_lists(label_counts), -1)
    return all_names.take(positions)


def _list_separator(column: Column) -> str | None:
    """Find the character that joins the entries in a column that is known to hold lists.

    Args:
        column: The column of lists.

    Returns:
        The one at which cells split into repeated labels, or else the first of `|`, `;`, `#`, a
        comma, a line break, `/` and `+` that occurs. It is None if none does, or the lists are in
        brackets.
    """
    if cells.is_structured(column):
        return None
    sample = column.filled_values[:_SAMPLE_SIZE]
    return cells.find_separator(column) or cells.first_separator_used(sample, "|;#,\n/+")


def _parse_labels_and_annotators(
    cell: str, separator: str | None, table: Table, column: Column
) -> tuple[list[str], list[str]]:
    """Read the labels in one cell, and their annotators if the cell itself names them.

    Args:
        cell: A list of labels, a mapping of annotator → label, a list of objects with a label each,
            or one object of parallel lists.
        separator: What joins the entries of a cell without brackets, or None if it is one entry.
        table: The table, which gives the cell's place in an error.
        column: The cell's column, for the same purpose.

    Returns:
        The labels as text, and a name for each or else an empty list. A label that is a list of one
        is unwrapped.

    Raises:
        InputError: If the objects are spans or have no field for the label, an entry is nested or
            holds several labels, or the labels and the annotators differ in number.
    """

    def place() -> str:
        """Name the file and the row where the cell first occurs, for a message."""
        return table.describe_row(column.first_row_with(cell))

    entries: Any = cells.parse_collection(cell, separator)
    people: list[Any] = []
    if isinstance(entries, dict):
        label_field, annotator_field = _label_and_annotator_fields(entries)
        if label_field and isinstance(entries[label_field], list):
            # This is how the `datasets` library holds a list of objects.
            people = entries[annotator_field] if annotator_field else []
            entries = entries[label_field]
        else:
            people = list(entries)
            entries = list(entries.values())
    if entries and all(isinstance(entry, dict) for entry in entries):
        label_field, annotator_field = _label_and_annotator_fields(entries[0])
        if columns_named(map(str, entries[0]), ("start", "end", "startoffset")):
            raise refusals.spans_error(place())
        if not label_field:
            raise InputError(
                f"{place()}: each annotation has the fields {format_names(entries[0])}. Rename the "
                'one that holds its class to "label".'
            )
        if annotator_field:
            people = [entry.get(annotator_field) for entry in entries]
        entries = [entry.get(label_field) for entry in entries]
    _check_entries_are_classes(entries, cell, place)
    if not isinstance(people, list) or len(people) not in (0, len(entries)):
        raise InputError(f"{place()}: labels and annotators differ in number. Make them match.")
    labels = [next(iter(entry), "") if isinstance(entry, list) else entry for entry in entries]
    return list(map(cell_to_text, labels)), list(map(cell_to_text, people))


def _check_entries_are_classes(entries: list[Any], cell: str, place: Callable[[], str]) -> None:
    """Check that each entry of a cell's list is one label.

    Args:
        entries: The parsed entries, one per annotator. A list of at most one thing passes.
        cell: The cell's text, for the message.
        place: Gives the file and row, for the message.

    Raises:
        InputError: If an entry is an object, or a list of several things. For a list of words, the
            message suggests that they are tags.
    """
    for entry in entries:
        if isinstance(entry, dict):
            raise refusals.nested_label_error(place(), cell)
        if isinstance(entry, list) and len(entry) > 1:
            if isinstance(entry[0], int | list | dict):
                raise refusals.nested_label_error(place(), cell)
            raise refusals.multi_label_error(place(), f"one annotator gave {len(entry)} labels")


def _label_and_annotator_fields(record: dict[Any, Any]) -> tuple[str | None, str | None]:
    """Find the fields of a JSON object that hold the label and that say who gave it.

    Args:
        record: The object, of which only the keys are read.

    Returns:
        The best key with a name such as `label`, `value` or `score`, and the best with one such as
        `worker` or `user`. Either is None if there is none.
    """
    keys = [key for key in record if isinstance(key, str)]
    label_fields = columns_named(keys, (*names.LABEL, "value", "category", "score"))
    annotator_fields = columns_named(keys, names.ANNOTATOR + names.PERSON + names.ANNOTATORS)
    return next(iter(label_fields), None), next(iter(annotator_fields), None)


def _explode(column: Column, list_of_value: list[list[str]]) -> tuple[np.ndarray, Column]:
    """Spread a column of lists out to one entry per element, row by row.

    Args:
        column: The column whose cells hold the lists.
        list_of_value: The parsed list of each distinct cell, in the order of `column.values`.

    Returns:
        Each element's row number, and a column of the elements' texts.
    """
    lengths = np.array([len(entries) for entries in list_of_value])[column.codes]
    row = np.repeat(np.arange(len(lengths)), lengths)
    starts = np.cumsum([0, *map(len, list_of_value)])[column.codes]
    all_entries = Column.from_cells([entry for entries in list_of_value for entry in entries])
    return row, all_entries.take(starts[row] + _positions_in_lists(lengths))


def _positions_in_lists(lengths: np.ndarray) -> np.ndarray:
    """Number the entries within each of some lists: lengths 2 and 3 give 0, 1, 0, 1, 2."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
