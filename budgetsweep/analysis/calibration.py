"""Temperature scaling (Guo et al., 2017): the part of a loss that costs no labels to fix."""

import numpy as np
from scipy.optimize import brentq

from budgetsweep.analysis.metrics import shares

TEMPERATURES = (0.05, 50.0)
PRIOR_LABELS = 10


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def fit_temperature(logits: np.ndarray, counts: np.ndarray) -> float:
    """The T that minimises the cross-entropy of softmax(logits / T); 1 with nothing to fit on.

    The model's own predictions count as PRIOR_LABELS more labels. Otherwise a few dev labels
    that are all predicted right drive T to zero, and the smallest budgets look terrible.
    The loss is convex in 1/T, so its slope has at most one root.
    """
    if not len(logits) or not np.ptp(logits, axis=1).any():
        return 1.0
    trust = counts.sum() / (counts.sum() + PRIOR_LABELS)
    human = trust * shares(counts) + (1 - trust) * np.exp(log_softmax(logits))

    def slope(temperature: float) -> float:
        return float(((np.exp(log_softmax(logits / temperature)) - human) * logits).sum())

    coldest, hottest = TEMPERATURES
    if slope(hottest) >= 0:
        return hottest
    if slope(coldest) <= 0:
        return coldest
    return float(brentq(slope, coldest, hottest, xtol=1e-7))
