"""This module gathers evidence by cross-validating a learner that is quick to fit."""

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
"""Models are trained on an eighth, a quarter, a half and all of a fold's training items."""

FitsOfFold = Callable[[int, np.ndarray, np.ndarray], Iterator[tuple[Fit, np.ndarray]]]
"""Takes a fold's repeat number, test rows and training rows, as `Split.cross_validation_folds`
gives them. Yields, for each point of a curve, a fit and the number of labels on its items."""


def cross_validate(learner: Learner, split: Split, fits_of: FitsOfFold) -> Evidence:
    """Train some fits on every fold, and collect their predictions for the fold's test items.

    Args:
        learner: The learner that trains the fits.
        split: The split that gives the folds.
        fits_of: Takes a fold's repeat number, test rows and training rows. It yields each fit to
            train, with the number of labels on each of its items. Every fold must have equally many
            fits, in the same order.

    Returns:
        The held-out log-probabilities, with those of a model that knows only the classes' shares.
        The nth fits of all folds are pooled into the evidence's nth point.
    """
    data = split.data
    predictions_by_fold, log_priors = [], []
    for repeat, test_rows, train_rows in split.cross_validation_folds():
        fits, depths_by_fit = zip(*fits_of(repeat, test_rows, train_rows), strict=True)
        predictions = []
        for depths, logits in zip(depths_by_fit, learner.fit(fits), strict=True):
            log_probs = log_softmax(logits.held_logits[-1], data.questions).astype(np.float32)
            predictions.append(HeldOutPredictions(depths, test_rows, log_probs))
        predictions_by_fold.append(predictions)

        random_rows = train_rows[split.is_random_trainable[train_rows]]
        shares = label_shares(data.tallies[random_rows], data.questions)
        log_priors.append(log_prior(shares, data.questions).astype(np.float32))
    predictions_by_point = list(zip(*predictions_by_fold, strict=True))
    return Evidence.from_predictions(split, predictions_by_point, log_priors, learner.name)


def measure_learning_curve(learner: Learner) -> Evidence:
    """Cross-validate a learner on nested parts of its data, with all labels and with one per item.

    The parts are an eighth, a quarter, a half and all of each fold's training items. Where items
    differ in their number of labels, each is weighted by how many single-label items it is worth,
    since only then does quality depend on that total alone.

    Args:
        learner: The learner, which holds the pilot and its split.

    Returns:
        The held-out predictions, pooled over folds into points of a learning curve. Each size has
        one with all labels, and then one with single labels if any item has several.

    Examples:
        >>> import budgetsweep as bs
        >>> from budgetsweep.learners.checkpoints import find_checkpoint
        >>> from budgetsweep.learners.probe import exportable_probe
        >>> probe = exportable_probe(bs.load("pilot.csv"), find_checkpoint("encoder"))
        >>> evidence = measure_learning_curve(probe)
        >>> [round(point.labels / point.items) for point in evidence.points]
        [3, 1, 3, 1, 3, 1, 3, 1]
    """
    data, split = learner.data, learner.split
    is_used = split.trainable & split.is_cross_validated
    full_fit = weighted_fit(learner, data.tallies * is_used[:, None])
    worth_by_row = None
    if full_fit.weights is not None:
        worth_by_row = np.bincount(full_fit.train_rows, full_fit.weights, len(data))
    # A label set is every item's label counts, with the items' weights if they differ.
    label_sets_by_repeat: dict[int, list[tuple[np.ndarray, np.ndarray | None]]] = {}

    def fits_of(
        repeat: int, test_rows: np.ndarray, train_rows: np.ndarray
    ) -> Iterator[tuple[Fit, np.ndarray]]:
        """Yield one fold's fits, on an eighth, a quarter, a half and all of its training items.

        Args:
            repeat: The number of the cross-validation's repeat, which seeds the draw of single
                labels.
            test_rows: The rows that the fits predict.
            train_rows: The shuffled rows to train on, of which each size takes the first.

        Yields:
            A fit and the number of labels on each of its items. Each size has a fit on all labels,
            and then one on a single label per item if any item has several.
        """
        if repeat not in label_sets_by_repeat:
            label_sets_by_repeat[repeat] = [(data.tallies, worth_by_row)]
            if data.counts.sum(axis=1).max() > 1:
                single_labels = tally_first_labels(data, np.ones(len(data)), repeat)
                label_sets_by_repeat[repeat].append((single_labels, None))
        for divisor in TRAINING_SIZE_DIVISORS:
            rows = train_rows[: max(2, len(train_rows) // divisor)]
            for counts, weights in label_sets_by_repeat[repeat]:
                targets = label_shares(counts[rows], data.questions)
                row_weights = None if weights is None else weights[rows]
                depths = counts[rows].sum(axis=1) // data.questions
                yield Fit(rows, targets, test_rows, repeat, row_weights), depths

    return cross_validate(learner, split, fits_of)
