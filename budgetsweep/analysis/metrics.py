"""Scores of predictions against human labels. Arrays are items × classes."""

import numpy as np
from scipy.special import rel_entr, xlogy

HIGHER_IS_BETTER = {
    "accuracy": True,
    "macro_f1": True,
    "js_distance": False,
    "js_distance_calibrated": False,
    "kl_nats": False,
    "kl_nats_calibrated": False,
}
"""The metrics against the reference: the only ones that budgets may be compared on."""

TOLERANCES = {metric: 0.02 if metric.startswith("kl") else 0.01 for metric in HIGHER_IS_BETTER}
"""Differences too small to pay for."""


def shares(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=-1, keepdims=True)


def correct(predicted: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Per item, whether the predicted class is a most frequent one. Any tied class is right."""
    return counts[np.arange(len(counts)), predicted] == counts.max(axis=1)


def gold_for(predicted: np.ndarray, counts: np.ndarray, majority: np.ndarray) -> np.ndarray:
    """One true class per item for F1: the predicted one where it ties for first place."""
    return np.where(correct(predicted, counts), predicted, majority)


def macro_f1(predicted: np.ndarray, gold: np.ndarray, classes: int) -> float:
    """Mean F1 over the classes that are predicted or true at least once."""
    hits = np.bincount(gold[predicted == gold], minlength=classes)
    sizes = np.bincount(gold, minlength=classes) + np.bincount(predicted, minlength=classes)
    return float(np.mean(2 * hits[sizes > 0] / sizes[sizes > 0]))


def kl_nats(human: np.ndarray, log_model: np.ndarray) -> np.ndarray:
    """Per item, KL(human ‖ model). Takes log-probabilities, which do not underflow."""
    return (xlogy(human, human) - human * log_model).sum(axis=1)


def js_distance(human: np.ndarray, log_model: np.ndarray) -> np.ndarray:
    """Per item, the square root of the Jensen–Shannon divergence in nats, as in ChaosNLI."""
    model = np.exp(log_model)
    middle = (human + model) / 2
    divergence = (rel_entr(human, middle) + rel_entr(model, middle)).sum(axis=1) / 2
    return np.sqrt(np.maximum(divergence, 0))


def cross_entropy_nats(human: np.ndarray, log_model: np.ndarray) -> np.ndarray:
    return -(human * log_model).sum(axis=1)
