"""What a round may spend: its prices, and what is left of an order."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from budgetsweep.budgets.prices import Prices, exact_amount
from budgetsweep.budgets.round_selection import MAX_ROUND_DEPTH
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.spending import Spending
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.exclusion import EXCLUDED
from budgetsweep.errors import InputError
from budgetsweep.orders.answer import Line
from budgetsweep.orders.machine_sentences import describe_machine_steps
from budgetsweep.orders.request import OrderRequest, require_class_number


@dataclass(frozen=True)
class RemainingOrder:
    request: OrderRequest
    prices: Prices[Fraction]
    """For training labels. An item that came with a machine label is paid for."""
    money: float = math.inf
    """Left for training labels."""
    new_items: int = 0
    """Those that the order has yet to buy for training."""
    lines: list[Line] | None = None
    """What is left of each, unless a round or a price has departed from them."""
    served_ids: frozenset[str] = frozenset()
    """The items that it has bought labels for."""
    test_items: int = 0
    labels_per_test_item: int = 1
    ordered_labels_per_item: int = 0
    noise_share: float | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def max_labels_per_item(self) -> int:
        return self.request.max_labels_per_item or max(
            MAX_ROUND_DEPTH, self.ordered_labels_per_item
        )


def remaining_order(log: CampaignLog, data: Annotations, options: dict[str, Any]) -> RemainingOrder:
    """Work out what is left to buy of a campaign's latest order.

    Args:
        log: The campaign's log.
        data: The labels that count.
        options: Prices and limits. Those that are not None replace the order's.

    Returns:
        The money, lines and test items that remain. Without an order, the money is unlimited.

    Raises:
        InputError: If the order buys no labels from people.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if "focus" in given:
        require_class_number(data, given["focus"])  # refuses an unknown class
    if not (order := log.latest_order):
        return RemainingOrder(request := OrderRequest.from_options(**given), request.prices)
    advice = order.advice
    bought, tests = advice.order, advice.test_set
    if not (bought and bought.new_labels + bought.extra_labels) and not (tests and tests.items):
        if bought:
            raise InputError(
                f"That order buys only machine labels. {describe_machine_steps(advice)}"
            )
        raise InputError(f"That order buys no labels from people: {advice.sentence}")
    asked = order.options.model_dump(include=set(options))
    asked["focus"] = advice.focus and advice.focus.name
    request, charged = OrderRequest.from_options(**asked | given), Spending(log).charges[-1]
    remaining = RemainingOrder(request, request.prices, 0.0)
    if advice.excluded_labels and not data.reading.dropped.get(EXCLUDED):
        remaining.notes.append(
            f"The order left out {advice.excluded_labels:,} labels with --exclude, and this round "
            "counts them. If that was not meant, delete the list, and add --exclude and --redo."
        )
    for_tests = [e for e in charged if e.reason == "test" and not e.labels_before and tests]
    if tests:
        remaining = replace(remaining, labels_per_test_item=tests.labels_per_item)
    if tests and not for_tests:
        remaining = replace(remaining, test_items=tests.items)
        if chosen := int(data.is_chosen.sum()):
            remaining.notes.append(
                f"The test items are drawn after {chosen:,} hard ones have left the pool, so they "
                "are a little easier than a random sample."
            )
    if not bought:
        return remaining
    money = sum((exact_amount(line.cost) for line in bought.lines), Fraction())
    set_aside = sum((exact_amount(entry.price) for entry in for_tests), Fraction())
    money += min(set_aside, exact_amount(tests.cost) if tests else set_aside)
    money -= sum(exact_amount(entry.price) for entry in charged)
    placed = [entry for entry in charged if entry.reason != "test"]
    new_items = sum(line.items for line in bought.lines if not line.labels_owned)
    new_items -= sum(not entry.labels_before for entry in placed)
    if bought.machine_items:
        remaining = replace(remaining, prices=replace(remaining.prices, item=Fraction(0)))
        remaining.notes.append(
            f"The order's {bought.machine_items:,} machine labels are not listed."
        )
    done = Counter(entry.line for entry in placed)
    is_kept = None not in done and all(
        given[k] == asked[k] for k in given.keys() - {"currency", "focus"}
    )
    lines = [replace(line, items=line.items - done[n]) for n, line in enumerate(bought.lines)]
    return replace(
        remaining,
        money=max(float(money), 0.0),
        new_items=new_items,
        lines=lines if is_kept else None,
        served_ids=frozenset(entry.id for entry in placed),
        ordered_labels_per_item=bought.max_depth,
        noise_share=advice.noise_share.estimate if advice.noise_share else 0.0,
    )
