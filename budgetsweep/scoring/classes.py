"""This module compares predictions with people's labels, class by class.

Where `weights` is weightings × items, there is a result for each weighting.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

MIN_ITEMS_FOR_THRESHOLD = 30
"""The fewest items of a class from which a threshold for it can be chosen reliably."""
DEFAULT_THRESHOLD = 0.5
"""Where no threshold can be chosen, an item is flagged if most people are expected to flag it."""
_THRESHOLD_FOLDS = 5


def is_sole_majority(counts: np.ndarray, focus: int) -> np.ndarray:
    """Say for each item whether one class has more labels than every other.

    Args:
        counts: The counts of people's labels, items × classes.
        focus: The class's number.

    Returns:
        A boolean per item. It is False where the class only ties for first place.
    """
    return counts[:, focus] > np.delete(counts, focus, axis=1).max(axis=1)


def counts_against_rest(counts: np.ndarray, focus: int) -> np.ndarray:
    """Merge the label counts of all classes but one, which makes a task with two classes.

    Args:
        counts: The counts of people's labels, items × classes.
        focus: The number of the class that stays apart.

    Returns:
        Items × (all other classes, that class).
    """
    return np.column_stack([counts.sum(axis=1) - counts[:, focus], counts[:, focus]])


def log_probs_against_rest(log_probs: np.ndarray, focus: int) -> np.ndarray:
    """Merge the predictions for all classes but one, which makes a task with two classes.

    Args:
        log_probs: The model's log-probabilities, items × classes.
        focus: The number of the class that stays apart.

    Returns:
        Log-probabilities, items × (all other classes, that class).
    """
    rest = logsumexp(np.delete(log_probs, focus, axis=1), axis=1)
    return np.column_stack([rest, log_probs[:, focus]])


def is_correct_prediction(predicted: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Say for each item whether the predicted class is one with the most labels from people.

    Args:
        predicted: A class per item.
        counts: The counts or shares of people's labels, items × classes.

    Returns:
        A boolean per item. Where people's labels tie, any tied class is right.
    """
    return counts[np.arange(len(counts)), predicted] == counts.max(axis=1)


