"""This module measures how good a machine's corrected labels are, as answers and to train on.

A machine is an annotator that is a model. Its correction is learnt from the items that people
labelled too, and turns its label and confidence into probabilities of a person's label.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.labels import MachineLabels
from budgetsweep.data.splits import Split
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner
from budgetsweep.orders.answer import Relabelling
from budgetsweep.orders.cross_validation import TRAINING_SIZE_DIVISORS, cross_validate
from budgetsweep.orders.evidence import Evidence, is_clearly_positive
from budgetsweep.orders.goal import Goal
from budgetsweep.scoring.classes import is_correct_prediction, settle_even_splits

MIN_ITEMS_WITH_BOTH_LABELS = 50
"""The correction needs this many random items with both a machine's label and a person's."""
MAX_POOL_ITEMS = 5_000
"""Further items of a pool are forecast, and not trained on, unless there is time to encode them."""
MAX_LONG_POOL_ITEMS = 50_000
"""However much time there is, a probe is trained on no more."""


class MachineOffer(NamedTuple):
    """An offer says on what terms a machine gives further labels.

    Attributes:
        name: The machine's name.
        price: What it costs to label one text, or None if that is unknown.
        is_callable: Whether `label` can get its labels. Otherwise the user brings them as a column.
    """

    name: str
    price: float | None = None
    is_callable: bool = False


@dataclass(frozen=True, eq=False)
class MachineEvidence:
    """Machine evidence is what a pilot shows of one machine's labels.

    Attributes:
        offer: The machine's name and price.
        data: The pilot, with this machine's labels and no other's.
        corrected_log_probs: The corrected machine's held-out log-probabilities, for the
            observations of the evidence on people's labels.
        machine_trained: The evidence from models that were trained on corrected machine labels
            alone. It is None if those say nothing about people's.
        correction: The correction, learnt on all of the random training items.
        labelled_pool_items: The number of new items that have a machine label already.
    """

    offer: MachineOffer
    data: Annotations
    corrected_log_probs: np.ndarray
    machine_trained: Evidence | None
    correction: MachineLabelCorrection
    labelled_pool_items: int

    @property
    def labels(self) -> MachineLabels:
        """The machine's labels on the pilot."""
        assert self.data.machine is not None
        return self.data.machine


def count_items_with_both(data: Annotations, name: str) -> int:
    """Count the items on which a machine can be judged and corrected.

    Args:
        data: The items that people have labelled.
        name: The machine's name.

    Returns:
        The number of random training items that it has labelled too.
    """
    machine = data.machine_named(name)
    if machine is None or not len(data):
        return 0
    return int((machine.known & Split(data).is_random_trainable).sum())


def measure_machine(
    learner: Learner,
    human: Evidence,
    goal: Goal,
    pool: Annotations | None,
    offer: MachineOffer,
    most_pool_items: int = MAX_POOL_ITEMS,
) -> MachineEvidence:
    """Cross-validate a machine's corrected labels, and a learner that is trained on them.

    Args:
        learner: The learner, which holds the pilot.
        human: That learner's cross-validated evidence on people's labels.
        goal: The metric, with any one class or tags. The machine's cross-entropy is judged on
            those.
        pool: The unlabelled items, if known. Those with a machine label are trained on too.
        offer: The machine, which must have labelled at least 50 of the pilot's random items.
        most_pool_items: The size of the sample of the pool that is trained on.

    Returns:
        The correction, its held-out predictions, and the learner's. The learner is trained only if
        the corrected labels significantly beat the classes' shares in cross-entropy, and
        `machine_trained` is otherwise None.
    """
    data, split = human.data.with_only_machines(offer.name), human.split
    machine = data.machine
    assert machine is not None
    folds = [
        (test_rows, MachineLabelCorrection(data, train_rows))
        for _, test_rows, train_rows in split.cross_validation_folds()
    ]
    held_out = np.concatenate([fold.log_probabilities(machine.take(rows)) for rows, fold in folds])
    correction = MachineLabelCorrection(data, np.flatnonzero(split.trainable))
    if not data.tags and not list_relabellings(data, correction):
        # The buyer gets the labels as they are, so a fold's own changes must not be scored.
        tested = machine.take(human.rows)
        is_changed = tested.known & (held_out.argmax(axis=1) != tested.label)
        held_out[is_changed] = correction.log_probabilities(tested)[is_changed]

    items, labelled_pool_items = data, 0
    if pool and (offered := pool.machine_named(offer.name)):
        labelled_pool_items = int(offered.known.sum())
        pool = pool.with_only_machines(offer.name)
        items = data.followed_by(pool.take(sample_machine_only_rows(pool, most_pool_items)))
    machine_trained = None
    if is_clearly_positive(goal.losses(human, human.log_prior) - goal.losses(human, held_out)):
        if len(items) > len(data):
            learner = replace(learner, data=items)
        corrections = iter([fold for _, fold in folds])
        machine_trained = _measure_machine_learning_curve(learner, items, split, corrections)
    return MachineEvidence(offer, data, held_out, machine_trained, correction, labelled_pool_items)


