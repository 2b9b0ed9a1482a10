"""The receipt says where a campaign's money went, and whether it did what was promised."""

from collections.abc import Iterator
from dataclasses import astuple, replace

import numpy as np

from budgetsweep.campaign.history import list_deliveries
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
    """Rebuild the question that the latest order answered: its budget, prices and metric.

    Args:
        log: A campaign's log.

    Returns:
        That order's options, or the defaults if the campaign has no order. Where there is no
        budget, a practically unlimited one (1e15) is filled in.
    """
    if not (order := log.latest_order):
        return OrderRequest.from_options(budget=_ANY_BUDGET)
    return log.order_options.model_copy(update={"budget": order.advice.budget or _ANY_BUDGET})


def expected_score(log: CampaignLog) -> Estimate | None:
    """Read off the score that the latest order forecast for as much of it as has come.

    Args:
        log: The log of a campaign that has an order.

    Returns:
        The score with its interval, read off the order's forecast at the cost of its delivered
        training labels. Before any has come, it is the score at the time of the order. It is None
        if the order found no signal, or advised using a machine's labels in place of a model.
    """
    advice = log.orders[-1].advice
    if advice.verdict == "no signal" or advice.uses_machine_alone:
        return None
    cost = Spending(log).delivered_training_cost(len(log.orders) - 1)
    return _interpolate_forecast(advice, cost, "expected") or advice.now


