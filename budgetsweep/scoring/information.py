"""Usable information (Ethayarajh, Choi and Swayamdipta, 2022), in bits."""

import numpy as np


def log_prior(targets: np.ndarray, questions: int = 1) -> np.ndarray:
    """The best model that sees no input: the targets' class shares, plus one for each class."""
    totals = targets.sum(axis=0, dtype=np.float64) + 1
    return np.log(questions * totals / totals.sum())


def pvi_bits(human: np.ndarray, log_probs: np.ndarray, log_null: np.ndarray) -> np.ndarray:
    """Per item, log₂ p(y | x) − log₂ p_null(y), averaged over the item's label distribution.

    V-information is its mean over held-out items. A negative mean shows overfitting.
    """
    return (human * (log_probs - log_null)).sum(axis=1) / np.log(2)
