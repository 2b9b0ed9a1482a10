"""This module writes the notes on an order for training labels: its limits, and how to use it."""

from collections.abc import Iterator

import numpy as np

from budgetsweep.budgets.worth import item_worth
from budgetsweep.orders.answer import Order
from budgetsweep.orders.deciding import Decision
from budgetsweep.orders.phrases import WARNING_PREFIX
from budgetsweep.scoring.wording import format_count, join_with_and

_MAX_CHECKED_DEPTH = 5
"""The most labels per item in the replayed purchases that forecasts were checked against."""
_MAX_WEIGHTS_SHOWN = 4
_MONEY_ROUNDING_ERROR = 1e-9


def order_notes(decision: Decision, order: Order) -> Iterator[str]:
    """Write the notes that go with an order for training labels.

    Args:
        decision: The decision on what a request should buy, with its advice and its learning curve.
        order: The training labels that it says to buy.

    Yields:
        Those notes that apply, in this order: that too few items have two labels, where the money
        goes, that the curve has not begun to level off, that the order is larger than forecasts
        were checked for, and that items get more labels than may be wise.
    """
    if not decision.advice.noise_share:
        yield _unknown_noise_note(decision, order)
    yield from _money_notes(decision, order)
    if not decision.curve.has_bent:
        yield (
            "The learning curve has not begun to level off, so the gain may be larger than "
            "forecast."
        )
    if not order.checked:
        yield (
            "Forecasts have not been tested on orders this much larger than the pilot. For a more "
            "reliable one, buy a part of the order and ask again."
        )
    yield from _depth_notes(decision, order)


def _unknown_noise_note(decision: Decision, order: Order) -> str:
    """Write the note that too few items have two labels to tell how much a second one teaches.

    Args:
        decision: The decision, which has the prices and the number of items to label again.
        order: The training labels that it says to buy.

    Returns:
        If the order has no new items, a note to put its labels on random items and ask again.
        Otherwise one with how many items to have labelled again, and what that costs on top.
    """
    opening = "Too few items have two labels to tell what a second one is worth"
    if not order.new_items:
        return (
            f"{opening}. Put this order's labels on random items, by other people, and ask again."
        )
    request, items = decision.request, decision.items_to_repeat
    cost = request.format_money(request.prices.cost(0, items))
    return (
        f"{opening}, so this order is about items alone. To learn it, have {items:,} random items "
        f"labelled again by other people ({cost} more), and ask again."
    )


def _money_notes(decision: Decision, order: Order) -> Iterator[str]:
    """Yield up to three notes on where an order's money goes.

    Args:
        decision: The decision on what a request should buy, with its advice and its learning curve.
        order: The training labels that it says to buy.

    Yields:
        Why money is left, if that would pay for another item with its labels. The amount that
        brings nine tenths of the gain, if it is under 95% of the cost. The amount at which new
        items run out and what the rest adds, if the order goes on to buy further labels.
    """
    request, allocator = decision.request, decision.allocator
    if order.left >= request.item_cost + request.label_cost * allocator.best_depth:
        if allocator.cost(decision.full_allocation) > order.cost + _MONEY_ROUNDING_ERROR:
            reason = f"further labels on them would gain under {request.negligible_gain / 10:g}"
        elif decision.advice.noise_share:
            reason = "they get all the labels that they may have or can use"
        else:
            reason = "the worth of further labels is unknown"
        yield f"Money is left because the items run out, and {reason}."

    if order.cost_for_most_gain < 0.95 * order.cost:
        amount = request.format_rough_money(order.cost_for_most_gain)
        yield (
            f"Nine tenths of the gain comes with the first {amount} or so. To spend only that "
            "much, ask again with it as the budget."
        )

    # The first step has all of the new items, and later ones only add labels.
    first_step = next(allocator.allocation_steps(decision.training_budget))
    first_cost = allocator.cost(first_step)
    further_cost = order.cost - float(first_cost)
    if first_step.new_items and further_cost > _MONEY_ROUNDING_ERROR:
        further_gain = order.gain.estimate - decision.gain(first_step).estimate
        yield (
            f"The items run out at {request.format_money(first_cost)}. The other "
            f"{request.format_money(further_cost)} buys further labels, on random items, and is "
            f"expected to add {further_gain:.3f}."
        )


def training_weight_notes(decision: Decision) -> Iterator[str]:
    """Tell a buyer who trains their own model how to weight items by their number of labels.

    Args:
        decision: A decision whose advice has an order.

    Yields:
        A note with the weights for the four smallest numbers of labels, if items differ in that and
        annotators' disagreement is measured.
    """
    noise_share = decision.advice.noise_share
    depths = sorted(decision.allocation.owned + decision.allocation.new)[:_MAX_WEIGHTS_SHOWN]
    if noise_share and len(depths) > 1:
        weights = item_worth(np.array(depths), noise_share.estimate)
        phrases = [
            f"{weight:.1f} for {format_count(depth, 'label')}"
            for depth, weight in zip(depths, weights, strict=True)
        ]
        yield (
            "If you train without `export`, use each item's label shares as soft targets, with a "
            f"weight of {join_with_and(phrases)}."
        )


def _depth_notes(decision: Decision, order: Order) -> Iterator[str]:
    """Yield up to two notes on the numbers of labels that an order's items end up with.

    Args:
        decision: The decision on what a request should buy, with its advice and its learning curve.
        order: The training labels that it says to buy.

    Yields:
        A warning if an item gets over 10 labels and over twice the pilot's median. A note if one
        gets more labels than the pilot has annotators, where all of them are named.
    """
    data = decision.evidence.data
    pilot_depth = np.median(data.counts.sum(axis=1))
    if order.max_depth > 2 * max(_MAX_CHECKED_DEPTH, pilot_depth):
        yield (
            f"{WARNING_PREFIX}items get up to {order.max_depth} labels, and orders have been "
            f"checked against replayed purchases of at most {_MAX_CHECKED_DEPTH}. Find more items "
            "if you can, or set the most labels per item."
        )

    if data.names_all_annotators:
        annotators = len(np.unique(data.labels.by_people.annotator))
        if order.max_depth > annotators:
            yield (
                f"Some items get {order.max_depth} labels, and the pilot has "
                f"{format_count(annotators, 'annotator')}. If that is all that you have, set the "
                "most labels per item."
            )
