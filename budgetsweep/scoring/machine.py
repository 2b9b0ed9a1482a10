"""How a machine's labels compare with one person's."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.budgets.worth import MIN_REPEATED_ITEMS
from budgetsweep.data.annotations import Annotations
from budgetsweep.scoring.metrics import label_shares


@dataclass(frozen=True)
class ClassComparison:
    name: str
    machine_agrees: float | None
    """Where a person gave this class, how often the machine did."""
    person_agrees: float | None
    """How often another person did."""
    machine_share: float
    human_share: float


@dataclass(frozen=True)
class MachineComparison:
    name: str
    items: int
    machine_agrees: float
    """With one person's label."""
    person_agrees: float | None
    classes: list[ClassComparison]


def compare_machine(data: Annotations) -> MachineComparison | None:
    """On random items, and on those with several labels where they are enough."""
    if not data.machine or not (usable := data.machine.known & ~data.is_chosen).any():
        return None
    paired = (usable & data.is_random_multi_annotated).sum() >= MIN_REPEATED_ITEMS
    rows = usable & data.is_random_multi_annotated if paired else usable
    counts, said = data.counts[rows], np.eye(len(data.classes))[data.machine.label[rows]]
    human = label_shares(counts)
    another = (counts - 1) / np.maximum(counts.sum(axis=1, keepdims=True) - 1, 1)
    given, by_machine, by_person = ((human * other).mean(axis=0) for other in (1, said, another))
    classes = [
        ClassComparison(
            name,
            float(by_machine[number] / share) if share else None,
            float(by_person[number] / share) if share and paired else None,
            float(said[:, number].mean()),
            float(share),
        )
        for number, (name, share) in enumerate(zip(data.classes, given, strict=True))
    ]
    people = float(by_person.sum()) if paired else None
    return MachineComparison(
        data.machine.name, len(counts), float(by_machine.sum()), people, classes
    )
