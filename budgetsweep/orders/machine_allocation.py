"""This module forecasts a model that learns from a machine's labels, and perhaps more of people's.

A machine's systematic errors survive any volume, so probes that learn from it have a curve of
their own. People's further labels are then forecast on people's curve, from the size at which that
reaches the same loss.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from budgetsweep.budgets.allocation import Allocation, Allocator
from budgetsweep.budgets.prices import exact_amount
from budgetsweep.estimates import Estimate
from budgetsweep.orders.answer import NO_DIFFERENCE
from budgetsweep.orders.curve import MAX_CHECKED_GROWTH, Curve
from budgetsweep.orders.deciding import Decision
from budgetsweep.orders.fine_tuning import FINE_TUNING
from budgetsweep.orders.machine_evidence import MAX_POOL_ITEMS, MachineEvidence

_BATCH_SIZES = 10
_BATCH_RATIO = 1.5
"""Each number of machine labels that is tried is smaller than the one before by this factor."""
_UNTESTED_SHARE = Fraction(1, 2)
"""The most of the money that goes to a machine's labels before a model has learnt from any."""


@dataclass(frozen=True)
class MixedPurchase:
    """A mixed purchase is a batch of machine-labelled items, and any further labels from people.

    People's labels on new items go on items of the batch, which are paid for with it.

    Attributes:
        machine_items: The number of new items in the batch.
        batch_cost: The price of those items, and of the machine labels that they lack.
        batch_gain: How much better a model on the batch is expected to score than the probes that
            were tested.
        allocator: Prices people's labels, once the batch is bought.
        allocation: People's labels, which may be none.
        human_gain: What those are expected to add.
        is_checked: Whether the batch is near enough to what was measured for the forecast to hold.
    """

    machine_items: int
    batch_cost: Fraction
    batch_gain: Estimate
    allocator: Allocator
    allocation: Allocation
    human_gain: Estimate
    is_checked: bool

    @property
    def cost(self) -> Fraction:
        """The price of the batch and of people's labels."""
        return self.batch_cost + self.allocator.cost(self.allocation)


def list_mixed_purchases(decision: Decision, machine: MachineEvidence) -> Iterator[MixedPurchase]:
    """Forecast batches of machine labels of several sizes, with and without more of people's.

    The largest batch is limited by the items on offer and the money. It has at most 5,000 items, or
    20 times those that the machine's curve was measured on, or all that are labelled already. Nine
    more are each smaller by a factor of 1.5, and one has only the items that are labelled already.
    If the pilot is too small to learn from, there is just the largest that half of the money buys.

    Args:
        decision: What to buy from people alone, with the prices and the money.
        machine: What the pilot shows of the machine's labels.

    Yields:
        For each size, the largest first, the batch alone. Then the batch with the best use of the
        rest of the money on people's labels, if that buys any. There is nothing if the machine's
        labels are not shown to say anything about people's.
    """
    if not machine.machine_trained:
        return
    curve = Curve(machine.machine_trained, decision.goal, fine_tuning=FINE_TUNING)
    owned = machine.labelled_pool_items
    most_useful = max(MAX_CHECKED_GROWTH * curve.measured_size, MAX_POOL_ITEMS, owned)
    most = min(_items_on_offer(decision, machine), most_useful)
    sizes = {int(most / _BATCH_RATIO**step) for step in range(_BATCH_SIZES)}
    pilot_items = int((machine.labels.known & decision.evidence.split.trainable).sum())
    # What was measured includes the pool's labels, so a smaller batch would be scored too well.
    sizes = {size for size in sizes if size > owned} | {int(min(most, owned))}
    if not curve.has_signal:
        # Every size would get the same forecast, and the smallest would win by its price. But the
        # machine does follow people, so it is volume that a model lacks.
        money = _UNTESTED_SHARE * decision.training_budget
        cheap = [size for size in sizes if price_machine_items(size, decision, machine) <= money]
        sizes = {max(cheap, default=min(sizes))}
    for items in sorted(sizes - {0}, reverse=True):
        allocator = replace(
            decision.allocator,
            prices=replace(decision.allocator.prices, item=Fraction(0)),
            items_for_sale=items,
        )
        batch = MixedPurchase(
            machine_items=items,
            batch_cost=price_machine_items(items, decision, machine),
            batch_gain=_gain_on_machine_curve(curve, pilot_items + items),
            allocator=allocator,
            allocation=allocator.empty_allocation,
            human_gain=NO_DIFFERENCE,
            is_checked=curve.has_signal and curve.is_checked(pilot_items + items),
        )
        yield batch
        if decision.curve.has_signal and curve.has_signal:
            worth = _size_with_same_loss(decision.curve, curve.expected_losses(items)[0])
            if (mixed := _with_human_labels(batch, worth, decision)).allocation:
                yield mixed


