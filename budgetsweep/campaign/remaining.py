"""This module works out what a round may spend: its prices, and what is left of an order."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from budgetsweep.budgets.prices import Prices, exact_amount
from budgetsweep.budgets.round_selection import MAX_ROUND_DEPTH
from budgetsweep.campaign.entries import OrderedItem
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.spending import Spending, total_price
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.exclusion import EXCLUDED
from budgetsweep.errors import InputError
from budgetsweep.orders.answer import Advice, Line
from budgetsweep.orders.machine_sentences import describe_machine_steps
from budgetsweep.orders.request import OrderRequest, require_class_number


@dataclass(frozen=True)
class RemainingOrder:
    """The part of a campaign's latest order that no round has placed yet.

    Attributes:
        request: The order's prices and limits, with those given for this round in their place.
        prices: The prices of training labels. Items are free if the order buys machine labels,
            since they are paid for with those.
        money: What is left for training labels. It is infinite without an order.
        new_items: The number of new items that the order has yet to buy for training.
        lines: What is left of each of its lines, or None if a round or a price has departed from
            them.
        served_ids: The items that it has bought training labels for.
        test_items: The number of test items that it has yet to buy.
        labels_per_test_item: The labels that each of those gets.
        ordered_labels_per_item: The most labels that the order brings any item to.
        noise_share: The share of a label's variance that is noise, or None if no order gives it.
        named_ids: The only new items that may be bought for training, or none if any may.
        notes: Sentences for the user, to which the round adds.
    """

    request: OrderRequest
    prices: Prices[Fraction]
    money: float = math.inf
    new_items: int = 0
    lines: list[Line] | None = None
    served_ids: frozenset[str] = frozenset()
    test_items: int = 0
    labels_per_test_item: int = 1
    ordered_labels_per_item: int = 0
    noise_share: float | None = None
    named_ids: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)

    @property
    def max_labels_per_item(self) -> int:
        """The most labels that an item may reach.

        It is the user's limit. Without one it is 20, or the most that the order brings an item to
        if that is more.
        """
        default = max(MAX_ROUND_DEPTH, self.ordered_labels_per_item)
        return self.request.max_labels_per_item or default


def remaining_order(log: CampaignLog, data: Annotations, options: dict[str, Any]) -> RemainingOrder:
    """Work out what is left to buy of a campaign's latest order.

    Args:
        log: The campaign's log. It is not changed.
        data: The campaign's labelled items, from `CampaignLog.labelled`.
        options: Prices, currency, focus class and limit per item, by name. Those that are not None
            replace the order's.

    Returns:
        The money, the batches of training labels (lines) and the test items that no round has
        placed yet. Without an order, the money is unlimited.

    Raises:
        InputError: If the order buys no labels from people, or the focus is no class of the data.
    """
    overrides = {name: value for name, value in options.items() if value is not None}
    if "focus" in overrides:
        require_class_number(data, overrides["focus"])  # This refuses an unknown class.
    order = log.latest_order
    if not order:
        request = OrderRequest.from_options(**overrides)
        return RemainingOrder(request, request.prices)
    advice = order.advice
    _require_human_labels(advice)
    order_options = order.options.model_dump(include=set(options))
    order_options["focus"] = log.current_class_name(advice.focus.name) if advice.focus else None
    request = OrderRequest.from_options(**order_options | overrides)
    remaining = RemainingOrder(request, request.prices, money=0.0)
    if advice.excluded_labels and not data.reading.dropped.get(EXCLUDED):
        remaining.notes.append(
            f"The order left out {advice.excluded_labels:,} labels with --exclude, and this round "
            "counts them. To leave them out, run `receive CAMPAIGN --exclude NAME`."
        )
    spending = Spending(log)
    charges = spending.charges[-1]
    remaining = _with_test_set(remaining, advice, charges, data)
    keeps_terms = all(
        overrides[name] == order_options[name] for name in overrides.keys() - {"currency", "focus"}
    )
    remaining = _with_training_labels(remaining, advice, charges, keeps_terms)
    # A language model may have used money that the order meant for people.
    set_aside = advice.test_set.cost if advice.test_set and remaining.test_items else 0.0
    if set_aside > spending.left + 1e-9 and log.machine_answers:
        raise InputError(
            "Too little money is left for the order's test set. Give new money with `budgetsweep "
            "advise CAMPAIGN --budget TOTAL`."
        )
    money = min(remaining.money, max(round(spending.left - set_aside, 9), 0.0))
    # Items that cost something were paid for with their machine labels, and no others were.
    named_ids = order.items if advice.pilot or advice.item_cost else ()
    return replace(remaining, money=money, named_ids=named_ids)


def require_known_price(log: CampaignLog, label_cost: float | None) -> None:
    """Ask for the price of a label where the default of 1 would contradict the earlier rounds.

    A migrated campaign may have rounds and no order. A round's prices do not tell a label's cost
    from an item's, so they are not carried forward.

    Args:
        log: The campaign's log.
        label_cost: The price that the command was given, or None.

    Raises:
        InputError: If there is no price and no order, and the last round did not cost 1 a label.
    """
    if label_cost is not None or log.orders or not log.active_rounds:
        return
    last = log.active_rounds[-1]
    price, labels = total_price(last.items), sum(item.labels for item in last.items)
    if price != labels:
        raise InputError(
            f"This campaign has no order to take prices from, and round {last.number} paid "
            f"{float(price):,g} for {labels:,} labels. Give --label-cost, and --item-cost if new "
            "items cost anything."
        )


def _require_human_labels(advice: Advice) -> None:
    """Check that an answer of `advise` buys labels from people, for training or for testing.

    Raises:
        InputError: If it buys nothing, or only a machine's labels.
    """
    purchase = advice.order
    if advice.lines:
        return
    if advice.test_set and advice.test_set.items:
        return
    if purchase:
        raise InputError(f"That order buys no labels from people. {describe_machine_steps(advice)}")
    raise InputError(f"That order buys no labels from people: {advice.sentence}")


def _new_test_items(charges: list[OrderedItem]) -> list[OrderedItem]:
    """Return those of the ordered items that were bought for testing and had no label before.

    Args:
        charges: The items, with their labels and prices, that an order has paid for.
    """
    return [item for item in charges if item.reason == "test" and item.is_new]


def _with_test_set(
    remaining: RemainingOrder, advice: Advice, charges: list[OrderedItem], data: Annotations
) -> RemainingOrder:
    """Fill in the order's test set, which is all still to buy unless a round has bought it.

    Args:
        remaining: What is left of the order so far. If test items are still to buy after a model
            has picked items from the pool, a warning is appended to its `notes`.
        advice: The order.
        charges: The items that rounds have ordered at its expense.
        data: The campaign's labelled items.

    Returns:
        A copy with `labels_per_test_item`, and with `test_items` unless `charges` has any new test
        item. It is `remaining` itself if the order has no test set.
    """
    if not advice.test_set:
        return remaining
    remaining = replace(remaining, labels_per_test_item=advice.test_set.labels_per_item)
    if _new_test_items(charges):
        return remaining
    if chosen_items := int(data.is_chosen.sum()):
        remaining.notes.append(
            f"The test items are drawn after {chosen_items:,} hard ones have left the pool, so "
            "they are a little easier than a random sample."
        )
    return replace(remaining, test_items=advice.test_set.items)


def _with_training_labels(
    remaining: RemainingOrder, advice: Advice, charges: list[OrderedItem], keeps_terms: bool
) -> RemainingOrder:
    """Fill in the money, the new items and the lines that the order has left for training.

    A line is a batch of items that get equally many labels. The lines become None if the terms have
    changed, or a round has bought training labels outside them.

    Args:
        remaining: The order's prices and test set. If the order buys machine labels, a sentence on
            them is appended to its `notes`.
        advice: The order.
        charges: The items that rounds have ordered at its expense.
        keeps_terms: Whether this round has the order's prices and its limit on labels per item.

    Returns:
        The completed copy, or `remaining` itself if the order buys only a test set.
    """
    purchase = advice.order
    if not (purchase or advice.pilot):
        return remaining
    money = sum((exact_amount(line.cost) for line in advice.lines), Fraction())
    if advice.test_set:
        # The test set is paid from the money that was set aside for it, as far as that goes.
        money += min(total_price(_new_test_items(charges)), exact_amount(advice.test_set.cost))
    money -= total_price(charges)

    training = [item for item in charges if item.reason != "test"]
    new_items = sum(line.items for line in advice.lines if not line.labels_owned)
    new_items -= sum(item.is_new for item in training)
    prices = remaining.prices
    if purchase and purchase.machine_items:
        prices = replace(prices, item=Fraction(0))
        remaining.notes.append(
            f"The order's {purchase.machine_items:,} machine labels are not listed."
        )
    items_by_line = Counter(item.line for item in training)
    lines = None
    if keeps_terms and None not in items_by_line:
        lines = [
            replace(line, items=line.items - items_by_line[number])
            for number, line in enumerate(advice.lines)
        ]
    return replace(
        remaining,
        prices=prices,
        money=max(float(money), 0.0),
        new_items=new_items,
        lines=lines,
        served_ids=frozenset(item.id for item in training),
        ordered_labels_per_item=purchase.max_depth if purchase else 0,
        noise_share=advice.noise_share.estimate if advice.noise_share else 0.0,
    )
