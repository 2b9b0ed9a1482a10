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
    Order,
    TargetCost,
    TestSet,
)
from budgetsweep.orders.curve import MAX_CHECKED_GROWTH, Curve
from budgetsweep.orders.detection import size_test_set
from budgetsweep.orders.fine_tuning import NO_FINE_TUNING, FineTuningGain
from budgetsweep.orders.request import OrderRequest

FIXED_DEPTHS = (1, 3, 5)
"""The labels per item of the simple purchases that an order is compared with."""
MOST_OF_THE_GAIN = 0.9
"""The share of an order's gain whose price is given as `Order.cost_for_most_gain`."""
MAX_TARGET_GROWTH = 1_000
"""A target that takes more than this many times the pilot is out of reach."""
_CURVE_STEPS = 24


class Decision:
    """A decision works out which labels to buy from people, and what that is expected to gain.

    Args:
        curve: The learning curve for the request's goal.
        request: The budget, the prices and the other options.
        rival: An unlike model's held-out log-probabilities, with a row for each of the evidence's.
            If they are given, a test set is sized with them, and paid for first.

    Attributes:
        test_set: The test set to buy, if one was asked for.
        training_budget: The money that is left for training labels after the test set.
        allocator: Divides money between new items and further labels.
        current_score: The score with the labels that are owned.

    Raises:
        InputError: If the test set takes more money or more items than there are.
    """

    def __init__(
        self,
        curve: Curve,
        request: OrderRequest,
        rival: np.ndarray | None = None,
    ) -> None:
        self.curve = curve
        self.request = request
        self.goal = curve.goal
        self.evidence = curve.evidence

        items_for_sale = (request.available_items or math.inf) - len(self.evidence.data)
        self.training_budget = exact_amount(request.budget or 0)
        self.test_set: TestSet | None = None
        if rival is not None:
            self.test_set = size_test_set(self.evidence, rival, self.goal, request, items_for_sale)
            items_for_sale -= self.test_set.items
            self._deduct_test_set(self.test_set)

        self.allocator = self._build_allocator(items_for_sale)
        self._owned_size = self.allocator.effective_items(self.allocator.empty_allocation)
        self.current_score = curve.expected_score(self._owned_size, self._owned_size)

    @cached_property
    def advice(self) -> Advice:
        """The answer on what to buy, still without the sentence and notes of `explain_decision`.

        Its verdict is the first that applies: "no signal" if no model clearly beats the classes'
        shares, "test set" without a budget, "enough" if nothing is to be bought, or else "buy".
        Only the last has an order.

        Raises:
            InputError: If something is for sale, but the money does not pay for any of it.
        """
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

    @cached_property
    def allocation(self) -> Allocation:
        """The training labels to buy, which are the budget's best use less any that add little.

        It is empty if no model clearly beats the classes' shares, the target score is met, nothing
        is for sale, or the whole budget is expected to gain under the tolerance, the gain that is
        not worth paying for. Once new items have run out, last labels that together add at most a
        tenth of that are left out.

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
        """The best use of the whole training budget, whether or not that is worth paying for.

        If no new items are left and too few items have two labels to measure annotators'
        disagreement, it buys only second labels, and at most as many as measuring that takes.
        """
        if self.curve.noise_share or self.allocator.items_for_sale:
            return self.allocator.best_allocation(self.training_budget)
        # No items are left, so the one thing to buy is enough second labels to measure the noise.
        max_depth = min(2, self.request.max_labels_per_item or 2)
        allocator = replace(self.allocator, max_depth=max_depth)
        cost_of_repeats = allocator.prices.cost(0, self.items_to_repeat)
        return allocator.best_allocation(min(self.training_budget, cost_of_repeats))

    @cached_property
    def items_to_repeat(self) -> int:
        """The number of owned items that need a second label to measure annotators' disagreement.

        That many give its share of the model's error within ±0.15. The count is rounded up to a
        multiple of 50, and then capped at the number of training items. With tags, it is for the
        first that is judged.
        """
        evidence = self.evidence
        questions = self.goal.split_by_question(evidence.counts, evidence.largest_point.log_probs)
        _, counts, log_probs = questions[0]
        needed_items = count_items_to_repeat(counts, np.exp(log_probs))
        return min(needed_items, int(evidence.split.trainable.sum()))

    @property
    def target_is_met(self) -> bool:
        """Whether the request has a target, and the score with the owned labels reaches it."""
        target = self.request.target
        return target is not None and self.goal.sign * (self.current_score.estimate - target) >= 0

    @property
    def nothing_is_for_sale(self) -> bool:
        """Whether the money would pay for a label, but there is no item to put one on.

        That is so if no new items are left, and no owned item may take or would gain from another.
        """
        return (
            not self.full_allocation and not self.allocator.items_for_sale and self._affords_a_label
        )

    @property
    def least_worthwhile_budget(self) -> float | None:
        """The least money whose expected gain in score reaches the request's tolerance.

        The tolerance is the gain that is not worth paying for. The answer is None if it takes more
        than is for sale, or a training set over 20 times the owned one, beyond which forecasts are
        unchecked.
        """

        def gains_enough(size: float) -> bool:
            """Say whether growing the training set is expected to gain at least the tolerance.

            Args:
                size: The size to grow to, in effective items (the number of single-label items that
                    would teach a model as much).

            Returns:
                Whether the gain over the owned labels reaches the least that is worth paying for.
            """
            return self.curve.gain(self._owned_size, size).estimate >= self.request.negligible_gain

        max_size = MAX_CHECKED_GROWTH * self._owned_size
        size = self.curve.find_smallest_size(self._owned_size, max_size, gains_enough)
        return self._cost_to_reach(size)

    def gain(self, allocation: Allocation, fine_tuning: FineTuningGain | None = None) -> Estimate:
        """Forecast how much a purchase improves on the score with the labels that are owned.

        Args:
            allocation: The purchase, as the numbers of labels on owned and new items.
            fine_tuning: What fine-tuning is taken to add, or None for what the curve assumes.

        Returns:
            The gain in the goal's metric, where positive is better.
        """
        curve = self.curve.with_fine_tuning(fine_tuning) if fine_tuning else self.curve
        return curve.gain(self._owned_size, self.allocator.effective_items(allocation))

    def expected_score(self, allocation: Allocation) -> Estimate:
        """Forecast the score after a purchase.

        Args:
            allocation: The purchase, as the numbers of labels on owned and new items.

        Returns:
            The score in the goal's metric, with its 95% interval.
        """
        size = self.allocator.effective_items(allocation)
        return self.curve.expected_score(self._owned_size, size)

    @property
    def _affords_a_label(self) -> bool:
        """Whether the money left after any test set pays for one human label, without its item."""
        return self.training_budget >= self.allocator.prices.label

    def _deduct_test_set(self, test_set: TestSet) -> None:
        """Take the price of a test set's items and labels off `training_budget`, in place.

        Nothing happens if the request has no budget.

        Raises:
            InputError: If the test set costs more than the budget.
        """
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

    def _build_allocator(self, items_for_sale: float) -> Allocator:
        """Build the allocator that divides money between new items and more human labels per item.

        It starts from the owned training items. An item may get up to the request's limit of
        labels, and at most 1,000. It may get only one if annotators' disagreement could not be
        measured.

        Args:
            items_for_sale: The number of new items that can be bought, which may be infinite.

        Returns:
            The allocator.
        """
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

    def _describe_pilot(self) -> Advice:
        """Build the part of the advice that does not depend on which training labels are bought.

        Returns:
            Advice with the owned items and labels, today's scores, the prices and any test set. It
            has no order, and the verdict "no signal", which the caller replaces if there is one.
        """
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
            max_labels_per_item=request.max_labels_per_item,
            excluded_labels=data.reading.dropped.get(EXCLUDED, 0),
        )

    def _budget_too_small_message(self) -> str:
        """Write the error message for a training budget that is under the cheapest purchase.

        Returns:
            Sentences with the money to spend, and the price of a label, or of a new item with one
            label if the money would pay for a label alone.
        """
        format_money, prices = self.request.format_money, self.allocator.prices
        after = " after the test set" if self.test_set else ""
        cheapest = prices.cost(1, 1) if self._affords_a_label else prices.label
        return (
            f"The {format_money(self.training_budget)} that there is to spend{after} buys nothing: "
            f"the cheapest thing to buy costs {format_money(cheapest)}. Raise the budget, or check "
            "the prices."
        )

    def _trim_full_allocation(self) -> Allocation:
        """Cut the best use of the whole budget short, where its last labels would gain little.

        The purchase grows in steps, each with one more label on the items that have the fewest. The
        tolerance is the gain that is not worth paying for.

        Returns:
            The first step that has all of the new items, is expected to gain the tolerance, and
            comes within a tenth of the tolerance of the whole purchase's gain. That last test uses
            the gains' upper bounds if the curve has not begun to level off. If no step passes, it
            is the whole purchase.
        """

        def plausible_gain(allocation: Allocation) -> float:
            """Return a purchase's expected gain in score, or the upper end of its 95% interval.

            The upper end is used if the learning curve has not begun to level off.
            """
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
        """Turn a purchase into the order that the buyer sees.

        Args:
            allocation: The purchase, as the numbers of labels on owned and new items.

        Returns:
            The order, with its lines, its cost, the money left, the expected gain and score, and
            the smaller spend that brings nine tenths of that gain.
        """
        cost = self.allocator.cost(allocation)
        final_size = self.allocator.effective_items(allocation)
        gain = self.gain(allocation)

        def brings_most_gain(size: float) -> bool:
            """Say whether a smaller purchase is expected to bring nine tenths of the order's gain.

            Args:
                size: The size after that purchase, in effective items (the number of single-label
                    items that would teach a model as much).

            Returns:
                Whether it brings at least that much.
            """
            partial_gain = self.curve.gain(self._owned_size, size)
            return partial_gain.estimate >= MOST_OF_THE_GAIN * gain.estimate

        size_for_most_gain = self.curve.find_smallest_size(
            self._owned_size, final_size, brings_most_gain
        )
        cost_for_most_gain = self._cost_to_reach(size_for_most_gain) or math.inf
        return Order(
            new_items=allocation.new_items,
            new_labels=allocation.new_labels,
            extra_labels=allocation.extra_labels,
            machine_items=0,
            cost=float(cost),
            left=float(self.training_budget - cost),
            gain=gain,
            expected=self.expected_score(allocation),
            lines=list_order_lines(self.allocator, allocation),
            checked=self.curve.is_checked(final_size),
            cost_for_most_gain=min(cost_for_most_gain, float(cost)),
        )

    def _list_alternatives(self) -> list[Alternative]:
        """Forecast the training budget spent only on new items, with 1, 3 or 5 labels on each.

        Returns:
            For each of those, the items, cost and expected score, and the share of the cost that
            the cheapest equally good purchase would save. One is left out if it is over the limit
            of labels per item, or buys no item.
        """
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
        """Forecast the new money that it takes to reach the request's target score.

        Returns:
            The amounts at which the expected score, the better end of its interval and the worse
            end reach the target. An amount is None if it takes more than is for sale, or a training
            set over 1,000 times the owned one. Without a target the whole answer is None.
        """
        target, sign = self.request.target, self.goal.sign
        if target is None:
            return None

        def size_to_reach(pick_score: Callable[[Estimate], float]) -> float | None:
            """Find the smallest training set whose forecast score meets the target.

            Args:
                pick_score: Takes a forecast, and returns its estimate or one end of its interval.

            Returns:
                The size in effective items (the number of single-label items that would teach a
                model as much), or None if 1,000 times the owned size falls short.
            """

            def meets_target(size: float) -> bool:
                """Say whether the score that is forecast for a training set reaches the target.

                Args:
                    size: The set's size, as the number of single-label items that it is worth.

                Returns:
                    Whether the value that `pick_score` takes from the forecast is at least as good
                    as the target.
                """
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
        """Find the least new money that grows the training set to a given size.

        Args:
            effective_items: The size, as the number of single-label items that would teach a model
                as much, with the owned items counted. It may be None.

        Returns:
            The amount, which is 0 if the owned labels suffice. It is None if the size is None, or
            if all that is for sale falls short.
        """
        if effective_items is None:
            return None
        allocation = self.allocator.cheapest_allocation(effective_items)
        return None if allocation is None else float(self.allocator.cost(allocation))

    def _forecast_smaller_budgets(self) -> list[CurveStep]:
        """Forecast the best use of amounts from nothing up to the cost of the budget's best use.

        Returns:
            Up to 25 steps in order of cost, each with its expected gain and score. They are closer
            together at the start, and amounts whose purchases cost the same give one step.
        """
        full_cost = self.allocator.cost(self.full_allocation)
        # The amounts are closer together at the start, where the curve is steep.
        amounts = [full_cost * Fraction(step, _CURVE_STEPS) ** 2 for step in range(_CURVE_STEPS)]
        allocations = [self.allocator.best_allocation(amount) for amount in amounts]
        allocations.append(self.full_allocation)
        by_cost = {float(self.allocator.cost(allocation)): allocation for allocation in allocations}
        return [
            CurveStep(
                cost,
                self.gain(allocation),
                self.expected_score(allocation),
                self.gain(allocation, NO_FINE_TUNING),
            )
            for cost, allocation in by_cost.items()
        ]


def list_order_lines(allocator: Allocator, allocation: Allocation) -> list[Line]:
    """Group a purchase's human labels into lines, each with equally many labels per item.

    Args:
        allocator: The allocator that made the purchase, with its prices and the owned items.
        allocation: The purchase, as the numbers of labels on owned and new items.

    Returns:
        A line for new items at each number of labels, and then one for owned items at each pair of
        labels owned and added, the fewest first. A line's cost includes its new items.
    """
    prices = allocator.prices
    lines = [
        Line(items, depth, labels_owned=0, cost=float(prices.cost(items, items * depth)))
        for depth, items in sorted(allocation.new.items())
    ]

    # Labels go to the shallowest items first, so the items keep their order by depth.
    depths_before = sorted(allocator.owned.elements())
    depths_after = sorted(allocation.owned.elements())
    changes = Counter(zip(depths_before, depths_after, strict=True))
    for (before, after), items in changes.items():
        if after > before:
            cost = float(prices.cost(0, items * (after - before)))
            lines.append(Line(items, after - before, labels_owned=before, cost=cost))
    return lines
