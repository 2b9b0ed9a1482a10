"""What choosing the items would save, as far as a pilot can show it."""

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
from budgetsweep.orders.deciding import Decision

_LABELS_PER_ITEM = 0.5
_FEWEST_ITEMS = 400
"""In a smaller pilot, the random first round is most of what a replay can buy."""
_MOST_ITEMS = 2_000
_MOST_SAVED = 0.9


def estimate_rounds_saving(decision: Decision, learner: Learner) -> RoundsSaving | None:
    """Labels on half of each fold's random items, chosen in rounds or taken as they come."""
    goal, data, split = decision.goal, learner.data, learner.split
    if split.is_random_trainable.sum() < _FEWEST_ITEMS:
        return None
    policy = ByProbe(_LABELS_PER_ITEM, "" if goal.focus is None else data.classes[goal.focus])

    def fits_of(
        repeat: int, test: np.ndarray, rest: np.ndarray
    ) -> Iterator[tuple[Fit, np.ndarray]]:
        rest, queues = (
            rest[split.is_random_trainable[rest]][:_MOST_ITEMS],
            shuffle_labels(data, repeat),
        )
        chosen = replay_policy(data, policy, queues, repeat, rest, PolicyModels(learner)).counts
        for counts in (
            chosen,
            queues.counts_after(np.isin(np.arange(len(data)), rest[: chosen.sum()])),
        ):
            yield replace(weighted_fit(learner, counts), held_rows=test), counts.sum(axis=1)

    evidence = cross_validate(learner, split, fits_of)
    by_choice, at_random = (goal.scores(evidence, point.log_probs) for point in evidence.points)
    gains, labels = goal.sign * (by_choice - at_random), round(evidence.points[0].labels)
    gain = Estimate.from_bootstrap(gains)

    def saved(wanted: float) -> float:
        curve, farthest = decision.curve, labels / (1 - _MOST_SAVED)
        needed = curve.find_smallest_size(
            labels, farthest, lambda n: curve.gain(labels, n).estimate >= wanted
        )
        return round(1 - labels / (needed or farthest), 2)

    return RoundsSaving(labels, gain, Estimate(*map(saved, vars(gain).values())))
