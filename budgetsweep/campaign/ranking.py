"""What a model on the labels so far expects of each item, owned or in the pool."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.budgets.choosing import usefulness
from budgetsweep.budgets.worth import UNKNOWN_NOISE_SHARE, noise_share_of
from budgetsweep.learners.correction import Correction
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.teaching import predict_all
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_evidence import FEWEST_WITH_BOTH, machine_only
from budgetsweep.orders.request import FEWEST_ITEMS
from budgetsweep.scoring.information import log_prior
from budgetsweep.scoring.metrics import cross_entropy_nats, shares


@dataclass(frozen=True, eq=False)
class Ranking:
    usefulness: np.ndarray | None
    """None where items are drawn at random."""
    noise_share: float
    notes: list[str]


def rank(learner: Learner, focus: int | None, at_random: bool) -> Ranking:
    """The learner's data holds the pool too. With `at_random`, only the noise share is wanted."""
    data, goal, notes = learner.data, Goal("kl_nats", focus), []
    counts = data.counts * learner.split.trainable[:, None]
    if len(rows := np.flatnonzero(counts.any(axis=1))) < FEWEST_ITEMS:
        note = f"Under {FEWEST_ITEMS} items have labels, so these are drawn at random."
        return Ranking(None, UNKNOWN_NOISE_SHARE, [note])

    def learnt(rows: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
        """Per item, beyond the classes' shares."""
        human, own = goal.one_vs_rest(counts[rows], log_probs)
        return cross_entropy_nats(shares(human), log_prior(shares(human)) - own)

    held_out, machine = predict_all(learner, rows, counts), None
    if not at_random and data.machine and len(others := machine_only(data)):
        correction = Correction(data, rows)
        gain = learnt(correction.rows, correction.held_out)
        enough = data.machine.known[correction.rows].sum() >= FEWEST_WITH_BOTH
        if enough and gain.mean() > 2 * gain.std() / len(gain) ** 0.5:
            targets = np.zeros(counts.shape)
            targets[others] = correction.targets(data.machine.take(others))
            helped = predict_all(learner, rows, counts, targets)
            if learnt(rows, helped).mean() > learnt(rows, held_out).mean():
                held_out, machine = helped, targets
                notes = [f"The probe also learnt from {len(others):,} corrected machine labels."]
    human, own = goal.one_vs_rest(counts[rows], held_out)
    noise_share = noise_share_of(human, np.exp(own))
    if at_random:
        return Ranking(None, noise_share, notes)
    if learnt(rows, held_out).mean() <= 0:
        note = "The probe has learnt nothing to choose by yet, so these are drawn at random."
        return Ranking(None, noise_share, [note])
    everything = predict_all(learner, np.arange(len(data)), counts, machine)
    return Ranking(usefulness(np.exp(everything), focus), noise_share, notes)
