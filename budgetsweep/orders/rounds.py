"""This module estimates, inside a pilot, how many labels active learning in rounds would save."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from budgetsweep.budgets.policies import ByProbe
from budgetsweep.budgets.queues import shuffle_labels
from budgetsweep.budgets.simulation import replay_policy
from budgetsweep.estimates import Estimate
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.policy_models import PolicyModels
from budgetsweep.learners.sample_weights import weighted_fit
from budgetsweep.orders.answer import RoundsSaving
from budgetsweep.orders.cross_validation import cross_validate
from budgetsweep.orders.curve import Curve
from budgetsweep.orders.deciding import Decision

_LABELS_PER_ITEM = 0.5
_MIN_ITEMS = 400
"""In a smaller pilot, the random first round is most of what a replay can buy."""
_MAX_ITEMS = 2_000
"""A replay chooses among at most this many of a fold's items."""
_MAX_SAVED_SHARE = 0.9


def estimate_rounds_saving(decision: Decision, learner: Learner) -> RoundsSaving | None:
    """Compare labels on items that a model chooses in rounds with as many labels on random items.

    In each fold of a cross-validation, both ways replay the pilot's labels on up to 2,000 random
    training items, and buy half as many labels as there are such items.

    Args:
        decision: The decision on an order. Its metric is scored, and its learning curve converts a
            gain to a number of labels.
        learner: The learner that chooses the items and is trained on them. It holds the pilot.

    Returns:
        The labels that each way bought, what choosing gains in score, and the share of labels that
        it saves. It is None if the pilot has fewer than 400 random training items.
    """
    goal, data, split = decision.goal, learner.data, learner.split
    if split.is_random_trainable.sum() < _MIN_ITEMS:
        return None
    focus_name = "" if goal.focus is None else data.classes[goal.focus]
    policy = ByProbe(_LABELS_PER_ITEM, focus_name)

    def fits_of(
        repeat: int, test_rows: np.ndarray, train_rows: np.ndarray
    ) -> Iterator[tuple[Fit, np.ndarray]]:
        """Yield one fold's fit on labels that a model chose, and then one on as many random ones.

        Args:
            repeat: The number of the cross-validation's repeat, which seeds the draw of labels.
            test_rows: The rows that both fits predict.
            train_rows: The rows to train on. The first 2,000 that were drawn at random are used.

        Yields:
            A fit, and the number of labels that it bought for each item of the dataset. The random
            fit has one label on each item that it trains on.
        """
        rows = train_rows[split.is_random_trainable[train_rows]][:_MAX_ITEMS]
        queues = shuffle_labels(data, repeat)
        replay = replay_policy(data, policy, queues, repeat, rows, PolicyModels(learner))
        chosen_counts = replay.counts
        gets_one_label = np.isin(np.arange(len(data)), rows[: chosen_counts.sum()])
        random_counts = queues.counts_after(gets_one_label)
        for counts in (chosen_counts, random_counts):
            yield replace(weighted_fit(learner, counts), held_rows=test_rows), counts.sum(axis=1)

    evidence = cross_validate(learner, split, fits_of)
    chosen_point, random_point = evidence.points
    chosen_scores = goal.scores(evidence, chosen_point.log_probs)
    random_scores = goal.scores(evidence, random_point.log_probs)
    gain = Estimate.from_bootstrap(goal.sign * (chosen_scores - random_scores))
    labels = round(chosen_point.labels)
    saved_share = Estimate(
        _share_of_labels_saved(decision.curve, labels, gain.estimate),
        _share_of_labels_saved(decision.curve, labels, gain.low),
        _share_of_labels_saved(decision.curve, labels, gain.high),
    )
    return RoundsSaving(labels, gain, saved_share)


def _share_of_labels_saved(curve: Curve, labels: int, gain: float) -> float:
    """Convert the gain from choosing items into the share of random labels that this saves.

    Args:
        curve: The learning curve, which forecasts the score from the size of the training set.
        labels: The number of labels that were chosen.
        gain: How much better they scored than as many random ones.

    Returns:
        1 − labels / n to two decimals, where n random labels are forecast to score as well. It is 0
        if the gain is not positive, and at most 0.9.
    """
    max_labels = labels / (1 - _MAX_SAVED_SHARE)
    needed_labels = curve.find_smallest_size(
        labels, max_labels, lambda size: curve.gain(labels, size).estimate >= gain
    )
    return round(1 - labels / (needed_labels or max_labels), 2)
