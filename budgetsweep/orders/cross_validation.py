"""Evidence from a learner that is quick to fit: nested parts of the pilot, at two depths."""

from collections.abc import Callable, Iterator

import numpy as np

from budgetsweep.budgets.queues import tally_first_labels
from budgetsweep.data.splits import Split
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.sample_weights import weighted_fit
from budgetsweep.orders.evidence import Evidence, HeldOutPredictions
from budgetsweep.scoring.calibration import log_softmax
from budgetsweep.scoring.information import log_prior
from budgetsweep.scoring.metrics import label_shares

TRAINING_SIZE_DIVISORS = (8, 4, 2, 1)
"""Models are trained on one in this many of the training items."""

FitsOfFold = Callable[[int, np.ndarray, np.ndarray], Iterator[tuple[Fit, np.ndarray]]]
"""Gives, for a fold of `Split.cross_validation`, each point's fit and its items' depths."""


def cross_validate(learner: Learner, split: Split, fits_of: FitsOfFold) -> Evidence:
    folds, priors, data = [], [], split.data
    for repeat, test, rest in split.cross_validation_folds():
        fits, depths = zip(*fits_of(repeat, test, rest), strict=True)
        pairs = zip(depths, learner.fit(fits), strict=True)
        folds.append(
            [
                HeldOutPredictions(
                    own, test, log_softmax(out.held_logits[-1], data.questions).astype(np.float32)
                )
                for own, out in pairs
            ]
        )
        sample = label_shares(data.tallies[rest[split.is_random_trainable[rest]]], data.questions)
        priors.append(log_prior(sample, data.questions).astype(np.float32))
    return Evidence.from_predictions(split, list(zip(*folds, strict=True)), priors, learner.name)


def measure_learning_curve(learner: Learner) -> Evidence:
    """Where depths differ, the law holds if each item counts for what it is worth."""
    data, split = learner.data, learner.split
    whole, weights = (
        weighted_fit(learner, data.tallies * (split.trainable & split.is_cross_validated)[:, None]),
        None,
    )
    if whole.weights is not None:
        weights = np.bincount(whole.train_rows, whole.weights, len(data))
    levels: dict[int, list[tuple[np.ndarray, np.ndarray | None]]] = {}

    def fits_of(
        repeat: int, test: np.ndarray, rest: np.ndarray
    ) -> Iterator[tuple[Fit, np.ndarray]]:
        if repeat not in levels:
            levels[repeat] = [(data.tallies, weights)]
            if data.counts.sum(axis=1).max() > 1:
                levels[repeat].append((tally_first_labels(data, np.ones(len(data)), repeat), None))
        for train in (rest[: max(2, len(rest) // part)] for part in TRAINING_SIZE_DIVISORS):
            for counts, worth in levels[repeat]:
                own = None if worth is None else worth[train]
                yield (
                    Fit(train, label_shares(counts[train], data.questions), test, repeat, own),
                    counts[train].sum(axis=1) // data.questions,
                )

    return cross_validate(learner, split, fits_of)
