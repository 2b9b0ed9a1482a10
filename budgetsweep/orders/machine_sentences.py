"""This module writes the notes on a machine's labels that go with advice."""

from collections.abc import Iterator

from budgetsweep.orders.answer import Advice, MachineAdvice, Relabelling
from budgetsweep.orders.phrases import human_bill_lines, score_name, way_name
from budgetsweep.scoring.machine import MachineComparison
from budgetsweep.scoring.wording import format_count, join_with_and

_MAX_RELABELLINGS_SHOWN = 3
_MONEY_ROUNDING_ERROR = 1e-6
_SPARE_SHARE = 0.05
"""From this share of the budget, the headline says that money is not needed."""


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
    unit = "their ticks" if comparison.multi_label else "the items"
    return (
        f'"{comparison.name}" agrees with a person on {comparison.machine_agrees:.0%} of '
        f'{unit}{between_people}. It says "{overused.name}" {overused.machine_share:.0%} of the '
        f"time, and people {overused.human_share:.0%}. Scores are against people's labels alone."
    )


def machine_way_sentences(advice: Advice) -> Iterator[str]:
    """Write the headline of advice that uses a machine, which is an annotator that is a model.

    Args:
        advice: Advice whose recommended way has a machine.

    Yields:
        Which way to take, and its score beside that of people's labels alone. Then what to buy,
        and how much of the budget is not needed.
    """
    way, people, order = advice.way, advice.ways[0], advice.order
    assert way is not None
    if way.use == "machine":
        yield f'Use "{way.machine}" itself, corrected by your labels.'
    elif way.use == "hybrid":
        yield (
            f"Train a model, and send the {way.sent_share:.0%} of texts that it is least sure of "
            f'to "{way.machine}".'
        )
    else:
        yield f'Train a model on labels from "{way.machine}", corrected by yours.'
    rival = "a model on the labels that you own"
    if people.cost:
        rival = f"a model on {advice.money(people.cost)} more of people's labels"
    yield (
        f"Expect {score_name(advice)} of {way.expected.describe()}, against "
        f"{people.expected.estimate:.3f} for {rival}."
    )

    purchases = [line.description for line in human_bill_lines(advice)]
    if order and (missing := order.machine_items - order.machine_items_owned):
        purchases.insert(0, f"its labels on {format_count(missing, 'new item')}")
    if order and advice.item_cost and order.machine_items_owned:
        purchases.append(f"the {order.machine_items_owned:,} items that it has labelled already")
    if order and purchases:
        yield f"Buy {join_with_and(purchases)}, for {advice.money(order.cost)}."
    else:
        yield "Buy no training labels."
    ordered = order.cost if order else 0.0
    if way.total_cost - ordered > _MONEY_ROUNDING_ERROR:
        yield (
            f"Classifying {advice.volume:,} texts will cost another "
            f"{advice.money(way.total_cost - ordered)}."
        )
    spare = round(advice.budget - way.total_cost, 9)
    if spare >= _SPARE_SHARE * advice.budget and not advice.test_set:
        yield f"Keep the other {advice.money(spare)}."


def describe_unused_machines(advice: Advice) -> str:
    """Say in one sentence that no machine is worth using.

    Args:
        advice: Advice that compared some ways, and recommends people's labels alone.

    Returns:
        The sentence, with the score of the best machine itself.
    """
    assert advice.machine is not None
    which = "no machine" if len(advice.machines) > 1 else "no labels from the machine"
    return (
        f'Use {which}: "{advice.machine.name}" itself has '
        f"{advice.machine.choices[-1].expected.describe()}."
    )


def describe_machine_steps(advice: Advice) -> str:
    """Tell the buyer how to carry out advice that uses a machine's labels.

    Args:
        advice: Advice that has a `machine`, which is its part on an annotator that is a model.

    Returns:
        One note. It says to get the machine labels that the order lacks, if there are any, and then
        names the commands that end in a classifier.
    """
    machine, order, way = advice.machine, advice.order, advice.way
    assert machine is not None
    missing = order.machine_items - order.machine_items_owned if order else 0
    if machine.use == "machine" and not order and advice.volume >= machine.unlabelled_items:
        missing = machine.unlabelled_items
    steps = []
    if missing and machine.is_callable:
        steps.append("Run `budgetsweep label` again, as for the pilot, to get its labels.")
    elif missing:
        steps.append(
            f"Have it label {format_count(missing, 'item')} of the pool that lack its label, with "
            "the pilot's model and prompt. Add the same columns to the pool, and give that as "
            f"--pool to {'`dataset`' if machine.use == 'machine' else '`export`'}."
        )
    if advice.lines:
        steps.append("`budgetsweep next` lists the items for people.")
    to_machine = "`budgetsweep label --texts`" if machine.is_callable else "the machine"
    if machine.use == "machine":
        steps.append("`budgetsweep dataset` writes the corrected labels.")
        if machine.is_callable:
            steps.append(f"{to_machine} classifies new texts.")
    else:
        steps.append("`budgetsweep export` trains the model.")
    if way and way.use == "hybrid":
        steps.append(
            f"Give `predict` the --accuracy at which its card answers {1 - way.sent_share:.0%} of "
            f"the texts, and pass the unsure ones to {to_machine}."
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
    if not (advice.machine and advice.uses_machine):
        return []
    return [_describe_correction(advice.machine), describe_machine_steps(advice)]


def machine_notes(advice: Advice) -> Iterator[str]:
    """Write all the notes that go with advice on a machine, which is an annotator that is a model.

    Args:
        advice: Any advice. Without a `machine` it gets no notes.

    Yields:
        If its labels are used, how they are corrected and the steps to follow. Then its agreement
        with people, and what applies of these: that it says nothing, that it must be called for new
        texts, the volume at which another way takes over, and that its price is unknown.
    """
    machine, way = advice.machine, advice.way
    if not machine:
        return
    yield from machine_conditions(advice)
    yield describe_comparison(machine.comparison)
    if not machine.useful:
        yield "Its labels are not shown to predict people's, so they are not used."
        return
    if way and way.sent_share:
        yield (
            "This means calling the machine for new texts, and keeping its model and prompt as "
            "they are. To do without it once a model is trained, add --own-model."
        )
    if advice.break_even:
        volume = float(f"{advice.break_even.volume:.2g}")
        yield (
            f"From about {volume:,.0f} texts to classify, the better buy with this budget is "
            f"{way_name(advice.ways[advice.break_even.way])}. Give your number with --volume."
        )
    if machine.price is None:
        yield (
            "The machine's price is unknown, so no more of its labels are ordered, and calling it "
            "is assumed to be free. Give the price with --machine-cost."
        )


def _describe_correction(machine: MachineAdvice) -> str:
    """Write a note on how people's labels correct those of a model annotator.

    Args:
        machine: The advice on that annotator, with the changes of class that the correction makes.

    Returns:
        The uncorrected labels' accuracy if it is known, and then the three commonest changes with a
        count of the rest, or that no class is changed.
    """
    if machine.comparison.multi_label:
        return "The correction turns its ticks into the chance that a person ticks each tag."
    opening = ""
    if machine.accuracy_as_given is not None:
        opening = f"Uncorrected, its labels have an accuracy of {machine.accuracy_as_given:.3f}. "
    shown = machine.relabellings[:_MAX_RELABELLINGS_SHOWN]
    if not shown:
        return opening + "The correction changes their probabilities, but not their classes."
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
