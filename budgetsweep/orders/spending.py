"""A total spent from scratch: the order's curve, with nothing owned."""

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

_DEEPEST = 100


def spend_from_scratch(curve: Curve, request: OrderRequest, metric: str) -> Spend:
    total, noise, share = request.budget or 0, curve.noise_share, curve.noise_share_used
    allocator = Allocator(request.prices, Counter(), share, request.available_items or math.inf)
    depths = range(1, min(request.max_labels_per_item or _DEEPEST, _DEEPEST) + 1 if noise else 2)
    items = {
        k: n
        for k in depths
        if (n := allocator.allocation_at_depth(k, exact_amount(total)).new_items)
    }
    about, opening = (total, metric, request.currency), f"With {request.format_money(total)}"
    if not items:
        return Spend(*about, f"{request.format_money(total)} buys no item.")
    if not curve.has_signal:
        return Spend(*about, f"{opening}, buy nothing yet: no model beats the classes' shares.")

    def size(k: int, share: float = share) -> float:
        return items[k] * float(item_worth(k, share))

    def shortfall(k: int, share: float = share) -> float:
        return curve.gain(size(k, share), max(size(other, share) for other in items)).estimate

    def option(k: int) -> Option:
        cost, score = (
            request.prices.cost(items[k], k * items[k]),
            curve.expected_score(size(k), size(k)),
        )
        beyond = not curve.smallest_size <= size(k) <= curve.measured_size
        return Option(k, items[k], k * items[k], float(cost), **vars(score), extrapolated=beyond)

    # Once the items run out, further labels are bought only while they gain.
    every = (k for k in items if items[k] == request.available_items)
    k = next(
        (k for k in every if shortfall(k) <= request.negligible_gain / 10), max(items, key=size)
    )
    best = option(k)
    decisive = (
        noise and max(shortfall(k, noise.low), shortfall(k, noise.high)) <= request.negligible_gain
    )
    sentence = (
        f"{opening}, the best {'choice' if decisive else 'guess'} is {format_count(k, 'label')} "
        "per "
        f"item on {format_count(best.items, 'item')}, for {request.format_money(best.cost)}: "
        "expect "
        f"{describe_score(metric, best.expected)}"
        f"{'' if curve.is_checked(size(k)) else ', further from the pilot than has been checked'}."
    )
    options = [option(depth) for depth in sorted({k, *FIXED_DEPTHS} & items.keys())]
    return Spend(*about, sentence, options, best, bool(decisive))
