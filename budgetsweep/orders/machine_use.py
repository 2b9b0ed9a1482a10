"""Choosing between people's labels, people's and a machine's, and the corrected machine alone.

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
from budgetsweep.orders.answer import Advice, MachineAdvice, MachineChoice, MachineUse, Order
from budgetsweep.orders.curve import MAX_CHECKED_GROWTH, Curve
from budgetsweep.orders.evidence import CurvePoint
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_evidence import (
    MachineEvidence,
    accuracy_as_given,
    list_relabellings,
)
from budgetsweep.orders.request import OrderRequest
from budgetsweep.scoring.machine import compare_machine

REACH = 10
"""A machine's curve is taken to be flat past this many times the items that it was measured on."""


@dataclass(frozen=True, kw_only=True)
class MachineAllocator(Allocator):
    """It also sells machine labels on `machine_items` new items, on which people's then go."""

    machine_items: int
    machine_price: Fraction
    """For all of them, with the items themselves."""
    machine_worth: Estimate
    """Of all of them, in effective items."""

    @cached_property
    def _on_top(self) -> Allocator:
        prices = replace(self.prices, item=Fraction(0))
        return Allocator(prices, self.owned, self.noise_share, self.machine_items, self.max_depth)

    def cost(self, allocation: Allocation) -> Fraction:
        if not allocation.machine_items:
            return super().cost(allocation)
        return self.machine_price + self._on_top.cost(allocation)

    def effective_items(self, allocation: Allocation) -> float:
        return self.effective_items_range(allocation)[0]

    def effective_items_range(self, allocation: Allocation) -> tuple[float, float, float]:
        # A person's first label takes the place of the machine's, unless that is worth more.
        human, items = self._on_top.effective_items(allocation), allocation.machine_items
        likely, least, most = (
            human + (items and worth - allocation.new_items * min(worth / items, 1))
            for worth in vars(self.machine_worth).values()
        )
        return likely, least, most

    def allocation_steps(self, money: Fraction) -> Iterator[Allocation]:
        ways = [list(super().allocation_steps(money))]
        if money >= self.machine_price:
            # Where the machine's label is as good as a person's, only owned items gain from one.
            for allocator in (self._on_top, replace(self._on_top, items_for_sale=0)):
                on_top = allocator.allocation_steps(money - self.machine_price)
                ways.append([replace(own, machine_items=self.machine_items) for own in on_top])
        yield from max(ways, key=lambda way: self.effective_items(way[-1]))

    def surely_pays(self, money: Fraction) -> bool:
        *_, alone = super().allocation_steps(money)
        return self.effective_items_range(self.best_allocation(money))[1] > self.effective_items(
            alone
        )


def best_machine_allocator(
    allocator: Allocator,
    money: Fraction,
    request: OrderRequest,
    human: Curve,
    machine: MachineEvidence,
) -> MachineAllocator | None:
    if not machine.machine_trained:
        return None
    taught = Curve(machine.machine_trained, Goal("kl_nats", machine.goal.focus))
    most = min(_supply(allocator, request, machine), _affordable(money, request, machine))
    most = min(most, REACH * taught.measured_size)
    sizes = human.measured_size * np.geomspace(1 / 64, MAX_CHECKED_GROWTH, 100)
    losses = np.array([human.expected_losses(size) for size in sizes])
    allocators = []
    amounts = {int(most / 1.5**step) for step in range(10)} | {
        int(min(most, machine.labelled_pool_items))
    }
    for items in sorted(amounts - {0}, reverse=True):
        worths = [
            np.interp(-loss, -curve, sizes, left=0)
            for loss, curve in zip(taught.expected_losses(items), losses.T, strict=True)
        ]
        worth = Estimate.from_bootstrap(np.array(worths))
        base = (
            allocator.prices,
            allocator.owned,
            allocator.noise_share,
            allocator.items_for_sale,
            allocator.max_depth,
        )
        price = _price(items, request, machine)
        allocators.append(
            MachineAllocator(*base, machine_items=items, machine_price=price, machine_worth=worth)
        )
    allocators = [own for own in allocators if own.best_allocation(money).machine_items]
    return max(
        allocators, key=lambda own: own.effective_items(own.best_allocation(money)), default=None
    )


