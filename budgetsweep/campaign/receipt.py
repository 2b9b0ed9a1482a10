"""The receipt says where a campaign's money went, and whether it did what was promised."""

from collections.abc import Iterator
from dataclasses import astuple, replace

import numpy as np

from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.opening import campaign_probe
from budgetsweep.campaign.spending import Spending
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.pools import trainable_in_pool
from budgetsweep.estimates import Estimate
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.sample_weights import weighted_fit
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.cross_validation import FitsOfFold, cross_validate, measure_learning_curve
from budgetsweep.orders.fine_tuning import FINE_TUNING
from budgetsweep.orders.receipt import Receipt, explain_receipt
from budgetsweep.orders.request import OrderRequest
from budgetsweep.scoring.metrics import label_shares

_ANY_BUDGET = 1e15


def order_request(log: CampaignLog) -> OrderRequest:
    """Rebuild the question that the latest order answered.

    Args:
        log: A campaign's log.

    Returns:
        That order's options and budget, or the defaults if the campaign has no order.
    """
    if not (order := log.latest_order):
        return OrderRequest.from_options(budget=_ANY_BUDGET)
    return order.options.model_copy(update={"budget": order.advice.budget or _ANY_BUDGET})


def expected_score(log: CampaignLog) -> Estimate | None:
    """Read off the score that the latest order forecast for as much of it as has come.

    Args:
        log: The log of a campaign that has an order.

    Returns:
        The score, or None if the order made no forecast for a trained model.
    """
    advice = log.orders[-1].advice
    if advice.verdict == "no signal" or advice.uses_machine_alone:
        return None
    cost = Spending(log).delivered_training_cost(len(log.orders) - 1)
    return _interpolate_forecast(advice, cost, "expected") or advice.now


def make_receipt(log: CampaignLog) -> Receipt:
    """Add up a campaign's money, and measure what the delivered labels gained.

    Args:
        log: The campaign's log.

    Returns:
        The receipt, with its sentence and notes.
    """
    data, spending, request = log.labelled().sorted(), Spending(log), order_request(log)
    advice = log.latest_order.advice if log.latest_order else None
    promises = [
        _interpolate_forecast(order.advice, spending.delivered_training_cost(number), "gain")
        for number, order in enumerate(log.orders)
    ]
    bounds = [astuple(promise) for promise in promises if promise]
    receipt = Receipt(
        dataset=data.title,
        metric=advice.metric if advice else request.metric_or_default,
        currency=request.currency,
        budget=round(log.spent + spending.left, 9),
        spent=log.spent,
        left=spending.left,
        outstanding=spending.outstanding_cost,
        outstanding_labels=log.outstanding().total(),
        delivered_labels=spending.delivered_labels,
        rounds=log.last_round_number,
        held=[held.delivery.name for held in log.unsettled],
        promised=Estimate(*map(float, np.sum(bounds, axis=0))) if bounds else None,
    )
    if receipt.promised:
        learner = campaign_probe(log, data)
        advisor = Advisor(measure_learning_curve(learner), fine_tuning=FINE_TUNING)
        before = _tallies_before_orders(log, spending, data)
        receipt = _with_realised_gain(receipt, log, learner, advisor, before)
        receipt = replace(receipt, still_to_gain=_still_to_gain(receipt, log, advisor, data))
    return explain_receipt(receipt, advice, request.tolerance)


def _with_realised_gain(
    receipt: Receipt, log: CampaignLog, learner: Learner, advisor: Advisor, before: np.ndarray
) -> Receipt:
    """Compare probes with and without the bought labels, and add what fine-tuning brings."""
    data = learner.data
    goal = order_request(log).resolve_goal(data)
    curve = advisor.curve(goal)
    evidence = cross_validate(learner, learner.split, _fits_before_and_after(learner, before))
    # The order was scored on the pilot. The bought labels are under test, and no yardstick.
    is_scored = (before.any(axis=1) | data.is_test)[evidence.rows]
    points = [replace(point, log_probs=point.log_probs[is_scored]) for point in evidence.points]
    scored = replace(evidence, rows=evidence.rows[is_scored], points=points)
    score_before, score_after = (goal.scores(scored, point.log_probs) for point in points)

    size_before, size_after = map(curve.size_of, evidence.points)
    start = curve.measured_size * size_before / size_after
    # The folds' models are not quite the ones that all of the labels give.
    by_probe = Estimate.from_bootstrap(goal.sign * (score_after - score_before))
    by_probe = _plus_independent(by_probe, 0, 1.96 * curve.gain_std(start, curve.measured_size))

    added = curve.added_by_fine_tuning(curve.measured_size) - curve.added_by_fine_tuning(start)
    half_width = 1.96 * curve.fine_tuning.relative_error * added
    measured = [e.over_probe for e in log.exports if e.data_digest == data.digest and e.over_probe]
    if measured:
        # The forecast and the export's measurement are weighted by their precisions.
        error = max((measured[-1].high - measured[-1].low) / 2, 0.005)
        trust = half_width**2 / (half_width**2 + error**2)
        added += trust * (measured[-1].estimate - added)
        half_width *= (1 - trust) ** 0.5
    return replace(
        receipt,
        realised=_plus_independent(by_probe, added, half_width),
        realised_by_probe=by_probe,
        tested_items=len(set(scored.rows)),
    )


