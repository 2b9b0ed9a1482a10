"""This module chooses between training a model and using the corrected machine in its place."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from budgetsweep.budgets.allocation import Allocator
from budgetsweep.estimates import Estimate
from budgetsweep.orders.answer import Advice, MachineAdvice, MachineChoice, Order
from budgetsweep.orders.evidence import CurvePoint
from budgetsweep.orders.machine_allocation import price_machine_items
from budgetsweep.orders.machine_evidence import (
    MachineEvidence,
    accuracy_as_given,
    list_relabellings,
)
from budgetsweep.orders.request import OrderRequest
from budgetsweep.scoring.machine import compare_machine


def add_machine_advice(
    advice: Advice,
    choices: list[MachineChoice],
    machine: MachineEvidence,
    request: OrderRequest,
    allocator: Allocator,
    money: Fraction,
) -> Advice:
    """Add what is known of a machine to advice, and advise the machine alone if that is better.

    The machine is an annotator that is a model, whose labels are corrected by people's. It is
    advised alone only if it is shown to predict people's labels, the money pays for its label on
    every new item, the request has no `own_model`, and any target score is not met yet. It must
    also be expected to gain more than the order, or without one more than the tolerance unless it
    is free. That gain must be significant, except where the machine is cheaper than the order.

    Args:
        advice: The advice for a trained model.
        choices: The ways to train a model that were compared.
        machine: What the pilot shows of the machine's labels.
        request: The buyer's request.
        allocator: The allocator of people's labels, which knows how many new items there are.
        money: The most that may be spent.

    Returns:
        A copy of the advice with its `machine`. If that is advised alone, the order is replaced by
        one for a machine label on every new item, and the curve is emptied. Where that costs
        nothing, or the number of items is unknown, there is no order and the verdict is "enough".
    """
    items = int(allocator.items_for_sale) if allocator.items_for_sale < math.inf else 0
    cost = price_machine_items(items, request, machine)
    score, gain = _score_corrected_machine(machine, advice.now)
    comparison = compare_machine(machine.human.data)
    assert comparison is not None
    machine_advice = MachineAdvice(
        comparison=comparison,
        useful=bool(machine.machine_trained),
        use="both" if advice.order and advice.order.machine_items else "humans",
        choices=[*choices, MachineChoice("machine", float(cost), score)],
        accuracy_as_given=accuracy_as_given(machine.human.scored_subset),
        relabellings=list_relabellings(machine.human.data, machine.correction),
    )
    is_possible = machine_advice.useful and not request.own_model and cost <= money
    target_is_met = advice.target is not None and advice.target.cost == 0
    if not is_possible or target_is_met or not _beats_training(gain, cost, advice.order, request):
        return replace(advice, machine=machine_advice)

    order = Order(
        new_items=items,
        new_labels=0,
        extra_labels=0,
        machine_items=items,
        cost=float(cost),
        left=float(money - cost),
        gain=gain,
        expected=score,
        lines=[],
        checked=True,
        cost_for_most_gain=float(cost),
        machine_items_owned=machine.count_owned_labels(items),
    )
    alternatives = []
    for alternative in advice.alternatives:
        saved_share = round(1 - order.cost / alternative.cost, 4)
        wasted_share = max(alternative.wasted_share, saved_share)
        alternatives.append(replace(alternative, wasted_share=wasted_share))
    return replace(
        advice,
        verdict="buy" if cost else "enough",
        order=order if cost else None,
        alternatives=alternatives,
        machine=replace(machine_advice, use="machine"),
        curve=[],
    )


def _beats_training(
    gain: Estimate, cost: Fraction, training_order: Order | None, request: OrderRequest
) -> bool:
    """Say whether using a corrected model annotator is better than training a model.

    It must be expected to gain more than the order, or without one more than the tolerance unless
    it is free. Its gain must also be clearly positive, except where it is cheaper than the order.

    Args:
        gain: How much better it scores than today's model, with a 95% interval.
        cost: The price of its labels on all new items.
        training_order: The training labels that would be bought otherwise, or None.
        request: The request, which has the tolerance: the gain that is not worth paying for.

    Returns:
        With an order, whether it is expected to gain more than the order, and is either cheaper or
        has an interval above zero. Without one, whether its interval is above zero and it is either
        free or expected to gain more than the tolerance.
    """
    if training_order:
        is_safe = gain.low > 0 or cost < training_order.cost
        return is_safe and gain.estimate > training_order.gain.estimate
    min_gain = request.negligible_gain if cost else 0.0
    return gain.low > 0 and gain.estimate > min_gain


def _score_corrected_machine(
    machine: MachineEvidence, current_score: Estimate
) -> tuple[Estimate, Estimate]:
    """Score a model annotator's corrected labels, and compare them with today's trained model.

    Args:
        machine: The held-out predictions of both, on the same items.
        current_score: The forecast score of a model that is trained on all owned labels.

    Returns:
        The annotator's score, and its gain over `current_score`, where positive is better. Both
        have 95% bootstrap intervals, and the gain's is from a paired comparison.
    """
    goal = machine.goal
    machine_point = CurvePoint(np.zeros(1), machine.corrected_log_probs)
    paired = replace(machine.human, points=[machine.human.largest_point, machine_point])
    scored = paired.scored_subset
    model_scores, machine_scores = (goal.scores(scored, point.log_probs) for point in scored.points)
    gain = Estimate.from_bootstrap(goal.sign * (machine_scores - model_scores))
    # Today's model has a tenth more items than those that were tested.
    unmeasured_gain = goal.sign * (current_score.estimate - float(model_scores[0]))
    net_gain = Estimate(
        gain.estimate - unmeasured_gain, gain.low - unmeasured_gain, gain.high - unmeasured_gain
    )
    return Estimate.from_bootstrap(machine_scores), net_gain
