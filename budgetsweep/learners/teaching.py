"""Training any learner on all that has been bought: labels at any depth, and a machine's."""

from dataclasses import dataclass, replace

import numpy as np

from budgetsweep.budgets.worth import estimate_noise_share, item_worth
from budgetsweep.errors import InputError, option_name
from budgetsweep.learners.correction import FEWEST_TO_LEARN_FROM, Correction
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner


def weighted_fit(
    learner: Learner, counts: np.ndarray, machine: np.ndarray | None = None, alike: bool = False
) -> Fit:
    """On all rows that have `counts`, which are as `tallies`, or else `machine` targets.

    Each counts for its worth, which takes a fit to find the noise share, unless they count `alike`.
    """
    rows = np.flatnonzero(counts.any(axis=1) | (machine is not None and machine.any(axis=1)))
    counts, questions = counts[rows], learner.data.questions
    depth = counts.sum(axis=1, keepdims=True) // questions
    targets = np.where(
        depth, counts / np.maximum(depth, 1), 0 if machine is None else machine[rows]
    )
    fit = Fit(rows, targets, rows[:0], human=None if machine is None else counts)
    if alike or not np.ptp(depth := np.maximum(depth[:, 0], 1)):
        return fit
    random = learner.data.is_random_multi_annotated[rows]
    pair = counts[random], np.exp(learner.cross_predict(fit))[random]
    share = estimate_noise_share(*(own.reshape(-1, counts.shape[1] // questions) for own in pair))
    return replace(fit, weights=item_worth(depth, share))


def predict_all(
    learner: Learner, rows: np.ndarray, counts: np.ndarray, machine: np.ndarray | None = None
) -> np.ndarray:
    """These rows' log-probabilities from `counts`, which are all items', each without its own."""
    if counts.any(axis=1).sum() < FEWEST_TO_LEARN_FROM:
        return np.full(
            (len(rows), counts.shape[1]), -np.log(counts.shape[1] / learner.data.questions)
        )
    fit = weighted_fit(learner, counts, machine)
    fit = replace(fit, held_rows=np.setdiff1d(rows, fit.train_rows))
    order = np.append(fit.train_rows, fit.held_rows)
    place = np.empty(len(counts), dtype=int)
    place[order] = np.arange(len(order))
    return learner.cross_predict(fit)[place[rows]]


@dataclass(frozen=True)
class PolicyModels:
    """A learner, as a replay's `Models`. It is not trained unless a policy asks."""

    learner: Learner

    def predictions(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        bought = np.zeros_like(self.learner.data.counts)
        bought[rows] = counts
        return np.exp(
            predict_all(self.learner, rows, bought * self.learner.split.trainable[:, None])
        )

    def corrected_machine(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        if not (data := self.learner.data).machine:
            raise InputError(
                f"{data.name} has no machine labels. Name their column with "
                f"{option_name('machine')}."
            )
        # Rounded, since a fit's key must not depend on the last bits of the linear algebra.
        return Correction(data, rows, counts).targets(data.machine).round(3).astype(np.float32)
