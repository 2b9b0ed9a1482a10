"""Orders as a campaign keeps them, and the rounds that each has paid for."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.book import Book
from budgetsweep.data.ledger import Entry
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.learners.checkpoints import Checkpoint, find_checkpoint
from budgetsweep.learners.probe import Probe, exportable_probe
from budgetsweep.orders.answer import Advice

ORDER_FILE = "order.json"
_MARKS = 16


@dataclass(frozen=True)
class SavedOrder:
    advice: Advice
    options: dict[str, Any]
    """Those of `advise` that a later order starts from."""
    source: tuple[str, str | None] | None = None
    """The chosen model's path and revision."""

    @classmethod
    def of(cls, advice: Advice) -> Self:
        """One that was kept outside a campaign."""
        names = ("label_cost", "item_cost", "currency", "max_labels_per_item", "metric")
        options = {name: getattr(advice, name) for name in names}
        return cls(advice, options | {"focus": advice.focus and advice.focus.name})

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.of(Advice.from_json(json.loads(path.read_bytes())))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. Check --order.") from None
        except ValueError:
            raise InputError(
                f"{path} is not an order. Save one with `budgetsweep advise … -o FOLDER`."
            ) from None

    @property
    def record(self) -> dict[str, Any]:
        return vars(self) | {"advice": self.advice.to_json()}

    @property
    def name(self) -> str:
        """From what it buys alone, so that a new field of `Advice` cannot unspend its rounds."""
        advice = self.advice
        lines = advice.order.lines if advice.order else []
        tests = advice.test_set and [advice.test_set.items, advice.test_set.labels_per_item]
        bought = [[own.items, own.labels_each, own.labels_owned, float(own.cost)] for own in lines]
        return digest(advice.owned_items, advice.owned_labels, bought, tests)

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self.source and find_checkpoint(self.source[0], self.advice.model, self.source[1])

    def charged(self, book: Book, data: Annotations) -> list[Entry]:
        """Its own rounds, and other orders' labels that were not yet owned when it was made."""
        ledger, name, found = data.ledger or book.ledger, self.name, []
        known = self.advice.owned_labels + self.advice.excluded_labels - unordered_labels(book)
        for entry, labels in zip(ledger.entries, ledger.delivered(data), strict=True):
            known -= labels
            if entry.order == name or (entry.order and (known < 0 or not labels)):
                found.append(entry)
        return found

    def check_data(self, book: Book, data: Annotations) -> None:
        """For an order that comes from outside the campaign."""
        advice, owned = self.advice, self.advice.owned_labels + self.advice.excluded_labels
        if advice.pilot_marks and len(set(advice.pilot_marks) - set(_marks(data))) > _MARKS / 2:
            raise InputError(
                f"That order was made for other items than those of {data.name}. Give its own "
                "data, or ask `advise` again."
            )
        if lost := [own.name for own in advice.classes if own.name not in data.outcomes]:
            raise InputError(
                f'That order has the class "{lost[0]}", and {data.name} has not. Give the same '
                "reading options as to `advise`, such as --bins or --label-map."
            )
        has = data.counts.sum() + (data.ledger.excluded.total() if data.ledger else 0)
        if owned > has:
            raise InputError(
                f"That order was made with {owned:,} labels, and {data.name} has {has:,}. Pass all "
                "the files that `advise` was given, and later ones."
            )
        if (unexplained := unordered_labels(book) - owned) > 0:
            raise InputError(
                f"{data.name} has {unexplained:,} labels that neither the order nor the ledger "
                "explains, so the order may be spent already. Name its ledger with --ledger, or "
                "ask `advise` again with all the labels and the money that is left."
            )
        lines = advice.order.lines if advice.order else []
        if sum(line.cost for line in lines) > advice.budget * (1 + 1e-9):
            raise InputError(
                "That order costs more than its budget, so it was edited. Ask `advise` again."
            )


def orders_of(book: Book) -> list[SavedOrder]:
    return [
        SavedOrder(Advice.from_json(own["advice"]), own["options"], own["source"])
        for own in book.orders
    ]


def unordered_labels(book: Book) -> int:
    """Those of the pilot that no round bought."""
    return int(book.pilot.counts.sum()) - sum(book.ledger.delivered(book.pilot))


def pilot_marks(data: Annotations) -> list[str]:
    return sorted(_marks(data))[:_MARKS]


def probe_of(book: Book, data: Annotations, model: Any = None) -> Probe:
    """On `model`, or else the one that the latest order is for."""
    if model is None and book.orders and (checkpoint := (last := orders_of(book)[-1]).checkpoint):
        return exportable_probe(data, checkpoint, last.advice.layer, last.advice.ends)
    return Probe(data, model)


def _marks(data: Annotations) -> list[str]:
    return [digest(texts)[:8] for texts in data.normal_texts()]
