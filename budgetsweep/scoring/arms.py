"""What advice is computed from: the things one could buy, and how each did on the test items."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from budgetsweep.scoring.metric_types import FitMetric, PerItem


@dataclass(frozen=True)
class Arm:
    """A budget, trained one way. Amounts are means over seeds, for training and dev items."""

    policy: str
    k: int | None
    """None unless the policy is uniform."""
    items: int
    labels: float
    cost: float
    strategy: str
    recipe: str

    def describe(self) -> str:
        """For example "3 labels per item on 1,362 items"."""
        depth = self.labels / self.items
        items = f"{self.items:,} item{'' if self.items == 1 else 's'}"
        if self.k is None:
            return f"{self.policy} on {items} ({depth:.1f} labels per item on average)"
        if math.isclose(depth, self.k, abs_tol=0.05):
            return f"{self.k} label{'' if self.k == 1 else 's'} per item on {items}"
        return f"up to {self.k} labels per item ({depth:.1f} on average) on {items}"


@dataclass(frozen=True, eq=False)
class Observations:
    """Every arm's result on every observation: one test item under one seed."""

    item: np.ndarray
    """What is resampled. Items that are not independent share a number."""
    seed: np.ndarray
    values: np.ndarray
    """Arms × observations: the metric's value, or for a mean over classes the predicted class."""
    gold: np.ndarray | None
    """Arms × observations: the true class, only for a mean over classes."""
    prior: np.ndarray | None = None
    """As a row of `values`, for a model that always predicts the class prior."""
    prior_gold: np.ndarray | None = None

    @classmethod
    def from_fits(
        cls,
        metric: FitMetric,
        arms: Sequence[Sequence[PerItem]],
        seeds: Sequence[int],
        groups: np.ndarray,
        prior: Sequence[PerItem] | None = None,
    ) -> Self:
        """Gather what a metric is computed from, over the fits of several arms.

        Args:
            metric: The metric that the arms are compared on.
            arms: For each arm, the results of its fits in the order of `seeds`.
            seeds: The seeds. Under one seed, all arms are tested on the same items.
            groups: For each item of the dataset, the number of its group.
            prior: As an entry of `arms`, for a model that always predicts the class prior.

        Returns:
            An observation for each seed and each item that it tested.
        """

        def joined(fits: Sequence[PerItem], column: str) -> np.ndarray:
            return np.concatenate([fit[column] for fit in fits])

        item = groups[joined(arms[0], "row")]
        seed = np.repeat(seeds, [len(fit["row"]) for fit in arms[0]])
        columns = metric.item_columns
        values, *gold = [np.array([joined(fits, column) for fits in arms]) for column in columns]
        of_prior = [joined(prior, column) for column in columns] if prior else []
        return cls(item, seed, values, gold[0] if gold else None, *of_prior)

    def select_arms(self, arms: np.ndarray) -> Self:
        """The observations of these arms alone."""
        gold = None if self.gold is None else self.gold[arms]
        return replace(self, values=self.values[arms], gold=gold)
