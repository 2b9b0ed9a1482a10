"""A campaign's book, from its folder, from the files that a command was given, or from both."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from budgetsweep.campaign.checks import Checker
from budgetsweep.data import book_file
from budgetsweep.data.book import Book
from budgetsweep.data.deliveries import read_delivery
from budgetsweep.data.layouts.roles import NoMachineColumn
from budgetsweep.data.ledger import Entry, read_entries, write_entries
from budgetsweep.data.loading import (
    book_from_files,
    kept_options,
    ledger_of,
    like_the_pilot,
    read_apart_from_deliveries,
    take_in_or_stop,
)
from budgetsweep.data.pools import MACHINE_OPTIONS, read_pool
from budgetsweep.data.reading import spec_of
from budgetsweep.data.source import DataSource
from budgetsweep.errors import InputError

log = logging.getLogger(__name__)


@dataclass
class Records:
    book: Book
    folder: Path | None
    file: book_file.BookFile | None
    ledger: Path | None
    """Beside the data, where commands that get no folder look for the rounds."""
    missing_from_data: int = 0
    """Labels that the campaign has, and the files that were given have not."""

    def save(self) -> None:
        entries = self.book.ledger.entries
        is_due = self.ledger and (entries or self.ledger.exists())
        with write_entries(self.ledger, entries) if self.ledger and is_due else ExitStack():
            if self.file:
                self.file.book = self.book
                self.file.save()


@contextmanager
def records(
    source: Any,
    reading: dict[str, Any],
    *,
    pool: Any = None,
    folder: Path | None = None,
    model: Any = None,
    starts_over: bool = False,
) -> Iterator[Records]:
    """Under a lock. With `starts_over`, the data replaces a pilot for which nothing was ordered."""
    is_campaign = book_file.is_campaign(source)
    if is_campaign:
        source = Path(source[0] if isinstance(source, list | tuple) else source)
        if folder and folder.resolve() != source.resolve():
            raise InputError(f"{source} keeps its own orders, so leave out {folder}, or copy it.")
        folder = source
    spec = spec_of(source, reading)
    with ExitStack() as stack:
        ledger = None if is_campaign else ledger_of(source, spec)
        if ledger and not starts_over:
            with suppress(OSError):  # where no lock can be made, no ledger can be written
                stack.enter_context(FileLock(ledger.with_name(f".{ledger.name}.lock")))
        file = stack.enter_context(book_file.opened(folder, to_change=True)) if folder else None
        book, missing = file and file.book, 0
        entries = read_entries(ledger) if ledger else ()
        if is_campaign and file and folder:
            book = book_file.required(file, folder)
            _change_options(book, spec)
        elif book and (book.rounds or book.received or not starts_over):
            spec = spec_of(source, book.reading | reading)
            _merge_rounds(book, entries, ledger)
            missing = _take_in_files(
                book, source, spec, Checker(model), pool is not None or bool(book.pool)
            )
        else:
            earlier, book = book, _from_files(source, spec, entries, model, pool is not None)
            book.orders = earlier.orders if earlier else []
        if pool is not None:
            options = book.reading | reading
            book.offer(read_pool(pool, book.pilot, options))
        yield Records(book, folder, file, ledger, missing)


def _from_files(
    source: Any, spec: DataSource, entries: tuple[Entry, ...], model: Any, has_pool: bool
) -> Book:
    checker = Checker(model)
    try:
        book = book_from_files(source, spec, entries, checker)
    except NoMachineColumn:
        if not has_pool:
            raise
        book = book_from_files(source, _without_machine(spec), entries, checker)
        book.reading = kept_options(spec)
    if not (labelled := book.pilot.counts.any(axis=1)).all():
        log.warning(
            "%s: %s items without a label are left out.", book.pilot.name, (~labelled).sum()
        )
        book.pilot = book.pilot.take(np.flatnonzero(labelled))
    checker.later_files(spec, book)
    return book


def _without_machine(spec: DataSource) -> DataSource:
    """Its columns may be in the pool alone."""
    return spec.model_copy(update=dict.fromkeys(MACHINE_OPTIONS))


def _change_options(book: Book, spec: DataSource) -> None:
    given = kept_options(spec)
    allowed = ("exclude", *MACHINE_OPTIONS, "delimiter", "encoding", "sheet", "header_row")
    if fixed := [
        key for key in given if key not in allowed and given[key] != book.reading.get(key)
    ]:
        raise InputError(
            f"{spec.path} keeps its labels as they were read, so leave out "
            f"--{fixed[0].replace('_', '-')}."
        )
    book.reading = book.reading | {key: given[key] for key in given if key in allowed[:3]}


def _merge_rounds(book: Book, entries: tuple[Entry, ...], ledger: Path | None) -> None:
    """The ledger beside the data may have been cut, or have rounds that spent no order."""
    ours = {_identity(entry) for own in book.rounds for entry in own.entries}
    for number, own in groupby(entries, lambda entry: entry.round):
        if not ours.issuperset(map(_identity, found := list(own))):
            if number != book.ledger.rounds + 1:
                raise InputError(
                    f"Round {number} in {ledger} is not that of the campaign. If that ledger is "
                    "about other work, move it away, or give the campaign's folder in place of "
                    "the files."
                )
            book.place(found)


def _identity(entry: Entry) -> tuple[str, int, str, int]:
    return entry.id, entry.round, entry.reason, entry.labels


def _take_in_files(
    book: Book, source: Any, spec: DataSource, checker: Checker, has_pool: bool
) -> int:
    entries = tuple(entry for own in book.rounds for entry in own.entries)
    try:
        data, tables = read_apart_from_deliveries(source, spec, entries)
    except NoMachineColumn:
        if not has_pool:
            raise
        data, tables = read_apart_from_deliveries(source, _without_machine(spec), entries)
    news = book.news(data)
    is_foreign = not book.pilot.depths.keys() & data.depths.keys() and bool(news.labels)
    if is_foreign or len(news.unmatched) > data.counts.sum() / 2:
        raise InputError(
            f"That campaign was made for other items than those of {data.name}. Give its own data, "
            "or start another with `advise -o` and a new folder."
        )
    book.reading = book.reading | {k: v for k, v in kept_options(spec).items() if k == "exclude"}
    deliveries = [
        read_delivery(table, like_the_pilot(spec), book.items, book.finder) for table in tables
    ]
    has_news = news.labels or news.unmatched or news.unknown
    take_in_or_stop(book, [*[news] * bool(has_news), *deliveries], spec.accept, checker)
    given = data.depths + Counter(label.item for own in deliveries for label in own.labels)
    return max(int(replace(book, reading={}).labelled().counts.sum()) - given.total(), 0)
