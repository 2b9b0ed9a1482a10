"""This module spends a budget on a machine's labels and people's together.

A machine's systematic errors survive any volume, so probes that learn from it have a curve of
their own. Its labels count as the effective items at which people's curve reaches the same loss.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from budgetsweep.budgets.allocation import Allocation, Allocator
from budgetsweep.budgets.prices import exact_amount
from budgetsweep.estimates import Estimate
from budgetsweep.orders.curve import MAX_CHECKED_GROWTH, Curve
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_evidence import MachineEvidence
from budgetsweep.orders.request import OrderRequest

MAX_MACHINE_GROWTH = 10
"""A machine's curve is taken to be flat past this many times the items that it was measured on."""
_CANDIDATE_AMOUNTS = 10
_CANDIDATE_RATIO = 1.5
"""Each number of machine labels that is tried is smaller than the one before by this factor."""


@dataclass(frozen=True, kw_only=True)
class MachineAllocator(Allocator):
    """A machine allocator may also buy one batch of machine-labelled items, whole or not at all.

    If it does, people's labels on new items go on items of that batch.

    Attributes:
        machine_items: The number of new items in the batch.
        machine_price: The price of the whole batch, with the items themselves.
        machine_worth: The number of items with one human label that would teach a model as much as
            the whole batch, with its interval.
    """

    machine_items: int
    machine_price: Fraction
    machine_worth: Estimate

    @cached_property
    def _allocator_after_batch(self) -> Allocator:
        """The allocator of people's labels once the batch of machine-labelled items is bought.

        The only new items that it can label are the batch's, and they cost nothing more.
        """
        prices = replace(self.prices, item=Fraction(0))
        return Allocator(prices, self.owned, self.noise_share, self.machine_items, self.max_depth)

    def cost(self, allocation: Allocation) -> Fraction:
        """Price a purchase.

        Args:
            allocation: The purchase, as the numbers of labels on owned and new items and any
                machine labels.

        Returns:
            The exact price of people's labels and their new items. If the purchase has the batch of
            machine-labelled items, it is the batch's price plus that of people's labels alone.
        """
        if not allocation.machine_items:
            return super().cost(allocation)
        return self.machine_price + self._allocator_after_batch.cost(allocation)

    def effective_items(self, allocation: Allocation) -> float:
        """Estimate how many items with one human label would teach as much as all labels together.

        Args:
            allocation: The purchase, which is counted with the owned labels and any machine labels.

        Returns:
            The likeliest number of such effective items.
        """
        return self.effective_items_range(allocation)[0]

    def effective_items_range(self, allocation: Allocation) -> tuple[float, float, float]:
        """Bound how many items with one human label would teach as much as all labels together.

        Args:
            allocation: The purchase, which is counted with the owned labels and any machine labels.

        Returns:
            The likely, the lowest and the highest number, by the interval of `machine_worth`. All
            three are equal if no machine labels are bought.
        """
        human_worth = self._allocator_after_batch.effective_items(allocation)
        if not allocation.machine_items:
            return human_worth, human_worth, human_worth

        def total_worth(batch_worth: float) -> float:
            """Add what the machine's labels are worth to people's, less those that people replace.

            On an item that both label, the machine's counts only for what it is worth above one.

            Args:
                batch_worth: The number of items with one human label that would teach a model as
                    much as the whole batch of machine labels.

            Returns:
                The worth of all labels, in the same unit.
            """
            # A person's first label takes the place of the machine's, unless that is worth more.
            replaced_worth = allocation.new_items * min(batch_worth / allocation.machine_items, 1)
            return human_worth + (batch_worth - replaced_worth)

        worth = self.machine_worth
        return total_worth(worth.estimate), total_worth(worth.low), total_worth(worth.high)

    def allocation_steps(self, money: Fraction) -> Iterator[Allocation]:
        """Build up the best purchase in steps, with or without the batch of machine labels.

        Up to three plans are compared: people's labels alone, and if the money pays for the batch,
        that with people's labels on any items or on owned items only. The plan that ends up worth
        the most single-label items wins.

        Args:
            money: The most that may be spent.

        Yields:
            That plan's ever larger purchases, up to its best for this money.
        """
        plans = [list(super().allocation_steps(money))]
        if money >= self.machine_price:
            # Where the machine's label is as good as a person's, only owned items gain from one.
            on_owned_items_only = replace(self._allocator_after_batch, items_for_sale=0)
            for allocator in (self._allocator_after_batch, on_owned_items_only):
                steps = allocator.allocation_steps(money - self.machine_price)
                plans.append([replace(step, machine_items=self.machine_items) for step in steps])
        yield from max(plans, key=lambda steps: self.effective_items(steps[-1]))

    def surely_pays(self, money: Fraction) -> bool:
        """Say whether the batch of machine labels pays, even at the lowest estimate of its worth.

        Args:
            money: The most that may be spent.

        Returns:
            Whether the best purchase would teach a model more than the best one of people's labels
            alone, with the batch valued at the low end of the interval of `machine_worth`.
        """
        *_, human_only = super().allocation_steps(money)
        _, worst_case_size, _ = self.effective_items_range(self.best_allocation(money))
        return worst_case_size > self.effective_items(human_only)


