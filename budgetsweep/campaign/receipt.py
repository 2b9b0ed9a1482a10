"""The receipt says where a campaign's money went, and whether it did what was promised."""

import math
from collections.abc import Iterator
from dataclasses import astuple, replace

import numpy as np

from budgetsweep.campaign.comparison import Comparison, interpolate_forecast
from budgetsweep.campaign.export_records import latest_export, measured_added_gain
from budgetsweep.campaign.history import list_deliveries
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.machines import count_missing_machine_labels
from budgetsweep.campaign.model import campaign_model, campaign_probe, model_probe
from budgetsweep.campaign.spending import Spending
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.pools import trainable_in_pool
from budgetsweep.estimates import Estimate
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.sample_weights import weighted_fit
from budgetsweep.models.chosen import ChosenModel
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.class_scores import score_classes
from budgetsweep.orders.cross_validation import FitsOfFold, cross_validate, measure_learning_curve
from budgetsweep.orders.fine_tuning import FINE_TUNING
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.receipt import Receipt, explain_receipt
from budgetsweep.orders.request import OrderRequest
from budgetsweep.scoring.metrics import label_shares

_ANY_BUDGET = 1e15
_MOST_MISSING_SHARE = 0.1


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


def expected_score(log: CampaignLog, data: Annotations, goal: Goal) -> Estimate | None:
    """Read off the score that the latest order forecast for as much of it as has come.

    Args:
        log: The log of a campaign that has an order.
        data: The labels that count.
        goal: The score that the forecast will stand beside.

    Returns:
        The score with its interval, read off the order's forecast at the cost of its delivered
        training labels. Before any has come, it is the score at the time of the order. It is None
        if the order found no signal, advised using a machine's labels in place of a model, counts
        on machine labels that have not come, or was about other tags than `goal`.
    """
    advice = log.orders[-1].advice
    if advice.verdict in ("no signal", "pilot") or advice.uses_machine_alone:
        return None
    if set(advice.tags) != {data.outcomes[tag] for tag, _ in goal.tags}:
        return None
    cost = Spending(log).delivered_training_cost(len(log.orders) - 1)
    if advice.order and advice.order.machine_items:
        if count_missing_machine_labels(log) > _MOST_MISSING_SHARE * advice.order.machine_items:
            return None
        # The forecast is read from the cost of the machine's labels on, even with none of people's.
        cost = max(cost, math.ulp(0))
    return interpolate_forecast(advice, cost, "expected") or advice.now


def make_receipt(log: CampaignLog) -> Receipt:
    """Add up a campaign's money, and measure what the delivered labels gained.

    The gain is measured, by cross-validating a linear classifier, only if some training labels of
    an order with a forecast have come. Nothing is fine-tuned, and nothing is stored.

    Args:
        log: The campaign's log.

    Returns:
        The receipt: the money spent, outstanding and left, the gains that were promised, realised
        and are still to come, and the latest export, with a sentence and notes.
    """
    data, spending, request = log.labelled().sorted(), Spending(log), order_request(log)
    advice = log.latest_order.advice if log.latest_order else None
    comparison = Comparison.of(log, data, request)
    export, model = latest_export(log, data), campaign_model(log)
    if export and advice and advice.uses_machine and advice.curve and not export.machine_items:
        export = replace(export, is_stale=True)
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
        promised=comparison.promised if comparison else None,
        classes=advice.classes if advice and not advice.uses_machine else [],
        export=export,
        model=model.name if model else advice.model if advice else "",
        model_note=_describe_model(model),
        unplaced=spending.unplaced,
        machine_spent=log.spent_on_machines,
        machine_labels=sum(answer.state == "answered" for answer in log.machine_answers),
        missing_machine_labels=count_missing_machine_labels(log),
    )
    if comparison:
        learner = model_probe(model, log, data) if model else campaign_probe(log, data)
        advisor = Advisor(measure_learning_curve(learner), fine_tuning=FINE_TUNING)
        by_probe, tested_items = _measure_probe_gain(comparison, learner, advisor)
        added = measured_added_gain(log, comparison)
        receipt = replace(
            receipt,
            promised_by_probe=comparison.promised_by_probe,
            not_comparable=comparison.not_comparable,
            realised=_plus_independent(by_probe, added) if added else by_probe,
            realised_on="export" if added else "probe",
            realised_by_probe=by_probe,
            tested_items=tested_items,
        )
        # Both would be of a model that has not learnt from the machine.
        if not (advice and advice.uses_machine):
            receipt = replace(
                receipt,
                still_to_gain=_still_to_gain(receipt, log, advisor, data),
                classes=score_classes(advisor.evidence.scored_subset),
            )
    return explain_receipt(receipt, advice, request.tolerance)


def _describe_model(model: ChosenModel | None) -> str:
    """Write a sentence on a campaign's model and who chose it, or "" if it has none yet."""
    if model is None:
        return ""
    chooser = "a sweep" if model.chosen_by == "run" else f"`{model.chosen_by}`"
    return f"The campaign's model is {model}, as set by {chooser} on {model.items:,} items."


def _measure_probe_gain(
    comparison: Comparison, learner: Learner, advisor: Advisor
) -> tuple[Estimate, int]:
    """Measure what the bought labels gained a probe, a linear classifier on a frozen encoder.

    Probes are cross-validated with and without those labels, and scored only on items that were
    labelled before and on test items.

    Args:
        comparison: The labels without the purchase, and the score.
        learner: The probe, whose data is all the labels that count.
        advisor: The forecaster that has the probe's learning curve.

    Returns:
        The gain with its 95% interval, and the number of items that it was measured on.
    """
    goal, before = comparison.goal, comparison.before
    evidence = cross_validate(learner, learner.split, _fits_before_and_after(learner, before))
    # The order was scored on the pilot. The bought labels are under test, and no yardstick.
    is_scored = (before.any(axis=1) | learner.data.is_test)[evidence.rows]
    points = [replace(point, log_probs=point.log_probs[is_scored]) for point in evidence.points]
    scored = replace(evidence, rows=evidence.rows[is_scored], points=points)
    score_before, score_after = (goal.scores(scored, point.log_probs) for point in points)
    gain = Estimate.from_bootstrap(goal.sign * (score_after - score_before))

    # The folds' models are not quite the ones that all of the labels give.
    curve = advisor.curve(goal)
    size_before, size_after = map(curve.size_of, evidence.points)
    start = curve.measured_size * size_before / size_after
    margin = 1.96 * curve.gain_std(start, curve.measured_size)
    return _plus_independent(gain, Estimate(0.0, -margin, margin)), len(set(scored.rows))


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


def _plus_independent(gain: Estimate, added: Estimate) -> Estimate:
    """Add two estimates whose errors are independent.

    Args:
        gain: One estimate, with its interval.
        added: The other.

    Returns:
        Their sum. On each side, its margin is the root of the sum of the two squared margins.
    """
    middle = gain.estimate + added.estimate
    below = np.hypot(gain.estimate - gain.low, added.estimate - added.low)
    above = np.hypot(gain.high - gain.estimate, added.high - added.estimate)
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
