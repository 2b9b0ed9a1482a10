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

    Args:
        curve: The learning curve for the metric.
        request: The budget, the prices and any limits on items and labels.
        metric: The key of the metric that the answer names.

    Returns:
        The best option and some to compare it with, or only a sentence that says why there is none.
    """
    total = request.budget or 0
    total_text = request.format_money(total)
    items_by_depth = _affordable_items_by_depth(curve, request)
    if not items_by_depth:
        return Spend(total, metric, request.currency, f"{total_text} buys no item.")
    if not curve.has_signal:
        sentence = f"With {total_text}, buy nothing yet: no model beats the classes' shares."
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
    """Count the items that the budget buys at each number of labels per item, where it buys any.

    Only single labels are considered if the noise share is unknown.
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
    """Convert the items at each number of labels per item to effective items."""
    return {
        depth: items * float(item_worth(depth, noise_share))
        for depth, items in items_by_depth.items()
    }


def _shortfall(curve: Curve, sizes: dict[int, float], depth: int) -> float:
    """Forecast how much worse one number of labels per item scores than the best in `sizes`."""
    return curve.gain(sizes[depth], max(sizes.values())).estimate


def _choose_depth(
    curve: Curve, request: OrderRequest, items_by_depth: dict[int, int], sizes: dict[int, float]
) -> int:
    """Return the labels per item that give the most effective items, or fewer that do as well.

    Once all available items are bought, further labels must gain a tenth of the tolerance.
    """
    for depth, items in items_by_depth.items():
        buys_every_item = items == request.available_items
        if buys_every_item and _shortfall(curve, sizes, depth) <= request.negligible_gain / 10:
            return depth
    return max(sizes, key=lambda depth: sizes[depth])


def _forecast_option(
    curve: Curve, request: OrderRequest, depth: int, items: int, size: float
) -> Option:
    """Price `items` with `depth` labels each, and forecast the score at their effective `size`."""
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
