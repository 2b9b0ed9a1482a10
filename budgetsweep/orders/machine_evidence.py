"""What a pilot shows of a machine: how good it is once corrected, and how well it teaches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner
from budgetsweep.orders.answer import Relabelling
from budgetsweep.orders.cross_validation import TRAINING_SIZE_DIVISORS, cross_validate
from budgetsweep.orders.evidence import Evidence
from budgetsweep.orders.goal import Goal
from budgetsweep.scoring.classes import is_correct_prediction

MIN_ITEMS_WITH_BOTH_LABELS = 50
MOST_POOL_ITEMS = 5_000
"""Further items of a pool are forecast, and not trained on."""


@dataclass(frozen=True, eq=False)
class MachineEvidence:
    human: Evidence
    goal: Goal
    corrected_log_probs: np.ndarray
    """The corrected machine's `log_probs`, for the observations of `human`."""
    machine_trained: Evidence | None
    """Models on corrected machine labels alone. None if those say nothing about people's."""
    correction: MachineLabelCorrection
    """Learnt on all of the random training items."""
    labelled_pool_items: int
    """New items that have a machine label already."""

    def count_owned_labels(self, items: int) -> int:
        """Of this many new items' machine labels. The pool's are taken first."""
        return min(items, self.labelled_pool_items)


def measure_machine(
    learner: Learner, human: Evidence, goal: Goal, pool: Annotations | None
) -> MachineEvidence:
    data, split, own = human.data, human.split, human.data.machine
    assert own is not None
    if (both := int((own.known & split.is_random_trainable).sum())) < MIN_ITEMS_WITH_BOTH_LABELS:
        raise InputError(
            f'{both} random items of {data.name} have both "{own.name}" and a person\'s label, and '
            f"correcting it takes {MIN_ITEMS_WITH_BOTH_LABELS}. Let the machine label the pilot "
            "too."
        )
    folds = split.cross_validation_folds()
    corrected = np.concatenate(
        [MachineLabelCorrection(data, r).log_probabilities(own.take(t)) for _, t, r in folds]
    )
    labelled = int(pool.machine.known.sum()) if pool and pool.machine else 0
    correction = MachineLabelCorrection(data, np.flatnonzero(split.trainable))
    found = MachineEvidence(human, goal, corrected, None, correction, labelled)
    learnt = goal.losses(human, human.log_prior) - goal.losses(human, corrected)
    if np.quantile(learnt[1:], 0.025) <= 1e-6:
        return found
    if pool and labelled:
        learner = replace(learner, data=data.followed_by(pool.take(sample_machine_only_rows(pool))))
    items = learner.data

    def fits_of(_: int, test: np.ndarray, rest: np.ndarray) -> Iterator[tuple[Fit, np.ndarray]]:
        assert items.machine is not None
        rows = np.append(rest[own.known[rest]], np.arange(len(data), len(items)))
        targets = MachineLabelCorrection(data, rest).targets(items.machine)
        for train in (rows[: round(len(rows) / part)] for part in TRAINING_SIZE_DIVISORS):
            yield (
                Fit(train, targets[train], test, human_counts=items.counts[train]),
                np.ones(len(train)),
            )

    return replace(found, machine_trained=cross_validate(learner, split, fits_of))


def sample_machine_only_rows(items: Annotations) -> np.ndarray:
    """A sample of the rows that have a machine's label and no person's."""
    assert items.machine is not None
    rows = np.flatnonzero(items.machine.known & ~items.counts.any(axis=1))
    return rows[np.argsort(items.id_hashes[rows])[:MOST_POOL_ITEMS]]


def accuracy_as_given(evidence: Evidence) -> float | None:
    assert evidence.data.machine is not None
    own = evidence.data.machine.take(evidence.rows)
    weights = evidence.item_weights * own.known
    right = is_correct_prediction(own.label, evidence.counts)
    return float(np.average(right, weights=weights)) if weights.any() else None


def list_relabellings(data: Annotations, correction: MachineLabelCorrection) -> list[Relabelling]:
    """What the correction does to the pilot's machine labels, the commonest change first."""
    assert data.machine is not None
    own = data.machine.take(np.flatnonzero(data.machine.known))
    corrected, found = correction.log_probabilities(own).argmax(axis=1), []
    for said, becomes in sorted({*zip(own.label.tolist(), corrected.tolist(), strict=True)}):
        if said == becomes:
            continue
        given, rated = own.label == said, np.isfinite(own.confidence)
        changed = given & (corrected == becomes)
        among, inside = own.confidence[given & rated], own.confidence[changed & rated]
        least = float(inside.min()) if len(inside) and inside.min() > among.min() else None
        most = float(inside.max()) if len(inside) and inside.max() < among.max() else None
        names = data.classes[said], data.classes[becomes]
        found.append(Relabelling(*names, least, most, float(changed.mean())))
    return sorted(found, key=lambda change: -change.share)
