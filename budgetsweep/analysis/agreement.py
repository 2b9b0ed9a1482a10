"""How well annotators agree."""

import numpy as np


def krippendorff_alpha(counts: np.ndarray) -> float | None:
    """Krippendorff's α for nominal classes, from items × classes, or None where it is undefined.

    α = 1 − observed / expected disagreement between pairs of labels. Only items with two or more
    labels have pairs. 1 is full agreement and 0 is chance.
    """
    if why_no_alpha(counts):
        return None
    paired = counts[counts.sum(axis=1) > 1].astype(float)
    per_item, per_class = paired.sum(axis=1), paired.sum(axis=0)
    total = per_item.sum()
    observed = ((per_item**2 - (paired**2).sum(axis=1)) / (per_item - 1)).sum()
    expected = (total**2 - (per_class**2).sum()) / (total - 1)
    return float(1 - observed / expected)


def why_no_alpha(counts: np.ndarray) -> str | None:
    """Why α is undefined for these counts, or None where it is defined."""
    paired = counts[counts.sum(axis=1) > 1]
    if not len(paired):
        return "no item has two labels"
    if np.count_nonzero(paired.sum(axis=0)) < 2:
        return "items with two or more labels all have the same class"
    return None