def _still_to_gain(
    receipt: Receipt, log: CampaignLog, advisor: Advisor, data: Annotations
) -> Estimate | None:
    """Forecast the gain from the money that is left, once what is outstanding has come."""
    request, pool = order_request(log), log.unlabelled(data)
    if receipt.left < request.label_cost:
        return None
    if pool is not None and log.has_pool:
        for_sale = int(trainable_in_pool(data, pool).sum())
        request = request.model_copy(update={"available_items": len(data) + for_sale})

    def gain_from(money: float) -> np.ndarray:
        """Forecast the gain from spending this much, as its estimate, low and high."""
        if money < request.label_cost:
            return np.zeros(3)
        decision = advisor.decide(request.model_copy(update={"budget": money}))
        return np.array(astuple(decision.gain(decision.full_allocation)))

    gain = gain_from(receipt.outstanding + receipt.left) - gain_from(receipt.outstanding)
    return Estimate(*map(float, gain))


def _tallies_before_orders(log: CampaignLog, spending: Spending, data: Annotations) -> np.ndarray:
    """Return the data's tallies without the labels that the orders bought."""
    charges = [item for of_order in spending.charges for item in of_order]
    bought, new = {item.id for item in charges}, {item.id for item in charges if item.is_new}
    row_in_pilot = {name: row for row, name in enumerate(log.pilot.ids)}
    tallies = data.tallies.copy()
    for row, name in enumerate(data.ids):
        if name in new:
            tallies[row] = 0
        elif name in bought and name in row_in_pilot:
            owned = log.pilot.tallies[row_in_pilot[name]]
            tallies[row] = owned if data.tags else np.minimum(tallies[row], owned)
    return tallies


def _plus_independent(gain: Estimate, added: float, half_width: float) -> Estimate:
    """Add an independent amount, with the half-width of its own interval, to an estimate."""
    below, above = np.hypot([gain.low - gain.estimate, gain.high - gain.estimate], half_width)
    middle = gain.estimate + added
    return Estimate(middle, float(middle - below), float(middle + above))


def _fits_before_and_after(learner: Learner, before: np.ndarray) -> FitsOfFold:
    """Return a function that gives each fold two fits: on the earlier labels, and on all."""
    is_used = (learner.split.trainable & learner.split.is_cross_validated)[:, None]
    questions = learner.data.questions
    arms = []
    for counts in (before, learner.data.tallies):
        whole = weighted_fit(learner, counts * is_used)
        arms.append((counts, np.bincount(whole.train_rows, whole.weights, len(counts))))

    def fits_of_fold(
        _: int, test: np.ndarray, rest: np.ndarray
    ) -> Iterator[tuple[Fit, np.ndarray]]:
        """Yield a fold's fit before and after the orders, each with its items' label counts."""
        for counts, weights in arms:
            rows = rest[counts[rest].any(axis=1)]
            fit = Fit(rows, label_shares(counts[rows], questions), test, weights=weights[rows])
            yield fit, counts[rows].sum(axis=1) // questions

    return fits_of_fold


def _interpolate_forecast(advice: Advice, cost: float, quantity: str) -> Estimate | None:
    """Interpolate an order's "gain" or "expected" score at this spend on people's labels."""
    if not (cost and advice.order and advice.curve):
        return None
    machine_cost = advice.order.cost - sum(line.cost for line in advice.order.lines)
    costs = [step.cost for step in advice.curve]
    bounds = zip(*(astuple(getattr(step, quantity)) for step in advice.curve), strict=True)
    return Estimate(*(float(np.interp(cost + machine_cost, costs, values)) for values in bounds))
