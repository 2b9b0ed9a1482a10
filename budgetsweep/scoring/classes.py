"""Scores of one class at a time. Where `weights` is weightings × items, so is there a result."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

FEWEST_FOR_A_THRESHOLD = 30
"""Items of the class."""
_THRESHOLD_FOLDS = 5


def wins(counts: np.ndarray, focus: int) -> np.ndarray:
    """Items on which this class has more labels than any other."""
    return counts[:, focus] > np.delete(counts, focus, axis=1).max(axis=1)


def counts_against_rest(counts: np.ndarray, focus: int) -> np.ndarray:
    return np.column_stack([counts.sum(axis=1) - counts[:, focus], counts[:, focus]])


def log_probs_against_rest(log_probs: np.ndarray, focus: int) -> np.ndarray:
    rest = logsumexp(np.delete(log_probs, focus, axis=1), axis=1)
    return np.column_stack([rest, log_probs[:, focus]])


def confusion_totals(
    predicted: np.ndarray, gold: np.ndarray, classes: int, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per class, the weight of its hits, of its predictions and of its true items."""
    rows = np.arange(len(gold))

    def total(columns: np.ndarray, counted: np.ndarray) -> np.ndarray:
        return weights @ csr_array(
            (counted.astype(np.float32), (rows, columns)), (len(rows), classes)
        )

    return total(gold, predicted == gold), total(predicted, rows >= 0), total(gold, rows >= 0)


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


def flag_held_out(scores: np.ndarray, positive: np.ndarray, groups: np.ndarray) -> np.ndarray:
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
