"""From evidence and a request to one order. Probes and fine-tunes both come through here."""

import math
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from budgetsweep.budgets.allocation import DEFAULT_MAX_DEPTH, Allocation, Allocator
from budgetsweep.budgets.prices import exact_amount
from budgetsweep.budgets.worth import count_items_to_repeat
from budgetsweep.data.exclusion import EXCLUDED
from budgetsweep.errors import InputError
from budgetsweep.estimates import Estimate
from budgetsweep.orders import class_scores
from budgetsweep.orders.answer import (
    Advice,
    Alternative,
    CurveStep,
    Line,
    MachineChoice,
    MachineUse,
    Order,
    TargetCost,
    TestSet,
)
from budgetsweep.orders.curve import MAX_CHECKED_GROWTH, Curve
from budgetsweep.orders.detection import size_test_set
from budgetsweep.orders.machine_evidence import MachineEvidence
from budgetsweep.orders.machine_use import add_machine_advice, best_machine_allocator
from budgetsweep.orders.request import OrderRequest

FIXED_DEPTHS = (1, 3, 5)
MOST_OF_THE_GAIN = 0.9
MAX_TARGET_GROWTH = 1_000
"""A target that takes more than this many times the pilot is out of reach."""
_CURVE_STEPS = 24


class Decision:
    """`rival` is an unlike model's `log_probs`, which size a test set."""

    def __init__(
        self,
        curve: Curve,
        request: OrderRequest,
        rival: np.ndarray | None = None,
        machine: MachineEvidence | None = None,
    ) -> None:
        self.curve, self.request, self.goal = curve, request, curve.goal
        self.evidence = evidence = curve.evidence
        data = evidence.data
        for_sale = (request.available_items or math.inf) - len(data)
        self.test_set: TestSet | None = None
        self.training_budget = exact_amount(request.budget or 0)
        if rival is not None:
            self.test_set = size_test_set(evidence, rival, self.goal, request, for_sale)
            for_sale -= self.test_set.items
            self._pay_for(self.test_set)
        # Without ρ there is no telling what a second label is worth, so none is sold.
        deepest = min(request.max_labels_per_item or DEFAULT_MAX_DEPTH, DEFAULT_MAX_DEPTH)
        allocator = Allocator(
            request.prices,
            Counter(data.counts.sum(axis=1)[evidence.split.trainable].tolist()),
            self.curve.noise_share_used,
            for_sale,
            deepest if self.curve.noise_share else 1,
        )
        self.allocator = self.human_allocator = allocator
        self.machine, self.machine_allocator = machine, None
        if machine and self.curve.has_signal:
            self.machine_allocator = best_machine_allocator(
                allocator, self.training_budget, request, self.curve, machine
            )
        if self.machine_allocator and self.machine_allocator.surely_pays(self.training_budget):
            self.allocator = self.machine_allocator
        self._start = self.allocator.effective_items(self.allocator.empty_allocation)
        self.current_score = self.curve.expected_score(self._start, self._start)

    @cached_property
    def advice(self) -> Advice:
        """All but its words."""
        if not self.machine or self.request.budget is None:
            return self._advice_on_training()
        choices = [self._choice("humans", self.human_allocator)]
        if self.machine_allocator:
            choices.append(self._choice("both", self.machine_allocator))
        advice = self._advice_on_training()
        return add_machine_advice(
            advice, choices, self.machine, self.request, self.human_allocator, self.training_budget
        )

    def _choice(self, use: MachineUse, allocator: Allocator) -> MachineChoice:
        allocation = (
            self.allocation
            if allocator is self.allocator
            else allocator.best_allocation(self.training_budget)
        )
        return MachineChoice(
            use, float(allocator.cost(allocation)), self.expected_score(allocation, allocator)
        )

    def _advice_on_training(self) -> Advice:
        evidence, request, data = self.evidence.scored_subset, self.request, self.evidence.data
        focus, tests = self.goal.focus, self.test_set
        advice = Advice(
            verdict="no signal",
            dataset=data.title,
            learner=evidence.learner_name,
            metric=self.goal.metric,
            budget=request.budget or (tests.cost if tests else 0.0),
            label_cost=request.label_cost,
            item_cost=request.item_cost,
            currency=request.currency,
            owned_items=len(data),
            owned_labels=int(data.counts.sum()),
            noise_share=self.curve.noise_share,
            now=self.current_score,
            classes=class_scores.score_classes(evidence),
            majority_baseline=class_scores.majority_baseline(evidence),
            focus=None if focus is None else class_scores.score_focus(evidence, focus),
            tags=[data.outcomes[n] for n, _ in self.goal.tags],
            test_set=tests,
            machine_cost=request.machine_cost or 0.0,
            max_labels_per_item=request.max_labels_per_item,
            excluded_labels=data.reading.dropped.get(EXCLUDED, 0),
        )
        if not self.curve.has_signal:
            return advice
        if request.budget is None:
            return replace(advice, verdict="test set", target=self._target())
        advice = replace(advice, verdict="enough", target=self._target(), curve=self._steps())
        if not self.allocation:
            return advice
        order = self._order(self.allocation)
        return replace(advice, verdict="buy", order=order, alternatives=self._alternatives())

    @cached_property
    def allocation(self) -> Allocation:
        """What to buy. The one rule: nothing that is expected to gain under the tolerance."""
        if not self.curve.has_signal or self.target_is_met or self.nothing_is_for_sale:
            return self.allocator.empty_allocation
        if not self.full_allocation:
            raise InputError(self._why_nothing_is_bought())
        if self.gain(self.full_allocation).estimate < self.request.negligible_gain:
            return self.allocator.empty_allocation
        return self._worthwhile()

    @cached_property
    def full_allocation(self) -> Allocation:
        """The best use of all of the money."""
        if self.curve.noise_share or self.allocator.items_for_sale:
            return self.allocator.best_allocation(self.training_budget)
        # No items are left, so the one thing to buy is the knowledge of ρ.
        allocator = replace(
            self.human_allocator, max_depth=min(2, self.request.max_labels_per_item or 2)
        )
        return allocator.best_allocation(
            min(self.training_budget, allocator.prices.cost(0, self.items_to_repeat))
        )

    @cached_property
    def items_to_repeat(self) -> int:
        _, counts, log_probs = self.goal.split_by_question(
            self.evidence.counts, self.evidence.largest_point.log_probs
        )[0]
        return min(
            count_items_to_repeat(counts, np.exp(log_probs)),
            int(self.evidence.split.trainable.sum()),
        )

    @property
    def target_is_met(self) -> bool:
        target = self.request.target
        return target is not None and self.goal.sign * (self.current_score.estimate - target) >= 0

    @property
    def nothing_is_for_sale(self) -> bool:
        return (
            not self.full_allocation and not self.allocator.items_for_sale and self._affords_a_label
        )

    @property
    def _affords_a_label(self) -> bool:
        return self.training_budget >= self.allocator.prices.label

    def gain(self, allocation: Allocation) -> Estimate:
        middle, worst, best = (
            self.curve.gain(self._start, n)
            for n in self.allocator.effective_items_range(allocation)
        )
        return Estimate(middle.estimate, min(worst.low, middle.low), max(best.high, middle.high))

    def expected_score(
        self, allocation: Allocation, allocator: Allocator | None = None
    ) -> Estimate:
        found = [
            self.curve.expected_score(self._start, n)
            for n in (allocator or self.allocator).effective_items_range(allocation)
        ]
        return Estimate(found[0].estimate, min(e.low for e in found), max(e.high for e in found))

    def _pay_for(self, test_set: TestSet) -> None:
        if self.request.budget is None:
            return
        money, labels = self.request.format_money, test_set.items * test_set.labels_per_item
        self.training_budget -= self.request.prices.cost(test_set.items, labels)
        if self.training_budget < 0:
            raise InputError(
                f"Telling apart two models that differ by {test_set.gap:g} takes "
                f"{test_set.items:,} test items with {labels:,} labels, for "
                f"{money(test_set.cost)}. That is over the budget of "
                f"{money(self.request.budget)}: raise --budget or --detect."
            )

    def _why_nothing_is_bought(self) -> str:
        money, prices = self.request.format_money, self.allocator.prices
        after = " after the test set" if self.test_set else ""
        cheapest = prices.cost(1, 1) if self._affords_a_label else prices.label
        return (
            f"The {money(self.training_budget)} that there is to spend{after} buys nothing: the "
            "cheapest "
            f"thing to buy costs {money(cheapest)}. Raise the budget, or check the prices."
        )

    def _worthwhile(self) -> Allocation:
        """Once the items have run out, stop where the rest of the money gains next to nothing."""

        def hoped(allocation: Allocation) -> float:
            gain = self.gain(allocation)
            return gain.estimate if self.curve.has_bent else gain.high

        whole = self.full_allocation
        enough = hoped(whole) - self.request.negligible_gain / 10
        for allocation in self.allocator.allocation_steps(self.training_budget):
            pays = allocation and self.gain(allocation).estimate >= self.request.negligible_gain
            if pays and allocation.new_items == whole.new_items and hoped(allocation) >= enough:
                return allocation
        return whole

    def _order(self, allocation: Allocation) -> Order:
        cost, reached = self.allocator.cost(allocation), self.allocator.effective_items(allocation)
        gain = self.gain(allocation)
        most = self.curve.find_smallest_size(
            self._start,
            reached,
            lambda size: (
                self.curve.gain(self._start, size).estimate >= MOST_OF_THE_GAIN * gain.estimate
            ),
        )
        return Order(
            new_items=max(allocation.new_items, allocation.machine_items),
            new_labels=allocation.new_labels,
            extra_labels=allocation.extra_labels,
            machine_items=allocation.machine_items,
            cost=float(cost),
            left=float(self.training_budget - cost),
            gain=gain,
            expected=self.expected_score(allocation),
            lines=self._lines(allocation),
            checked=self.curve.is_checked(reached),
            cost_for_most_gain=min(self._cost_of(most) or math.inf, float(cost)),
            machine_items_owned=self.machine.count_owned_labels(allocation.machine_items)
            if self.machine
            else 0,
        )

    def _lines(self, allocation: Allocation) -> list[Line]:
        price = self.allocator.prices.cost
        lines = [
            Line(
                items,
                depth,
                0,
                float(price(0 if allocation.machine_items else items, items * depth)),
            )
            for depth, items in sorted(allocation.new.items())
        ]
        # Labels go to the shallowest items first, so the items keep their order by depth.
        before, after = (
            sorted(depths.elements()) for depths in (self.allocator.owned, allocation.owned)
        )
        return lines + [
            Line(items, will - has, has, float(price(0, items * (will - has))))
            for (has, will), items in Counter(zip(before, after, strict=True)).items()
            if will > has
        ]

    def _alternatives(self) -> list[Alternative]:
        found = []
        for depth in FIXED_DEPTHS:
            if depth <= self.allocator.max_depth and (
                allocation := self.allocator.allocation_at_depth(depth, self.training_budget)
            ):
                cost = float(self.allocator.cost(allocation))
                cheapest = (
                    self._cost_of(self.allocator.effective_items(allocation) * (1 - 1e-12)) or cost
                )
                wasted = round(max(0.0, 1 - cheapest / cost), 4)
                found.append(
                    Alternative(
                        depth, allocation.new_items, cost, self.expected_score(allocation), wasted
                    )
                )
        return found

    def _target(self) -> TargetCost | None:
        score, sign = self.request.target, self.goal.sign
        if score is None:
            return None

        def size_for(bound: str) -> float | None:
            return self.curve.find_smallest_size(
                self._start,
                MAX_TARGET_GROWTH * self._start,
                lambda size: (
                    sign * getattr(self.curve.expected_score(self._start, size), bound)
                    >= sign * score
                ),
            )

        likely, lucky, unlucky = map(size_for, ("estimate", *("high", "low")[::sign]))
        checked = likely is not None and self.curve.is_checked(likely)
        cost, low, high = map(self._cost_of, (likely, lucky, unlucky))
        return TargetCost(score, cost, low, high, checked)

    @property
    def least_worthwhile_budget(self) -> float | None:
        start, least = self._start, self.request.negligible_gain
        most = MAX_CHECKED_GROWTH * start
        return self._cost_of(
            self.curve.find_smallest_size(
                start, most, lambda n: self.curve.gain(start, n).estimate >= least
            )
        )

    def _cost_of(self, effective_items: float | None) -> float | None:
        allocation = (
            None if effective_items is None else self.allocator.cheapest_allocation(effective_items)
        )
        return None if allocation is None else float(self.allocator.cost(allocation))

    def _steps(self) -> list[CurveStep]:
        most = self.allocator.cost(self.full_allocation)
        # Closer together at the start, where the curve is steep.
        amounts = [most * Fraction(n, _CURVE_STEPS) ** 2 for n in range(_CURVE_STEPS)]
        allocations = [*map(self.allocator.best_allocation, amounts), self.full_allocation]
        by_cost = {float(self.allocator.cost(allocation)): allocation for allocation in allocations}
        return [
            CurveStep(cost, self.gain(allocation), self.expected_score(allocation))
            for cost, allocation in by_cost.items()
        ]
