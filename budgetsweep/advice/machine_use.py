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

from budgetsweep.advice.allocation import Basket, Shop
from budgetsweep.advice.answer import Advice, Estimate, MachineAdvice, MachineChoice, Order
from budgetsweep.advice.curve import CHECKED_DISTANCE, Curve, fit_curve
from budgetsweep.advice.evidence import CurvePoint
from budgetsweep.advice.goal import Goal
from budgetsweep.advice.machine_evidence import MachineEvidence
from budgetsweep.advice.question import Question
from budgetsweep.analysis.machine import compare_machine
from budgetsweep.budgets.prices import exact

REACH = 10
"""A machine's curve is taken to be flat past this many times the items that it was measured on."""


@dataclass(frozen=True, kw_only=True)
class MachineShop(Shop):
    """It also sells machine labels on `machine_items` new items, on which people's then go."""

    machine_items: int
    machine_price: Fraction
    """For all of them, with the items themselves."""
    machine_worth: Estimate
    """Of all of them, in effective items."""

    @cached_property
    def _on_top(self) -> Shop:
        prices = replace(self.prices, item=Fraction(0))
        return Shop(prices, self.owned, self.noise_share, self.machine_items, self.deepest)

    def cost(self, basket: Basket) -> Fraction:
        if not basket.machine_items:
            return super().cost(basket)
        return self.machine_price + self._on_top.cost(basket)

    def effective_items(self, basket: Basket) -> float:
        return self.sizes(basket)[0]

    def sizes(self, basket: Basket) -> tuple[float, float, float]:
        # A person's first label takes the place of the machine's, unless that is worth more.
        human, items = self._on_top.effective_items(basket), basket.machine_items
        likely, least, most = (
            human + (items and worth - basket.new_items * min(worth / items, 1))
            for worth in vars(self.machine_worth).values()
        )
        return likely, least, most

    def stops(self, money: Fraction) -> Iterator[Basket]:
        ways = [list(super().stops(money))]
        if money >= self.machine_price:
            on_top = self._on_top.stops(money - self.machine_price)
            ways.append([replace(basket, machine_items=self.machine_items) for basket in on_top])
        yield from max(ways, key=lambda way: self.effective_items(way[-1]))

    def surely_pays(self, money: Fraction) -> bool:
        *_, alone = super().stops(money)
        return self.sizes(self.best(money))[1] > self.effective_items(alone)


def best_machine_shop(
    shop: Shop, money: Fraction, question: Question, human: Curve, machine: MachineEvidence
) -> MachineShop | None:
    if not machine.taught:
        return None
    taught, price = fit_curve(machine.taught, Goal("kl_nats", machine.goal.focus)), _price(question)
    most = min(_supply(shop, question, machine), money // price if price else math.inf)
    most = min(most, REACH * taught.measured)
    sizes = human.measured * np.geomspace(1 / 64, CHECKED_DISTANCE, 100)
    losses = np.array([human.losses(size) for size in sizes])
    shops = []
    for items in sorted({int(most / 1.5**step) for step in range(10)} - {0}, reverse=True):
        worths = np.append(0, sizes)[(losses >= taught.losses(items)).sum(axis=0)]
        worth = Estimate(worths[0], *np.quantile(worths, [0.025, 0.975]))
        base = shop.prices, shop.owned, shop.noise_share, shop.items_for_sale, shop.deepest
        shops.append(
            MachineShop(
                *base, machine_items=items, machine_price=items * price, machine_worth=worth
            )
        )
    shops = [own for own in shops if own.best(money).machine_items]
    return max(shops, key=lambda own: own.effective_items(own.best(money)), default=None)


def with_machine(
    advice: Advice,
    choices: list[MachineChoice],
    machine: MachineEvidence,
    question: Question,
    shop: Shop,
    money: Fraction,
) -> Advice:
    """`advice` is for a trained model. The corrected machine replaces it if it is better."""
    comparison, order = compare_machine(machine.human.data), advice.order
    assert comparison is not None
    use = "both" if order and order.machine_items else "humans"
    items = int(shop.items_for_sale) if shop.items_for_sale < math.inf else 0
    cost, (score, gain) = items * _price(question), _corrected_score(machine, advice.now)
    choices = [*choices, MachineChoice("machine", float(cost), score)]
    found = MachineAdvice(comparison, bool(machine.taught), use, choices)  # type: ignore[arg-type]
    # Where it is also the cheaper way, it need not be shown to be better.
    is_safe = gain.low > 0 or bool(order and cost < order.cost)
    better = is_safe and gain.estimate > (order.gain.estimate if order else 0)
    met = advice.target and advice.target.cost == 0
    if not better or not machine.taught or question.own_model or cost > money or met:
        return replace(advice, machine=found)
    order = Order(
        *(items, 0, 0, items, float(cost), float(money - cost), gain, score),
        lines=[],
        checked=True,
        cost_for_most_gain=float(cost),
    )
    return replace(
        advice,
        verdict="buy" if cost else "enough",
        order=order if cost else None,
        machine=replace(found, use="machine"),
        curve=[],
    )


def _corrected_score(machine: MachineEvidence, now: Estimate) -> tuple[Estimate, Estimate]:
    """And its gain over today's model, on the same items."""
    human, goal = machine.human, machine.goal
    both = replace(human, points=[human.fullest, CurvePoint(np.zeros(1), machine.corrected)]).judged
    today, own = (goal.scores(both, point.log_model) for point in both.points)
    score, gain = (
        Estimate(float(values[0]), *map(float, np.quantile(values, [0.025, 0.975])))
        for values in (own, goal.sign * (own - today))
    )
    # Today's model has a tenth more items than those that were tested.
    unmeasured = goal.sign * (now.estimate - float(today[0]))
    return score, Estimate(*(value - unmeasured for value in vars(gain).values()))


def _price(question: Question) -> Fraction:
    return exact(question.machine_cost or 0) + exact(question.item_cost)


def _supply(shop: Shop, question: Question, machine: MachineEvidence) -> float:
    """Without a price, only the machine labels that the pool has can be had."""
    priced = question.machine_cost is not None
    return shop.items_for_sale if priced else min(shop.items_for_sale, machine.labelled_pool)
