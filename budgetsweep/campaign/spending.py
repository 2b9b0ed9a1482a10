"""This module adds up which order has paid for which labels, and what is left of its budget."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from budgetsweep.budgets.prices import exact_amount
from budgetsweep.campaign.entries import OrderedItem, Takeover
from budgetsweep.campaign.log import CampaignLog


class Spending:
    """A campaign's money, as its log records it.

    A round is paid by the order that it names, except for labels that a later order took over.

    Args:
        log: The campaign's log.

    Attributes:
        charges: For each order, the ordered labels that come out of its budget.
    """

    def __init__(self, log: CampaignLog) -> None:
        self._log, self._received = log, log.received_labels()
        takeovers = defaultdict[tuple[int, int], list[tuple[int, Takeover]]](list)
        for payer, order in enumerate(log.orders):
            for takeover in order.takeovers:
                takeovers[takeover.round, takeover.item].append((payer, takeover))

        self.charges: list[list[OrderedItem]] = [[] for _ in log.orders]
        for position, placed in enumerate(log.rounds):
            if placed.is_withdrawn:
                continue
            for number, item in enumerate(placed.items):
                later = takeovers.get((position, number), [])
                for paid_by, part in _split_among_payers(item, placed.paid_by, later):
                    if paid_by is not None:
                        self.charges[paid_by].append(part)

    @property
    def left(self) -> float:
        """The latest order's budget less the price of all that it pays for, or 0 if none."""
        if not (order := self._log.latest_order):
            return 0.0
        left = float(exact_amount(order.advice.budget) - total_price(self.charges[-1]))
        payer = len(self.charges) - 1
        left -= sum(answer.price for answer in self._log.machine_answers if answer.paid_by == payer)
        # An earlier release let an order take over more than its budget.
        return max(round(left, 12), 0.0)

    @property
    def unplaced(self) -> float:
        """The latest order's money for people's labels that no round has placed, or 0 if none."""
        if not (order := self._log.latest_order):
            return 0.0
        costs = [line.cost for line in order.advice.lines]
        if order.advice.test_set:
            costs.append(order.advice.test_set.cost)
        unplaced = sum(map(exact_amount, costs), -total_price(self.charges[-1]))
        return min(max(float(unplaced), 0.0), self.left)

    @property
    def left_for_machines(self) -> float:
        """The money that is left, less what a pilot still needs, since nothing goes without it."""
        order = self._log.latest_order
        return round(self.left - self.unplaced, 12) if order and order.advice.pilot else self.left

    @property
    def outstanding_cost(self) -> float:
        """The price of the labels that were ordered and have not come.

        An item whose labels have partly come counts with that share of its price which has not.
        """
        items = self._log.ordered_items
        return round(sum(item.price * (1 - self._share_delivered(item)) for item in items), 9)

    @property
    def delivered_labels(self) -> int:
        """The number of ordered labels that have come, over all rounds that were not withdrawn."""
        items = self._log.ordered_items
        return sum(item.labels_delivered(self._received[item.id]) for item in items)

    def delivered_training_cost(self, order: int) -> float:
        """Add up what an order has paid for training labels that have come.

        Args:
            order: The position of that answer of `advise` in `log.orders`.

        Returns:
            The amount of money. Test items are left out, and an item whose labels have partly come
            counts with that share of its price.
        """
        training = [item for item in self.charges[order] if item.reason != "test"]
        return sum(item.price * self._share_delivered(item) for item in training)

    def _share_delivered(self, item: OrderedItem) -> float:
        """Return the share of an item's ordered labels that have come, from 0 to 1."""
        return item.labels_delivered(self._received[item.id]) / item.labels


def total_price(items: list[OrderedItem]) -> Fraction:
    """Add up prices without rounding errors.

    Args:
        items: Ordered items.

    Returns:
        The sum of their prices, as an exact fraction.
    """
    return sum((exact_amount(item.price) for item in items), Fraction())


def _split_among_payers(
    item: OrderedItem, paid_by: int | None, takeovers: list[tuple[int, Takeover]]
) -> Iterator[tuple[int | None, OrderedItem]]:
    """Divide the labels that a round ordered on one item among the orders that pay for them.

    A later order takes over the labels that had not come when it was made, which are the item's
    last ones. Where several did, the latest pays.

    Args:
        item: The item, with its ordered labels and their price.
        paid_by: The position in the log of the order that paid for the round, or None if none did.
        takeovers: Each later order's position with what it took over of this item, oldest first.

    Yields:
        A payer's position (or None), and the item cut down to that payer's labels and their share
        of the price. The latest payer comes first, and one that is left with no label is skipped.
    """
    if not takeovers:
        yield paid_by, item
        return
    # Each takeover is of the item's last labels, so the latest order is served first.
    end = item.labels
    claims = [(payer, takeover.labels, takeover.line) for payer, takeover in takeovers]
    for payer, labels, line in [*reversed(claims), (paid_by, item.labels, item.line)]:
        start = item.labels - labels
        if start < end:
            price = float(exact_amount(item.price) * (end - start) / item.labels)
            before = item.labels_before + start
            part = replace(item, labels_before=before, labels=end - start, price=price, line=line)
            yield payer, part
            end = start
