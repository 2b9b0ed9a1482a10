"""This module measures how well annotators agree, by Krippendorff's α and Fleiss's κ."""

import numpy as np
from scipy.sparse import csr_array

from budgetsweep.data.annotator_scores import class_distances

_RESAMPLES = 1_000
_MANY_ITEMS = 20_000
_RESAMPLES_OF_MANY_ITEMS = 200


def krippendorff_alpha(counts: np.ndarray, ordinal: bool = False) -> float | None:
    """Compute Krippendorff's α = 1 − observed / expected disagreement between pairs of labels.

    Only items with two or more labels have pairs.

    Args:
        counts: Label counts, items × classes.
        ordinal: Whether the classes are steps on a scale, so that near ones disagree less.

    Returns:
        α, where 1 is full agreement and 0 is chance. It is None if no item has two labels, or all
        labels of such items are of one class.

    Examples:
        >>> krippendorff_alpha(np.array([[3, 0], [0, 3]]))
        1.0
    """
    if why_alpha_is_undefined(counts):
        return None
    return float(_bootstrap_alphas(counts, ordinal, resamples=0)[0])


def alpha_interval(counts: np.ndarray, ordinal: bool = False) -> tuple[float, float] | None:
    """Compute a 95% interval for Krippendorff's α, by resampling the items.

    It is a percentile bootstrap with a fixed seed: 1,000 resamples, or 200 from 20,000 items up.

    Args:
        counts: Label counts, items × classes.
        ordinal: Whether the classes are steps on a scale. Their distances are not resampled.

    Returns:
        The interval's lower and upper end. It is None if no item has two labels, or all labels of
        such items are of one class.
    """
    if why_alpha_is_undefined(counts):
        return None
    resamples = _RESAMPLES if len(counts) < _MANY_ITEMS else _RESAMPLES_OF_MANY_ITEMS
    low, high = np.nanquantile(_bootstrap_alphas(counts, ordinal, resamples), [0.025, 0.975])
    return float(low), float(high)


def fleiss_kappa(counts: np.ndarray) -> float | None:
    """Compute Fleiss's κ, the agreement between pairs of labels beyond chance.

    Items may have different numbers of labels. All with two or more count equally.

    Args:
        counts: Label counts, items × classes.

    Returns:
        κ, where 1 is full agreement and 0 is chance. It is None if no item has two labels, or all
        labels of such items are of one class.
    """
    if why_alpha_is_undefined(counts):
        return None
    paired, depth = _items_with_pairs(counts)
    observed = (((paired * paired).sum(axis=1) - depth) / (depth * (depth - 1))).mean()
    shares = paired.T @ (1 / depth) / len(depth)
    expected = shares @ shares
    return float((observed - expected) / (1 - expected))


def why_alpha_is_undefined(counts: np.ndarray) -> str | None:
    """Explain why Krippendorff's α cannot be computed for these labels.

    Args:
        counts: Label counts, items × classes.

    Returns:
        A clause that says that no item has two labels, or that all labels of such items are of one
        class. It is None if neither holds, and α is defined.
    """
    paired, depth = _items_with_pairs(counts)
    if not len(depth):
        return "no item has two labels"
    if np.count_nonzero(paired.sum(axis=0)) < 2:
        return "items with two or more labels all have the same class"
    return None


def _items_with_pairs(counts: np.ndarray) -> tuple[csr_array, np.ndarray]:
    """Keep the items that have two or more labels.

    Args:
        counts: Label counts, items × classes.

    Returns:
        Their counts as a sparse array, and each one's number of labels, both as floats.
    """
    depth = counts.sum(axis=1).astype(float)
    return csr_array(counts).astype(float)[depth > 1], depth[depth > 1]


def _bootstrap_alphas(counts: np.ndarray, ordinal: bool, resamples: int) -> np.ndarray:
    """Compute Krippendorff's α for the items as they are, and then for each resample of them.

    Args:
        counts: Label counts, items × classes. Only items with two or more labels are used.
        ordinal: Whether the classes are steps on a scale, so that near ones disagree less.
        resamples: How many times to draw the items with replacement, from a fixed seed.

    Returns:
        `resamples` + 1 values of α, with NaN for a resample in which only one class is left.
    """
    paired, depth = _items_with_pairs(counts)
    distance = class_distances(paired.sum(axis=0), ordinal)
    if ordinal:
        disagreement = (paired * (paired @ distance)).sum(axis=1)
    else:
        disagreement = depth**2 - (paired * paired).sum(axis=1)

    def weighted_alpha(repeats: np.ndarray) -> float:
        """Compute Krippendorff's α with each item counted some number of times.

        Args:
            repeats: That number, for each item with two or more labels.

        Returns:
            α, or NaN if only one class is left.
        """
        totals = paired.T @ repeats
        expected = totals @ distance @ totals / (totals.sum() - 1)
        if not expected:
            return np.nan
        return 1 - repeats @ (disagreement / (depth - 1)) / expected

    items = len(depth)
    rng = np.random.default_rng(0)
    alphas = [weighted_alpha(np.ones(items))]
    for _ in range(resamples):
        alphas.append(weighted_alpha(np.bincount(rng.integers(items, size=items), minlength=items)))
    return np.array(alphas)