def best_machine_allocator(
    allocator: Allocator,
    money: Fraction,
    request: OrderRequest,
    human_curve: Curve,
    machine: MachineEvidence,
) -> MachineAllocator | None:
    """Choose how many machine labels to buy, by trying batches of several sizes.

    The largest batch is limited by the items on offer, the money, and ten times the items that the
    machine's curve was measured on. Nine more are each smaller by a factor of 1.5, and one has only
    the items whose machine label the pool has.

    Args:
        allocator: The allocator of people's labels alone.
        money: The most that may be spent.
        request: The request, which has the prices of an item and of a machine label.
        human_curve: The learning curve of people's labels.
        machine: What the pilot shows of the labels of a machine, which is an annotator that is a
            model.

    Returns:
        The allocator whose best purchase is worth the most single-label items. It is None if
        people's labels alone do as well as any batch, or if the machine's labels are not shown to
        say anything about people's.
    """
    if not machine.machine_trained:
        return None
    machine_curve = Curve(machine.machine_trained, Goal("kl_nats", machine.goal.focus))
    max_items = min(
        _machine_items_on_offer(allocator, request, machine),
        _affordable_machine_items(money, request, machine),
        MAX_MACHINE_GROWTH * machine_curve.measured_size,
    )
    batch_sizes = {int(max_items / _CANDIDATE_RATIO**step) for step in range(_CANDIDATE_AMOUNTS)}
    batch_sizes.add(int(min(max_items, machine.labelled_pool_items)))
    batch_sizes.discard(0)

    human_sizes = human_curve.measured_size * np.geomspace(1 / 64, MAX_CHECKED_GROWTH, 100)
    human_losses = np.array([human_curve.expected_losses(size) for size in human_sizes])
    candidates = []
    for items in sorted(batch_sizes, reverse=True):
        candidate = MachineAllocator(
            allocator.prices,
            allocator.owned,
            allocator.noise_share,
            allocator.items_for_sale,
            allocator.max_depth,
            machine_items=items,
            machine_price=price_machine_items(items, request, machine),
            machine_worth=_size_with_same_loss(
                machine_curve.expected_losses(items), human_sizes, human_losses
            ),
        )
        if candidate.best_allocation(money).machine_items:
            candidates.append(candidate)
    return max(
        candidates,
        key=lambda candidate: candidate.effective_items(candidate.best_allocation(money)),
        default=None,
    )


def price_machine_items(items: int, request: OrderRequest, machine: MachineEvidence) -> Fraction:
    """Price some new items with a machine label on each. Labels that the pool has are free.

    Args:
        items: The number of new items.
        request: The request, which has the prices of an item and of a machine label.
        machine: The evidence on the model annotator, which knows how many of the unlabelled items
            in the pool have its label already.

    Returns:
        The exact price of the items and of the machine labels that they lack. Those cost nothing if
        the request has no `machine_cost`.
    """
    item_price = exact_amount(request.item_cost)
    label_price = exact_amount(request.machine_cost or 0)
    missing_labels = items - machine.count_owned_labels(items)
    return items * item_price + missing_labels * label_price


def _size_with_same_loss(
    losses: np.ndarray, human_sizes: np.ndarray, human_losses: np.ndarray
) -> Estimate:
    """Interpolate how many items with one human label train a model to a given loss.

    Args:
        losses: The loss to match, on the test items as they are and then on each bootstrap
            resample.
        human_sizes: Rising numbers of items with one human label.
        human_losses: The losses that those reach, sizes × the same resamples.

    Returns:
        The number of items with its 95% interval. A loss above that of the smallest size gives 0,
        and one below that of the largest gives the largest.
    """
    sizes = [
        np.interp(-loss, -losses_by_size, human_sizes, left=0)
        for loss, losses_by_size in zip(losses, human_losses.T, strict=True)
    ]
    return Estimate.from_bootstrap(np.array(sizes))


def _affordable_machine_items(
    money: Fraction, request: OrderRequest, machine: MachineEvidence
) -> float:
    """Count the new items with a machine label that some money pays for.

    Items whose machine label the pool has come first, and cost only the item's price.

    Args:
        money: The most that may be spent.
        request: The request, which has the prices of an item and of a machine label.
        machine: The evidence, which knows how many machine labels the pool has.

    Returns:
        The number of items, whether or not so many are for sale. It is infinite if an item and its
        machine label both cost nothing.
    """
    item_price = exact_amount(request.item_cost)
    money_after_pool = money - machine.labelled_pool_items * item_price
    if money_after_pool < 0:
        return money // item_price
    price_with_label = item_price + exact_amount(request.machine_cost or 0)
    if not price_with_label:
        return math.inf
    return machine.labelled_pool_items + money_after_pool // price_with_label


def _machine_items_on_offer(
    allocator: Allocator, request: OrderRequest, machine: MachineEvidence
) -> float:
    """Count the new items that can have a machine label, whatever the budget is.

    Args:
        allocator: The allocator of people's labels, which knows how many new items are for sale.
        request: The request, whose `machine_cost` is None if no machine labels can be bought.
        machine: The evidence, which knows how many machine labels the pool has.

    Returns:
        All items for sale, which may be infinite. Without a `machine_cost`, it is only as many of
        them as have a machine label in the pool.
    """
    if request.machine_cost is None:
        return min(allocator.items_for_sale, machine.labelled_pool_items)
    return allocator.items_for_sale
