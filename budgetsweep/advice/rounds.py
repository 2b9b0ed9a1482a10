"""What choosing the items would save, as far as a pilot can show it."""

import numpy as np

from budgetsweep.advice.answer import Estimate, RoundsSaving
from budgetsweep.advice.deciding import Decision
from budgetsweep.advice.probing import folds
from budgetsweep.analysis.teaching import teach
from budgetsweep.budgets.policies import ByProbe
from budgetsweep.budgets.queues import shuffle
from budgetsweep.budgets.simulation import Models, replay
from budgetsweep.data.splits import item_groups

_LABELS_PER_ITEM = 0.5
_FEWEST_ITEMS = 400
"""In a smaller pilot, the random first round is most of what a replay can buy."""
_MOST_ITEMS = 2_000
_MOST_SAVED = 0.9


def rounds_saving(decision: Decision, features: np.ndarray, models: Models) -> RoundsSaving | None:
    """Labels on half of each fold's random items, chosen in rounds or taken as they come."""
    evidence, goal, data = decision.evidence, decision.goal, decision.evidence.data
    if (~data.is_chosen & ~data.is_test).sum() < _FEWEST_ITEMS:
        return None
    policy = ByProbe(_LABELS_PER_ITEM, "" if goal.focus is None else data.classes[goal.focus])
    groups, predicted = item_groups(data), np.empty((2, *evidence.log_prior.shape))
    for repeat, test, rest, observations in folds(data):
        rest, queues = rest[~data.is_chosen[rest]][:_MOST_ITEMS], shuffle(data, repeat)
        chosen = replay(data, policy, queues, repeat, rest, models).counts
        labels = int(chosen.sum())
        random = queues.first(np.isin(np.arange(len(data)), rest[:labels]).astype(int))
        for log_model, counts in zip(predicted, (chosen, random), strict=True):
            rows = np.flatnonzero(counts.any(axis=1))
            probe = teach(features[rows], counts[rows], groups[rows])
            log_model[observations] = probe.predict(features[test])
    gains = goal.sign * (goal.scores(evidence, predicted[0]) - goal.scores(evidence, predicted[1]))
    gain = Estimate(float(gains[0]), *map(float, np.quantile(gains, [0.025, 0.975])))

    def saved(wanted: float) -> float:
        curve, farthest = decision.curve, labels / (1 - _MOST_SAVED)
        needed = curve.first(labels, farthest, lambda n: curve.gain(labels, n).estimate >= wanted)
        return round(1 - labels / (needed or farthest), 2)

    return RoundsSaving(labels, gain, Estimate(*map(saved, vars(gain).values())))