def price_machine_items(items: int, decision: Decision, machine: MachineEvidence) -> Fraction:
    """Price some new items with a machine label on each. Labels that the pool has are free.

    Args:
        items: The number of new items. Those that have a machine label are taken first.
        decision: The decision, whose request has the price of an item.
        machine: The machine, with its price.

    Returns:
        The exact price of the items and of the machine labels that they lack. Those cost nothing if
        the machine's price is unknown.
    """
    missing_labels = max(items - machine.labelled_pool_items, 0)
    label_price = exact_amount(machine.offer.price or 0)
    return items * decision.request.prices.item + missing_labels * label_price


def _gain_on_machine_curve(curve: Curve, size: float) -> Estimate:
    """Forecast how much better a model on some machine labels is than the probes that were tested.

    Args:
        curve: The learning curve of probes on the machine's corrected labels.
        size: The number of machine-labelled items, the pilot's included.

    Returns:
        The gain from the further items and from fine-tuning. It is negative for fewer items than
        were tested, and 0 if those probes learnt nothing, since the curve then says nothing.
    """
    if not curve.has_signal:
        return NO_DIFFERENCE
    added = curve.added_by_fine_tuning(curve.measured_size)
    if size < curve.measured_size:
        loss = curve.gain(size, curve.measured_size)
        return Estimate(added - loss.estimate, added - loss.high, added - loss.low)
    gain = curve.gain(curve.measured_size, size)
    return Estimate(added + gain.estimate, added + gain.low, added + gain.high)


def _with_human_labels(batch: MixedPurchase, worth: float, decision: Decision) -> MixedPurchase:
    """Spend the money that a batch of machine labels leaves on people's labels.

    Args:
        batch: The batch alone.
        worth: The number of items with one human label that would teach a model as much as it.
        decision: The decision, with the money and the learning curve of people's labels.

    Returns:
        The batch with the better of two purchases: people's labels on any items, or on owned items
        only, which is all that helps where the machine's label is as good as a person's.
    """
    allocator, money = batch.allocator, decision.training_budget - batch.batch_cost

    def total_worth(allocation: Allocation) -> float:
        """Add up the worth of people's labels, and of the machine's that they do not replace."""
        replaced = allocation.new_items * min(worth / batch.machine_items, 1)
        return allocator.effective_items(allocation) + worth - replaced

    on_owned_only = replace(allocator, items_for_sale=0).best_allocation(money)
    best = max(allocator.best_allocation(money), on_owned_only, key=total_worth)
    gain = decision.curve.gain(total_worth(batch.allocation), total_worth(best))
    return replace(batch, allocation=best, human_gain=gain)


def _size_with_same_loss(human_curve: Curve, loss: float) -> float:
    """Interpolate how many items with one human label train a model to a given cross-entropy.

    The answer is 0 for a very high loss, and at most 20 times the size that was measured.
    """
    sizes = human_curve.measured_size * np.geomspace(1 / 64, MAX_CHECKED_GROWTH, 100)
    losses = np.array([human_curve.expected_losses(size)[0] for size in sizes])
    return float(np.interp(-loss, -np.minimum.accumulate(losses), sizes, left=0))


def _items_on_offer(decision: Decision, machine: MachineEvidence) -> float:
    """Count the new items with a machine label that are for sale, and that the money pays for.

    Items whose machine label the pool has come first, and cost only the item's price. Without a
    price for the machine, there are no others. The count may be infinite.
    """
    owned, item_price = machine.labelled_pool_items, decision.request.prices.item
    money_after_owned = decision.training_budget - owned * item_price
    affordable: float
    if money_after_owned < 0:
        affordable = decision.training_budget // item_price
    elif machine.offer.price is None:
        affordable = owned
    else:
        price = item_price + exact_amount(machine.offer.price)
        affordable = owned + money_after_owned // price if price else math.inf
    return min(affordable, decision.allocator.items_for_sale)