def make_receipt(log: CampaignLog) -> Receipt:
    """Add up a campaign's money, and measure what the delivered labels gained.

    The gain is measured, by cross-validating a linear classifier, only if some training labels of
    an order with a forecast have come. Nothing is stored.

    Args:
        log: The campaign's log.

    Returns:
        The receipt: the money spent, outstanding and left, and the gains that were promised,
        realised and are still to come, with a sentence and notes.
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
        held=[log.deliveries[position].delivery.name for position in log.waiting],
        deliveries=list_deliveries(log),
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
    """Measure what the bought labels gained, and return a copy of the receipt that has it.

    Probes (linear classifiers on a frozen encoder) are cross-validated with and without those
    labels, and scored only on items that were labelled before and on test items. What fine-tuning
    is forecast to add to that gain is blended with the measurement of the latest export on these
    same labels, if there is one.

    Args:
        receipt: The receipt so far.
        log: The campaign's log, for the metric and the exports.
        learner: The probe, whose data is all the labels that count.
        advisor: The forecaster that has the probe's learning curve.
        before: Items × classes: the label counts without those that the orders bought.

    Returns:
        The copy, with `realised_by_probe`, `realised` (which includes fine-tuning) and
        `tested_items`.
    """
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
    """Forecast the gain from the money that is left, once what is outstanding has come.

    Args:
        receipt: The receipt so far, for the money that is left and the cost of the labels that were
            ordered and have not come.
        log: The campaign's log, for the prices and the pool.
        advisor: The forecaster that has the learning curve on the labels so far.
        data: The labelled items.

    Returns:
        The gain from the best use of both amounts, less that of the outstanding amount alone, in
        the order's metric and with an interval. It is None if the money left does not buy one
        label.
    """
    request, pool = order_request(log), log.unlabelled(data)
    if receipt.left < request.label_cost:
        return None
    if pool is not None and log.has_pool:
        for_sale = int(trainable_in_pool(data, pool).sum())
        request = request.model_copy(update={"available_items": len(data) + for_sale})

    def gain_from(money: float) -> np.ndarray:
        """Forecast the gain from this money as [estimate, low, high], in the order's metric.

        It is all zeros if the money does not buy one label.
        """
        if money < request.label_cost:
            return np.zeros(3)
        decision = advisor.decide(request.model_copy(update={"budget": money}))
        return np.array(astuple(decision.gain(decision.full_allocation)))

    gain = gain_from(receipt.outstanding + receipt.left) - gain_from(receipt.outstanding)
    return Estimate(*map(float, gain))


def _tallies_before_orders(log: CampaignLog, spending: Spending, data: Annotations) -> np.ndarray:
    """Work out the label counts that the items had before any order bought labels for them.

    Args:
        log: The campaign's log, for the pilot's labels, which were owned at the start.
        spending: Which labels each order paid for.
        data: The labelled items as they are now.

    Returns:
        A new array like `data.tallies`: items × classes, or a no and a yes column for each tag.
        Items that an order bought as new have zeros. Pilot items that it bought more labels for
        have the pilot's counts, for classes no higher than today's. The rest are as they are now.
    """
    charges = [item for of_order in spending.charges for item in of_order]
    bought, new = {item.id for item in charges}, {item.id for item in charges if item.is_new}
    pilot = log.current_pilot
    row_in_pilot = {name: row for row, name in enumerate(pilot.ids)}
    tallies = data.tallies.copy()
    for row, name in enumerate(data.ids):
        if name in new:
            tallies[row] = 0
        elif name in bought and name in row_in_pilot:
            owned = pilot.tallies[row_in_pilot[name]]
            tallies[row] = owned if data.tags else np.minimum(tallies[row], owned)
    return tallies


def _plus_independent(gain: Estimate, added: float, half_width: float) -> Estimate:
    """Add an independent, uncertain amount to an estimate.

    Args:
        gain: The estimate, with its interval.
        added: The amount by which its centre moves.
        half_width: Half the width of that amount's own interval.

    Returns:
        A new estimate. On each side, its margin is the root of the sum of the two squared margins.
    """
    below, above = np.hypot([gain.low - gain.estimate, gain.high - gain.estimate], half_width)
    middle = gain.estimate + added
    return Estimate(middle, float(middle - below), float(middle + above))


def _fits_before_and_after(learner: Learner, before: np.ndarray) -> FitsOfFold:
    """Return a function that gives each fold two fits: on the earlier labels, and on all.

    An item with more labels weighs more in a fit. The weights are worked out here, once for all
    folds, which may take a cross-validation of its own.

    Args:
        learner: The classifier, whose data has all the labels so far.
        before: Items × classes: the label counts without those that the orders bought.

    Returns:
        The function that `cross_validate` calls for each fold. It yields the two fits in that
        order, each with the number of labels on each of its training items.
    """
    is_used = (learner.split.trainable & learner.split.is_cross_validated)[:, None]
    questions = learner.data.questions
    arms = []
    for counts in (before, learner.data.tallies):
        whole = weighted_fit(learner, counts * is_used)
        arms.append((counts, np.bincount(whole.train_rows, whole.weights, len(counts))))

    def fits_of_fold(
        _: int, test: np.ndarray, rest: np.ndarray
    ) -> Iterator[tuple[Fit, np.ndarray]]:
        """Yield a fold's two fits: without the labels that orders bought, and then with them.

        Args:
            _: The number of the cross-validation's repeat, which is not used.
            test: The rows that both fits predict.
            rest: The rows that may be trained on. Each fit takes those that have a label for it.

        Yields:
            The untrained fit, and the number of labels on each of its training items.
        """
        for counts, weights in arms:
            rows = rest[counts[rest].any(axis=1)]
            fit = Fit(rows, label_shares(counts[rows], questions), test, weights=weights[rows])
            yield fit, counts[rows].sum(axis=1) // questions

    return fits_of_fold


def _interpolate_forecast(advice: Advice, cost: float, quantity: str) -> Estimate | None:
    """Read an order's forecast at some amount spent, by linear interpolation along its curve.

    Args:
        advice: The order, whose `curve` has the forecasts for several amounts.
        cost: The money spent on people's training labels. The whole cost of the order's machine
            labels is added to it.
        quantity: "gain" for the improvement in the score, or "expected" for the score itself.

    Returns:
        The value with its interval, which stays level beyond the curve's ends. It is None if `cost`
        is 0, or the order buys no training labels or has no curve.
    """
    if not (cost and advice.order and advice.curve):
        return None
    machine_cost = advice.order.cost - sum(line.cost for line in advice.order.lines)
    costs = [step.cost for step in advice.curve]
    bounds = zip(*(astuple(getattr(step, quantity)) for step in advice.curve), strict=True)
    return Estimate(*(float(np.interp(cost + machine_cost, costs, values)) for values in bounds))
