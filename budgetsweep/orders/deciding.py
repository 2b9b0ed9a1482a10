"""This module decides on one order, from a request and the curve of either probes or fine-tunes."""

import math
from collections import Counter
from collections.abc import Callable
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
from budgetsweep.orders.machine_allocation import MachineAllocator, best_machine_allocator
from budgetsweep.orders.machine_evidence import MachineEvidence
from budgetsweep.orders.machine_use import add_machine_advice
from budgetsweep.orders.request import OrderRequest

FIXED_DEPTHS = (1, 3, 5)
"""The labels per item of the simple purchases that an order is compared with."""
MOST_OF_THE_GAIN = 0.9
"""The share of an order's gain whose price is given as `Order.cost_for_most_gain`."""
MAX_TARGET_GROWTH = 1_000
"""A target that takes more than this many times the pilot is out of reach."""
_CURVE_STEPS = 24


class Decision:
    """A decision works out what one request should buy, and what that is expected to gain.

    Args:
        curve: The learning curve for the request's goal.
        request: The budget, the prices and the other options.
        rival: An unlike model's log-probabilities for the evidence's observations. If they are
            given, a test set is sized with them, and paid for first.
        machine: What the pilot shows of a machine's labels, if they are to be considered.

    Attributes:
        test_set: The test set to buy, if one was asked for.
        training_budget: The money that is left for training labels after the test set.
        human_allocator: Spends money on people's labels alone.
        machine_allocator: Spends it on a machine's labels too, or None if none would be bought.
        allocator: The one that the order uses: the machine's only if its labels surely pay.
        current_score: The score with the labels that are owned.

    Raises:
        InputError: If the test set takes more money or more items than there are.
    """

    def __init__(
        self,
        curve: Curve,
        request: OrderRequest,
        rival: np.ndarray | None = None,
        machine: MachineEvidence | None = None,
    ) -> None:
        self.curve = curve
        self.request = request
        self.machine = machine
        self.goal = curve.goal
        self.evidence = curve.evidence

        items_for_sale = (request.available_items or math.inf) - len(self.evidence.data)
        self.training_budget = exact_amount(request.budget or 0)
        self.test_set: TestSet | None = None
        if rival is not None:
            self.test_set = size_test_set(self.evidence, rival, self.goal, request, items_for_sale)
            items_for_sale -= self.test_set.items
            self._deduct_test_set(self.test_set)

        self.human_allocator = self._build_human_allocator(items_for_sale)
        self.machine_allocator: MachineAllocator | None = None
        if machine and curve.has_signal:
            self.machine_allocator = best_machine_allocator(
                self.human_allocator, self.training_budget, request, curve, machine
            )
        self.allocator = self.human_allocator
        if self.machine_allocator and self.machine_allocator.surely_pays(self.training_budget):
            self.allocator = self.machine_allocator

        self._owned_size = self.allocator.effective_items(self.allocator.empty_allocation)
        self.current_score = curve.expected_score(self._owned_size, self._owned_size)

    @cached_property
    def advice(self) -> Advice:
        """The answer, still without its sentence and notes, which `explain_decision` adds."""
        if not self.machine or self.request.budget is None:
            return self._advise_on_training()
        choices = [self._forecast_machine_choice("humans", self.human_allocator)]
        if self.machine_allocator:
            choices.append(self._forecast_machine_choice("both", self.machine_allocator))
        advice = self._advise_on_training()
        return add_machine_advice(
            advice, choices, self.machine, self.request, self.human_allocator, self.training_budget
        )

    @cached_property
    def allocation(self) -> Allocation:
        """The training labels to buy. They are none if the budget would gain under the tolerance.

        Raises:
            InputError: If something is for sale, but the money does not pay for any of it.
        """
        if not self.curve.has_signal or self.target_is_met or self.nothing_is_for_sale:
            return self.allocator.empty_allocation
        if not self.full_allocation:
            raise InputError(self._budget_too_small_message())
        if self.gain(self.full_allocation).estimate < self.request.negligible_gain:
            return self.allocator.empty_allocation
        return self._trim_full_allocation()

    @cached_property
    def full_allocation(self) -> Allocation:
        """The best use of the whole training budget, whether or not that is worth paying for."""
        if self.curve.noise_share or self.allocator.items_for_sale:
            return self.allocator.best_allocation(self.training_budget)
        # No items are left, so the one thing to buy is enough second labels to measure the noise.
        max_depth = min(2, self.request.max_labels_per_item or 2)
        allocator = replace(self.human_allocator, max_depth=max_depth)
        cost_of_repeats = allocator.prices.cost(0, self.items_to_repeat)
        return allocator.best_allocation(min(self.training_budget, cost_of_repeats))

    @cached_property
    def items_to_repeat(self) -> int:
        """The number of owned items that need a second label for the noise share to be measured."""
        evidence = self.evidence
        questions = self.goal.split_by_question(evidence.counts, evidence.largest_point.log_probs)
        _, counts, log_probs = questions[0]
        needed_items = count_items_to_repeat(counts, np.exp(log_probs))
        return min(needed_items, int(evidence.split.trainable.sum()))

    @property
    def target_is_met(self) -> bool:
        """Whether the request has a target score that the owned labels reach already."""
        target = self.request.target
        return target is not None and self.goal.sign * (self.current_score.estimate - target) >= 0

    @property
    def nothing_is_for_sale(self) -> bool:
        """Whether no new items are left and no owned item can take a label, despite the money."""
        return (
            not self.full_allocation and not self.allocator.items_for_sale and self._affords_a_label
        )

    @property
    def least_worthwhile_budget(self) -> float | None:
        """The least money that is expected to gain the tolerance, or None if no checked sum is."""

        def gains_enough(size: float) -> bool:
            """Say whether growing to this many effective items is expected to be worth it."""
            return self.curve.gain(self._owned_size, size).estimate >= self.request.negligible_gain

        max_size = MAX_CHECKED_GROWTH * self._owned_size
        size = self.curve.find_smallest_size(self._owned_size, max_size, gains_enough)
        return self._cost_to_reach(size)

    def gain(self, allocation: Allocation) -> Estimate:
        """Forecast how much a purchase improves on the score with the labels that are owned.

        Args:
            allocation: The purchase.

        Returns:
            The gain, where positive is better. Its interval also covers the doubt about what any
            machine labels are worth.
        """
        sizes = self.allocator.effective_items_range(allocation)
        likely, worst, best = (self.curve.gain(self._owned_size, size) for size in sizes)
        return Estimate(likely.estimate, min(worst.low, likely.low), max(best.high, likely.high))

    def expected_score(
        self, allocation: Allocation, allocator: Allocator | None = None
    ) -> Estimate:
        """Forecast the score after a purchase.

        Args:
            allocation: The purchase.
            allocator: The allocator that made it, if that is not the order's.

        Returns:
            The score. Its interval also covers the doubt about what any machine labels are worth.
        """
        sizes = (allocator or self.allocator).effective_items_range(allocation)
        scores = [self.curve.expected_score(self._owned_size, size) for size in sizes]
        low = min(score.low for score in scores)
        high = max(score.high for score in scores)
        return Estimate(scores[0].estimate, low, high)

    @property
    def _affords_a_label(self) -> bool:
        """Whether the training budget pays for at least one label."""
        return self.training_budget >= self.allocator.prices.label

    def _deduct_test_set(self, test_set: TestSet) -> None:
        """Take a test set's cost out of any budget, and raise `InputError` if it is too dear."""
        if self.request.budget is None:
            return
        labels = test_set.items * test_set.labels_per_item
        self.training_budget -= self.request.prices.cost(test_set.items, labels)
        if self.training_budget < 0:
            format_money = self.request.format_money
            raise InputError(
                f"Telling apart two models that differ by {test_set.gap:g} takes "
                f"{test_set.items:,} test items with {labels:,} labels, for "
                f"{format_money(test_set.cost)}. That is over the budget of "
                f"{format_money(self.request.budget)}: raise --budget or --detect."
            )

    def _build_human_allocator(self, items_for_sale: float) -> Allocator:
        """Build the allocator that buys people's labels, on top of the owned training items."""
        if self.curve.noise_share:
            limit = self.request.max_labels_per_item or DEFAULT_MAX_DEPTH
            max_depth = min(limit, DEFAULT_MAX_DEPTH)
        else:
            # Without the noise share there is no telling what a second label is worth.
            max_depth = 1
        owned_depths = self.evidence.data.counts.sum(axis=1)[self.evidence.split.trainable]
        return Allocator(
            self.request.prices,
            Counter(owned_depths.tolist()),
            self.curve.noise_share_used,
            items_for_sale,
            max_depth,
        )

    def _forecast_machine_choice(self, use: MachineUse, allocator: Allocator) -> MachineChoice:
        """Return the cost and expected score of training on what this allocator would buy."""
        if allocator is self.allocator:
            allocation = self.allocation
        else:
            allocation = allocator.best_allocation(self.training_budget)
        cost = float(allocator.cost(allocation))
        return MachineChoice(use, cost, self.expected_score(allocation, allocator))

    def _advise_on_training(self) -> Advice:
        """Reach the verdict and the order for a trained model, leaving aside the machine alone."""
        advice = self._describe_pilot()
        if not self.curve.has_signal:
            return advice
        advice = replace(advice, target=self._price_target())
        if self.request.budget is None:
            return replace(advice, verdict="test set")
        advice = replace(advice, curve=self._forecast_smaller_budgets())
        if not self.allocation:
            return replace(advice, verdict="enough")
        order = self._build_order(self.allocation)
        return replace(advice, verdict="buy", order=order, alternatives=self._list_alternatives())

    def _describe_pilot(self) -> Advice:
        """Return advice with today's scores, the prices and any test set, as for "no signal"."""
        request, data, focus = self.request, self.evidence.data, self.goal.focus
        scored = self.evidence.scored_subset
        test_set_cost = self.test_set.cost if self.test_set else 0.0
        return Advice(
            verdict="no signal",
            dataset=data.title,
            learner=scored.learner_name,
            metric=self.goal.metric,
            budget=test_set_cost if request.budget is None else request.budget,
            label_cost=request.label_cost,
            item_cost=request.item_cost,
            currency=request.currency,
            owned_items=len(data),
            owned_labels=int(data.counts.sum()),
            noise_share=self.curve.noise_share,
            now=self.current_score,
            classes=class_scores.score_classes(scored),
            majority_baseline=class_scores.majority_baseline(scored),
            focus=None if focus is None else class_scores.score_focus(scored, focus),
            tags=[data.outcomes[tag] for tag, _ in self.goal.tags],
            test_set=self.test_set,
            machine_cost=request.machine_cost or 0.0,
            max_labels_per_item=request.max_labels_per_item,
            excluded_labels=data.reading.dropped.get(EXCLUDED, 0),
        )

    def _budget_too_small_message(self) -> str:
        """Write the error message for a training budget that is under the cheapest purchase."""
        format_money, prices = self.request.format_money, self.allocator.prices
        after = " after the test set" if self.test_set else ""
        cheapest = prices.cost(1, 1) if self._affords_a_label else prices.label
        return (
            f"The {format_money(self.training_budget)} that there is to spend{after} buys nothing: "
            f"the cheapest thing to buy costs {format_money(cheapest)}. Raise the budget, or check "
            "the prices."
        )

    def _trim_full_allocation(self) -> Allocation:
        """Return the full allocation without its last rounds of labels, if those gain little.

        All of its new items are kept. Once those have run out, buying stops where the rest of the
        money would gain under a tenth of the tolerance.
        """

        def plausible_gain(allocation: Allocation) -> float:
            """Return the expected gain, or its upper bound if the curve has not begun to bend."""
            gain = self.gain(allocation)
            return gain.estimate if self.curve.has_bent else gain.high

        full, tolerance = self.full_allocation, self.request.negligible_gain
        enough_gain = plausible_gain(full) - tolerance / 10
        for allocation in self.allocator.allocation_steps(self.training_budget):
            if (
                allocation
                and self.gain(allocation).estimate >= tolerance
                and allocation.new_items == full.new_items
                and plausible_gain(allocation) >= enough_gain
            ):
                return allocation
        return full

    def _build_order(self, allocation: Allocation) -> Order:
        """Turn an allocation into an order, with its lines, its cost and its forecast."""
        cost = self.allocator.cost(allocation)
        final_size = self.allocator.effective_items(allocation)
        gain = self.gain(allocation)

        def brings_most_gain(size: float) -> bool:
            """Say whether this many effective items bring nine tenths of the order's gain."""
            partial_gain = self.curve.gain(self._owned_size, size)
            return partial_gain.estimate >= MOST_OF_THE_GAIN * gain.estimate

        size_for_most_gain = self.curve.find_smallest_size(
            self._owned_size, final_size, brings_most_gain
        )
        cost_for_most_gain = self._cost_to_reach(size_for_most_gain) or math.inf
        machine_items_owned = 0
        if self.machine:
            machine_items_owned = self.machine.count_owned_labels(allocation.machine_items)
        return Order(
            new_items=max(allocation.new_items, allocation.machine_items),
            new_labels=allocation.new_labels,
            extra_labels=allocation.extra_labels,
            machine_items=allocation.machine_items,
            cost=float(cost),
            left=float(self.training_budget - cost),
            gain=gain,
            expected=self.expected_score(allocation),
            lines=self._list_order_lines(allocation),
            checked=self.curve.is_checked(final_size),
            cost_for_most_gain=min(cost_for_most_gain, float(cost)),
            machine_items_owned=machine_items_owned,
        )

    def _list_order_lines(self, allocation: Allocation) -> list[Line]:
        """Group an allocation's human labels into lines: new items first, then owned ones."""
        prices = self.allocator.prices
        lines = []
        for depth, items in sorted(allocation.new.items()):
            # Items that get a machine label are paid for with that label.
            charged_items = 0 if allocation.machine_items else items
            cost = float(prices.cost(charged_items, items * depth))
            lines.append(Line(items, labels_each=depth, labels_owned=0, cost=cost))

        # Labels go to the shallowest items first, so the items keep their order by depth.
        depths_before = sorted(self.allocator.owned.elements())
        depths_after = sorted(allocation.owned.elements())
        changes = Counter(zip(depths_before, depths_after, strict=True))
        for (before, after), items in changes.items():
            if after > before:
                cost = float(prices.cost(0, items * (after - before)))
                lines.append(Line(items, after - before, labels_owned=before, cost=cost))
        return lines

    def _list_alternatives(self) -> list[Alternative]:
        """Forecast the budget spent only on new items, at each of `FIXED_DEPTHS` that can be."""
        alternatives = []
        for depth in FIXED_DEPTHS:
            if depth > self.allocator.max_depth:
                continue
            allocation = self.allocator.allocation_at_depth(depth, self.training_budget)
            if not allocation:
                continue
            cost = float(self.allocator.cost(allocation))
            # A hair less, so that rounding cannot put an equal purchase out of reach.
            size = self.allocator.effective_items(allocation) * (1 - 1e-12)
            lowest_cost = self._cost_to_reach(size) or cost
            alternatives.append(
                Alternative(
                    labels_per_item=depth,
                    new_items=allocation.new_items,
                    cost=cost,
                    expected=self.expected_score(allocation),
                    wasted_share=round(max(0.0, 1 - lowest_cost / cost), 4),
                )
            )
        return alternatives

    def _price_target(self) -> TargetCost | None:
        """Forecast what reaching the request's target score costs, or return None without one."""
        target, sign = self.request.target, self.goal.sign
        if target is None:
            return None

        def size_to_reach(pick_score: Callable[[Estimate], float]) -> float | None:
            """Find the fewest effective items at which one end of the forecast meets the target."""

            def meets_target(size: float) -> bool:
                """Say whether that end of the forecast for this size is as good as the target."""
                forecast = self.curve.expected_score(self._owned_size, size)
                return sign * pick_score(forecast) >= sign * target

            max_size = MAX_TARGET_GROWTH * self._owned_size
            return self.curve.find_smallest_size(self._owned_size, max_size, meets_target)

        likely_size = size_to_reach(lambda score: score.estimate)
        best_case_size = size_to_reach(lambda score: score.high if sign > 0 else score.low)
        worst_case_size = size_to_reach(lambda score: score.low if sign > 0 else score.high)
        return TargetCost(
            score=target,
            cost=self._cost_to_reach(likely_size),
            low=self._cost_to_reach(best_case_size),
            high=self._cost_to_reach(worst_case_size),
            checked=likely_size is not None and self.curve.is_checked(likely_size),
        )

    def _cost_to_reach(self, effective_items: float | None) -> float | None:
        """Return the least money that brings the data to this size, or None if none does."""
        if effective_items is None:
            return None
        allocation = self.allocator.cheapest_allocation(effective_items)
        return None if allocation is None else float(self.allocator.cost(allocation))

    def _forecast_smaller_budgets(self) -> list[CurveStep]:
        """Forecast the best use of amounts from nothing up to the cost of the full allocation."""
        full_cost = self.allocator.cost(self.full_allocation)
        # The amounts are closer together at the start, where the curve is steep.
        amounts = [full_cost * Fraction(step, _CURVE_STEPS) ** 2 for step in range(_CURVE_STEPS)]
        allocations = [self.allocator.best_allocation(amount) for amount in amounts]
        allocations.append(self.full_allocation)
        by_cost = {float(self.allocator.cost(allocation)): allocation for allocation in allocations}
        return [
            CurveStep(cost, self.gain(allocation), self.expected_score(allocation))
            for cost, allocation in by_cost.items()
        ]
