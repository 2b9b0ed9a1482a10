"""This module defines arms, the options that advice compares, and their results on test items."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from budgetsweep.scoring.metric_types import FitMetric, PerItem


@dataclass(frozen=True)
class Arm:
    """An arm is one budget, trained one way. Its amounts are means over seeds.

    Attributes:
        policy: The name of the policy that bought the labels.
        k: The number of labels per item, or None unless the policy is uniform.
        items: The number of training and dev items.
        labels: The number of labels on them.
        cost: What they cost.
        strategy: The key of the strategy that made the training targets.
        recipe: The training settings, in words.
    """

    policy: str
    k: int | None
    items: int
    labels: float
    cost: float
    strategy: str
    recipe: str

    def describe(self) -> str:
        """Describe for a sentence how many labels on how many items this option buys.

        Returns:
            Words such as "3 labels per item on 1,362 items". If the mean is more than 0.05 from k,
            they say "up to" k and add the mean. A policy without a fixed k is named, with its mean.
        """
        depth = self.labels / self.items
        items = "1 item" if self.items == 1 else f"{self.items:,} items"
        if self.k is None:
            return f"{self.policy} on {items} ({depth:.1f} labels per item on average)"
        if math.isclose(depth, self.k, abs_tol=0.05):
            labels = "1 label" if self.k == 1 else f"{self.k} labels"
            return f"{labels} per item on {items}"
        return f"up to {self.k} labels per item ({depth:.1f} on average) on {items}"


@dataclass(frozen=True, eq=False)
class Observations:
    """Observations hold every arm's result on each test item under each seed that tested it.

    Attributes:
        item: Each observation's item, which is what is resampled. Items that are not independent
            share a number.
        seed: Each observation's seed.
        values: Arms × observations: the metric's value, or for a mean over classes the predicted
            class.
        gold: Arms × observations: the true class. It is None except for a mean over classes.
        prior: As a row of `values`, for a model that always predicts the class prior.
        prior_gold: As a row of `gold`, for that model.
    """

    item: np.ndarray
    seed: np.ndarray
    values: np.ndarray
    gold: np.ndarray | None
    prior: np.ndarray | None = None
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

        An arm is a purchase of labels that is trained on in one way, with a fit for each seed.

        Args:
            metric: The metric that the arms are compared on.
            arms: For each arm, its fits' results per test item, in the order of `seeds`.
            seeds: The seeds. Under one seed, all arms are tested on the same items.
            groups: For each item of the dataset, the number of its group. Items of a group, such as
                copies of a text, are resampled together.
            prior: As an entry of `arms`, for a model that always predicts the class prior, or None.

        Returns:
            An observation for each seed and each item that it tested, with every arm's value: the
            item's score, or for a mean over classes its predicted and its true class.
        """

        def concatenate(fits: Sequence[PerItem], column: str) -> np.ndarray:
            """Join one named column of several fits' results per item, fit after fit."""
            return np.concatenate([fit[column] for fit in fits])

        item = groups[concatenate(arms[0], "row")]
        seed = np.repeat(seeds, [len(fit["row"]) for fit in arms[0]])
        value_column = metric.item_columns[0]
        values = np.array([concatenate(fits, value_column) for fits in arms])
        prior_values = concatenate(prior, value_column) if prior else None
        gold = prior_gold = None
        if len(metric.item_columns) > 1:
            gold_column = metric.item_columns[1]
            gold = np.array([concatenate(fits, gold_column) for fits in arms])
            prior_gold = concatenate(prior, gold_column) if prior else None
        return cls(item, seed, values, gold, prior_values, prior_gold)

    def select_arms(self, arms: np.ndarray) -> Self:
        """Keep the results of some arms, which are the options being compared.

        Args:
            arms: Their rows in `values`.

        Returns:
            A copy with those arms alone, in that order. The items, the seeds and the results of the
            class prior stay as they are.
        """
        gold = None if self.gold is None else self.gold[arms]
        return replace(self, values=self.values[arms], gold=gold)