def settle_even_splits(counts: np.ndarray, majority: np.ndarray) -> np.ndarray:
    """Give a casting vote to each item whose labels are split half and half.

    Any tied class counts as right, so with two classes such an item could not be got wrong. A
    quarter of the items that have two labels may be split, which would flatter every model.

    Args:
        counts: The counts of people's labels, items × classes.
        majority: Each item's most frequent class, with ties broken at random.

    Returns:
        The counts, with one more label for `majority` on those items.

    Examples:
        >>> settle_even_splits(np.array([[1, 1], [2, 0]]), np.array([1, 0])).tolist()
        [[1, 2], [2, 0]]
    """
    is_split = (counts.max(axis=1) * 2 == counts.sum(axis=1)) & ((counts > 0).sum(axis=1) == 2)
    if not is_split.any():
        return counts
    settled = counts.astype(np.promote_types(counts.dtype, np.int32))
    settled[is_split, majority[is_split]] += 1
    return settled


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
    """Sum the items' weights into the diagonal and the two margins of a confusion matrix.

    An item's prediction is its likeliest class. Its true class is that prediction if no class has
    more labels and they are not split half and half, and otherwise `majority`.

    Args:
        log_probs: The model's log-probabilities, items × classes.
        counts: The counts of people's labels, items × classes.
        majority: Each item's most frequent class, with ties broken.
        weights: A weight per item, or weightings × items.

    Returns:
        Per class, the weights of its right predictions, of all its predictions and of the items
        that truly have it. With several weightings, each of the three is weightings × classes.
    """
    predicted = log_probs.argmax(axis=1)
    gold = resolve_gold(predicted, settle_even_splits(counts, majority), majority)
    rows = np.arange(len(gold))
    every_item = np.ones(len(gold))

    def weight_by_class(item_class: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
        """Sum the weights of some items by class.

        Args:
            item_class: For each item, the class that its weight goes to.
            is_counted: For each item, 1 or True if it counts, and else 0 or False.

        Returns:
            A total per class, or weightings × classes.
        """
        one_hot = csr_array((is_counted.astype(np.float32), (rows, item_class)), log_probs.shape)
        return weights @ one_hot

    return (
        weight_by_class(gold, predicted == gold),
        weight_by_class(predicted, every_item),
        weight_by_class(gold, every_item),
    )


def average_precision(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Compute the average precision of a ranking, with each positive item's score as a threshold.

    Args:
        scores: A score per item, where higher is likelier to be positive.
        positive: A mask of the items that have the class.
        weights: A weight per item, or weightings × items.

    Returns:
        The average precision under each weighting, or 0 if no item is positive.
    """
    thresholds, hits, flagged = _totals_at_thresholds(scores, positive, weights)
    if not len(thresholds):
        return np.zeros(weights.shape[:-1])
    recall_steps = np.diff(hits, prepend=0) / np.maximum(hits[..., -1:], 1e-30)
    return (recall_steps * hits / np.maximum(flagged, 1e-30)).sum(axis=-1)


def max_flagged_share(share: float) -> float:
    """Compute the largest share of the items that a threshold may flag.

    The less a model knows, the more items the best F1 flags, and all of them if it knows nothing.

    Args:
        share: The share of the items that have the class.

    Returns:
        Twice that, or for a class that over a third have, that and half of the other items.

    Examples:
        >>> max_flagged_share(0.05), max_flagged_share(0.5)
        (0.1, 0.75)
    """
    return min(2 * share, (1 + share) / 2)


def best_threshold(scores: np.ndarray, positive: np.ndarray) -> float:
    """Find the score from which flagging items as positive gives the highest F1.

    Only scores that flag no more items than `max_flagged_share` allows are tried.

    Args:
        scores: A score per item, where higher is likelier to be positive.
        positive: A mask of the items that have the class.

    Returns:
        The score of a positive item, at or above which to flag, and of equally good ones the
        highest. It is infinity if no item is positive, or every such score flags too many.
    """
    thresholds, hits, flagged = _totals_at_thresholds(scores, positive, np.ones(len(scores)))
    if not len(thresholds):
        return np.inf
    is_allowed = flagged / len(scores) <= max_flagged_share(positive.mean())
    if not is_allowed.any():
        return np.inf
    half_f1 = hits / (flagged + hits[-1])
    return float(thresholds[(half_f1 * is_allowed).argmax()])


def flag_with_held_out_thresholds(
    scores: np.ndarray, positive: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Flag the items that reach a threshold for the best F1, chosen by five-fold cross-validation.

    Args:
        scores: A score per item, where higher is likelier to be positive.
        positive: A mask of the items that have the class.
        groups: Each item's group number, which modulo 5 is its fold. An item's threshold is chosen
            on the other four folds.

    Returns:
        A mask of the items whose score is at or above their threshold. Nothing is flagged in a fold
        if the others give no threshold.
    """
    is_flagged = np.zeros(len(scores), dtype=bool)
    item_fold = groups % _THRESHOLD_FOLDS
    for fold in range(_THRESHOLD_FOLDS):
        is_held_out = item_fold == fold
        threshold = best_threshold(scores[~is_held_out], positive[~is_held_out])
        is_flagged[is_held_out] = scores[is_held_out] >= threshold
    return is_flagged


def _totals_at_thresholds(
    scores: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take each positive item's score as a threshold, and weigh the items that reach it.

    Args:
        scores: A score per item, where higher is likelier to be positive.
        positive: A mask of the items that have the class.
        weights: A weight per item, or weightings × items.

    Returns:
        The distinct thresholds in falling order, the weight of the positive items at or above each,
        and the weight of all items at or above each. With several weightings, the last two are
        weightings × thresholds. All are empty if no item is positive.
    """
    thresholds = np.unique(scores[positive])[::-1]
    order = np.argsort(-scores)

    def weight_at_or_above(ranked: np.ndarray) -> np.ndarray:
        """Sum for each threshold the weights of some items whose score is at or above it.

        Args:
            ranked: The positions of those items, sorted by falling score.

        Returns:
            A total per threshold, or weightings × thresholds.
        """
        last = np.searchsorted(-scores[ranked], -thresholds, side="right") - 1
        return np.cumsum(weights[..., ranked], axis=-1)[..., last]

    return thresholds, weight_at_or_above(order[positive[order]]), weight_at_or_above(order)
