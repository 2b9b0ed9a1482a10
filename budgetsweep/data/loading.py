"""`load`: from whatever the user has to `Annotations`."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.book import Book, Check
from budgetsweep.data.book_file import is_campaign, read_book
from budgetsweep.data.deliveries import Delivery, read_delivery
from budgetsweep.data.demo import demo
from budgetsweep.data.demo_tickets import demo_tickets
from budgetsweep.data.exclusion import without_annotators
from budgetsweep.data.ledger import Entry, Ledger, ledger_path, read_entries, strays
from budgetsweep.data.matching import ItemFinder, token_column
from budgetsweep.data.pools import unlabelled
from budgetsweep.data.reading import adjusted, kind_in_memory, read_tables, read_together, spec_of
from budgetsweep.data.source import DataSource, option
from budgetsweep.data.table import Table
from budgetsweep.errors import DeliveryHeld, InputError
from budgetsweep.spreadsheet import restored

log = logging.getLogger(__name__)

_NAMED = {"demo": demo, "demo-tickets": demo_tickets}


def load(source: Any, **options: Any) -> Annotations:
    """Read annotations, detecting their layout.

    `source` is a dataset's name, a path, a glob, a list of paths, a campaign's folder,
    `hf://owner/dataset`, a DataFrame or a `datasets.Dataset`. `options` are the config's keys
    under `data`, such as `text="tweet"` or `layout="wide"`, and override what would be detected.
    """
    return load_checked(source, options, None)


def load_checked(source: Any, options: dict[str, Any], check: Check | None) -> Annotations:
    spec = spec_of(source, options)
    if isinstance(source, Annotations) and not spec.ledger:
        data = adjusted(source, spec)
        return without_annotators(data, spec.exclude) if spec.exclude else data
    if is_campaign(spec.path):
        book = read_book(Path(spec.paths[0]))
        book.reading = book.reading | spec.model_dump(include={"exclude"}, exclude_defaults=True)
        return adjusted(book.labelled(), spec)
    path = ledger_of(source, spec)
    return book_from_files(source, spec, read_entries(path) if path else (), check).labelled()


def ledger_of(source: Any, spec: DataSource) -> Path | None:
    is_file = not (isinstance(source, Annotations) or kind_in_memory(source))
    return ledger_path(spec) if spec.ledger or is_file else None


def book_from_files(
    source: Any, spec: DataSource, entries: tuple[Entry, ...], check: Check | None
) -> Book:
    """What a campaign would hold that had been given these files and placed these rounds."""
    pilot, tables = read_apart_from_deliveries(source, spec, entries)
    book = Book(pilot, reading=kept_options(spec))
    book.place(entries)
    if not entries and (path := ledger_of(source, spec)):
        for stray in strays(pilot, path.parent):
            book.pilot = book.pilot.noted(
                f"{stray.name} lists some of these ids, but is another file's ledger and was not "
                f"read. If it is about these items, name it with {option('ledger')}: without it, "
                "chosen items pass for a random sample."
            )
    _refuse_doubled(pilot, book.ledger)
    deliveries = [
        read_delivery(table, like_the_pilot(spec), book.items, book.finder) for table in tables
    ]
    take_in_or_stop(book, deliveries, spec.accept, check)
    return book


def take_in_or_stop(
    book: Book, deliveries: list[Delivery], accept: bool, check: Check | None
) -> None:
    """For a command that is given deliveries along with the rest of the data."""
    seen: dict[frozenset[Any], str] = {}
    for delivery in deliveries:
        if (content := frozenset(Counter(delivery.labels).items())) and content in seen:
            raise InputError(
                f"{delivery.name} holds the same labels as {seen[content]}. Pass each delivery "
                "once."
            )
        seen[content], before = delivery.name, len(book.received)
        intake = book.take_in(delivery, accept, check)
        if intake.reasons and not accept:
            raise held(intake.reasons)
        for note in intake.notes * (len(book.received) > before):
            if ": Missing: " not in note:  # the next file may have them
                log.info("%s", note)


def like_the_pilot(spec: DataSource) -> DataSource:
    """Its options for a delivery. A layout and a total go with the columns that they describe."""
    return spec if spec.label else spec.model_copy(update={"layout": None, "total": None})


def held(reasons: list[str]) -> DeliveryHeld:
    return DeliveryHeld(
        "\n".join([*reasons, f"It is held back. To count it, set {option('accept')}."])
    )


def kept_options(spec: DataSource) -> dict[str, Any]:
    """Those that still hold when the files are gone."""
    gone = {"path", "name", "ledger", "accept", "texts", "labels"}
    return spec.model_dump(mode="json", exclude_defaults=True, exclude=gone)


def read_apart_from_deliveries(
    source: Any, spec: DataSource, entries: tuple[Entry, ...]
) -> tuple[Annotations, list[Table]]:
    """The files that answer no round as one dataset, and the others' tables."""
    if isinstance(source, Annotations):
        return adjusted(source, spec), []
    if isinstance(spec.path, str) and spec.path in _NAMED:
        return adjusted(_NAMED[spec.path](), spec), []
    tables = read_tables(source if kind_in_memory(source) else spec, {})[0]
    if not entries:
        _refuse_without_ledger(tables)
        return read_together(tables, spec), []
    for table in tables:
        table.columns = {name: column.map(restored) for name, column in table.columns.items()}
    # Without their texts, new items are known from their delivery alone.
    if len(tables) < 2 or not all(entry.texts or entry.labels_before for entry in entries):
        listed = [t for t in tables if _is_our_list(t)] * (len(tables) > 1)
        own = [table for table in tables if table not in listed] or tables
        return read_together(own, spec), [table for table in tables if table not in own]
    return _told_apart(tables, spec, entries)


