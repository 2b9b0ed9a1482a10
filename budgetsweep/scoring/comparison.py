"""This module computes paired 95% intervals over items and seeds, for all comparisons at once.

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
_PAIRS_PER_CHUNK = 16
_MAX_POOLED_COMPARISONS = 4
"""Comparisons share their training noise, so together they count as at most this many."""
_ONE_SEED_INFLATION = 2.0
"""One seed cannot measure training noise. It is then taken to equal the item noise."""


@dataclass(frozen=True, eq=False)
class Differences:
    """The differences compare every arm with every other, as arrays of arms × arms.

    Attributes:
        gain: Entry [a, b] is how much better a is than b.
        margin: The half-width of each gain's interval. All intervals hold at once, at 95%.
    """

    gain: np.ndarray
    margin: np.ndarray

    @property
    def low(self) -> np.ndarray:
        """The lower end of the 95% interval of how much better each option is than each other.

        Entry [a, b] of this square array is above 0 if a is significantly better than b.
        """
        return self.gain - self.margin

    @property
    def high(self) -> np.ndarray:
        """The upper end of the 95% interval of how much better each option is than each other.

        Entry [a, b] of this square array is the most by which a could be better than b.
        """
        return self.gain + self.margin


def compare_arms(scores: ArmScores, higher_is_better: bool) -> Differences:
    """Compare every arm with every other, with intervals that hold for all pairs at once.

    Args:
        scores: The scores on the same test items of the arms, each a budget trained in one way.
        higher_is_better: The direction of the metric.

    Returns:
        Two arrays of arms × arms: the `gain`, whose [a, b] is positive if a is better than b, and
        its `margin`, the half-width of a 95% interval.
    """
    quality = scores.estimate if higher_is_better else -scores.estimate
    first, second = np.triu_indices(len(quality), 1)
    margin = np.zeros((len(quality), len(quality)))
    margin[first, second] = margin[second, first] = difference_margins(scores, first, second)
    return Differences(quality[:, None] - quality, margin)


def score_margins(scores: ArmScores) -> np.ndarray:
    """Compute the half-width of a 95% interval for each arm's score.

    The intervals hold for all arms at once, and so also for one that was chosen for its score.

    Args:
        scores: The scores on the same test items of the arms, each a budget trained in one way.

    Returns:
        A half-width per arm, in the metric's unit. It allows for test items and for training noise.
    """
    arms = len(scores.per_seed)
    # A score is its difference from an added row that is always zero.
    with_zero_row = scores.combine(np.eye(arms + 1, arms))
    return difference_margins(with_zero_row, np.arange(arms), np.full(arms, arms))


def difference_margins(
    scores: ArmScores, first: np.ndarray, second: np.ndarray, training_noise: bool = True
) -> np.ndarray:
    """Compute half-widths of 95% intervals that hold at once for differences between pairs of arms.

    They allow for the noise of the test items and for that of training. One seed cannot measure the
    second, which is then taken to equal the first. The resampling has a fixed seed.

    Args:
        scores: The scores on the same test items of the arms, each a budget trained in one way.
        first: The row in `scores` of each pair's first arm.
        second: The row of each pair's second arm.
        training_noise: Whether the intervals are to hold for models that are trained anew. If not,
            they are about the models that were trained, and only the test items are uncertain.

    Returns:
        A half-width per pair, in the metric's unit. It is empty if there are no pairs.
    """
    if not len(first):
        return np.zeros(0)

    def difference_variance(covariance: np.ndarray) -> np.ndarray:
        """Compute the variance of the difference between the two scores of each pair.

        Args:
            covariance: The covariance of all the compared scores, as a square array.

        Returns:
            A variance per pair. It is exactly 0 where it is only rounding error, as for equal rows.
        """
        sum_of_variances = covariance[first, first] + covariance[second, second]
        variance = sum_of_variances - 2 * covariance[first, second]
        return np.where(variance > 1e-10 * sum_of_variances, variance, 0)

    rng = np.random.default_rng(0)
    item_variance = difference_variance(scores.item_covariance)
    largest_errors = _largest_errors(scores.item_covariance, first, second, item_variance, rng)
    item_critical = _critical_value(largest_errors, max(scores.items - 1, 1), rng)
    item_variance = item_variance + scores.unseen_disagreement_variance
    if not training_noise:
        return item_critical * np.sqrt(item_variance)
    seed_freedom = scores.seeds - 1
    if not seed_freedom:
        return item_critical * np.sqrt(_ONE_SEED_INFLATION * item_variance)

    # The variance between seeds beyond what the test items explain is training noise.
    explained_variance = difference_variance(scores.between_seed_covariance)
    seed_variance = difference_variance(np.cov(scores.per_seed)) / scores.seeds
    pooled_ratio, pooled_freedom = _pooled_variance_ratio(
        scores, first, second, seed_variance, explained_variance
    )
    pooled_critical = max(_critical_value(largest_errors, pooled_freedom, rng), item_critical)
    # Pooling steadies the estimate; a pair's own spread still counts, so that an unstable recipe
    # cannot hide among stable ones.
    pair_critical = max(pooled_critical, stdtrit(seed_freedom, (1 + LEVEL) / 2))
    squared_training_margin = np.maximum(
        (pooled_critical**2 * pooled_ratio - item_critical**2) * explained_variance,
        pair_critical**2 * (seed_variance - explained_variance),
    )
    return np.sqrt(item_critical**2 * item_variance + np.maximum(squared_training_margin, 0))


def _largest_errors(
    covariance: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    variance: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Resample the items, and return each resample's largest error of any pair's difference.

    A resample is a normal draw of all the scores' errors with this covariance.

    Args:
        covariance: The covariance of the compared scores over samples of test items, a square
            array.
        first: The row in it of each pair's first score.
        second: The row of each pair's second score.
        variance: The variance of each pair's difference. Pairs with none are skipped.
        rng: The source of randomness.

    Returns:
        For each of 4,000 resamples, the largest absolute error, in its pair's standard errors. All
        are 0 if no pair varies.
    """
    # Sums with normal weights are exactly normal, so they are drawn without a pass over the items.
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    root = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))) @ eigenvectors.T
    errors = root @ rng.standard_normal((len(root), _RESAMPLES))
    largest = np.zeros(_RESAMPLES)
    noisy_pairs = np.flatnonzero(variance > 0)
    for start in range(0, len(noisy_pairs), _PAIRS_PER_CHUNK):
        pairs = noisy_pairs[start : start + _PAIRS_PER_CHUNK]
        gaps = np.abs(errors[first[pairs]] - errors[second[pairs]])
        gaps *= variance[pairs, None] ** -0.5
        np.maximum(largest, gaps.max(axis=0), out=largest)
    return largest


