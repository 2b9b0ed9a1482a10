"""This module places training items on a data map (Swayamdipta et al., 2020).

A data map sorts items into easy, ambiguous and hard ones, by how the probability of their gold
label behaves over the epochs of one fit.
"""

from typing import NamedTuple

import numpy as np

from budgetsweep.scoring.calibration import log_softmax

REGIONS = ("easy", "ambiguous", "hard")
EASY, AMBIGUOUS, HARD = range(3)


class TrainingDynamics(NamedTuple):
    """The dynamics summarise one fit's epochs, with an entry per training item.

    Attributes:
        confidence: The mean probability of the gold label.
        variability: That probability's standard deviation.
        correctness: The share of epochs that predict the gold label.
    """

    confidence: np.ndarray
    variability: np.ndarray
    correctness: np.ndarray


def compute_dynamics(train_logits: np.ndarray, gold: np.ndarray) -> TrainingDynamics:
    """Compute each training item's coordinates on the data map.

    Args:
        train_logits: The logits seen while training, epochs × items × classes.
        gold: Each item's class.

    Returns:
        For each item, in single precision: the mean over epochs of its class's probability
        (confidence), that probability's standard deviation (variability), and the share of epochs
        that predict the class (correctness).
    """
    gold_probabilities = np.exp(log_softmax(train_logits)[:, np.arange(len(gold)), gold])
    is_correct = train_logits.argmax(axis=2) == gold
    return TrainingDynamics(
        confidence=gold_probabilities.mean(axis=0).astype(np.float32),
        variability=gold_probabilities.std(axis=0).astype(np.float32),
        correctness=is_correct.mean(axis=0).astype(np.float32),
    )


def assign_regions(
    dynamics: TrainingDynamics, threshold: float, easy_confidence: float = 0.5
) -> np.ndarray:
    """Sort training items into the easy, ambiguous and hard regions of a data map.

    Args:
        dynamics: For each item, the mean (confidence) and the standard deviation (variability) over
            epochs of the probability of its label.
        threshold: The variability above which an item is ambiguous.
        easy_confidence: The confidence from which any other item is easy, and below which hard.

    Returns:
        For each item, 0 for easy, 1 for ambiguous or 2 for hard, which is an index into `REGIONS`.
    """
    easy_or_hard = np.where(dynamics.confidence >= easy_confidence, EASY, HARD)
    return np.where(dynamics.variability > threshold, AMBIGUOUS, easy_or_hard).astype(np.int8)


def count_transitions(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Count how many items move from each region of one data map to each region of another.

    Args:
        before: Each item's region on the first map: 0 for easy, 1 for ambiguous, 2 for hard, or -1
            if it is not on the map.
        after: The same for the second map.

    Returns:
        Counts of the items that are on both maps, as 3 regions before × 3 regions after.
    """
    size = len(REGIONS)
    is_on_both = (before >= 0) & (after >= 0)
    cells = before[is_on_both] * size + after[is_on_both]
    return np.bincount(cells, minlength=size * size).reshape(size, size)