def _told_apart(
    tables: list[Table], spec: DataSource, entries: tuple[Entry, ...]
) -> tuple[Annotations, list[Table]]:
    """A delivery has our list's ids, many newly ordered items, or nothing but ordered ones."""
    new = {entry.id: entry.texts for entry in entries if not entry.labels_before}
    rest = [table for table in tables if not _is_our_list(table)]
    if new:
        fields: dict[str, Any] = {str(n): () for n in range(len(next(iter(new.values()))))}
        like = Annotations("", (), fields, (), np.zeros((0, 0), dtype=int))
        finder = ItemFinder(unlabelled(like, list(new), list(new.values())), new)
        found = {table: (finder.find(table) >= 0).mean() if len(table) else 0 for table in rest}
        rest = [
            table
            for table in rest
            if found[table] < 0.3 or table is min(found, key=found.__getitem__)
        ]
    rest = rest or tables[:1]
    if again := {entry.id for entry in entries if entry.labels_before}:
        first = read_together(rest[:1], spec)
        finder, is_ordered = ItemFinder(first, again), np.isin(first.ids, list(again))
        before = {entry.id: entry.labels_before for entry in reversed(entries)}
        if all(first.depths[name] >= before[name] for name in again):  # or the pilot has more files
            rest[1:] = [
                t for t in rest[1:] if np.append(is_ordered, False)[finder.find(t)].mean() < 0.9
            ]
    return read_together(rest, spec), [table for table in tables if table not in rest]


def _is_our_list(table: Table) -> bool:
    column = token_column(table)
    return column is not None and table[column].blank().mean() < 0.1


def _refuse_without_ledger(tables: list[Table]) -> None:
    """Beside a pilot, a delivery's test items and chosen items would pass for random ones."""
    listed = [table for table in tables if (name := token_column(table)) and table[name].filled]
    if listed and not all(map(_is_our_list, tables)):
        raise InputError(
            f"{listed[0].origin} answers a list of `budgetsweep next`, whose ledger is not beside "
            f"the data. Give the campaign's folder in place of the files, after `budgetsweep "
            f"receive`, or name the ledger with {option('ledger')}."
        )


def _refuse_doubled(data: Annotations, ledger: Ledger) -> None:
    """In files that were joined, a delivery can be told only by what was ordered."""
    surplus = data.depths - Counter(ledger.expected)
    doubled = Counter(entry.round for entry in ledger.entries if surplus[entry.id] == entry.labels)
    for number, size in Counter(entry.round for entry in ledger.entries).items():
        if size > 5 and doubled[number] > 0.9 * size:
            raise InputError(
                f"{data.name} has the labels of round {number} twice over. Pass each delivery once."
            )


def as_entry(value: Any) -> DataSource | Annotations:
    """What a config keeps for one entry under `data`. Data in memory is read at once.

    A mapping's `path` may be a DataFrame or a Dataset too, which is how those take options.
    """
    if isinstance(value, DataSource | Annotations):
        return value
    if kind_in_memory(value):
        return load(value)
    if isinstance(value, dict):
        inner = value.get("path")
        if isinstance(inner, Annotations) or kind_in_memory(inner):
            return load(inner, **{key: value[key] for key in value if key != "path"})
    return DataSource.model_validate(value)
