"""How well annotators agree."""

import numpy as np
from scipy.sparse import csr_array

from budgetsweep.data.annotator_scores import class_distances


def krippendorff_alpha(counts: np.ndarray, ordinal: bool = False) -> float | None:
    """Krippendorff's α, from items × classes, or None where it is undefined.

    α = 1 − observed / expected disagreement between pairs of labels. Only items with two or more
    labels have pairs. 1 is full agreement and 0 is chance.
    """
    if why_alpha_is_undefined(counts):
        return None
    return float(_alphas(counts, ordinal, 0)[0])


def alpha_interval(counts: np.ndarray, ordinal: bool = False) -> tuple[float, float] | None:
    """95%, by resampling items. Ordinal distances are kept as they are."""
    if why_alpha_is_undefined(counts):
        return None
    low, high = np.nanquantile(
        _alphas(counts, ordinal, 1_000 if len(counts) < 20_000 else 200), [0.025, 0.975]
    )
    return float(low), float(high)


def fleiss_kappa(counts: np.ndarray) -> float | None:
    """Where items have different numbers of labels, each with two or more counts alike."""
    if why_alpha_is_undefined(counts):
        return None
    paired, depth = _paired(counts)
    agreeing = (((paired * paired).sum(axis=1) - depth) / (depth * (depth - 1))).mean()
    shares = paired.T @ (1 / depth) / len(depth)
    return float((agreeing - shares @ shares) / (1 - shares @ shares))


def why_alpha_is_undefined(counts: np.ndarray) -> str | None:
    """Why α is undefined for these counts, or None where it is defined."""
    paired, depth = _paired(counts)
    if not len(depth):
        return "no item has two labels"
    if np.count_nonzero(paired.sum(axis=0)) < 2:
        return "items with two or more labels all have the same class"
    return None


def _paired(counts: np.ndarray) -> tuple[csr_array, np.ndarray]:
    depth = counts.sum(axis=1).astype(float)
    return csr_array(counts).astype(float)[depth > 1], depth[depth > 1]


def _alphas(counts: np.ndarray, ordinal: bool, resamples: int) -> np.ndarray:
    """For the items as they are, and then for each resample."""
    (paired, depth), rng = _paired(counts), np.random.default_rng(0)
    distance = class_distances(paired.sum(axis=0), ordinal)
    apart = (
        (paired * (paired @ distance)).sum(axis=1)
        if ordinal
        else depth**2 - (paired * paired).sum(axis=1)
    )
    found = []
    for number in range(resamples + 1):
        times = (
            np.bincount(rng.integers(len(depth), size=len(depth)), minlength=len(depth))
            if number
            else np.ones(len(depth))
        )
        totals = paired.T @ times
        expected = totals @ distance @ totals / (totals.sum() - 1)
        found.append(1 - times @ (apart / (depth - 1)) / expected if expected else np.nan)
    return np.array(found)
