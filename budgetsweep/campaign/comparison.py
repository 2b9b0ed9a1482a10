"""This module says what a campaign's orders promised, and how to measure that fairly."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.model import campaign_model
from budgetsweep.campaign.spending import Spending
from budgetsweep.data.annotations import Annotations
from budgetsweep.estimates import Estimate
from budgetsweep.hashing import digest
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.phrases import score_name
from budgetsweep.orders.request import OrderRequest
from budgetsweep.readers.deliveries import build_label_table


@dataclass(frozen=True, eq=False)
class Comparison:
    """A comparison sets a model with the labels that orders bought against one without them.

    Attributes:
        data: The labels that count now.
        before: The label counts without those that the orders bought, like `data.tallies`.
        model: The name of the campaign's encoder.
        goal: The latest order's score. A mean over tags is over those of the first order that
            delivered, since more labels make more tags common enough to judge.
        promised: The gain that the orders forecast for the labels that have come. It is None if
            one of them was about another score.
        promised_by_probe: That forecast without what fine-tuning adds, if the orders have it.
        not_comparable: Why the measured gain cannot be held against the forecast, as a sentence, or
            "" if it can.
    """

    data: Annotations
    before: np.ndarray
    model: str
    goal: Goal
    promised: Estimate | None
    promised_by_probe: Estimate | None
    not_comparable: str

    @classmethod
    def of(cls, log: CampaignLog, data: Annotations, request: OrderRequest) -> Self | None:
        """Set up a campaign's comparison. Nothing is trained.

        Args:
            log: The campaign's log.
            data: The labels that count, sorted.
            request: The question that the latest order answered.

        Returns:
            The comparison, or None until some training labels of an order with a forecast have
            come.
        """
        spending = Spending(log)
        costs = map(spending.delivered_training_cost, range(len(log.orders)))
        delivered = [
            (order.advice, cost)
            for order, cost in zip(log.orders, costs, strict=True)
            if interpolate_forecast(order.advice, cost, "gain")
        ]
        if not delivered:
            return None
        latest, orders = log.orders[-1], [advice for advice, _ in delivered]
        goal = request.resolve_goal(data)
        is_one_score = all(score_name(advice) == score_name(latest.advice) for advice in orders)
        if is_one_score:
            goal = _limit_to_tags(goal, data, orders[0].tags)
        return cls(
            data=data,
            before=_tallies_before_orders(log, spending, data),
            model=model.name if (model := campaign_model(log)) else latest.advice.model,
            goal=goal,
            promised=_sum_forecasts(delivered, "gain") if is_one_score else None,
            promised_by_probe=_sum_forecasts(delivered, "gain_by_probe") if is_one_score else None,
            not_comparable=_find_mismatch(orders, latest.advice),
        )

    @cached_property
    def digest(self) -> str:
        """A hash of the labels with and without the purchase, the encoder and the score."""
        score = [self.goal.metric, self.goal.focus, sorted(tag for tag, _ in self.goal.tags)]
        return digest(self.data.digest, self.before.astype(np.int64), self.model, score)


def interpolate_forecast(advice: Advice, cost: float, quantity: str) -> Estimate | None:
    """Read an order's forecast at some amount spent, by linear interpolation along its curve.

    Args:
        advice: The order, whose `curve` has the forecasts for several amounts.
        cost: The money spent on people's training labels. The whole cost of the order's machine
            labels is added to it.
        quantity: "gain" for the improvement in the score, "gain_by_probe" for that without
            fine-tuning, or "expected" for the score itself.

    Returns:
        The value with its interval, which stays level beyond the curve's ends. It is None if `cost`
        is 0, or the order buys no training labels or has no curve of that quantity.
    """
    if not (cost and advice.order and advice.curve and getattr(advice.curve[0], quantity)):
        return None
    machine_cost = advice.order.cost - sum(line.cost for line in advice.order.lines)
    costs = [step.cost for step in advice.curve]
    bounds = zip(*(astuple(getattr(step, quantity)) for step in advice.curve), strict=True)
    return Estimate(*(float(np.interp(cost + machine_cost, costs, values)) for values in bounds))


def _sum_forecasts(delivered: list[tuple[Advice, float]], quantity: str) -> Estimate | None:
    """Add up what several orders forecast for their labels that have come.

    Args:
        delivered: Each order, with the cost of its delivered training labels.
        quantity: "gain" or "gain_by_probe".

    Returns:
        The sum of the estimates and of their bounds, or None if an order lacks that forecast.
    """
    forecasts = [interpolate_forecast(advice, cost, quantity) for advice, cost in delivered]
    bounds = [astuple(forecast) for forecast in forecasts if forecast]
    if len(bounds) < len(forecasts):
        return None
    return Estimate(*map(float, np.sum(bounds, axis=0)))


def _find_mismatch(orders: list[Advice], latest: Advice) -> str:
    """Say why some orders' forecasts are not of the gain that a receipt measures.

    Args:
        orders: The orders whose labels have come, oldest first.
        latest: The campaign's latest order, whose encoder and score the receipt measures.

    Returns:
        A sentence on the first order that was for another score, encoder or set of tags, or that
        counted on a machine's labels. It is "" if there is none.
    """
    for advice in orders:
        if score_name(advice) != score_name(latest):
            return f"An earlier order's forecast was of another score, {score_name(advice)}."
        if advice.model != latest.model:
            return f"An earlier order's forecast was for another encoder, {advice.model}."
        if set(advice.tags) != set(orders[0].tags):
            return "The orders' forecasts were means over different tags."
        if advice.order and advice.order.machine_items:
            return "The forecast includes a machine's labels, and only people's are measured."
    return ""


def _limit_to_tags(goal: Goal, data: Annotations, names: list[str]) -> Goal:
    """Narrow a goal over tags to some of them.

    Args:
        goal: The metric, with any tags that it is a mean over.
        data: The dataset, for the tags' names.
        names: The tags to keep.

    Returns:
        A copy with those tags, whose weights add up to 1 again, or `goal` if it has none of them.
    """
    tags = [(tag, weight) for tag, weight in goal.tags if data.outcomes[tag] in names]
    if not tags:
        return goal
    total = sum(weight for _, weight in tags)
    return replace(goal, tags=tuple((tag, weight / total) for tag, weight in tags))


def _tallies_before_orders(log: CampaignLog, spending: Spending, data: Annotations) -> np.ndarray:
    """Work out the label counts that the items had before any order bought labels for them.

    Args:
        log: The campaign's log, for the pilot's labels, which count as owned from the start.
        spending: Which labels each order paid for.
        data: The labelled items as they are now.

    Returns:
        A new array like `data.tallies`: items × classes, or a no and a yes column for each tag.
        Items that an order bought as new have zeros. Pilot items that it bought more labels for
        have the pilot's counts, for classes no higher than today's. The rest are as they are now.
    """
    paying = zip(log.orders, spending.charges, strict=True)
    charges = [item for order, items in paying if not order.advice.pilot for item in items]
    bought, new = {item.id for item in charges}, {item.id for item in charges if item.is_new}
    pilot = log.current_pilot
    if log.pilot_rounds:
        labels = list(log.replay.pilot_labels(log.pilot_rounds))
        pilot = log.items.with_human_labels(build_label_table(labels, log.items))
    row_in_pilot = {name: row for row, name in enumerate(pilot.ids)}
    tallies = data.tallies.copy()
    for row, name in enumerate(data.ids):
        if name in new:
            tallies[row] = 0
        elif name in bought and name in row_in_pilot:
            owned = pilot.tallies[row_in_pilot[name]]
            tallies[row] = owned if data.tags else np.minimum(tallies[row], owned)
    return tallies
