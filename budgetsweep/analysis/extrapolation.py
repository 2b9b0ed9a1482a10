"""The learning curve over items: score = a + b × items^(−c), followed a bounded way past the pilot.

For a given c the fit is linear in the measured scores. A projected score is therefore a weighted
sum of arms, and gets its noise from the same bootstrap as they do. A handful of points says little
about c, so doubt about the curve's shape is added to that noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import exprel

from budgetsweep.analysis.scores import Scores

REACH = 4
"""Curves are followed to at most this many times the most items that were measured."""
MIN_SIZES = 3

_EXPONENTS = np.linspace(0, 1.5, 16)  # 0 is a straight line in log items
_LOG_PRIOR = -2 * (_EXPONENTS - 0.5) ** 2  # estimation error usually falls as the square root
_PLAUSIBLE = 3.0  # in log posterior below the best exponent
_LEAST_DOUBT = 0.75  # of the projected change, since a real curve need not be a power law
_SAME_SIZE = 0.02


@dataclass(frozen=True, eq=False)
class CurvePoint:
    """A point on a curve, as a weighted sum of the measured ones."""

    weights: np.ndarray
    doubt: float = 0.0
    """How far it could be off because the curve has another shape."""
    extrapolated: bool = False


def locate(sizes: np.ndarray, scores: Scores, target: int) -> CurvePoint | None:
    """Measured where a size matches, read off the curve otherwise, and None out of reach."""
    unit, nearest = np.eye(len(sizes)), int(np.abs(sizes - target).argmin())
    if abs(sizes[nearest] - target) <= max(1, _SAME_SIZE * target):
        return CurvePoint(unit[nearest])
    if not sizes.min() < target <= REACH * sizes.max():
        return None
    if target < sizes.max():
        below = int(np.where(sizes < target, sizes, 0).argmax())
        above = int(np.where(sizes > target, sizes, np.inf).argmin())
        share = np.log(target / sizes[below]) / np.log(sizes[above] / sizes[below])
        # A monotone curve stays between its two neighbours.
        step = abs(scores.estimate[above] - scores.estimate[below])
        weights = (1 - share) * unit[below] + share * unit[above]
        return CurvePoint(weights, float(step * min(share, 1 - share)))
    if len(set(sizes.tolist())) < MIN_SIZES:
        return None
    return _project(sizes / sizes.max(), scores, target / sizes.max())


def _project(sizes: np.ndarray, scores: Scores, target: float) -> CurvePoint:
    # Small training sets are noisier, and further from where the curve has to be right.
    trust = sizes**0.5
    measured, spread = scores.estimate, _seed_covariance(scores)
    logs = np.log(np.append(sizes, target))
    candidates, misfit, noise = [], [], []
    for exponent in _EXPONENTS:
        basis = np.column_stack([np.ones(len(logs)), logs * exprel(-exponent * logs)])
        fit = basis @ np.linalg.pinv(trust[:, None] * basis[:-1]) * trust
        residual = trust[:, None] * (np.eye(len(sizes)) - fit[:-1])
        candidates.append(fit[-1])
        misfit.append(np.sum((residual @ measured) ** 2))
        noise.append(max(np.sum(residual @ c * residual) for c in (scores.item_covariance, spread)))

    # Where no exponent fits to within the noise, the misfit itself is the yardstick.
    unexplained = max(min(misfit) - np.mean(noise), 0)
    variance = (np.mean(noise) + unexplained) / (len(sizes) - 2) + 1e-18
    log_posterior = _LOG_PRIOR - np.array(misfit) / (2 * variance)
    log_posterior -= log_posterior.max()
    weights = np.average(candidates, axis=0, weights=np.exp(log_posterior))
    projected = weights @ measured
    rivals = np.array(candidates)[log_posterior > -_PLAUSIBLE] @ measured
    doubt = max(
        np.abs(rivals - projected).max(), _LEAST_DOUBT * abs(projected - measured[sizes.argmax()])
    )
    return CurvePoint(weights, float(np.sqrt(doubt**2 + 4 * unexplained)), extrapolated=True)


def _seed_covariance(scores: Scores) -> np.ndarray:
    return np.cov(scores.per_seed) / scores.seeds if scores.seeds > 1 else scores.item_covariance
