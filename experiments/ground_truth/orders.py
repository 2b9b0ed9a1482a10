"""Ask for an order about each pilot at many prices and budgets. `order_tables` scores the answers.

Each question is asked twice: with the defaults, and with a tolerance of 0, which makes the order
spend the whole budget as its rivals do.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

from budgetsweep.orders.request import OrderRequest
from experiments.ground_truth.market import PILOT_DEPTH, Market
from experiments.ground_truth.probe_grid import DEPTHS, advisor

ITEM_COSTS = (0, 2, 10)
MULTIPLES = ("0.5", "1", "3", "10", "all")
"""Budgets, as multiples of the pilot's cost. `all` pays for every item at 5 labels."""
SUPPLIES = ("plenty", "few")


def questions(market: Market) -> Iterator[tuple[dict, dict]]:
    """Each scenario, and its keywords for `advise`. With few items, twice the pilot's are left."""
    pilot = market.source.pilot_items
    deepest = max(depth for depth in DEPTHS if depth <= market.source.deepest)
    for item_cost, supply, multiple in product(ITEM_COSTS, SUPPLIES, MULTIPLES):
        new = 2 * pilot if supply == "few" else len(market.for_sale) - pilot
        if multiple == "all":
            budget = new * (item_cost + min(deepest, 5))
        else:
            budget = float(multiple) * pilot * (item_cost + PILOT_DEPTH)
        scenario = {"item_cost": item_cost, "budget": budget}
        limits = {"available_items": pilot + new, "max_labels_per_item": deepest}
        yield (
            scenario | {"supply": supply, "multiple": multiple, "for_sale": new},
            scenario | limits,
        )


def rows(market: Market) -> Iterator[dict[str, Any]]:
    """Yield what each order buys, for the model that `export` trains."""
    goal = {"metric": market.source.metric, "focus": market.source.focus}
    for (scenario, options), spends_all in product(questions(market), (True, False)):
        tolerance = {"tolerance": 0} if spends_all else {}
        request = OrderRequest.from_options(**goal, **options, **tolerance)
        bought = advisor(market).decide(request).allocation
        amounts = {
            name: getattr(bought, name) for name in ("new_items", "new_labels", "extra_labels")
        }
        yield {"seed": market.seed, "spends_all": spends_all} | scenario | amounts
