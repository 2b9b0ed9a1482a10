"""All that a campaign knows. Nothing is ever taken out of it."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from budgetsweep.data.annotations import Annotations, Tags, Votes
from budgetsweep.data.deliveries import Delivery, Label, as_delivery, ticks_of
from budgetsweep.data.exclusion import without_annotators
from budgetsweep.data.intake import Intake, Received, reconcile
from budgetsweep.data.ledger import Entry, Ledger
from budgetsweep.data.matching import ItemFinder
from budgetsweep.data.names import fold
from budgetsweep.data.pools import join_pool, unlabelled
from budgetsweep.errors import InputError

Check = Callable[["Book", Delivery], list[str]]
"""Gives further reasons to hold a delivery back."""


@dataclass(frozen=True)
class Placed:
    """A round."""

    entries: list[Entry]
    is_withdrawn: bool = False
    label_studio: str = ""
    """The server that it is for."""
    is_sent: bool = False


@dataclass(frozen=True)
class Held:
    delivery: Delivery
    reasons: list[str]
    is_settled: bool = False


@dataclass(frozen=True)
class Review:
    """Id → an answer, as in `Label`."""

    doubted: dict[str, int]
    corrected: dict[str, int] = field(default_factory=dict)


@dataclass(eq=False)
class Book:
    """Change it by appending to a list or replacing a value, since only that is saved."""

    pilot: Annotations
    """What was owned at the start, with the labels of excluded annotators."""
    pool: Annotations | None = None
    """The other items, which include all that were ordered."""
    has_pool: bool = False
    """Whether those are all that there are."""
    reading: dict[str, Any] = field(default_factory=dict)
    orders: list[dict[str, Any]] = field(default_factory=list)
    rounds: list[Placed] = field(default_factory=list)
    received: list[Received] = field(default_factory=list)
    held: list[Held] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    exports: list[dict[str, Any]] = field(default_factory=list)

    @property
    def ledger(self) -> Ledger:
        return Ledger(tuple(e for own in self.rounds if not own.is_withdrawn for e in own.entries))

    @property
    def items(self) -> Annotations:
        return self.pilot.followed_by(self.pool) if self.pool else self.pilot

    @property
    def finder(self) -> ItemFinder:
        return ItemFinder(self.items, (e.id for own in self.rounds for e in own.entries))

    def labelled(self) -> Annotations:
        """The labels that count."""
        data, ledger = self._delivered(), self.ledger
        data = data.take(np.flatnonzero(data.counts.any(axis=1))) if self.pool else data
        drawn = ledger.drawn(data.ids) if ledger.entries else data.drawn
        data = replace(data, ledger=ledger, drawn=drawn)
        if ledger.entries:
            data = data.noted(
                f"The ledger lists {ledger.rounds} round{'s' * (ledger.rounds > 1)}, whose prices "
                f"add up to {ledger.spent:,.2f}."
            )
            if chosen := data.is_chosen.sum():
                data = data.noted(
                    f"Delivered items that were chosen, so never tested on: {chosen:,}."
                )
            if tested := data.is_test.sum():
                data = data.noted(f"Delivered items that are for testing alone: {tested:,}.")
        if late := ledger.outstanding(data).total():
            data = data.noted(f"{late:,} ordered labels have not come yet.")
        if (excluded := self.reading.get("exclude")) and (data.names_annotators or not self.orders):
            data = without_annotators(data, excluded)
        return self._corrected(data)

    def unlabelled(self, data: Annotations) -> Annotations | None:
        """The items that `labelled` lacks."""
        if self.pool is None:
            return None
        pool = self.pool.take(
            [r for r, name in enumerate(self.pool.ids) if name not in data.depths]
        )
        return replace(pool, drawn=self.ledger.drawn(pool.ids) if self.ledger.entries else None)

    def offer(self, pool: Annotations) -> None:
        """In place of the pool so far, of which what was ordered or delivered stays."""
        used = {e.id for own in self.rounds for e in own.entries}
        used |= {label.item for own in self.received for label in own.delivery.labels}
        rows = [row for row, name in enumerate(self.pool.ids) if name in used] if self.pool else []
        known = self.pilot.followed_by(self.pool.take(rows)) if self.pool and rows else self.pilot
        known, new = join_pool(known, pool, used & self.pilot.depths.keys())
        own = np.arange(len(self.pilot))
        self.pilot = replace(self.pilot, machine=known.machine and known.machine.take(own))
        both = known.followed_by(new)
        self.pool, self.has_pool = both.take(np.arange(len(own), len(both))), True

    def place(self, entries: Iterable[Entry], label_studio: str = "") -> None:
        """Rounds that follow those so far."""
        entries, items = list(entries), self.items
        text_of = dict(zip(items.ids, zip(*items.texts.values(), strict=True), strict=False))
        self.rounds += [
            Placed(list(own), label_studio=label_studio)
            for _, own in groupby(entries, lambda e: e.round)
        ]
        if new := list({e.id: e for e in entries if e.texts and e.id not in text_of}.values()):
            more = unlabelled(self.pilot, [e.id for e in new], [e.texts for e in new])
            more = replace(more, groups=self.pilot.groups and tuple(e.group for e in new))
            self.pool = self.pool.followed_by(more) if self.pool else more

    def take_in(self, delivery: Delivery, accept: bool, check: Check | None = None) -> Intake:
        """It counts unless there are reasons to hold it back, and it is not accepted."""
        ledger = self.ledger
        waiting = ledger.outstanding(self._delivered())
        delivery, corrections = self._apart_from_corrections(delivery, waiting)
        pilot = Received(as_delivery(self.pilot, self.pilot), "", 0)
        last = {entry.id: entry.round for entry in ledger.entries}
        intake = reconcile(delivery, [pilot, *self._current()], waiting, last, ledger.rounds)
        new = intake.received.delivery
        revived = [
            number
            for number, own in enumerate(self.rounds)
            if own.is_withdrawn
            and sum(e.id in intake.extra for e in own.entries) > len(intake.extra) / 2
        ][-1:]
        intake.reasons += [
            f"{new.name}: It is of a round that --redo replaced. Accepting counts that as spent."
        ] * len(revived)
        if check and new.labels and not accept:
            intake.reasons += check(self, new)
        is_held = bool(intake.reasons) and not accept
        self.held[:] = [
            replace(own, is_settled=True) if self._settles(delivery, own, is_held) else own
            for own in self.held
        ]
        if is_held:
            self.held.append(Held(delivery, intake.reasons))
            return intake
        for number in revived:
            lost = [
                e for e in self.rounds[number].entries if e.id in intake.extra and e.id not in last
            ]
            self.place(replace(entry, round=ledger.rounds + 1) for entry in lost)
        if new.labels or (
            intake.reasons and all(r.digest != intake.received.digest for r in self.received)
        ):
            self.received.append(intake.received)
        if corrections:
            review = self.reviews[-1]
            self.reviews[-1] = replace(review, corrected=review.corrected | corrections)
            changed = sum(review.doubted[name] != answer for name, answer in corrections.items())
            intake.notes.append(
                f"{new.name}: Reviewed: {len(corrections):,} items, and {changed:,} corrected."
            )
        return intake

    def news(self, data: Annotations) -> Delivery:
        """What `data`, which is meant to hold all labels, has beyond those that are known."""
        whole = as_delivery(data, self.items, self.finder)
        known = Counter(as_delivery(self.pilot, self.pilot).labels)
        known.update(label for own in self.received for label in own.delivery.labels)
        room = Counter(label[:2] for label in whole.labels) - Counter(
            own[:2] for own in known.elements()
        )
        new = Counter[Label]()
        for label in (Counter(whole.labels) - known).elements():
            room[label[:2]] -= 1
            new[label] += room[label[:2]] >= 0
        return whole.only(new)

    @staticmethod
    def _settles(delivery: Delivery, held: Held, is_held_too: bool) -> bool:
        theirs = {label.item for label in held.delivery.labels}
        redone = len(theirs & {label.item for label in delivery.labels}) > len(theirs) / 2
        return not held.is_settled and (
            held.delivery.name == delivery.name or (redone and not is_held_too)
        )

    def _apart_from_corrections(
        self, delivery: Delivery, waiting: Counter[str]
    ) -> tuple[Delivery, dict[str, int]]:
        doubted = self.reviews[-1].doubted if self.reviews else {}
        asked = [label.item in doubted and not waiting[label.item] for label in delivery.labels]
        if delivery.is_review and not all(label.item in doubted for label in delivery.labels):
            raise InputError(
                f"{delivery.name} is a list of `review`, but not this campaign's latest. Run "
                "`budgetsweep review` again, and enter the corrections there."
            )
        if not (delivery.is_review or all(asked)):
            return delivery, {}
        return delivery.only(Counter()), {label.item: label.answer for label in delivery.labels}

    def _current(self) -> list[Received]:
        """The deliveries, without the labels that later ones replaced."""
        gone, found = Counter[Label](), []
        for own in reversed(self.received):
            lost = Counter(own.delivery.labels) & gone if gone else gone
            found.append(
                replace(own, delivery=own.delivery.only(Counter(own.delivery.labels) - lost))
                if lost
                else own
            )
            gone = gone - lost + Counter(own.replaced)
        return found[::-1]

    def _delivered(self) -> Annotations:
        """All items, with all of their labels."""
        items = self.items
        if not self.received:
            votes = {"votes": self.pilot.votes, "some_votes": self.pilot.some_votes}
            return replace(items, **votes)  # type: ignore[arg-type]
        labels = Counter(as_delivery(self.pilot, self.pilot).labels)
        for own in self.received:
            labels.update(own.delivery.labels)
            labels.subtract(own.replaced)
        return _with_labels(items, list(labels.elements()))

    def _corrected(self, data: Annotations) -> Annotations:
        if not any(review.corrected for review in self.reviews):
            return data
        labels = as_delivery(data, data).labels
        for review in self.reviews:
            for number, label in enumerate(labels):
                if (right := review.corrected.get(label.item)) is not None:
                    wrong = review.doubted[label.item]
                    if data.tags:  # only the tags that were changed
                        right = label.answer & ~(wrong ^ right) | right & (wrong ^ right)
                    if data.tags or label.answer == wrong:
                        labels[number] = label._replace(answer=right)
        return replace(_with_labels(data, labels), uncorrected=data.tallies)


def _with_labels(items: Annotations, labels: list[Label]) -> Annotations:
    row_of = {name: row for row, name in enumerate(items.ids)}
    people = {fold(name): name for name in sorted({label.annotator for label in labels} - {""})}
    number = {key: place for place, key in enumerate(people)}
    numbers = {name: number.get(fold(name), -1) for name in {label.annotator for label in labels}}
    item, who = np.array([(row_of[name], numbers[person]) for name, _, person in labels]).T
    answer = np.array([0 if items.tags else label.answer for label in labels])
    counts = np.zeros_like(items.counts)
    np.add.at(counts, (item, answer), 1)
    if items.tags:
        ticks = ticks_of([label.answer for label in labels], items.questions)
        return replace(
            items,
            counts=counts,
            tags=Tags(items.outcomes, item, ticks, who, tuple(people.values())),
        )
    named = who >= 0
    votes = (
        Votes(item[named], who[named], answer[named], tuple(people.values())) if people else None
    )
    whole = named.all()
    return replace(
        items, counts=counts, votes=votes if whole else None, some_votes=None if whole else votes
    )
