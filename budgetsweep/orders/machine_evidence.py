"""This module measures how good a machine's corrected labels are, as answers and to train on.

A machine is an annotator that is a model. Its correction is learnt from the items that people
labelled too, and turns its label and confidence into probabilities of a person's label.
"""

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
from budgetsweep.orders.evidence import Evidence, is_clearly_positive
from budgetsweep.orders.goal import Goal
from budgetsweep.scoring.classes import is_correct_prediction

MIN_ITEMS_WITH_BOTH_LABELS = 50
"""The correction needs this many random items with both a machine's label and a person's."""
MAX_POOL_ITEMS = 5_000
"""Further items of a pool are forecast, and not trained on."""


@dataclass(frozen=True, eq=False)
class MachineEvidence:
    """Machine evidence is what a pilot shows of a machine's labels.

    Attributes:
        human: The evidence from models that were trained on people's labels.
        goal: The goal that the machine is judged on.
        corrected_log_probs: The corrected machine's held-out log-probabilities, for the
            observations of `human`.
        machine_trained: The evidence from models that were trained on corrected machine labels
            alone. It is None if those say nothing about people's.
        correction: The correction, learnt on all of the random training items.
        labelled_pool_items: The number of new items that have a machine label already.
    """

    human: Evidence
    goal: Goal
    corrected_log_probs: np.ndarray
    machine_trained: Evidence | None
    correction: MachineLabelCorrection
    labelled_pool_items: int

    def count_owned_labels(self, items: int) -> int:
        """Count the machine labels in a purchase that the pool has already.

        Args:
            items: The number of new items that are to have a machine label. Those that have one in
                the pool are taken first.

        Returns:
            How many of them need no new machine label.
        """
        return min(items, self.labelled_pool_items)


def measure_machine(
    learner: Learner, human: Evidence, goal: Goal, pool: Annotations | None
) -> MachineEvidence:
    """Cross-validate a machine's corrected labels, and a learner that is trained on them.

    The machine is an annotator that is a model. Its correction is learnt from the items that people
    labelled too, and turns its label and confidence into probabilities of a person's label.

    Args:
        learner: The learner, which holds the pilot.
        human: That learner's cross-validated evidence on people's labels. The pilot must have
            machine labels.
        goal: The metric, with any one class or tags. The machine's cross-entropy is judged on
            those.
        pool: The unlabelled items, if known. Up to 5,000 with a machine label are trained on too.

    Returns:
        The correction, its held-out predictions, and the learner's. The learner is trained only if
        the corrected labels significantly beat the classes' shares in cross-entropy, and
        `machine_trained` is otherwise None.

    Raises:
        InputError: If fewer than 50 random training items have both kinds of label.
    """
    data, split = human.data, human.split
    machine = data.machine
    assert machine is not None
    items_with_both = int((machine.known & split.is_random_trainable).sum())
    if items_with_both < MIN_ITEMS_WITH_BOTH_LABELS:
        raise InputError(
            f'{items_with_both} random items of {data.name} have both "{machine.name}" and a '
            f"person's label, and correcting it takes {MIN_ITEMS_WITH_BOTH_LABELS}. Let the "
            "machine label the pilot too."
        )
    corrected_log_probs = np.concatenate(
        [
            MachineLabelCorrection(data, train_rows).log_probabilities(machine.take(test_rows))
            for _, test_rows, train_rows in split.cross_validation_folds()
        ]
    )
    labelled_pool_items = int(pool.machine.known.sum()) if pool and pool.machine else 0
    correction = MachineLabelCorrection(data, np.flatnonzero(split.trainable))

    machine_trained = None
    learnt_nats = goal.losses(human, human.log_prior) - goal.losses(human, corrected_log_probs)
    if is_clearly_positive(learnt_nats):
        if pool and labelled_pool_items:
            pool_sample = pool.take(sample_machine_only_rows(pool))
            learner = replace(learner, data=data.followed_by(pool_sample))
        machine_trained = _measure_machine_learning_curve(learner, human)
    return MachineEvidence(
        human, goal, corrected_log_probs, machine_trained, correction, labelled_pool_items
    )


def _measure_machine_learning_curve(learner: Learner, human: Evidence) -> Evidence:
    """Cross-validate a learner that is trained on a model annotator's corrected labels alone.

    The learner's data is the pilot, followed by any pool items, which every fold may train on.

    Args:
        learner: The learner. Its data is the pilot, followed by any pool items, which every fold
            may train on.
        human: The evidence from training on people's labels, whose pilot and folds are used.

    Returns:
        Held-out predictions for the same items as `human` has, after training on an eighth, a
        quarter, a half and all of the machine-labelled items.
    """
    pilot, all_items = human.data, learner.data
    pool_rows = np.arange(len(pilot), len(all_items))

    def fits_of(
        _: int, test_rows: np.ndarray, train_rows: np.ndarray
    ) -> Iterator[tuple[Fit, np.ndarray]]:
        """Yield one fold's fits on an eighth, a quarter, a half and all of its machine labels.

        The targets are those labels after a correction that is learnt on `train_rows` alone.

        Args:
            _: The number of the repeat, which is not used.
            test_rows: The rows that the fits predict.
            train_rows: The pilot's rows to train on. Those with a machine label are used, and after
                them the pool's.

        Yields:
            A fit, and the number of labels on each of its items, which is always 1.
        """
        assert pilot.machine is not None and all_items.machine is not None
        labelled_rows = np.append(train_rows[pilot.machine.known[train_rows]], pool_rows)
        targets = MachineLabelCorrection(pilot, train_rows).targets(all_items.machine)
        for divisor in TRAINING_SIZE_DIVISORS:
            rows = labelled_rows[: round(len(labelled_rows) / divisor)]
            fit = Fit(rows, targets[rows], test_rows, human_counts=all_items.counts[rows])
            yield fit, np.ones(len(rows))

    return cross_validate(learner, human.split, fits_of)


def sample_machine_only_rows(items: Annotations) -> np.ndarray:
    """Sample the items that have a machine's label and no person's.

    Args:
        items: A dataset with machine labels.

    Returns:
        At most `MAX_POOL_ITEMS` rows, in an order that is random but fixed by the items' ids.
    """
    assert items.machine is not None
    rows = np.flatnonzero(items.machine.known & ~items.counts.any(axis=1))
    return rows[np.argsort(items.id_hashes[rows])[:MAX_POOL_ITEMS]]


def accuracy_as_given(evidence: Evidence) -> float | None:
    """Compute the accuracy of a model annotator's uncorrected labels, against people's majority.

    Args:
        evidence: The tested items, of a pilot that has machine labels.

    Returns:
        The accuracy on those that it labelled, or None if it labelled none. Where people's labels
        tie, any tied class is right.
    """
    assert evidence.data.machine is not None
    machine = evidence.data.machine.take(evidence.rows)
    weights = evidence.item_weights * machine.known
    is_correct = is_correct_prediction(machine.label, evidence.counts)
    return float(np.average(is_correct, weights=weights)) if weights.any() else None


def list_relabellings(data: Annotations, correction: MachineLabelCorrection) -> list[Relabelling]:
    """List the changes of class that a correction makes to a dataset's machine labels.

    Args:
        data: A dataset with machine labels.
        correction: Maps a model annotator's label and confidence to probabilities of a person's
            label. The likeliest class is the corrected one.

    Returns:
        An entry for each pair of a given class and another that it becomes, the commonest first. It
        has the range of confidences at which that happens, and its share of the machine labels.
    """
    assert data.machine is not None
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