def _critical_value(
    largest_errors: np.ndarray, degrees_of_freedom: float, rng: np.random.Generator
) -> float:
    """Return how many standard errors a 95% margin needs, and never fewer than Student's t gives.

    It is the 95th percentile of the bootstrap's largest errors, once the standard errors are
    themselves made uncertain.

    Args:
        largest_errors: For each resample, the largest absolute error of any comparison, in standard
            errors.
        degrees_of_freedom: Those of the estimated standard errors. Fewer give a wider margin.
        rng: The source of the chi-squared draws that stand for that uncertainty.

    Returns:
        The number that a standard error is multiplied by, for a two-sided interval.
    """
    chi_square = rng.chisquare(degrees_of_freedom, len(largest_errors))
    ratio = largest_errors / np.sqrt(chi_square / degrees_of_freedom)
    return float(max(np.quantile(ratio, LEVEL), stdtrit(degrees_of_freedom, (1 + LEVEL) / 2)))


def _pooled_variance_ratio(
    scores: ArmScores,
    first: np.ndarray,
    second: np.ndarray,
    seed_variance: np.ndarray,
    explained_variance: np.ndarray,
) -> tuple[float, float]:
    """Pool over pairs of arms the ratio of the variance between seeds to its part from test items.

    Args:
        scores: The scores under two or more seeds of the arms, each a budget trained in one way.
        first: The row in `scores` of each pair's first arm.
        second: The row of each pair's second arm.
        seed_variance: The variance of each pair's mean difference, from its spread over seeds.
        explained_variance: What the test items alone would make that. Pairs with none are skipped.

    Returns:
        The typical ratio, and its degrees of freedom. The ratio is the lower of the mean and the
        rescaled median, and is about 1 without training noise. The degrees of freedom are seeds −
        1, times the independent comparisons, from 1 to 4. If all pairs are skipped, the two are 1
        and seeds − 1.
    """
    freedom = scores.seeds - 1
    is_noisy = explained_variance > 0
    if not is_noisy.any():
        return 1.0, freedom
    ratios = seed_variance[is_noisy] / explained_variance[is_noisy]
    # The median, rescaled to a mean, keeps one unstable recipe from widening every interval.
    typical = min(ratios.mean(), np.median(ratios) * freedom / chdtri(freedom, 0.5))
    # This is Satterthwaite's count of the independent comparisons in that mean.
    weights = np.zeros(scores.between_seed_covariance.shape)
    weights[first[is_noisy], second[is_noisy]] = 1 / explained_variance[is_noisy]
    weights += weights.T
    product = (np.diag(weights.sum(axis=1)) - weights) @ scores.between_seed_covariance
    independent = np.trace(product) ** 2 / np.sum(product * product.T)
    return float(typical), freedom * float(np.clip(independent, 1, _MAX_POOLED_COMPARISONS))
