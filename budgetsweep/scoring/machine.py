"""This module compares how often a machine agrees with a person, and how often people agree."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.budgets.worth import MIN_REPEATED_ITEMS
from budgetsweep.data.annotations import Annotations

_FEWEST_SHARED_ITEMS = 100


@dataclass(frozen=True)
class ClassComparison:
    """A class comparison sets a machine's labels beside people's, on one class.

    Attributes:
        name: The class's name.
        machine_agrees: Where a person gave this class, how often the machine did. It is None if
            nobody gave it.
        person_agrees: How often another person did. It is also None if too few items have two
            labels.
        machine_share: The share of the machine's labels that are this class.
        human_share: The same share of people's labels, with every item counting equally.
    """

    name: str
    machine_agrees: float | None
    person_agrees: float | None
    machine_share: float
    human_share: float


@dataclass(frozen=True)
class MachineComparison:
    """A machine comparison sets a machine's labels beside people's, over all classes.

    Attributes:
        name: The machine's name.
        items: The number of items that were compared.
        machine_agrees: How often the machine's label equals one person's.
        person_agrees: How often another person's does, or None if too few items have two labels.
        classes: The same for each class or tag.
        multi_label: Whether the task has tags. The overall rates are then of a person's ticks.
    """

    name: str
    items: int
    machine_agrees: float
    person_agrees: float | None
    classes: list[ClassComparison]
    multi_label: bool = False


def compare_machine(data: Annotations) -> MachineComparison | None:
    """Measure how often the data's machine agrees with a person, beside how often people do.

    A machine is an annotator that is a model, and only the data's first is compared. Items count if
    it labelled them and no model picked them. People's agreement is measured on those with several
    labels that were not bought for looking hard, and is None if they are under 30. If they are 100
    or more, the machine is measured on them alone too.

    Args:
        data: People's labels and a machine's.

    Returns:
        The rates of agreement, overall and by class, or None if there is no machine or no item
        counts.
    """
    if not data.machine:
        return None
    is_used = data.machine.known & ~data.is_chosen & data.counts.any(axis=1)
    if not is_used.any():
        return None
    is_repeated = is_used & data.is_random_multi_annotated
    has_pairs = is_repeated.sum() >= MIN_REPEATED_ITEMS
    if is_repeated.sum() >= _FEWEST_SHARED_ITEMS:
        is_used = is_repeated

    labels_per_item = data.counts[is_used].sum(axis=1, keepdims=True)
    if data.tags:
        counts, machine_one_hot = data.tallies[is_used, 1::2], data.machine.label[is_used]
    else:
        counts = data.counts[is_used]
        machine_one_hot = np.eye(len(data.classes))[data.machine.label[is_used]]
    human = counts / labels_per_item
    # Given that one person chose a class, this is the share of the item's others who did too.
    others = (counts - 1) / np.maximum(labels_per_item - 1, 1)
    human_shares = human.mean(axis=0)
    with_machine = (human * machine_one_hot).mean(axis=0)
    paired = is_repeated[is_used]
    with_person, paired_shares = (human * others)[paired].sum(axis=0), human[paired].sum(axis=0)
    classes = [
        ClassComparison(
            name=name,
            machine_agrees=float(with_machine[number] / share) if share else None,
            person_agrees=(
                float(with_person[number] / paired_shares[number])
                if has_pairs and paired_shares[number]
                else None
            ),
            machine_share=float(machine_one_hot[:, number].mean()),
            human_share=float(share),
        )
        for number, (name, share) in enumerate(zip(data.outcomes, human_shares, strict=True))
    ]
    all_shares = (human_shares.sum() or 1.0) if data.tags else 1.0
    return MachineComparison(
        name=data.machine.name,
        items=len(counts),
        machine_agrees=float(with_machine.sum() / all_shares),
        person_agrees=float(with_person.sum() / (paired_shares.sum() or 1)) if has_pairs else None,
        classes=classes,
        multi_label=bool(data.tags),
    )
