"""Each arm's score, with what the test items and the seeds say about its noise."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from budgetsweep.scoring.arms import Observations
from budgetsweep.scoring.metrics import FIT_METRICS
from budgetsweep.scoring.seeds import seed_weights


@dataclass(frozen=True, eq=False)
class ArmScores:
    """Scores of several rows (arms, or sums of arms) on the same observations."""

    per_seed: np.ndarray
    """Rows × seeds. Each is scaled about the mean by its share of the test items."""
    item_covariance: np.ndarray
    """Of the rows' means, from resampling the test items and keeping the trained models."""
    between_seed_covariance: np.ndarray
    """The part of it that also shows as spread between seeds.

    All of it where each seed tests other items; little where all seeds test the same ones.
    """
    items: int
    """Independent test items, or groups of them."""
    unseen_disagreement_variance: float = 0.0
    """For a count of right answers: two models that never disagreed here still could."""

    @property
    def estimate(self) -> np.ndarray:
        return self.per_seed.mean(axis=1)

    @property
    def seeds(self) -> int:
        return self.per_seed.shape[1]

    def combine(self, weights: np.ndarray) -> Self:
        """Scores of weighted sums of the rows: one for each row of `weights`."""
        return replace(
            self,
            per_seed=weights @ self.per_seed,
            item_covariance=weights @ self.item_covariance @ weights.T,
            between_seed_covariance=weights @ self.between_seed_covariance @ weights.T,
        )

    def take(self, rows: np.ndarray) -> Self:
        return self.combine(np.eye(len(self.per_seed))[rows])


def score_arms(observations: Observations, metric: str, *, with_prior: bool = False) -> ArmScores:
    """A row per arm and, if asked, a last row for the class prior."""
    definition = FIT_METRICS[metric]
    values, gold = observations.values, observations.gold
    if with_prior:
        if observations.prior is None:
            raise ValueError("these observations have no class prior")
        values = np.vstack([values, observations.prior])
        if gold is not None and observations.prior_gold is not None:
            gold = np.vstack([gold, observations.prior_gold])
    seed_names, seed = np.unique(observations.seed, return_inverse=True)
    item_names, item = np.unique(observations.item, return_inverse=True)
    seeds, items = len(seed_names), len(item_names)

    per_seed, weights = np.empty((len(values), seeds)), seed_weights(item, seed)
    pull = np.empty(values.shape)  # how far each observation moves the mean over seeds
    for number in range(seeds):
        tested = np.flatnonzero(seed == number)
        size = len(tested)
        per_seed[:, number], pseudo_values = definition.jackknife(
            values[:, tested], None if gold is None else gold[:, tested]
        )
        scale = seeds * np.sqrt(size * max(size - 1, 1)) / weights[number]
        pull[:, tested] = (pseudo_values - pseudo_values.mean(axis=1, keepdims=True)) / scale

    mean = (per_seed * weights).mean(axis=1, keepdims=True)
    per_seed = mean + weights * (per_seed - mean)
    covariance = _covariance(pull, item)
    within_seeds = _covariance(pull, np.unique(item * seeds + seed, return_inverse=True)[1])
    # The expected variance of the seeds' means about their own mean, were training noiseless.
    shown = (seeds * within_seeds - covariance) / (seeds - 1) if seeds > 1 else covariance
    # One imagined disagreement each way, as an adjusted Wald interval adds.
    unseen = 2 / items**2 if definition.counts_answers else 0.0
    return ArmScores(per_seed, covariance, shown, items, unseen)


def _covariance(pull: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """Of the rows' means, if observations of one unit vary together and units independently."""
    by_unit = csr_array((np.ones(len(unit)), (unit, np.arange(len(unit))))) @ pull.T
    return by_unit.T @ by_unit
