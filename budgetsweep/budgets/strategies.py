"""This module defines the strategies, which turn an item's labels into its training target.

To add a strategy, add an entry to `STRATEGIES`. The config then accepts its key.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Strategy:
    """A strategy is a rule that turns the labels bought into training targets.

    Attributes:
        name: The words that follow "train on" in advice.
        from_shares: Maps the shares of each item's labels (items × classes) and its majority
            class to its target distribution (items × classes). It gets shares and not counts,
            since an item that only a machine has labelled has no counts.
    """

    name: str
    from_shares: Callable[[np.ndarray, np.ndarray], np.ndarray]

    def targets(self, counts: np.ndarray, majority: np.ndarray) -> np.ndarray:
        """Compute the distributions that a model is trained on, by this strategy's rule.

        The built-in rules give a one-hot row for the majority, or the labels' shares.

        Args:
            counts: The counts or shares of the labels, items × classes. No row may be all zeros.
            majority: Each item's most frequent class, with ties broken.

        Returns:
            Items × classes, with rows that sum to 1.
        """
        return self.from_shares(counts / counts.sum(axis=1, keepdims=True), majority)


STRATEGIES = {
    "majority": Strategy(
        "majority labels", lambda shares, majority: np.eye(shares.shape[1])[majority]
    ),
    "distribution": Strategy("label distributions", lambda shares, majority: shares),
}
DEFAULT_STRATEGIES = ("majority", "distribution")
"""A sweep compares these unless its config lists others. Each one adds fits to train."""
