"""The law that puts items and labels on one scale: effective items.

A model meets two kinds of error: annotators' disagreement, which more labels per item average
away, and what it has yet to learn about the items. The noise share ρ is the first kind's part.
"""

import math

import numpy as np

from budgetsweep.budgets.prices import Prices

MAX_NOISE_SHARE = 0.95
MIN_REPEATED_ITEMS = 30
"""With fewer items that have two labels, ρ counts as unknown."""
UNKNOWN_NOISE_SHARE = 0.5


def item_worth(labels: np.ndarray | float, noise_share: float) -> np.ndarray:
    """How many items with one label an item with this many is worth: 1 / (1 − ρ + ρ/k)."""
    labels = np.asarray(labels, dtype=float)
    return labels / np.maximum(labels * (1 - noise_share) + noise_share, 1e-12)


def effective_items(items_by_depth: np.ndarray, noise_share: float) -> float:
    return float(items_by_depth @ item_worth(np.arange(len(items_by_depth)), noise_share))


def weighted_noise_shares(
    differing: np.ndarray, error: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """ρ under each row of `weights`, from items' `disagreement` and their held-out `brier`."""
    return np.minimum(weights @ differing / np.maximum(weights @ error, 1e-12), MAX_NOISE_SHARE)


def estimate_noise_share(counts: np.ndarray, model: np.ndarray) -> float:
    """ρ, or a middling one where too few of these items have two labels."""
    repeated = counts.sum(axis=1) > 1
    if repeated.sum() < MIN_REPEATED_ITEMS:
        return UNKNOWN_NOISE_SHARE
    terms = pairwise_disagreement(counts[repeated]), brier_score(counts[repeated], model[repeated])
    return float(weighted_noise_shares(*terms, np.ones(repeated.sum())))


def best_depth(noise_share: float, prices: Prices, max_depth: int) -> int:
    """For a new item, while items last. It does not depend on the budget."""
    depths = np.arange(1, max_depth + 1)
    cost = float(prices.item) + depths * float(prices.label)
    return int(depths[(item_worth(depths, noise_share) / cost).argmax()])


def pairwise_disagreement(counts: np.ndarray) -> np.ndarray:
    """Per item, the chance that two of its labels differ. Zero where it has one."""
    depth = counts.sum(axis=1)
    return (depth**2 - (counts**2).sum(axis=1)) / np.maximum(depth * (depth - 1), 1)


def count_items_to_repeat(counts: np.ndarray, model: np.ndarray) -> int:
    """How many items need a second label to give ρ within ±0.15, wherever it lies."""
    error = float(brier_score(counts, model).mean())
    differ = min(MAX_NOISE_SHARE * error, 0.5)
    needed = differ * (1 - differ) * (1.96 / 0.15 / max(error, 0.01)) ** 2
    return 50 * math.ceil(needed / 50)


def brier_score(counts: np.ndarray, model: np.ndarray) -> np.ndarray:
    """Per item, the squared error against one of its labels."""
    return 1 - 2 * (counts * model).sum(axis=1) / counts.sum(axis=1) + (model**2).sum(axis=1)
