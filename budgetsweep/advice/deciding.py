"""From evidence and a question to one order. Probes and fine-tunes both come through here."""

import math
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from budgetsweep.advice import class_scores
from budgetsweep.advice.allocation import DEEPEST, Basket, Shop
from budgetsweep.advice.answer import (
    Advice,
    Alternative,
    CurveStep,
    Estimate,
    Line,
    MachineChoice,
    MachineUse,
    Order,
    TargetCost,
    TestSet,
)
from budgetsweep.advice.curve import fit_curve
from budgetsweep.advice.detection import size_test_set
from budgetsweep.advice.evidence import Evidence
from budgetsweep.advice.machine_evidence import MachineEvidence
from budgetsweep.advice.machine_use import best_machine_shop, with_machine
from budgetsweep.advice.question import Question
from budgetsweep.budgets.prices import exact
from budgetsweep.budgets.worth import items_to_repeat
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.exclusion import EXCLUDED
from budgetsweep.errors import InputError

FIXED_DEPTHS = (1, 3, 5)
MOST_OF_THE_GAIN = 0.9
FARTHEST_TARGET = 1_000
"""A target that takes more than this many times the pilot is out of reach."""
_CURVE_STEPS = 24


class Decision:
    """`probe` is a second opinion on fine-tuned evidence, and `rival` sizes a test set."""

    def __init__(
        self,
        evidence: Evidence,
        question: Question,
        *,
        probe: Evidence | None = None,
        rival: np.ndarray | None = None,
        machine: MachineEvidence | None = None,
    ) -> None:
        self.evidence, self.question, data = evidence, question, evidence.data
        self.goal = question.goal(data)
        self.curve = fit_curve(evidence, self.goal, probe)
        for_sale = (question.available_items or math.inf) - len(data)
        self.test_set: TestSet | None = None
        self.money = exact(question.budget or 0)
        if rival is not None:
            self.test_set = size_test_set(evidence, rival, self.goal, question, for_sale)
            for_sale -= self.test_set.items
            self._pay_for(self.test_set)
        # Without ρ there is no telling what a second label is worth, so none is sold.
        deepest = min(question.max_labels_per_item or DEEPEST, DEEPEST)
        shop = Shop(
            question.prices,
            training_depths(data),
            self.curve.noise_share_used,
            for_sale,
            deepest if self.curve.noise_share else 1,
        )
        self.shop = self.human_shop = shop
        self.machine, self.machine_shop = machine, None
        if machine and self.curve.has_signal:
            self.machine_shop = best_machine_shop(shop, self.money, question, self.curve, machine)
        if self.machine_shop and self.machine_shop.surely_pays(self.money):
            self.shop = self.machine_shop
        self._start = self.shop.effective_items(self.shop.nothing)
        self.now = self.curve.expected(self._start, self._start)

    @cached_property
    def advice(self) -> Advice:
        """All but its words."""
        if not self.machine or self.question.budget is None:
            return self._advice_on_training()
        choices = [self._choice("humans", self.human_shop)]
        if self.machine_shop:
            choices.append(self._choice("both", self.machine_shop))
        advice = self._advice_on_training()
        return with_machine(
            advice, choices, self.machine, self.question, self.human_shop, self.money
        )

    def _choice(self, use: MachineUse, shop: Shop) -> MachineChoice:
        basket = self.basket if shop is self.shop else shop.best(self.money)
        return MachineChoice(use, float(shop.cost(basket)), self.expected(basket, shop))

    def _advice_on_training(self) -> Advice:
        evidence, question, data = self.evidence.judged, self.question, self.evidence.data
        focus, tests = self.goal.focus, self.test_set
        advice = Advice(
            verdict="no signal",
            dataset=data.title,
            learner=evidence.learner,
            metric=self.goal.metric,
            budget=question.budget or (tests.cost if tests else 0.0),
            label_cost=question.label_cost,
            item_cost=question.item_cost,
            currency=question.currency,
            owned_items=len(data),
            owned_labels=int(data.counts.sum()),
            noise_share=self.curve.noise_share,
            now=self.now,
            classes=class_scores.class_scores(evidence),
            majority_baseline=class_scores.majority_baseline(evidence),
            focus=None if focus is None else class_scores.focus_score(evidence, focus),
            test_set=tests,
            machine_cost=question.machine_cost or 0.0,
            max_labels_per_item=question.max_labels_per_item,
            excluded_labels=data.reading.dropped.get(EXCLUDED, 0),
        )
        if not self.curve.has_signal:
            return advice
        if question.budget is None:
            return replace(advice, verdict="test set", target=self._target())
        advice = replace(advice, verdict="enough", target=self._target(), curve=self._steps())
        if not self.basket:
            return advice
        order = self._order(self.basket)
        return replace(advice, verdict="buy", order=order, alternatives=self._alternatives())

    @cached_property
    def basket(self) -> Basket:
        """What to buy, which may be nothing."""
        if not self.curve.has_signal or self.target_is_met or self.nothing_is_for_sale:
            return self.shop.nothing
        if not self.whole_budget:
            raise InputError(self._why_nothing_is_bought())
        if self.curve.bends and self.gain(self.whole_budget).high < self.question.negligible:
            return self.shop.nothing
        return self._worthwhile()

    @cached_property
    def whole_budget(self) -> Basket:
        """The best use of all of the money."""
        if self.curve.noise_share or self.shop.items_for_sale:
            return self.shop.best(self.money)
        # No items are left, so the one thing to buy is the knowledge of ρ.
        shop = replace(self.human_shop, deepest=min(2, self.question.max_labels_per_item or 2))
        return shop.best(min(self.money, shop.prices.of(0, self.items_to_repeat)))

    @cached_property
    def items_to_repeat(self) -> int:
        counts, log_model = self.goal.narrowed(
            self.evidence.counts, self.evidence.fullest.log_model
        )
        return min(items_to_repeat(counts, np.exp(log_model)), len(self.evidence.data))

    @property
    def target_is_met(self) -> bool:
        target = self.question.target
        return target is not None and self.goal.sign * (self.now.estimate - target) >= 0

    @property
    def nothing_is_for_sale(self) -> bool:
        return not self.whole_budget and not self.shop.items_for_sale and self._affords_a_label

    @property
    def _affords_a_label(self) -> bool:
        return self.money >= self.shop.prices.label

    def gain(self, basket: Basket) -> Estimate:
        middle, worst, best = (self.curve.gain(self._start, n) for n in self.shop.sizes(basket))
        return Estimate(middle.estimate, min(worst.low, middle.low), max(best.high, middle.high))

    def expected(self, basket: Basket, shop: Shop | None = None) -> Estimate:
        found = [self.curve.expected(self._start, n) for n in (shop or self.shop).sizes(basket)]
        return Estimate(found[0].estimate, min(e.low for e in found), max(e.high for e in found))

    def _pay_for(self, test_set: TestSet) -> None:
        if self.question.budget is None:
            return
        money, labels = self.question.money, test_set.items * test_set.labels_per_item
        self.money -= self.question.prices.of(test_set.items, labels)
        if self.money < 0:
            raise InputError(
                f"Telling apart two models that differ by {test_set.gap:g} takes "
                f"{test_set.items:,} test items with {labels:,} labels, for "
                f"{money(test_set.cost)}. That is over the budget of "
                f"{money(self.question.budget)}: raise --budget or --detect."
            )

    def _why_nothing_is_bought(self) -> str:
        money, prices = self.question.money, self.shop.prices
        after = " after the test set" if self.test_set else ""
        cheapest = prices.of(1, 1) if self._affords_a_label else prices.label
        return (
            f"The {money(self.money)} that there is to spend{after} buys nothing: the cheapest "
            f"thing to buy costs {money(cheapest)}. Raise the budget, or check the prices."
        )

    def _worthwhile(self) -> Basket:
        """Once the items have run out, stop where the rest of the money gains next to nothing."""

        def hoped(basket: Basket) -> float:
            gain = self.gain(basket)
            return gain.estimate if self.curve.bends else gain.high

        whole = self.whole_budget
        enough = hoped(whole) - self.question.negligible / 10
        for basket in self.shop.stops(self.money):
            if basket and basket.new_items == whole.new_items and hoped(basket) >= enough:
                return basket
        return whole

    def _order(self, basket: Basket) -> Order:
        cost, reached = self.shop.cost(basket), self.shop.effective_items(basket)
        gain = self.gain(basket)
        most = self.curve.first(
            self._start,
            reached,
            lambda size: (
                self.curve.gain(self._start, size).estimate >= MOST_OF_THE_GAIN * gain.estimate
            ),
        )
        return Order(
            new_items=max(basket.new_items, basket.machine_items),
            new_labels=basket.new_labels,
            extra_labels=basket.extra_labels,
            machine_items=basket.machine_items,
            cost=float(cost),
            left=float(self.money - cost),
            gain=gain,
            expected=self.expected(basket),
            lines=self._lines(basket),
            checked=self.curve.is_checked(reached),
            cost_for_most_gain=min(self._cost_of(most) or math.inf, float(cost)),
            machine_items_owned=self.machine.owned(basket.machine_items) if self.machine else 0,
        )

    def _lines(self, basket: Basket) -> list[Line]:
        price = self.shop.prices.of
        lines = [
            Line(items, depth, 0, float(price(0 if basket.machine_items else items, items * depth)))
            for depth, items in sorted(basket.new.items())
        ]
        # Labels go to the shallowest items first, so the items keep their order by depth.
        before, after = (sorted(depths.elements()) for depths in (self.shop.owned, basket.owned))
        return lines + [
            Line(items, will - has, has, float(price(0, items * (will - has))))
            for (has, will), items in Counter(zip(before, after, strict=True)).items()
            if will > has
        ]

    def _alternatives(self) -> list[Alternative]:
        found = []
        for depth in FIXED_DEPTHS:
            if depth <= self.shop.deepest and (basket := self.shop.at_depth(depth, self.money)):
                cost = float(self.shop.cost(basket))
                cheapest = self._cost_of(self.shop.effective_items(basket) * (1 - 1e-12)) or cost
                wasted = round(max(0.0, 1 - cheapest / cost), 4)
                found.append(
                    Alternative(depth, basket.new_items, cost, self.expected(basket), wasted)
                )
        return found

    def _target(self) -> TargetCost | None:
        score, sign = self.question.target, self.goal.sign
        if score is None:
            return None

        def size_for(bound: str) -> float | None:
            return self.curve.first(
                self._start,
                FARTHEST_TARGET * self._start,
                lambda size: (
                    sign * getattr(self.curve.expected(self._start, size), bound) >= sign * score
                ),
            )

        likely, lucky, unlucky = map(size_for, ("estimate", *("high", "low")[::sign]))
        checked = likely is not None and self.curve.is_checked(likely)
        cost, low, high = map(self._cost_of, (likely, lucky, unlucky))
        return TargetCost(score, cost, low, high, checked)

    def _cost_of(self, effective_items: float | None) -> float | None:
        basket = None if effective_items is None else self.shop.cheapest(effective_items)
        return None if basket is None else float(self.shop.cost(basket))

    def _steps(self) -> list[CurveStep]:
        most = self.shop.cost(self.whole_budget)
        # Closer together at the start, where the curve is steep.
        amounts = [most * Fraction(n, _CURVE_STEPS) ** 2 for n in range(_CURVE_STEPS)]
        baskets = [*map(self.shop.best, amounts), self.whole_budget]
        by_cost = {float(self.shop.cost(basket)): basket for basket in baskets}
        return [
            CurveStep(cost, self.gain(basket), self.expected(basket))
            for cost, basket in by_cost.items()
        ]


def training_depths(data: Annotations) -> Counter[int]:
    """Depth → owned items. Those that the data keeps for testing teach a model nothing."""
    tested = data.is_test | (np.array(data.splits or "") == "test")
    return Counter(data.counts[~tested].sum(axis=1).tolist())
