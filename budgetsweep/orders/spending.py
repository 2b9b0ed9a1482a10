"""This module reads off a learning curve how someone who owns no labels should spend a total."""

import math
from collections import Counter

from budgetsweep.budgets.allocation import Allocator
from budgetsweep.budgets.prices import exact_amount
from budgetsweep.budgets.worth import item_worth
from budgetsweep.orders.answer import Option, Spend
from budgetsweep.orders.curve import Curve
from budgetsweep.orders.deciding import FIXED_DEPTHS
from budgetsweep.orders.request import OrderRequest
from budgetsweep.scoring.wording import describe_score, format_count

_MAX_DEPTH = 100


def spend_from_scratch(curve: Curve, request: OrderRequest, metric: str) -> Spend:
    """Choose the number of labels per item that makes the best of a budget, with nothing owned.

    It is the number, up to 100, whose affordable items would teach a model the most, or a smaller
    one that buys all available items and does nearly as well. Only single labels are considered if
    annotators' disagreement could not be measured.

    Args:
        curve: The learning curve for the metric.
        request: The budget, the prices and any limits on items and labels.
        metric: The key of the metric that the answer names.

    Returns:
        The best option, beside those with 1, 3 and 5 labels per item that can be bought. It has
        only a sentence if the budget buys no item, or if no model clearly beats the classes'
        shares.
    """
    total = request.budget or 0
    total_text = request.format_money(total)
    items_by_depth = _affordable_items_by_depth(curve, request)
    if not items_by_depth:
        return Spend(total, metric, request.currency, f"{total_text} buys no item.")
    if not curve.has_signal:
        sentence = f"With {total_text}, buy nothing yet: no model beats the class frequencies."
        return Spend(total, metric, request.currency, sentence)

    sizes = _effective_items_by_depth(items_by_depth, curve.noise_share_used)
    best_depth = _choose_depth(curve, request, items_by_depth, sizes)
    options = {
        depth: _forecast_option(curve, request, depth, items_by_depth[depth], sizes[depth])
        for depth in sorted({best_depth, *FIXED_DEPTHS} & items_by_depth.keys())
    }
    best = options[best_depth]

    is_decisive = False
    if curve.noise_share:
        worst_shortfall = max(
            _shortfall(curve, _effective_items_by_depth(items_by_depth, noise_share), best_depth)
            for noise_share in (curve.noise_share.low, curve.noise_share.high)
        )
        is_decisive = bool(worst_shortfall <= request.negligible_gain)

    sentence = (
        f"With {total_text}, the best {'choice' if is_decisive else 'guess'} is "
        f"{format_count(best_depth, 'label')} per item on {format_count(best.items, 'item')}, for "
        f"{request.format_money(best.cost)}: expect {describe_score(metric, best.expected)}"
    )
    if not curve.is_checked(sizes[best_depth]):
        sentence += ", further from the pilot than has been checked"
    return Spend(
        total=total,
        metric=metric,
        currency=request.currency,
        sentence=f"{sentence}.",
        options=list(options.values()),
        recommended=best,
        decisive=is_decisive,
    )


def _affordable_items_by_depth(curve: Curve, request: OrderRequest) -> dict[int, int]:
    """Count the items that the budget buys from scratch, at each number of labels per item.

    Only single labels are considered if the noise share is unknown.

    Args:
        curve: The learning curve. If it could not measure annotators' disagreement, only single
            labels are considered.
        request: The budget, the prices and any limits on items and labels.

    Returns:
        The number of items by labels per item, from 1 up to the request's limit and at most 100.
        Numbers at which no item is bought are left out.
    """
    items_for_sale = request.available_items or math.inf
    allocator = Allocator(request.prices, Counter(), curve.noise_share_used, items_for_sale)
    max_depth = 1
    if curve.noise_share:
        max_depth = min(request.max_labels_per_item or _MAX_DEPTH, _MAX_DEPTH)
    money = exact_amount(request.budget or 0)
    items_by_depth = {}
    for depth in range(1, max_depth + 1):
        if items := allocator.allocation_at_depth(depth, money).new_items:
            items_by_depth[depth] = items
    return items_by_depth


def _effective_items_by_depth(
    items_by_depth: dict[int, int], noise_share: float
) -> dict[int, float]:
    """Convert purchases to the numbers of single-label items that would teach a model as much.

    Args:
        items_by_depth: Each purchase's number of items, by its labels per item k.
        noise_share: The part ρ of the model's error that is annotators' disagreement.

    Returns:
        For each k, its items times 1 / (1 − ρ + ρ/k).
    """
    return {
        depth: items * float(item_worth(depth, noise_share))
        for depth, items in items_by_depth.items()
    }


def _shortfall(curve: Curve, sizes: dict[int, float], depth: int) -> float:
    """Forecast how much worse one number of labels per item scores than the best one.

    Args:
        curve: The learning curve, which forecasts the score from the size of the training set.
        sizes: By labels per item, what the budget buys in effective items (the number of
            single-label items that would teach a model as much).
        depth: The labels per item to judge, which is a key of `sizes`.

    Returns:
        The expected gain from its size to the largest, in the curve's metric. It is never negative.
    """
    return curve.gain(sizes[depth], max(sizes.values())).estimate


def _choose_depth(
    curve: Curve, request: OrderRequest, items_by_depth: dict[int, int], sizes: dict[int, float]
) -> int:
    """Choose the number of labels per item on which to spend a budget from scratch.

    Once all available items are bought, further labels must gain a tenth of the tolerance.

    Args:
        curve: The learning curve, which forecasts the score from the size of the training set.
        request: The request, with the available items and the tolerance: the gain that is not worth
            paying for.
        items_by_depth: The items that the budget buys, by rising labels per item.
        sizes: By the same keys, the number of single-label items that would teach a model as much.

    Returns:
        The fewest labels per item that buy every available item and score within a tenth of the
        tolerance of the best. If there are none, it is the key of the largest size.
    """
    for depth, items in items_by_depth.items():
        buys_every_item = items == request.available_items
        if buys_every_item and _shortfall(curve, sizes, depth) <= request.negligible_gain / 10:
            return depth
    return max(sizes, key=lambda depth: sizes[depth])


def _forecast_option(
    curve: Curve, request: OrderRequest, depth: int, items: int, size: float
) -> Option:
    """Price one purchase from scratch, and forecast its score.

    Args:
        curve: The learning curve, which forecasts the score from the size of the training set.
        request: The request, which has the prices.
        depth: The labels on each item.
        items: The number of items.
        size: The number of single-label items that would teach a model as much.

    Returns:
        The purchase with its cost, its score and 95% interval, and whether `size` is outside the
        range that was trained on.
    """
    score = curve.expected_score(size, size)
    return Option(
        k=depth,
        items=items,
        labels=depth * items,
        cost=float(request.prices.cost(items, depth * items)),
        estimate=score.estimate,
        low=score.low,
        high=score.high,
        extrapolated=not curve.smallest_size <= size <= curve.measured_size,
    )
