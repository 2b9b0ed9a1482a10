"""Strategies: how an item's labels become its training target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class Strategy:
    name: str
    """What follows "train on"."""
    targets: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """From items × classes counts and each item's majority."""


StrategyName = Literal["majority", "distribution"]
STRATEGIES: dict[Any, Strategy] = {
    "majority": Strategy("majority labels", lambda counts, gold: np.eye(counts.shape[1])[gold]),
    "distribution": Strategy(
        "label distributions", lambda counts, gold: counts / counts.sum(axis=1, keepdims=True)
    ),
}
