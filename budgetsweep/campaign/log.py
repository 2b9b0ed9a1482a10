"""The log holds all that a campaign knows. Its labels and money are derived from the entries."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from budgetsweep.campaign.entries import (
    ExportRecord,
    HeldDelivery,
    OrderedItem,
    Review,
    Round,
    StoredDelivery,
    StoredOrder,
    Takeover,
    purchase_digest,
)
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.exclusion import without_annotators
from budgetsweep.data.pools import join_pool
from budgetsweep.hashing import digest
from budgetsweep.readers.deliveries import Label, build_label_table, delivery_from_annotations
from budgetsweep.readers.matching import ItemFinder
from budgetsweep.scoring.wording import format_count


@dataclass(eq=False)
class CampaignLog:
    """The pilot, the pool, and an entry for everything that has happened since.

    Change it by appending to a list or by replacing a value, because storage saves only the
    objects that are not the ones it read.

    Attributes:
        pilot: The labels that were owned at the start, those of excluded annotators included.
        pool: The other items, which include all that were ordered.
        has_pool: Whether the user gave a pool, so that those are all the items there are.
        reading: The options that the pilot was read with, which deliveries are read with too.
        excluded: The hashed names of the annotators whose labels do not count.
        orders: Every order. The last one is followed.
        rounds: Every round, withdrawn ones included.
        deliveries: The deliveries that were taken in.
        held: The deliveries that failed a check.
        reviews: The lists of `review`, with their corrections.
        exports: What the exports measured.
    """

    pilot: Annotations
    pool: Annotations | None = None
    has_pool: bool = False
    reading: dict[str, Any] = field(default_factory=dict)
    excluded: list[str] = field(default_factory=list)
    orders: list[StoredOrder] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    deliveries: list[StoredDelivery] = field(default_factory=list)
    held: list[HeldDelivery] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    exports: list[ExportRecord] = field(default_factory=list)

    # Orders and rounds

    @property
    def latest_order(self) -> StoredOrder | None:
        """The last answer of `advise` that was stored, or None, as it may be after `migrate`."""
        return self.orders[-1] if self.orders else None

    @property
    def active_rounds(self) -> list[Round]:
        """The rounds (lists of items sent out for labels) that `next --redo` has not withdrawn."""
        return [placed for placed in self.rounds if not placed.is_withdrawn]

    @property
    def last_round_number(self) -> int:
        """The number of the latest round that was not withdrawn, or 0."""
        return max((placed.number for placed in self.active_rounds), default=0)

    @property
    def ordered_items(self) -> list[OrderedItem]:
        """An entry for each item of each round that was not withdrawn, the oldest round first."""
        return [item for placed in self.active_rounds for item in placed.items]

    @property
    def spent(self) -> float:
        """The price of all labels in rounds that were not withdrawn, delivered or not."""
        return round(sum(item.price for item in self.ordered_items), 9)

    def add_order(self, order: StoredOrder) -> None:
        """Append a purchase order to the log, and have it pay for all outstanding labels.

        Outstanding labels are those that a round has asked for and that have not come. An order is
        worked out for the labels that have come, so the others are part of what its budget buys.
        Later rounds follow this order. Nothing is saved to disk.

        Args:
            order: The new order. A copy is appended, whose `takeovers` list the outstanding labels.
        """
        received, takeovers = self.received_labels(), []
        purchase = purchase_digest(order.advice)
        for position, placed in enumerate(self.rounds):
            if placed.is_withdrawn:
                continue
            payer = None if placed.paid_by is None else self.orders[placed.paid_by]
            keeps_lines = payer is not None and purchase_digest(payer.advice) == purchase
            for number, item in enumerate(placed.items):
                if missing := item.labels - item.labels_delivered(received[item.id]):
                    line = item.line if keeps_lines else None
                    takeovers.append(Takeover(position, number, missing, line))
        self.orders.append(replace(order, takeovers=takeovers))

    def add_round(self, items: list[OrderedItem], label_studio: str = "") -> Round:
        """Append a round, which is a list of items to be labelled, at the latest order's expense.

        Args:
            items: What it asks for.
            label_studio: The address of the Label Studio server that it is meant for, or "".

        Returns:
            The round, with the next number. One without items is returned but not appended.
        """
        number, order = self.last_round_number + 1, self.latest_order
        paid_by = len(self.orders) - 1 if order else None
        asked = [(item.id, item.labels) for item in items]
        code = digest(
            number, asked, self.pilot.text_digest, order and purchase_digest(order.advice)
        )
        placed = Round(number, items, paid_by, code[:10], label_studio=label_studio)
        if items:
            self.rounds.append(placed)
        return placed

    # What has come

    def received_labels(self) -> Counter[str]:
        """Count people's labels on each item, in the pilot and in the deliveries taken in.

        Returns:
            The counts by item id. Excluded annotators' labels are included, and labels that a later
            delivery replaced are not.
        """
        received = self.pilot.labels_by_id.copy()
        for stored in self.deliveries:
            received.update(label.item for label in stored.delivery.labels)
            received.subtract(label.item for label in stored.replaced)
        return received

    def outstanding(self) -> Counter[str]:
        """Count the labels that rounds have ordered and that have not come.

        Returns:
            The counts by item id, for the items that still lack any. Withdrawn rounds do not count.
        """
        expected = {item.id: item.labels_before + item.labels for item in self.ordered_items}
        return Counter(expected) - self.received_labels()

    def has_labels_for(self, placed: Round) -> bool:
        """Say whether any of a round's labels have come.

        Args:
            placed: A round (a list of items sent out for labels) that was not withdrawn.

        Returns:
            True if any of its items has more labels now than when the round was placed.
        """
        received = self.received_labels()
        return any(item.labels_delivered(received[item.id]) for item in placed.items)

    @property
    def unsettled(self) -> list[HeldDelivery]:
        """The files of labels that failed a check, and have not been replaced or accepted since."""
        return [held for held in self.held if not held.is_settled]

    # Items and labels

    @property
    def items(self) -> Annotations:
        """All items: the pilot with its labels, then the pool, without any delivered label."""
        return self.pilot.followed_by(self.pool) if self.pool else self.pilot

    @property
    def finder(self) -> ItemFinder:
        """A new index that matches a delivered file's rows to `items`, preferring ordered items."""
        return ItemFinder(self.items, (item.id for placed in self.rounds for item in placed.items))

    def labelled(self, excluded: Sequence[str] | None = None) -> Annotations:
        """Gather the labels that count: the pilot's and the deliveries', with reviews applied.

        A review's corrections replace the labels that it doubted. The log is not changed.

        Args:
            excluded: The annotators to leave out, or None for those that the campaign excludes.

        Returns:
            The items that have such a label. If rounds were placed, the dataset also says how each
            item was picked (`drawn`), and has notes on their cost.
        """
        data = self._with_deliveries()
        if self.pool:
            data = data.take(np.flatnonzero(data.counts.any(axis=1)))
        if self.active_rounds:
            data = replace(data, drawn=self._drawn(data.ids))
            data = data.with_notes(*self._notes_on_rounds(data))
        excluded = self.excluded if excluded is None else excluded
        # Once there is an order, names may be excluded ahead of the deliveries that bring them.
        if excluded and (data.names_annotators or not self.orders):
            data = without_annotators(data, excluded)
        return self._with_corrections(data)

    def unlabelled(self, labelled: Annotations) -> Annotations | None:
        """Gather the items of the pool that have no label that counts yet.

        Args:
            labelled: The dataset that `CampaignLog.labelled` returned.

        Returns:
            The pool's items whose ids are not in that dataset, or None if the campaign has no pool.
        """
        if self.pool is None:
            return None
        owned = labelled.labels_by_id
        pool = self.pool.take([row for row, name in enumerate(self.pool.ids) if name not in owned])
        return replace(pool, drawn=self._drawn(pool.ids) if self.active_rounds else None)

    def replace_pool(self, pool: Annotations) -> None:
        """Replace the log's pool of items on offer. Items that were ordered or delivered stay.

        Args:
            pool: The new items. Those that the campaign has already are skipped, and people's
                labels are dropped. Its machine labels are copied to the pilot's items that lack
                one.
        """
        used = {item.id for placed in self.rounds for item in placed.items}
        used |= {label.item for stored in self.deliveries for label in stored.delivery.labels}
        known = self.pilot
        if self.pool and (rows := [row for row, name in enumerate(self.pool.ids) if name in used]):
            known = known.followed_by(self.pool.take(rows))
        known, new = join_pool(known, pool, used & self.pilot.labels_by_id.keys())
        if known.machine:
            self.pilot = self.pilot.with_machine(known.machine.take(np.arange(len(self.pilot))))
        everything = known.followed_by(new)
        rest = everything.take(np.arange(len(self.pilot), len(everything)))
        self.pool, self.has_pool = rest.without_human_labels(), True

    def _drawn(self, ids: Iterable[str]) -> tuple[str, ...]:
        """Say how each of these items came to be labelled, as `Annotations.drawn` records it.

        Args:
            ids: The items' ids.

        Returns:
            A word per id. "test" is an item bought for testing. "chosen" is a new item that a model
            picked, or one drawn at random after a model had picked from the pool. "relabelled" is
            any other item that a model picked for its second label. All the rest are "random".
        """
        drawn: dict[str, str] = {}
        is_picked_over = False
        for item in self.ordered_items:
            if item.is_new:
                # Once a model has taken the hard items, the rest of the pool is no random sample.
                is_picked_over |= item.reason == "chosen"
                is_leftover = is_picked_over and item.reason == "random"
                drawn.setdefault(item.id, "chosen" if is_leftover else item.reason)
            elif item.reason == "chosen" and item.labels_before == 1:
                drawn[item.id] = "chosen" if drawn.get(item.id) == "chosen" else "relabelled"
        return tuple(drawn.get(name, "random") for name in ids)

    def _notes_on_rounds(self, data: Annotations) -> list[str]:
        """Write the sentences that tell the user what the campaign's rounds have bought.

        Args:
            data: The labelled items, with `drawn` filled in.

        Returns:
            One sentence on the number and cost of the rounds. One more each follows for items that
            a model chose, for test items and for labels that have not come, where there are any.
        """
        rounds = format_count(self.last_round_number, "round")
        notes = [f"The campaign has {rounds}, whose prices add up to {self.spent:,.2f}."]
        if chosen := data.is_chosen.sum():
            notes.append(f"Delivered items that were chosen, so never tested on: {chosen:,}.")
        if tested := data.is_test.sum():
            notes.append(f"Delivered items that are for testing alone: {tested:,}.")
        if missing := self.outstanding().total():
            notes.append(f"{missing:,} ordered labels have not come yet.")
        return notes

    def _with_deliveries(self) -> Annotations:
        """Return the pilot and the pool with all labels that were taken in and not replaced since.

        Excluded annotators are still in it, and reviews are not applied. The log is not changed.
        """
        if not self.deliveries:
            return self.items
        labels = Counter(delivery_from_annotations(self.pilot, self.pilot).labels)
        for stored in self.deliveries:
            labels.update(stored.delivery.labels)
            labels.subtract(stored.replaced)
        items = self.items
        return items.with_human_labels(build_label_table(list(labels.elements()), items))

    def _with_corrections(self, data: Annotations) -> Annotations:
        """Apply the corrections that came back for the lists of `review`, oldest first.

        Args:
            data: The labelled items. It is not changed.

        Returns:
            A copy with the corrected labels, which keeps the first answers as `original_answers`
            for scoring. It is `data` itself if no review has corrections.
        """
        if not any(review.corrected for review in self.reviews):
            return data
        original = delivery_from_annotations(data, data).labels
        labels = original
        for review in self.reviews:
            labels = [_reviewed(label, review, bool(data.tags)) for label in labels]
        first_answers = build_label_table(original, data).answers
        table = replace(build_label_table(labels, data), original_answers=first_answers)
        return data.with_human_labels(table)


def _reviewed(label: Label, review: Review, has_tags: bool) -> Label:
    """Apply a review's correction of an item to one label on that item.

    Args:
        label: One annotator's answer.
        review: For each item, the answer that was doubted and the one that a person found right.
        has_tags: Whether the task is multi-label, so that an answer has a bit for each tag.

    Returns:
        The label with the right answer if it gave the doubted one. With tags, only those that the
        review changed are set or cleared, whatever the label gave. Otherwise, and for an item that
        was not reviewed, it is the label as it was.
    """
    if label.item not in review.corrected:
        return label
    wrong, right = review.doubted[label.item], review.corrected[label.item]
    if has_tags:
        changed_tags = wrong ^ right
        return label._replace(answer=label.answer & ~changed_tags | right & changed_tags)
    return label._replace(answer=right) if label.answer == wrong else label
