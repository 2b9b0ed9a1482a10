"""Training any learner on all that has been bought: labels at any depth, and a machine's."""

from dataclasses import replace

import numpy as np

from budgetsweep.budgets.worth import estimate_noise_share, item_worth
from budgetsweep.learners.correction import MIN_TRAINING_ITEMS
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner


def weighted_fit(
    learner: Learner,
    counts: np.ndarray,
    machine_targets: np.ndarray | None = None,
    equal_weights: bool = False,
) -> Fit:
    """On all rows that have `counts`, which are as `tallies`, or else `machine` targets.

    Each counts for its worth, which takes a fit to find the noise share, unless they count `alike`.
    """
    rows = np.flatnonzero(
        counts.any(axis=1) | (machine_targets is not None and machine_targets.any(axis=1))
    )
    counts, questions = counts[rows], learner.data.questions
    depth = counts.sum(axis=1, keepdims=True) // questions
    targets = np.where(
        depth,
        counts / np.maximum(depth, 1),
        0 if machine_targets is None else machine_targets[rows],
    )
    fit = Fit(rows, targets, rows[:0], human_counts=None if machine_targets is None else counts)
    if equal_weights or not np.ptp(depth := np.maximum(depth[:, 0], 1)):
        return fit
    random = learner.data.is_random_multi_annotated[rows]
    pair = counts[random], np.exp(learner.cross_predict(fit))[random]
    share = estimate_noise_share(*(own.reshape(-1, counts.shape[1] // questions) for own in pair))
    return replace(fit, weights=item_worth(depth, share))


def predict_out_of_sample(
    learner: Learner,
    rows: np.ndarray,
    counts: np.ndarray,
    machine_targets: np.ndarray | None = None,
) -> np.ndarray:
    """These rows' log-probabilities from `counts`, which are all items', each without its own."""
    if counts.any(axis=1).sum() < MIN_TRAINING_ITEMS:
        return np.full(
            (len(rows), counts.shape[1]), -np.log(counts.shape[1] / learner.data.questions)
        )
    fit = weighted_fit(learner, counts, machine_targets)
    fit = replace(fit, held_rows=np.setdiff1d(rows, fit.train_rows))
    order = np.append(fit.train_rows, fit.held_rows)
    place = np.empty(len(counts), dtype=int)
    place[order] = np.arange(len(order))
    return learner.cross_predict(fit)[place[rows]]
