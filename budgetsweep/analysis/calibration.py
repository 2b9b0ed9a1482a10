"""Temperature scaling (Guo et al., 2017): the part of a loss that costs no labels to fix."""

import numpy as np
from scipy.optimize import brentq

TEMPERATURES = (0.05, 50.0)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def fit_temperature(logits: np.ndarray, human: np.ndarray) -> float:
    """The T that minimises the cross-entropy of softmax(logits / T); 1 with nothing to fit on.

    The loss is convex in 1/T, so its slope has at most one root.
    """
    if not len(logits) or not np.ptp(logits, axis=1).any():
        return 1.0

    def slope(temperature: float) -> float:
        return float(((np.exp(log_softmax(logits / temperature)) - human) * logits).sum())

    coldest, hottest = TEMPERATURES
    if slope(hottest) >= 0:
        return hottest
    if slope(coldest) <= 0:
        return coldest
    return float(brentq(slope, coldest, hottest, xtol=1e-7))
