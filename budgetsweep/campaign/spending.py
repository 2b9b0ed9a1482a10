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
        """The part of the latest order's budget for which nothing has been ordered."""
        if not (order := self._log.latest_order):
            return 0.0
        return float(exact_amount(order.advice.budget) - total_price(self.charges[-1]))

    @property
    def outstanding_cost(self) -> float:
        """The price of the labels that were ordered and have not come."""
        items = self._log.ordered_items
        return round(sum(item.price * (1 - self._share_delivered(item)) for item in items), 9)

    @property
    def delivered_labels(self) -> int:
        """The number of ordered labels that have come."""
        items = self._log.ordered_items
        return sum(item.labels_delivered(self._received[item.id]) for item in items)

    def delivered_training_cost(self, order: int) -> float:
        """Add up what an order has paid for training labels that have come.

        Args:
            order: Its position in the log.

        Returns:
            The amount, which leaves out test items.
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
        The sum of their prices.
    """
    return sum((exact_amount(item.price) for item in items), Fraction())


def _split_among_payers(
    item: OrderedItem, paid_by: int | None, takeovers: list[tuple[int, Takeover]]
) -> Iterator[tuple[int | None, OrderedItem]]:
    """Yield each order that pays for some of an item's labels, with its part of them."""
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
