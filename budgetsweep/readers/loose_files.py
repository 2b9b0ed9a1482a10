"""For `migrate`, this module tells the pilot's files from the deliveries that lie beside them."""

from typing import Any

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.pools import unlabelled_items
from budgetsweep.readers.ledgers import LedgerLine
from budgetsweep.readers.loading import is_read_from_files, read_all_labels
from budgetsweep.readers.matching import ItemFinder, has_item_tokens
from budgetsweep.readers.reading import read_as_one_dataset, read_tables
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table
from budgetsweep.spreadsheet import unescape_formula

_DELIVERY_SHARE_NEW = 0.3
"""A table is a delivery if at least this share of its rows are items that were ordered as new."""
_DELIVERY_SHARE_RELABELLED = 0.9
"""So is a later table in which this share of the rows are pilot items that were ordered again."""


def read_pilot_and_deliveries(
    source: Any, spec: DataSource, ledger: list[LedgerLine]
) -> tuple[Annotations, list[Table]]:
    """Tell the first labelled data, the pilot, from the deliveries of labels bought later.

    A file is a delivery if over 90% of its rows have a `budgetsweep_id`. If there are several files
    and the ledger has the new items' texts, so is one in which at least 30% of the rows are items
    that were ordered as new, and a later one in which at least 90% are pilot items that were
    ordered again. At least one file always stays as the pilot.

    Args:
        source: All the files so far, or data in memory, which is all pilot.
        spec: The reading options.
        ledger: An entry for each item in each round that was sent out for labels. It may be empty.

    Returns:
        The pilot's files, read as one dataset, and an uninterpreted table for each delivery.
        Delivered labels that could not be told apart, as in files that were joined, are part of the
        pilot.
    """
    if not is_read_from_files(source, spec):
        return read_all_labels(source, spec.model_copy(update={"ledger": None})), []
    tables, _ = read_tables(spec, {})
    if ledger:
        for table in tables:
            table.columns = {
                name: column.map(unescape_formula) for name, column in table.columns.items()
            }
    pilot_tables = [table for table in tables if not has_item_tokens(table)]
    if len(tables) > 1 and all(line.texts or line.labels_before for line in ledger):
        pilot_tables = _drop_deliveries_of_new_items(pilot_tables, ledger) or tables[:1]
        pilot_tables = _drop_deliveries_of_relabelled_items(pilot_tables, spec, ledger)
    if not pilot_tables:
        pilot_tables = tables
    deliveries = [table for table in tables if table not in pilot_tables]
    return read_as_one_dataset(pilot_tables, spec), deliveries


def _drop_deliveries_of_new_items(tables: list[Table], ledger: list[LedgerLine]) -> list[Table]:
    """Leave out the tables in which at least 30% of the rows are items that were ordered as new.

    The table with the smallest share of such rows always stays, as the pilot.

    Args:
        tables: The files that might hold the pilot, which is the first labelled data.
        ledger: An entry for each item in each round that was sent out for labels. An item is new if
            it had no labels before.

    Returns:
        The other tables, in order. The one with the smallest share of such rows always stays. If no
        item was new, that is all of them.
    """
    texts_of_id = {line.id: line.texts for line in ledger if not line.labels_before}
    if not (texts_of_id and tables):
        return tables
    field_count = len(next(iter(texts_of_id.values())))
    fields: dict[str, Any] = {str(number): () for number in range(field_count)}
    empty = Annotations.from_counts("", (), fields, (), np.zeros((0, 0), dtype=int))
    new_items = unlabelled_items(empty, list(texts_of_id), list(texts_of_id.values()))
    finder = ItemFinder(new_items, ordered=texts_of_id)
    share_new = {table: (finder.find(table) >= 0).mean() if len(table) else 0 for table in tables}
    least_new = min(tables, key=share_new.__getitem__)
    return [
        table for table in tables if share_new[table] < _DELIVERY_SHARE_NEW or table is least_new
    ]


def _drop_deliveries_of_relabelled_items(
    tables: list[Table], spec: DataSource, ledger: list[LedgerLine]
) -> list[Table]:
    """Leave out the later tables in which at least 90% of the rows are items that were relabelled.

    Args:
        tables: The files that might hold the pilot, which is the first labelled data. The first one
            always stays.
        spec: The options with which to read that first file.
        ledger: An entry for each item in each round that was sent out for labels. An item was
            relabelled if it had labels before.

    Returns:
        The other tables, in order. All stay if no item was relabelled, or if the first file has
        fewer labels on such an item than its first entry says it had, since the pilot then has more
        files.
    """
    ordered_again = {line.id for line in ledger if line.labels_before}
    if not ordered_again:
        return tables
    first = read_as_one_dataset(tables[:1], spec)
    labels_before = {line.id: line.labels_before for line in reversed(ledger)}
    if any(first.labels_by_id[item] < labels_before[item] for item in ordered_again):
        return tables  # The pilot itself has more files.
    finder = ItemFinder(first, ordered_again)
    # The last entry is for -1, a row that matches no item.
    is_ordered = np.append(np.isin(first.ids, list(ordered_again)), False)
    later = [
        table
        for table in tables[1:]
        if is_ordered[finder.find(table)].mean() < _DELIVERY_SHARE_RELABELLED
    ]
    return [tables[0], *later]
