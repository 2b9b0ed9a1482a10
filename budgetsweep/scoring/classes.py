"""This module compares predictions with people's labels, class by class.

Where `weights` is weightings × items, there is a result for each weighting.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

MIN_ITEMS_FOR_THRESHOLD = 30
"""Items of the class."""
_THRESHOLD_FOLDS = 5


def is_sole_majority(counts: np.ndarray, focus: int) -> np.ndarray:
    """Items on which this class has more labels than any other."""
    return counts[:, focus] > np.delete(counts, focus, axis=1).max(axis=1)


def counts_against_rest(counts: np.ndarray, focus: int) -> np.ndarray:
    return np.column_stack([counts.sum(axis=1) - counts[:, focus], counts[:, focus]])


def log_probs_against_rest(log_probs: np.ndarray, focus: int) -> np.ndarray:
    rest = logsumexp(np.delete(log_probs, focus, axis=1), axis=1)
    return np.column_stack([rest, log_probs[:, focus]])


def is_correct_prediction(predicted: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Say for each item whether the predicted class is one that most people chose.

    Args:
        predicted: A class per item.
        counts: The counts or shares of people's labels, items × classes.

    Returns:
        A boolean per item. Where people's labels tie, any tied class is right.
    """
    return counts[np.arange(len(counts)), predicted] == counts.max(axis=1)


def resolve_gold(predicted: np.ndarray, counts: np.ndarray, majority: np.ndarray) -> np.ndarray:
    """Choose the one true class per item that a confusion matrix needs.

    Args:
        predicted: A class per item.
        counts: The counts of people's labels, items × classes.
        majority: Each item's most frequent class, with ties broken.

    Returns:
        The predicted class where it ties for first place, and otherwise the majority.
    """
    return np.where(is_correct_prediction(predicted, counts), predicted, majority)


def confusion_totals(
    predicted: np.ndarray, gold: np.ndarray, classes: int | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count the diagonal and the two margins of a confusion matrix.

    Args:
        predicted: The predicted classes.
        gold: The true classes, in the same shape.
        classes: The number of classes. The default is enough for those that occur.

    Returns:
        Per class, the numbers of its right predictions, of all its predictions and of its items.
    """
    if classes is None:
        classes = int(max(predicted.max(initial=0), gold.max(initial=0))) + 1
    return (
        np.bincount(gold[predicted == gold], minlength=classes),
        np.bincount(predicted.ravel(), minlength=classes),
        np.bincount(gold.ravel(), minlength=classes),
    )


def weighted_confusion_totals(
    log_probs: np.ndarray, counts: np.ndarray, majority: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sum the items' weights as `confusion_totals` counts items, for the likeliest classes.

    Args:
        log_probs: The model's log-probabilities, items × classes.
        counts: The counts of people's labels, items × classes.
        majority: Each item's most frequent class, with ties broken.
        weights: A weight per item, or weightings × items.

    Returns:
        Per class, the weights of its right predictions, of all its predictions and of its items.
    """
    predicted = log_probs.argmax(axis=1)
    gold = resolve_gold(predicted, counts, majority)
    rows, every_item = np.arange(len(gold)), np.ones(len(gold))

    def total(columns: np.ndarray, counted: np.ndarray) -> np.ndarray:
        return weights @ csr_array((counted.astype(np.float32), (rows, columns)), log_probs.shape)

    return total(gold, predicted == gold), total(predicted, every_item), total(gold, every_item)


def average_precision(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Precision, averaged over the positive items' own scores as thresholds."""
    thresholds, found, flagged = _above(scores, positive, weights)
    if not len(thresholds):
        return np.zeros(weights.shape[:-1])
    recall_steps = np.diff(found, prepend=0) / np.maximum(found[..., -1:], 1e-30)
    return (recall_steps * found / np.maximum(flagged, 1e-30)).sum(axis=-1)


def best_threshold(scores: np.ndarray, positive: np.ndarray) -> float:
    """The score from which flagging items gives the highest F1."""
    thresholds, found, flagged = _above(scores, positive, np.ones(len(scores)))
    return float(thresholds[(found / (flagged + found[-1])).argmax()]) if len(found) else np.inf


def flag_with_held_out_thresholds(
    scores: np.ndarray, positive: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Which items reach a threshold that was chosen without their own group."""
    flagged, fold_of = np.zeros(len(scores), dtype=bool), groups % _THRESHOLD_FOLDS
    for fold in range(_THRESHOLD_FOLDS):
        own = fold_of == fold
        flagged[own] = scores[own] >= best_threshold(scores[~own], positive[~own])
    return flagged


def _above(
    scores: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positives' scores, falling, and the weight of positives and of all that reach each."""
    thresholds, order = np.unique(scores[positive])[::-1], np.argsort(-scores)

    def reaching(ranked: np.ndarray) -> np.ndarray:
        last = np.searchsorted(-scores[ranked], -thresholds, side="right") - 1
        return np.cumsum(weights[..., ranked], axis=-1)[..., last]

    return thresholds, reaching(order[positive[order]]), reaching(order)
