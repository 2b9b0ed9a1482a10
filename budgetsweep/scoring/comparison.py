"""Paired 95% intervals over items and seeds that hold for all comparisons at once.

Items are resampled by a multiplier bootstrap: an item gets one normal weight for all arms and all
seeds that test it. The largest studentised difference in each resample sets the width.

Seeds are too few to resample: ten give intervals that are too narrow, and their spread already
holds item noise, which would count twice. So the spread between seeds *replaces* the item noise
that it contains, and each resample draws that spread's own sampling error.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, stdtrit

from budgetsweep.scoring.scores import ArmScores

LEVEL = 0.95
_RESAMPLES = 4000
_MOST_POOLED = 4
"""Comparisons share their training noise, so together they count as at most this many."""
_ONE_SEED_INFLATION = 2.0
"""One seed cannot measure training noise. It is then taken to equal the item noise."""


@dataclass(frozen=True, eq=False)
class Differences:
    """Rows × rows: entry [a, b] is how much better a is than b."""

    gain: np.ndarray
    margin: np.ndarray

    @property
    def low(self) -> np.ndarray:
        return self.gain - self.margin

    @property
    def high(self) -> np.ndarray:
        return self.gain + self.margin


def compare_arms(scores: ArmScores, higher_is_better: bool) -> Differences:
    """Every row against every other."""
    quality = scores.estimate if higher_is_better else -scores.estimate
    first, second = np.triu_indices(len(quality), 1)
    margin = np.zeros((len(quality), len(quality)))
    margin[first, second] = margin[second, first] = difference_margins(scores, first, second)
    return Differences(quality[:, None] - quality, margin)


def score_margins(scores: ArmScores) -> np.ndarray:
    """Half-widths for the rows' own scores. They hold for all rows, so also for a chosen one."""
    rows = len(scores.per_seed)
    with_zero = scores.combine(np.eye(rows + 1, rows))
    return difference_margins(with_zero, np.arange(rows), np.full(rows, rows))


def difference_margins(scores: ArmScores, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Half-widths for the differences between the rows `first` and the rows `second`."""
    if not len(first):
        return np.zeros(0)

    def variance(covariance: np.ndarray) -> np.ndarray:
        own = covariance[first, first] + covariance[second, second]
        difference = own - 2 * covariance[first, second]
        return np.where(difference > 1e-10 * own, difference, 0)  # equal rows give exactly zero

    rng = np.random.default_rng(0)
    item_noise = variance(scores.item_covariance)
    largest = _largest_errors(scores.item_covariance, first, second, item_noise, rng)
    by_items = _critical_value(largest, max(scores.items - 1, 1), rng)
    item_noise = item_noise + scores.unseen_disagreement_variance
    freedom = scores.seeds - 1
    if not freedom:
        return by_items * np.sqrt(_ONE_SEED_INFLATION * item_noise)

    shown = variance(scores.between_seed_covariance)
    spread = variance(np.cov(scores.per_seed)) / scores.seeds
    pooled, pooled_freedom = _pool(scores, first, second, spread, shown)
    by_seeds = max(_critical_value(largest, pooled_freedom, rng), by_items)
    # Pooling steadies the estimate; a pair's own spread still counts, so that an unstable recipe
    # cannot hide among stable ones.
    alone = max(by_seeds, stdtrit(freedom, (1 + LEVEL) / 2))
    training = np.maximum((by_seeds**2 * pooled - by_items**2) * shown, alone**2 * (spread - shown))
    return np.sqrt(by_items**2 * item_noise + np.maximum(training, 0))


def _largest_errors(
    covariance: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    variance: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Per resample of the items, the largest error of any pair, in standard errors."""
    # Sums with normal weights are exactly normal, so they are drawn without a pass over the items.
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    errors = root @ rng.standard_normal((len(root), _RESAMPLES))
    largest = np.zeros(_RESAMPLES)
    noisy = np.flatnonzero(variance > 0)
    for start in range(0, len(noisy), 16):
        pairs = noisy[start : start + 16]
        gaps = np.abs(errors[first[pairs]] - errors[second[pairs]])
        gaps *= variance[pairs, None] ** -0.5
        np.maximum(largest, gaps.max(axis=0), out=largest)
    return largest


def _critical_value(largest: np.ndarray, freedom: float, rng: np.random.Generator) -> float:
    """The bootstrap's quantile, when the standard errors have this many degrees of freedom."""
    ratio = largest / np.sqrt(rng.chisquare(freedom, len(largest)) / freedom)
    return float(max(np.quantile(ratio, LEVEL), stdtrit(freedom, (1 + LEVEL) / 2)))


def _pool(
    scores: ArmScores, first: np.ndarray, second: np.ndarray, spread: np.ndarray, shown: np.ndarray
) -> tuple[float, float]:
    """The typical ratio of the seeds' spread to the item noise in it, and its freedom."""
    freedom = scores.seeds - 1
    noisy = shown > 0
    if not noisy.any():
        return 1.0, freedom
    ratios = spread[noisy] / shown[noisy]
    # The median, rescaled to a mean, keeps one unstable recipe from widening every interval.
    typical = min(ratios.mean(), np.median(ratios) * freedom / chdtri(freedom, 0.5))
    # Satterthwaite's count of the independent comparisons in that mean.
    weights = np.zeros(scores.between_seed_covariance.shape)
    weights[first[noisy], second[noisy]] = 1 / shown[noisy]
    weights += weights.T
    product = (np.diag(weights.sum(axis=1)) - weights) @ scores.between_seed_covariance
    independent = np.trace(product) ** 2 / np.sum(product * product.T)
    return float(typical), freedom * float(np.clip(independent, 1, _MOST_POOLED))