def add_machine_advice(
    advice: Advice,
    choices: list[MachineChoice],
    machine: MachineEvidence,
    request: OrderRequest,
    allocator: Allocator,
    money: Fraction,
) -> Advice:
    """`advice` is for a trained model. The corrected machine replaces it if it is better."""
    comparison, order = compare_machine(machine.human.data), advice.order
    assert comparison is not None
    use: MachineUse = "both" if order and order.machine_items else "humans"
    items = int(allocator.items_for_sale) if allocator.items_for_sale < math.inf else 0
    cost, (score, gain) = _price(items, request, machine), _corrected_score(machine, advice.now)
    choices = [*choices, MachineChoice("machine", float(cost), score)]
    found = MachineAdvice(
        comparison,
        bool(machine.machine_trained),
        use,
        choices,
        accuracy_as_given(machine.human.scored_subset),
        list_relabellings(machine.human.data, machine.correction),
    )
    # Where it is also the cheaper way, it need not be shown to be better.
    is_safe = gain.low > 0 or bool(order and cost < order.cost)
    better = is_safe and gain.estimate > (
        order.gain.estimate if order else request.negligible_gain * bool(cost)
    )
    met = advice.target and advice.target.cost == 0
    if not better or not machine.machine_trained or request.own_model or cost > money or met:
        return replace(advice, machine=found)
    order = Order(
        *(items, 0, 0, items, float(cost), float(money - cost), gain, score),
        lines=[],
        checked=True,
        cost_for_most_gain=float(cost),
        machine_items_owned=machine.count_owned_labels(items),
    )
    alternatives = [
        replace(other, wasted_share=max(other.wasted_share, round(1 - order.cost / other.cost, 4)))
        for other in advice.alternatives
    ]
    return replace(
        advice,
        verdict="buy" if cost else "enough",
        order=order if cost else None,
        alternatives=alternatives,
        machine=replace(found, use="machine"),
        curve=[],
    )


def _corrected_score(machine: MachineEvidence, now: Estimate) -> tuple[Estimate, Estimate]:
    """And its gain over today's model, on the same items."""
    human, goal = machine.human, machine.goal
    both = replace(
        human, points=[human.largest_point, CurvePoint(np.zeros(1), machine.corrected_log_probs)]
    ).scored_subset
    today, own = (goal.scores(both, point.log_probs) for point in both.points)
    score, gain = Estimate.from_bootstrap(own), Estimate.from_bootstrap(goal.sign * (own - today))
    # Today's model has a tenth more items than those that were tested.
    unmeasured = goal.sign * (now.estimate - float(today[0]))
    return score, Estimate(*(value - unmeasured for value in vars(gain).values()))


def _price(items: int, request: OrderRequest, machine: MachineEvidence) -> Fraction:
    unlabelled = items - machine.count_owned_labels(items)
    return items * exact_amount(request.item_cost) + unlabelled * exact_amount(
        request.machine_cost or 0
    )


def _affordable(money: Fraction, request: OrderRequest, machine: MachineEvidence) -> float:
    item, label = exact_amount(request.item_cost), exact_amount(request.machine_cost or 0)
    if (left := money - machine.labelled_pool_items * item) < 0:
        return money // item
    return machine.labelled_pool_items + (left // (item + label) if item + label else math.inf)


def _supply(allocator: Allocator, request: OrderRequest, machine: MachineEvidence) -> float:
    """Without a price, only the machine labels that the pool has can be had."""
    priced = request.machine_cost is not None
    return (
        allocator.items_for_sale
        if priced
        else min(allocator.items_for_sale, machine.labelled_pool_items)
    )
