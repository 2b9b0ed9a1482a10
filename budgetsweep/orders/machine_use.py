"""This module turns the choice of a way to a classifier into advice, with the order for it."""

from dataclasses import replace

from budgetsweep.orders.answer import (
    Advice,
    Alternative,
    CurveStep,
    MachineAdvice,
    MachineChoice,
    MachineUse,
    Order,
)
from budgetsweep.orders.deciding import MOST_OF_THE_GAIN, list_order_lines
from budgetsweep.orders.machine_allocation import price_machine_items
from budgetsweep.orders.machine_evidence import (
    MachineEvidence,
    accuracy_as_given,
    list_relabellings,
)
from budgetsweep.orders.ways import WayComparison, score_one_person
from budgetsweep.scoring.machine import compare_machine


def advise_on_ways(comparison: WayComparison) -> Advice:
    """Advise the chosen way to a classifier, and order what it needs.

    Args:
        comparison: The ways, for at least one machine.

    Returns:
        The advice, still without its sentence and notes. If the way uses no machine, its order is
        the one for people's labels alone.
    """
    decision, chosen = comparison.decision, comparison.chosen
    machines = [_describe_machine(comparison, machine) for machine in comparison.machines]
    best = max(machines, key=lambda one: decision.goal.sign * one.choices[-1].expected.estimate)
    machine = next((one for one in machines if one.name == chosen.way.machine), best)
    advice = replace(
        decision.advice,
        machine=machine,
        machines=machines,
        machine_cost=machine.price or 0.0,
        ways=comparison.ways,
        volume=comparison.volume,
        break_even=comparison.break_even,
        person=score_one_person(decision.evidence, decision.goal),
    )
    if chosen.machine is None:
        return advice
    order, curve = None, list[CurveStep]()
    if chosen.purchase:
        order, curve = _order_for_training(comparison, chosen.machine)
    elif chosen.way.use == "machine":
        order = _order_for_the_pool(comparison, chosen.machine)
    return replace(
        advice,
        verdict="buy" if order else "enough",
        order=order,
        curve=curve,
        alternatives=[_beside(alternative, comparison) for alternative in advice.alternatives],
    )


def _describe_machine(comparison: WayComparison, machine: MachineEvidence) -> MachineAdvice:
    """Sum up how good one machine is, what its ways cost, and how the order uses it."""
    chosen, sign = comparison.chosen, comparison.decision.goal.sign
    people = comparison.candidates[0].way
    *others, itself = [one.way for one in comparison.candidates if one.machine is machine]
    trained = [way for way in others if way.use == "both"]
    choices = [MachineChoice("humans", people.cost, people.expected)]
    if trained:
        best = max(trained, key=lambda way: (way is chosen.way, sign * way.expected.estimate))
        choices.append(MachineChoice("both", best.cost, best.expected))
    choices.append(MachineChoice("machine", itself.total_cost, itself.expected))

    use: MachineUse = "humans"
    if chosen.machine is machine and chosen.purchase:
        use = "both"
    elif chosen.machine is machine and chosen.way.use == "machine":
        use = "machine"
    beside_person = compare_machine(machine.data)
    assert beside_person is not None
    return MachineAdvice(
        comparison=beside_person,
        useful=bool(machine.machine_trained),
        use=use,
        choices=choices,
        accuracy_as_given=accuracy_as_given(
            machine.labels, comparison.decision.evidence.scored_subset
        ),
        relabellings=list_relabellings(machine.data, machine.correction),
        price=machine.offer.price,
        is_callable=machine.offer.is_callable,
        unlabelled_items=max(comparison.pool_items - machine.labelled_pool_items, 0),
    )


def _order_for_training(
    comparison: WayComparison, machine: MachineEvidence
) -> tuple[Order, list[CurveStep]]:
    """Order the machine's labels and people's that the chosen way trains on.

    Args:
        comparison: The ways. The chosen one must have a purchase.
        machine: Its machine.

    Returns:
        The order, with the gain of the whole way. Then the trained model's forecasts with none of
        the labels, with the machine's alone, and with people's too if there are any.
    """
    decision, chosen = comparison.decision, comparison.chosen
    purchase = chosen.purchase
    assert purchase is not None
    stages = [(0.0, comparison.today)]
    stages.append((float(purchase.batch_cost), comparison.batch_scores(machine, purchase)))
    if purchase.allocation:
        stages.append((float(purchase.cost), chosen.scores))
    curve = [
        CurveStep(cost, comparison.gain(scores, comparison.today), comparison.estimate(scores))
        for cost, scores in dict(stages).items()
    ]
    gain = comparison.gain(chosen.scores, comparison.today)
    enough = (step for step in curve if step.gain.estimate >= MOST_OF_THE_GAIN * gain.estimate)
    order = Order(
        new_items=purchase.machine_items,
        new_labels=purchase.allocation.new_labels,
        extra_labels=purchase.allocation.extra_labels,
        machine_items=purchase.machine_items,
        cost=float(purchase.cost),
        left=float(decision.training_budget - purchase.cost),
        gain=gain,
        expected=chosen.way.expected,
        lines=list_order_lines(purchase.allocator, purchase.allocation),
        checked=purchase.is_checked,
        cost_for_most_gain=next(enough, curve[-1]).cost,
        machine_items_owned=min(purchase.machine_items, machine.labelled_pool_items),
    )
    return order, curve


def _order_for_the_pool(comparison: WayComparison, machine: MachineEvidence) -> Order | None:
    """Order the machine's label on every new item, for the way that trains nothing.

    There is no order if that would cost nothing that is known, unless `label` can get labels that
    are missing. Nor is there one if fewer texts are to be classified than the pool has.
    """
    items, chosen = comparison.pool_items, comparison.chosen
    cost = price_machine_items(items, comparison.decision, machine)
    can_get_missing = machine.offer.is_callable and items > machine.labelled_pool_items
    if not (cost or can_get_missing) or comparison.volume < items:
        return None
    return Order(
        new_items=items,
        new_labels=0,
        extra_labels=0,
        machine_items=items,
        cost=float(cost),
        left=float(comparison.decision.training_budget - cost),
        gain=comparison.gain(chosen.scores, comparison.today),
        expected=chosen.way.expected,
        lines=[],
        checked=True,
        cost_for_most_gain=float(cost),
        machine_items_owned=min(items, machine.labelled_pool_items),
    )


def _beside(alternative: Alternative, comparison: WayComparison) -> Alternative:
    """Return a purchase of people's labels, with its waste beside a chosen way that is as good."""
    way, sign = comparison.chosen.way, comparison.decision.goal.sign
    if sign * way.expected.estimate < sign * alternative.expected.estimate:
        return alternative
    saved_share = round(1 - way.total_cost / alternative.cost, 4)
    return replace(alternative, wasted_share=max(alternative.wasted_share, saved_share))
