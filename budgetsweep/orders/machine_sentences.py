"""This module writes the notes on a machine's labels that go with advice."""

from collections.abc import Iterator

from budgetsweep.orders.answer import Advice, MachineAdvice, Order, Relabelling
from budgetsweep.scoring.machine import MachineComparison
from budgetsweep.scoring.wording import format_count, join_with_and

_MAX_RELABELLINGS_SHOWN = 3


def describe_comparison(comparison: MachineComparison) -> str:
    """Say how often a model annotator agrees with a person, and which class it overuses most.

    Args:
        comparison: How the machine's labels compare with one person's.

    Returns:
        A note of a few sentences, which also gives how often two people agree if that is known.
    """
    overused = max(comparison.classes, key=lambda entry: entry.machine_share - entry.human_share)
    between_people = ""
    if comparison.person_agrees is not None:
        between_people = f", and another person {comparison.person_agrees:.0%}"
    return (
        f'"{comparison.name}" agrees with a person on {comparison.machine_agrees:.0%} of the '
        f'items{between_people}. It says "{overused.name}" {overused.machine_share:.0%} of the '
        f"time, and people {overused.human_share:.0%}. Scores are against people's labels alone."
    )


def describe_machine_purchase(order: Order) -> str:
    """Name the machine labels in an order, as they follow "Buy" in a sentence.

    Args:
        order: An order that has machine labels.

    Returns:
        Words such as "machine labels on 500 new items (the pool has 200 of them already)".
    """
    purchase = f"machine labels on {format_count(order.machine_items, 'new item')}"
    owned = order.machine_items_owned
    if not owned:
        return purchase
    amount = "all" if owned == order.machine_items else f"{owned:,}"
    return f"{purchase} (the pool has {amount} of them already)"


def describe_machine_steps(advice: Advice) -> str:
    """Tell the buyer how to carry out advice that uses a machine's labels.

    Args:
        advice: Advice that has a `machine`, which is its part on an annotator that is a model.

    Returns:
        One note. It says to get the missing machine labels, unless there is an order whose machine
        labels are all in the pool. Then it names `advise -o` if the machine is used alone, or else
        `next` and `export --pool`.
    """
    assert advice.machine is not None
    steps = []
    if not advice.order or advice.order.machine_items > advice.order.machine_items_owned:
        steps.append(
            "Have the machine label the texts that lack its label, with the pilot's model and "
            "prompt. Add the same columns to the pool, the confidence too if the pilot has one."
        )
    if advice.machine.use == "machine":
        steps.append("With that pool, `advise -o` writes the corrected labels to machine.csv.")
    else:
        steps.append(
            "`budgetsweep next` picks the items for people, and `budgetsweep export --pool` trains "
            "on the corrected labels."
        )
    return " ".join(steps)


def machine_conditions(advice: Advice) -> list[str]:
    """Write the notes on what must be done for machine labels to give the expected score.

    Args:
        advice: Any advice.

    Returns:
        A note on how people's labels correct the model annotator's, and one on the steps and
        commands to follow. The list is empty if the advice uses no such labels.
    """
    if not advice.machine or advice.machine.use == "humans":
        return []
    return [_describe_correction(advice.machine), describe_machine_steps(advice)]


def machine_notes(advice: Advice) -> Iterator[str]:
    """Write all the notes that go with advice on a machine, which is an annotator that is a model.

    Args:
        advice: Any advice. Without a `machine` it gets no notes.

    Yields:
        If its labels are used, how they are corrected and the steps to follow. Then its agreement
        with people, and last how the labels are used or why they are not.
    """
    machine = advice.machine
    if not machine:
        return
    yield from machine_conditions(advice)
    yield describe_comparison(machine.comparison)
    if not machine.useful:
        yield "It is not shown to say anything about people's labels, so none of its are used."
    elif machine.use == "machine":
        yield (
            "This means calling the machine for every text that you classify, and keeping its "
            "model and prompt as they are. To train a model of your own all the same, add "
            "--own-model."
        )
        if advice.machine_cost and not advice.order:
            price = advice.money(advice.machine_cost)
            yield f"Each text that has no machine label yet will cost {price}."
    elif machine.use == "both":
        yield "Train on the machine's labels as yours correct them, and never as they are."
    elif any(choice.use == "both" for choice in machine.choices):
        yield "Training on its labels may help, but this pilot does not show that it surely pays."
    else:
        yield (
            "Its labels are not trained on. People's are the better buy at these prices, unless "
            "none of its are on offer: that takes a pool with the column, or --machine-cost."
        )


def _describe_correction(machine: MachineAdvice) -> str:
    """Write a note on how people's labels correct those of a model annotator.

    Args:
        machine: The advice on that annotator, with the changes of class that the correction makes.

    Returns:
        The uncorrected labels' accuracy if it is known, and then the three commonest changes with a
        count of the rest, or that no class is changed.
    """
    opening = ""
    if machine.accuracy_as_given is not None:
        opening = f"As they are, its labels have an accuracy of {machine.accuracy_as_given:.3f}. "
    shown = machine.relabellings[:_MAX_RELABELLINGS_SHOWN]
    if not shown:
        return opening + "The correction changes how sure they are, and none of their classes."
    changes = join_with_and([_describe_relabelling(relabelling) for relabelling in shown])
    unshown = len(machine.relabellings) - len(shown)
    if unshown:
        changes += f", and makes {format_count(unshown, 'rarer change')}"
    return f"{opening}The correction turns {changes}."


def _describe_relabelling(relabelling: Relabelling) -> str:
    """Put into words one change of class that a correction makes to a model annotator's labels.

    Args:
        relabelling: The class before and after, any limits on the confidence, and its share of
            items.

    Returns:
        Words such as '"a" with a confidence up to 0.7 into "b" (4% of the items)'.
    """
    limits = []
    if relabelling.least_confidence is not None:
        limits.append(f"from {relabelling.least_confidence:g}")
    if relabelling.most_confidence is not None:
        limits.append(f"up to {relabelling.most_confidence:g}")
    condition = f" with a confidence {' '.join(limits)}" if limits else ""
    return (
        f'"{relabelling.label}"{condition} into "{relabelling.corrected}" '
        f"({relabelling.share:.0%} of the items)"
    )
