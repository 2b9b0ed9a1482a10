"""How well annotators agree."""

import numpy as np

from budgetsweep.annotator_scores import disagreements


def krippendorff_alpha(counts: np.ndarray, ordinal: bool = False) -> float | None:
    """Krippendorff's α, from items × classes, or None where it is undefined.

    α = 1 − observed / expected disagreement between pairs of labels. Only items with two or more
    labels have pairs. 1 is full agreement and 0 is chance.
    """
    if why_no_alpha(counts):
        return None
    paired = counts[counts.sum(axis=1) > 1].astype(float)
    per_item, per_class = paired.sum(axis=1), paired.sum(axis=0)
    distance = disagreements(per_class, ordinal)
    observed = (((paired @ distance) * paired).sum(axis=1) / (per_item - 1)).sum()
    expected = per_class @ distance @ per_class / (per_item.sum() - 1)
    return float(1 - observed / expected)


def why_no_alpha(counts: np.ndarray) -> str | None:
    """Why α is undefined for these counts, or None where it is defined."""
    paired = counts[counts.sum(axis=1) > 1]
    if not len(paired):
        return "no item has two labels"
    if np.count_nonzero(paired.sum(axis=0)) < 2:
        return "items with two or more labels all have the same class"
    return None
