"""This module scores each arm, and estimates from test items and seeds how noisy the scores are."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from budgetsweep.scoring.arms import Observations
from budgetsweep.scoring.metric_types import FitMetric
from budgetsweep.scoring.metrics import FIT_METRICS
from budgetsweep.scoring.seeds import seed_weights


@dataclass(frozen=True, eq=False)
class ArmScores:
    """Arm scores are the scores of several rows on the same observations, with their noise.

    A row is an arm, or a weighted sum of arms.

    Attributes:
        per_seed: Rows × seeds. Each score's distance from its row's mean is scaled by the seed's
            share of the test items, so that a plain mean counts every item equally.
        item_covariance: Rows × rows: the covariance of the rows' means, from resampling the test
            items and keeping the trained models.
        between_seed_covariance: The part of it that also shows as spread between seeds. That is
            all of it where each seed tests other items, and little where all test the same ones.
        items: The number of independent test items, or of groups of them.
        unseen_disagreement_variance: What to add to the variance of a difference, for a metric
            that counts right answers: two models that never disagreed here still could.
    """

    per_seed: np.ndarray
    item_covariance: np.ndarray
    between_seed_covariance: np.ndarray
    items: int
    unseen_disagreement_variance: float = 0.0

    @property
    def estimate(self) -> np.ndarray:
        """Each compared option's mean score over the seeds, counting every test item equally."""
        return self.per_seed.mean(axis=1)

    @property
    def seeds(self) -> int:
        """The number of seeds."""
        return self.per_seed.shape[1]

    def combine(self, weights: np.ndarray) -> Self:
        """Compute the scores and covariances of weighted sums of the rows.

        A row is one compared option, such as a budget trained in one way.

        Args:
            weights: New rows × present rows.

        Returns:
            New scores with a row for each row of `weights`. These are not changed.
        """
        return replace(
            self,
            per_seed=weights @ self.per_seed,
            item_covariance=weights @ self.item_covariance @ weights.T,
            between_seed_covariance=weights @ self.between_seed_covariance @ weights.T,
        )

    def take(self, rows: np.ndarray) -> Self:
        """Select some rows, each of which is a compared option such as a budget trained in one way.

        Args:
            rows: Their positions.

        Returns:
            New scores and covariances with those rows, in that order. These are not changed.
        """
        return self.combine(np.eye(len(self.per_seed))[rows])


def score_arms(
    observations: Observations, metric: FitMetric | str, *, with_prior: bool = False
) -> ArmScores:
    """Score every arm under every seed, and estimate the noise from the test items by a jackknife.

    Args:
        observations: The results on the test items of the arms, each a budget trained in one way.
        metric: The metric, or a built-in one's key.
        with_prior: Whether to add a last row for a model that always predicts the class prior.

    Returns:
        A row per arm with its score under each seed, and the covariances of the rows' means.

    Raises:
        ValueError: If the prior is asked for, and the observations have none.
    """
    definition = FIT_METRICS[metric] if isinstance(metric, str) else metric
    values, gold = observations.values, observations.gold
    if with_prior:
        if observations.prior is None:
            raise ValueError("these observations have no class prior")
        values = np.vstack([values, observations.prior])
        if gold is not None and observations.prior_gold is not None:
            gold = np.vstack([gold, observations.prior_gold])
    distinct_seeds, seed = np.unique(observations.seed, return_inverse=True)
    distinct_items, item = np.unique(observations.item, return_inverse=True)
    seeds, items = len(distinct_seeds), len(distinct_items)

    weights = seed_weights(item, seed)
    per_seed = np.empty((len(values), seeds))
    influence = np.empty(values.shape)  # This is how far each observation moves the mean.
    for number in range(seeds):
        tested = np.flatnonzero(seed == number)
        size = len(tested)
        per_seed[:, number], pseudo_values = definition.jackknife(
            values[:, tested], None if gold is None else gold[:, tested]
        )
        scale = seeds * np.sqrt(size * max(size - 1, 1)) / weights[number]
        influence[:, tested] = (pseudo_values - pseudo_values.mean(axis=1, keepdims=True)) / scale

    mean = (per_seed * weights).mean(axis=1, keepdims=True)
    per_seed = mean + weights * (per_seed - mean)
    covariance = _clustered_covariance(influence, item)
    _, item_within_seed = np.unique(item * seeds + seed, return_inverse=True)
    within_seeds = _clustered_covariance(influence, item_within_seed)
    # This is the expected variance of the seeds' means about their mean, were training noiseless.
    between_seeds = (seeds * within_seeds - covariance) / (seeds - 1) if seeds > 1 else covariance
    # This stands for one imagined disagreement each way, as an adjusted Wald interval adds.
    unseen_variance = 2 / items**2 if definition.counts_answers else 0.0
    return ArmScores(per_seed, covariance, between_seeds, items, unseen_variance)


def _clustered_covariance(influence: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    """Compute the covariance of the rows' means from each observation's influence on them.

    Args:
        influence: Rows × observations: how far each observation moves each row's mean score. A row
            is a compared option, and an observation is one test item under one seed.
        cluster: A number from 0 up for each observation. Those with the same number vary together,
            and clusters vary independently.

    Returns:
        The covariance, rows × rows.
    """
    membership = csr_array((np.ones(len(cluster)), (cluster, np.arange(len(cluster)))))
    by_cluster = membership @ influence.T
    return by_cluster.T @ by_cluster