def _measure_machine_learning_curve(
    learner: Learner,
    items: Annotations,
    split: Split,
    corrections: Iterator[MachineLabelCorrection],
) -> Evidence:
    """Cross-validate a learner that is trained on a model annotator's corrected labels alone.

    Args:
        learner: The learner, whose data has the texts of `items`.
        items: The pilot, followed by any pool items, with that machine's labels.
        split: The pilot's split, which gives the folds.
        corrections: For each fold in turn, the correction that was learnt on its training items.

    Returns:
        Held-out predictions after training on an eighth, a quarter, a half and all of the
        machine-labelled items.
    """
    machine, groups = items.machine, learner.split.groups
    assert machine is not None
    pool_rows = np.arange(len(split.data), len(items))

    def fits_of(
        _: int, test_rows: np.ndarray, train_rows: np.ndarray
    ) -> Iterator[tuple[Fit, np.ndarray]]:
        """Yield one fold's fits on an eighth, a quarter, a half and all of its machine labels.

        Args:
            _: The number of the repeat, which is not used.
            test_rows: The rows that the fits predict.
            train_rows: The pilot's rows to train on. Those with a machine label are used, and after
                them the pool's that share no group with a test row.

        Yields:
            A fit, and the number of labels on each of its items, which is always 1.
        """
        unrelated_rows = pool_rows[~np.isin(groups[pool_rows], groups[test_rows])]
        labelled_rows = np.append(train_rows[machine.known[train_rows]], unrelated_rows)
        targets = next(corrections).targets(machine)
        for divisor in TRAINING_SIZE_DIVISORS:
            rows = labelled_rows[: max(2, round(len(labelled_rows) / divisor))]
            fit = Fit(rows, targets[rows], test_rows, human_counts=items.tallies[rows])
            yield fit, np.ones(len(rows))

    return cross_validate(learner, split, fits_of)


def sample_machine_only_rows(items: Annotations, most: int = MAX_POOL_ITEMS) -> np.ndarray:
    """Sample the items that have a machine's label and no person's.

    Args:
        items: A dataset with machine labels.
        most: The largest that the sample may be.

    Returns:
        The rows, in an order that is random but fixed by the items' ids.
    """
    assert items.machine is not None
    rows = np.flatnonzero(items.machine.known & ~items.counts.any(axis=1))
    return rows[np.argsort(items.id_hashes[rows])[:most]]


def accuracy_as_given(machine: MachineLabels, evidence: Evidence) -> float | None:
    """Compute the accuracy of a model annotator's uncorrected labels, against people's majority.

    Args:
        machine: Its labels on the pilot.
        evidence: The tested items of that pilot.

    Returns:
        The accuracy on those that it labelled. It is None if it labelled none, or the task has
        tags.
    """
    machine = machine.take(evidence.rows)
    weights = evidence.item_weights * machine.known
    if evidence.data.tags or not weights.any():
        return None
    counts = settle_even_splits(evidence.counts, evidence.gold)
    return float(np.average(is_correct_prediction(machine.label, counts), weights=weights))


def list_relabellings(data: Annotations, correction: MachineLabelCorrection) -> list[Relabelling]:
    """List the changes of class that a correction makes to a dataset's machine labels.

    Args:
        data: A dataset with machine labels.
        correction: Maps a model annotator's label and confidence to probabilities of a person's
            label. The likeliest class is the corrected one.

    Returns:
        An entry for each pair of a given class and another that it becomes, the commonest first. It
        has the range of confidences at which that happens, and its share of the machine labels.
        With tags the list is empty.
    """
    assert data.machine is not None
    if data.tags:
        return []
    machine = data.machine.take(np.flatnonzero(data.machine.known))
    corrected = correction.log_probabilities(machine).argmax(axis=1)
    has_confidence = np.isfinite(machine.confidence)
    class_pairs = set(zip(machine.label.tolist(), corrected.tolist(), strict=True))
    relabellings = []
    for old_class, new_class in sorted(class_pairs):
        if old_class == new_class:
            continue
        has_old_class = machine.label == old_class
        is_changed = has_old_class & (corrected == new_class)
        least, most = _confidence_limits(
            machine.confidence[is_changed & has_confidence],
            machine.confidence[has_old_class & has_confidence],
        )
        relabellings.append(
            Relabelling(
                label=data.classes[old_class],
                corrected=data.classes[new_class],
                least_confidence=least,
                most_confidence=most,
                share=float(is_changed.mean()),
            )
        )
    return sorted(relabellings, key=lambda relabelling: -relabelling.share)


def _confidence_limits(
    of_changed: np.ndarray, of_whole_class: np.ndarray
) -> tuple[float | None, float | None]:
    """Find the range of confidences in which a correction changes one class of machine label.

    A limit is None if no label of the same class lies beyond it, or if there are no confidences.

    Args:
        of_changed: The machine's confidence in each label that is changed.
        of_whole_class: Its confidence in each of its labels of that class, changed or not.

    Returns:
        The lowest and the highest of `of_changed`. Each is None if no label of the class lies
        beyond it, and both are if `of_changed` is empty.
    """
    if not len(of_changed):
        return None, None
    least = float(of_changed.min()) if of_changed.min() > of_whole_class.min() else None
    most = float(of_changed.max()) if of_changed.max() < of_whole_class.max() else None
    return least, most
