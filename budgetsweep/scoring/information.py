"""This module measures the information in texts that a model can use, in bits.

V-information and its pointwise form, PVI, are from Ethayarajh, Choi and Swayamdipta (2022).
"""

import numpy as np


def log_prior(targets: np.ndarray, questions: int = 1) -> np.ndarray:
    """Fit the best model that sees no input: the class shares, with one added to each class.

    Args:
        targets: The training targets, items × classes.
        questions: 1 for a task with classes, or for a multi-label task the number of tags, whose no
            and yes columns stand side by side.

    Returns:
        A natural log-probability per class. The probabilities sum to 1 for each question.
    """
    totals = targets.sum(axis=0, dtype=np.float64) + 1
    return np.log(questions * totals / totals.sum())


def pvi_bits(human: np.ndarray, log_probs: np.ndarray, log_null: np.ndarray) -> np.ndarray:
    """Compute each item's pointwise V-information, log₂ p(y | x) − log₂ p_null(y).

    V-information is its mean over held-out items. A negative mean shows overfitting.

    Args:
        human: The shares of people's labels, items × classes. The PVI is averaged over them.
        log_probs: The model's natural log-probabilities, items × classes.
        log_null: Those of a model that sees no input, per class or items × classes.

    Returns:
        A value per item, in bits.

    Examples:
        >>> pvi_bits(np.array([[0, 1]]), np.log([[0.5, 0.5]]), np.log([0.75, 0.25])).round(6)
        array([1.])
    """
    return (human * (log_probs - log_null)).sum(axis=1) / np.log(2)
