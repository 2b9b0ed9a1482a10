"""The ledger of rounds: which labels were ordered, why, and at what price."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.source import DataSource, expand, home_expanded, is_local, option
from budgetsweep.errors import InputError

SUFFIX = ".ledger"
Reason = Literal["random", "chosen", "test"]


@dataclass(frozen=True)
class Entry:
    """One item in one round."""

    id: str
    round: PositiveInt
    reason: Reason
    labels_before: NonNegativeInt
    labels: PositiveInt
    price: NonNegativeFloat
    order: str = ""
    """A digest of the saved order whose money paid for it."""


@dataclass(frozen=True)
class Ledger:
    path: Path
    entries: tuple[Entry, ...] = ()
    excluded: Counter[str] = field(default_factory=Counter)
    """Id → labels that were delivered, and are left out with their annotator."""

    @classmethod
    def read(cls, path: Path) -> "Ledger":
        """A file of JSON lines. One that does not exist yet is empty."""
        adapter, entries = TypeAdapter(Entry), []
        try:
            lines = path.read_bytes().splitlines() if path.exists() else []
            for line in filter(bytes.strip, lines):
                entries.append(adapter.validate_json(line))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        except ValidationError:
            raise InputError(
                f"{path}, line {lines.index(line) + 1} is no entry of a ledger. Restore the file "
                f"as `budgetsweep next` wrote it, or name the right one with {option('ledger')}."
            ) from None
        return cls(path, tuple(entries))

    def save(self) -> None:
        partial = self.path.with_name(f".{self.path.name}.partial")
        try:
            partial.write_text("".join(f"{json.dumps(vars(e))}\n" for e in self.entries))
            partial.replace(self.path)
        except OSError as error:
            raise InputError(
                f"The ledger {self.path} cannot be written: {error.strerror}. Name another place "
                f"with {option('ledger')}, here and in every later command."
            ) from None

    @property
    def rounds(self) -> int:
        return max((entry.round for entry in self.entries), default=0)

    def spent(self, order: str | None = None) -> float:
        return round(sum(e.price for e in self.entries if order in (None, e.order)), 9)

    @cached_property
    def expected(self) -> dict[str, int]:
        """Id → the labels that it has once all rounds are delivered."""
        return {entry.id: entry.labels_before + entry.labels for entry in self.entries}

    def drawn(self, ids: Iterable[str]) -> tuple[str, ...]:
        """As `Annotations.drawn`."""
        drawn: dict[str, str] = {}
        is_picked_over = False
        for entry in self.entries:
            if not entry.labels_before:
                # Once a model has taken the hard items, the rest of the pool is no random sample.
                is_picked_over |= entry.reason == "chosen"
                leftover = is_picked_over and entry.reason == "random"
                drawn.setdefault(entry.id, "chosen" if leftover else entry.reason)
            elif (entry.reason, entry.labels_before) == ("chosen", 1):
                drawn[entry.id] = "chosen" if drawn.get(entry.id) == "chosen" else "relabelled"
        return tuple(drawn.get(name, "random") for name in ids)

    def outstanding(self, data: Annotations) -> Counter[str]:
        """Id → labels that were ordered and are not in the data."""
        return Counter(self.expected) - _depths(data) - self.excluded


def find_ledger(spec: DataSource) -> Ledger | None:
    """The one that is named, or that lies beside one of the files, or else a new one."""
    if spec.ledger:
        return Ledger.read(home_expanded(spec.ledger))
    files = [file for entry in spec.paths if is_local(entry) for file in expand(entry)]
    places = [file.with_name(file.name + SUFFIX) for file in files if file.suffix != SUFFIX]
    places = list({place.resolve(): place for place in places}.values())
    if len(found := [place for place in places if place.exists()]) > 1:
        raise InputError(
            f"{found[0]} and {found[1]} could each be the ledger. Name one with {option('ledger')}."
        )
    return Ledger.read((found or places)[0]) if places else None


def with_ledger(data: Annotations, ledger: Ledger | None) -> Annotations:
    """The data, knowing how each of its items was drawn."""
    if ledger is None or not ledger.entries:
        return _noted(replace(data, ledger=ledger), _strays(data, ledger) if ledger else ())
    data = replace(data, ledger=ledger, drawn=ledger.drawn(data.ids))
    notes = [
        f"{ledger.path.name} lists {ledger.rounds} round{'s' * (ledger.rounds > 1)}, whose prices "
        f"add up to {ledger.spent():,.2f}. Of the delivered items, {data.is_chosen.sum():,} were "
        f"chosen and are never tested on, and {data.is_test.sum():,} are for testing alone."
    ]
    if late := ledger.outstanding(data).total():
        notes.append(f"{late:,} ordered labels are not in the data. Is a delivery missing?")
    return _noted(data, [*notes, *_surplus(data, ledger)])


def _surplus(data: Annotations, ledger: Ledger) -> Iterable[str]:
    surplus = _depths(data) - Counter(ledger.expected)
    for number in range(1, ledger.rounds + 1):
        own = [entry for entry in ledger.entries if entry.round == number]
        if len(own) > 5 and sum(surplus[e.id] == e.labels for e in own) > 0.9 * len(own):
            raise InputError(
                f"{data.name} has the labels of round {number} twice over. Pass each delivery "
                f'once. If twice as many were really bought, correct "labels" in {ledger.path}.'
            )
    if over := sum(name in ledger.expected for name in surplus):
        yield f"{over:,} items have more labels than were ordered. Is a delivery in twice?"


def _strays(data: Annotations, own: Ledger) -> Iterable[str]:
    """Files that were joined or renamed have left their ledger behind."""
    ids = set(data.ids)
    for path in sorted(own.path.parent.glob(f"*{SUFFIX}")):
        try:
            entries = Ledger.read(path).entries
        except InputError:
            continue  # another program's
        if any(entry.id in ids and not entry.labels_before for entry in entries):
            yield (
                f"{path.name} lists some of these ids, but is another file's ledger and was not "
                f"read. If it is about these items, name it with {option('ledger')}: without it, "
                "chosen items pass for a random sample."
            )


def _depths(data: Annotations) -> Counter[str]:
    return Counter(dict(zip(data.ids, data.counts.sum(axis=1).tolist(), strict=True)))


def _noted(data: Annotations, notes: Iterable[str]) -> Annotations:
    return replace(data, reading=replace(data.reading, notes=(*data.reading.notes, *notes)))
