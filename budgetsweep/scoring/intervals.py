"""These functions give intervals for scores that count right answers, also of very few items.

A bootstrap knows that related items are not independent, but has no width where a model gets all of
a class right or wrong. Wilson's interval has the opposite strength, so each side takes the wider.
"""

import numpy as np
from scipy.stats import binomtest

from budgetsweep.estimates import Estimate


def share_estimate(
    is_hit: np.ndarray, is_counted: np.ndarray, weights: np.ndarray
) -> Estimate | None:
    """Estimate the share of some items that are hits, such as a precision or a recall.

    Args:
        is_hit: A mask of the hits, all of which are counted.
        is_counted: A mask of the items that the share is of.
        weights: Bootstrap weightings × items, of which the first is the data as it is.

    Returns:
        The share with its 95% interval, or None if no item is counted.

    Examples:
        >>> all_five = np.ones(5, dtype=bool)
        >>> share_estimate(all_five, all_five, np.ones((3, 5))).describe(".2f")
        '1.00 (0.57 to 1.00)'
    """
    hits, items = int(is_hit.sum()), int(is_counted.sum())
    if not items:
        return None
    resampled = Estimate.from_bootstrap((weights @ is_hit) / (weights @ is_counted))
    low, high = binomtest(hits, items).proportion_ci(method="wilson")
    return _wider(Estimate(hits / items, float(low), float(high)), resampled)


def f1_estimate(is_given: np.ndarray, is_true: np.ndarray, weights: np.ndarray) -> Estimate | None:
    """Estimate the F1 of one class, from the share of its given or true items that are both.

    Args:
        is_given: A mask of the items that the model gives the class.
        is_true: A mask of those that have it.
        weights: Bootstrap weightings × items.

    Returns:
        The F1 with its 95% interval, or None if no item is either.
    """
    if not (jaccard := share_estimate(is_given & is_true, is_given | is_true, weights)):
        return None
    return Estimate(*(2 * share / (1 + share) for share in vars(jaccard).values()))


def mean_estimate(parts: list[Estimate], resampled_means: np.ndarray) -> Estimate:
    """Estimate the mean of several scores, such as the classes' F1.

    Args:
        parts: The scores, with their own intervals.
        resampled_means: Their mean under each bootstrap weighting.

    Returns:
        The mean. Each margin is the bootstrap's, or if that is less, what the parts' margins come
        to if they are independent.
    """
    estimates, lows, highs = np.array([list(vars(part).values()) for part in parts]).T
    mean = float(estimates.mean())
    below = float(np.linalg.norm(estimates - lows)) / len(parts)
    above = float(np.linalg.norm(highs - estimates)) / len(parts)
    return _wider(
        Estimate(mean, mean - below, mean + above), Estimate.from_bootstrap(resampled_means)
    )


def _wider(estimate: Estimate, other: Estimate) -> Estimate:
    """Return an estimate with its interval widened to hold another's, within 0 and 1."""
    low, high = min(estimate.low, other.low), max(estimate.high, other.high)
    return Estimate(estimate.estimate, max(low, 0.0), min(high, 1.0))
