"""Data maps (Swayamdipta et al., 2020), and how items move on them as labels are added."""

from typing import NamedTuple

import numpy as np

from budgetsweep.scoring.calibration import log_softmax

REGIONS = ("easy", "ambiguous", "hard")
EASY, AMBIGUOUS, HARD = range(3)


class TrainingDynamics(NamedTuple):
    """Per training item, over the epochs."""

    confidence: np.ndarray
    """The mean probability of the gold label."""
    variability: np.ndarray
    """That probability's standard deviation."""
    correctness: np.ndarray
    """The share of epochs that predict the gold label."""


def compute_dynamics(train_logits: np.ndarray, gold: np.ndarray) -> TrainingDynamics:
    """From the logits seen while training: epochs × items × classes."""
    chances = np.exp(log_softmax(train_logits)[:, np.arange(len(gold)), gold])
    right = train_logits.argmax(axis=2) == gold
    values = (chances.mean(axis=0), chances.std(axis=0), right.mean(axis=0))
    return TrainingDynamics(*(column.astype(np.float32) for column in values))


def assign_regions(
    items: TrainingDynamics, threshold: float, easy_confidence: float = 0.5
) -> np.ndarray:
    """Indices into REGIONS. Items whose variability is above `threshold` are ambiguous."""
    steady = np.where(items.confidence >= easy_confidence, EASY, HARD)
    return np.where(items.variability > threshold, AMBIGUOUS, steady).astype(np.int8)


def count_transitions(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Items counted by region before (rows) and after (columns). -1 marks an absent item."""
    both = (before >= 0) & (after >= 0)
    return np.bincount(before[both] * 3 + after[both], minlength=9).reshape(3, 3)
