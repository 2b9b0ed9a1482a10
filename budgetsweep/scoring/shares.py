"""This module estimates the classes' shares among many items, from people's labels on a few.

It is prediction-powered inference (Angelopoulos et al., 2023), with the power tuning of PPI++. The
predictions' mean over all items is corrected by their mean error on a random sample, so a biased
predictor leaves the interval valid, and a good one makes it narrower.
"""

import numpy as np
from scipy.stats import t as student_t

from budgetsweep.estimates import Estimate

_ASSUMED_ERRORS = 2


def estimate_shares(
    human: np.ndarray, predicted: np.ndarray, others: np.ndarray, groups: np.ndarray
) -> list[Estimate]:
    """Estimate each class's share of the labels that people would give to all items.

    Args:
        human: A random sample of the items × classes: the share of each one's labels.
        predicted: The predicted probabilities for those, made without their labels.
        others: The predicted probabilities for all the other items, which may be none.
        groups: A number for each item of the sample. Items that share one are not independent.

    Returns:
        An estimate for each class, with a Wilson interval on the number of items that it is worth.

    Examples:
        >>> human = np.tile([[1.0, 0.0], [0.0, 1.0]], (50, 1))
        >>> [yes, _] = estimate_shares(human, 0.8 * human, np.empty((0, 2)), np.arange(100))
        >>> yes.describe(".2f")
        '0.50 (0.40 to 0.60)'
    """
    sample, rest = len(human), len(others)
    centred = predicted - predicted.mean(axis=0)
    # One weight serves all classes, so that their shares add up as people's do.
    slope = (centred * human).sum() / max((centred**2).sum(), 1e-12)
    weight = np.clip(slope, 0, 1) * rest / (sample + rest)
    residuals = human - weight * predicted
    shares = residuals.mean(axis=0)

    group_numbers = np.unique(groups, return_inverse=True)[1]
    sums = np.zeros((group_numbers.max() + 1, human.shape[1]))
    np.add.at(sums, group_numbers, residuals - shares)
    freedom = max(len(sums) - 2, 1)
    # A predictor that seldom errs may show no error in the sample, so a few are assumed.
    squares = (sums**2).sum(axis=0) + _ASSUMED_ERRORS * weight**2
    variances = squares / sample**2 * len(sums) / freedom
    if rest:
        shares = shares + weight * others.mean(axis=0)
        variances += weight**2 * others.var(axis=0) / rest

    shares = shares.clip(0, 1)
    # A class that the sample has seldom or never seen shows less variance than it has.
    is_seen = np.minimum(human.sum(axis=0), sample - human.sum(axis=0)) >= 5
    worth = np.where(is_seen, shares * (1 - shares) / np.maximum(variances, 1e-12), len(sums))
    spread = student_t.ppf(0.975, freedom) ** 2 / np.maximum(worth, len(sums) / 10)
    middles = (shares + spread / 2) / (1 + spread)
    margins = np.sqrt(spread * (shares * (1 - shares) + spread / 4)) / (1 + spread)
    bounds = zip(shares, (middles - margins).clip(0), (middles + margins).clip(max=1), strict=True)
    return [Estimate(*map(float, values)) for values in bounds]
