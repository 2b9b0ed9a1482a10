"""Notes on a machine's labels."""

from collections.abc import Iterator

from budgetsweep.orders.answer import Advice, MachineAdvice, Order, Relabelling
from budgetsweep.scoring.machine import MachineComparison
from budgetsweep.scoring.wording import format_count, join_with_and

_CHANGES_SHOWN = 3


def describe_comparison(found: MachineComparison) -> str:
    lean = max(found.classes, key=lambda own: own.machine_share - own.human_share)
    person = (
        "" if found.person_agrees is None else f", and another person {found.person_agrees:.0%}"
    )
    return (
        f'"{found.name}" agrees with a person on {found.machine_agrees:.0%} of the items{person}. '
        f'It says "{lean.name}" {lean.machine_share:.0%} of the time, and people '
        f"{lean.human_share:.0%}. Scores are against people's labels alone."
    )


def describe_machine_purchase(order: Order) -> str:
    words = f"machine labels on {format_count(order.machine_items, 'new item')}"
    owned = order.machine_items_owned
    share = "all" if owned == order.machine_items else f"{owned:,}"
    return words + f" (the pool has {share} of them already)" * bool(owned)


def describe_machine_steps(advice: Advice) -> str:
    """How to carry out an order that has machine labels."""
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


def _correction(machine: MachineAdvice) -> str:
    given = machine.accuracy_as_given
    before = "" if given is None else f"As they are, its labels have an accuracy of {given:.3f}. "
    changes = [_change(change) for change in machine.relabellings[:_CHANGES_SHOWN]]
    if not changes:
        return before + "The correction changes how sure they are, and none of their classes."
    others = len(machine.relabellings) - len(changes)
    more = f", and makes {format_count(others, 'rarer change')}" * bool(others)
    return f"{before}The correction turns {join_with_and(changes)}{more}."


def _change(change: Relabelling) -> str:
    limits = {"from": change.least_confidence, "up to": change.most_confidence}
    span = " ".join(f"{word} {limit:g}" for word, limit in limits.items() if limit is not None)
    return (
        f'"{change.label}"{f" with a confidence {span}" * bool(span)} into "{change.corrected}" '
        f"({change.share:.0%} of the items)"
    )


def machine_conditions(advice: Advice) -> list[str]:
    """What must be done for an order with machine labels to give its expected score."""
    if not advice.machine or advice.machine.use == "humans":
        return []
    return [_correction(advice.machine), describe_machine_steps(advice)]


def machine_notes(advice: Advice) -> Iterator[str]:
    if not (machine := advice.machine):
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
