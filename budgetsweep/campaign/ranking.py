"""What a model on the labels so far expects of each item, owned or in the pool."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.budgets.round_selection import item_usefulness
from budgetsweep.budgets.worth import UNKNOWN_NOISE_SHARE, estimate_noise_share
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.sample_weights import predict_out_of_sample
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_evidence import MIN_ITEMS_WITH_BOTH_LABELS, sample_machine_only_rows
from budgetsweep.orders.request import MIN_PILOT_ITEMS, goal_for_tags
from budgetsweep.scoring.information import log_prior
from budgetsweep.scoring.metrics import label_shares


@dataclass(frozen=True, eq=False)
class Ranking:
    usefulness: np.ndarray | None
    """None where items are drawn at random."""
    noise_share: float
    notes: list[str]
    log_probs: np.ndarray | None = None


def rank_items(
    learner: Learner, focus: int | None, at_random: bool, is_open: np.ndarray
) -> Ranking:
    """The learner's data holds the pool too. With `at_random`, only the noise share is wanted.

    Of the pool, only items that are open are learnt from: the others may have just become tests.
    """
    data, notes = learner.data, []
    goal = Goal("kl_nats", focus, ((focus, 1.0),) if data.tags and focus is not None else ())
    counts = data.tallies * learner.split.trainable[:, None]
    if len(rows := np.flatnonzero(counts.any(axis=1))) < MIN_PILOT_ITEMS:
        note = f"Under {MIN_PILOT_ITEMS} items have labels, so these are drawn at random."
        return Ranking(None, UNKNOWN_NOISE_SHARE, [note])

    if data.tags and focus is None:
        goal = goal_for_tags(data.take(rows), "kl_nats")

    def learnt(rows: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
        """Per item, beyond the classes' shares."""
        prior = log_prior(label_shares(counts[rows], data.questions), data.questions)
        guessing = goal.item_losses(counts[rows], np.tile(prior, (len(rows), 1)))
        return guessing - goal.item_losses(counts[rows], log_probs)

    held_out, machine = predict_out_of_sample(learner, rows, counts), None
    others = (
        np.intersect1d(sample_machine_only_rows(data), np.flatnonzero(is_open))
        if data.machine
        else rows[:0]
    )
    if not at_random and data.machine and len(others):
        correction = MachineLabelCorrection(data, rows)
        gain = learnt(correction.rows, correction.held_out_log_probs)
        enough = data.machine.known[correction.rows].sum() >= MIN_ITEMS_WITH_BOTH_LABELS
        if enough and gain.mean() > 2 * gain.std() / len(gain) ** 0.5:
            targets = np.zeros(counts.shape)
            targets[others] = correction.targets(data.machine.take(others))
            helped = predict_out_of_sample(learner, rows, counts, targets)
            if learnt(rows, helped).mean() > learnt(rows, held_out).mean():
                held_out, machine = helped, targets
                notes = [f"The probe also learnt from {len(others):,} corrected machine labels."]
    _, human, own = goal.split_by_question(counts[rows], held_out)[0]
    noise_share = estimate_noise_share(human, np.exp(own))
    if at_random:
        return Ranking(None, noise_share, notes)
    if learnt(rows, held_out).mean() <= 0:
        note = "The probe has learnt nothing to choose by yet, so these are drawn at random."
        return Ranking(None, noise_share, [note])
    everything = predict_out_of_sample(learner, np.arange(len(data)), counts, machine)
    each = [
        w * item_usefulness(np.exp(own), None)
        for w, _, own in goal.split_by_question(counts, everything)
    ]
    return Ranking(np.sum(each, axis=0), noise_share, notes, everything)
