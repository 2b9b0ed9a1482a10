"""This module puts more items and more labels per item on one scale, that of effective items.

A model meets two kinds of error: annotators' disagreement, which more labels per item average
away, and what it has yet to learn about the items. The *noise share* ρ is the first kind's part.
An item's *depth* is its number of labels. One *effective item* teaches a model as much as an item
of depth one.
"""

import math

import numpy as np

from budgetsweep.budgets.prices import Prices

MAX_NOISE_SHARE = 0.95
MIN_REPEATED_ITEMS = 30
"""With fewer items that have two or more labels, ρ counts as unknown."""
UNKNOWN_NOISE_SHARE = 0.5
"""The middling ρ that is assumed where it is unknown."""

_NOISE_SHARE_MARGIN = 0.15
_NORMAL_QUANTILE = 1.96  # for a 95% interval
_REPEATED_ITEMS_STEP = 50


def item_worth(labels: np.ndarray | float, noise_share: float) -> np.ndarray:
    """Compute how many items with one label an item with k labels is worth: 1 / (1 − ρ + ρ/k).

    Args:
        labels: The item's number of labels k, or an array of such numbers.
        noise_share: The share ρ of the model's error that is annotators' disagreement.

    Returns:
        The number of one-label items that teach a model as much, in the shape of `labels`. It is 0
        for an item without labels.

    Examples:
        >>> item_worth(np.array([0, 1, 3]), noise_share=0.75).tolist()
        [0.0, 1.0, 2.0]
    """
    labels = np.asarray(labels, dtype=float)
    return labels / np.maximum(labels * (1 - noise_share) + noise_share, 1e-12)


def effective_items(items_by_depth: np.ndarray, noise_share: float) -> float:
    """Compute how many items with one label each a whole dataset is worth.

    Args:
        items_by_depth: Entry k is the number of items that have k labels.
        noise_share: The share of the model's error that is annotators' disagreement.

    Returns:
        The number of one-label items that teach a model as much. With a noise share ρ, an item with
        k labels adds 1 / (1 − ρ + ρ/k), and one without labels adds nothing.
    """
    return float(items_by_depth @ item_worth(np.arange(len(items_by_depth)), noise_share))


def weighted_noise_shares(
    disagreement: np.ndarray, error: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Estimate the share of a model's error that is annotators' disagreement, per weighting.

    Args:
        disagreement: For each item, the probability that two of its labels differ.
        error: Each item's `brier_score`, from a model that did not train on it.
        weights: A weight per item, or weightings × items as for a bootstrap.

    Returns:
        For each weighting, the weighted disagreement over the weighted error, cut to at most 0.95.
        One weight per item gives a single number.
    """
    return np.minimum(weights @ disagreement / np.maximum(weights @ error, 1e-12), MAX_NOISE_SHARE)


def estimate_noise_share(counts: np.ndarray, probabilities: np.ndarray) -> float:
    """Estimate the share of a model's error that is annotators' disagreement.

    Args:
        counts: People's labels, items × classes. Only items with two or more labels are used.
        probabilities: The model's held-out predictions, items × classes.

    Returns:
        The mean probability that two labels of an item differ, over the model's mean Brier score,
        cut to at most 0.95. It is 0.5 if fewer than 30 items have two or more labels.
    """
    is_repeated = counts.sum(axis=1) > 1
    if is_repeated.sum() < MIN_REPEATED_ITEMS:
        return UNKNOWN_NOISE_SHARE
    disagreement = pairwise_disagreement(counts[is_repeated])
    error = brier_score(counts[is_repeated], probabilities[is_repeated])
    return float(weighted_noise_shares(disagreement, error, np.ones(is_repeated.sum())))


def best_depth(noise_share: float, prices: Prices, max_depth: int) -> int:
    """Find the number of labels per new item that teaches a model the most for the money.

    It maximises an item's worth in one-label items, 1 / (1 − ρ + ρ/k), over its price with k
    labels. It does not depend on the budget, and holds as long as there are new items to buy.

    Args:
        noise_share: The share ρ of the model's error that is annotators' disagreement.
        prices: The prices of a label and of a new item.
        max_depth: The most labels that an item may get.

    Returns:
        A number of labels from 1 to `max_depth`, and of equally good ones the smallest.
    """
    depths = np.arange(1, max_depth + 1)
    cost = float(prices.item) + depths * float(prices.label)
    return int(depths[(item_worth(depths, noise_share) / cost).argmax()])


def pairwise_disagreement(counts: np.ndarray) -> np.ndarray:
    """Compute for each item the probability that two of its labels, drawn at random, differ.

    The two are drawn without replacement.

    Args:
        counts: People's labels, items × classes.

    Returns:
        A probability per item. It is 0 for an item with fewer than two labels.
    """
    depth = counts.sum(axis=1)
    return (depth**2 - (counts**2).sum(axis=1)) / np.maximum(depth * (depth - 1), 1)


def count_items_to_repeat(counts: np.ndarray, probabilities: np.ndarray) -> int:
    """Count how many items need a second label to measure the noise share within ±0.15.

    The noise share is the part of a model's error that is annotators' disagreement. The count is
    enough for a 95% interval, whatever that share turns out to be.

    Args:
        counts: The labels so far, items × classes. Every item needs at least one.
        probabilities: The model's held-out predictions, items × classes.

    Returns:
        A number of items, rounded up to a multiple of 50. It is the total that is needed: items
        that have two labels already are not subtracted.
    """
    error = float(brier_score(counts, probabilities).mean())
    # Of the rates of disagreement that this error allows, the nearest to 0.5 varies most.
    disagreement = min(MAX_NOISE_SHARE * error, 0.5)
    variance = disagreement * (1 - disagreement)
    needed = variance * (_NORMAL_QUANTILE / _NOISE_SHARE_MARGIN / max(error, 0.01)) ** 2
    return _REPEATED_ITEMS_STEP * math.ceil(needed / _REPEATED_ITEMS_STEP)


def brier_score(counts: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Compute each item's Brier score, the mean squared error against one of its labels.

    Args:
        counts: People's labels, items × classes. Every item needs at least one.
        probabilities: The model's predictions, items × classes.

    Returns:
        A score per item, summed over the classes, from 0 to 2.
    """
    return (
        1
        - 2 * (counts * probabilities).sum(axis=1) / counts.sum(axis=1)
        + (probabilities**2).sum(axis=1)
    )
