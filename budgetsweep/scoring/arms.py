"""What advice is computed from: the things one could buy, and how each did on the test items."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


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
    """Arms × observations: the metric's value, or for macro_f1 the predicted class."""
    gold: np.ndarray | None
    """Arms × observations: the true class, for macro_f1 only."""
    prior: np.ndarray
    """As a row of `values`, for a model that always predicts the class prior."""
    prior_gold: np.ndarray | None = None

    def of(self, arms: np.ndarray) -> Self:
        """The observations of these arms alone."""
        gold = None if self.gold is None else self.gold[arms]
        return replace(self, values=self.values[arms], gold=gold)
