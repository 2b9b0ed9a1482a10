"""Scores of predictions against human labels. Arrays are items × classes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr, xlogy

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError, option


@dataclass(frozen=True)
class Metric:
    name: str
    """In a sentence."""
    higher_is_better: bool
    most: float = 1.0
    tolerance: float = 0.01
    """A difference too small to pay for."""
    unit: str = ""
    ordinal: bool = False
    """Whether it needs classes that are steps on a scale."""


AVERAGE_PRECISION = "average_precision"
METRICS = {
    "accuracy": Metric("accuracy", True, unit="share of test items"),
    "macro_f1": Metric("macro F1", True),
    "js_distance": Metric("JS distance", False, np.sqrt(np.log(2))),
    "js_distance_calibrated": Metric("calibrated JS distance", False, np.sqrt(np.log(2))),
    "kl_nats": Metric("KL divergence", False, np.inf, 0.02, "nats"),
    "kl_nats_calibrated": Metric("calibrated KL divergence", False, np.inf, 0.02, "nats"),
    "rps": Metric("ranked probability score", False, tolerance=0.002, ordinal=True),
    "rps_calibrated": Metric(
        "calibrated ranked probability score", False, tolerance=0.002, ordinal=True
    ),
    AVERAGE_PRECISION: Metric("average precision", True),
}
"""The scores against the reference: the only ones that purchases may be compared on."""

HIGHER_IS_BETTER = {
    key: m.higher_is_better for key, m in METRICS.items() if key != AVERAGE_PRECISION
}
"""For the metrics that every fit has. Average precision needs a focus class."""
TOLERANCES = {key: METRICS[key].tolerance for key in HIGHER_IS_BETTER}


def check_scale(metric: str, data: Annotations) -> None:
    if METRICS[metric].ordinal and not data.is_ordinal:
        raise InputError(
            f"{metric} is for classes that are steps on a scale. If those of {data.name} are, "
            f"list them in order in {option('classes')}, and set {option('ordinal')}."
        )


def clip_to_range(metric: str, value: float) -> float:
    return float(np.clip(value, 0, METRICS[metric].most))


def headroom(metric: str, value: float) -> float:
    """How much better than this a score can be."""
    value = clip_to_range(metric, value)
    return METRICS[metric].most - value if METRICS[metric].higher_is_better else value


def shares(counts: np.ndarray, questions: int = 1) -> np.ndarray:
    """`questions` stand side by side, as in `Annotations.tallies`."""
    return counts * questions / counts.sum(axis=-1, keepdims=True)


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


def kl_nats(human: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
    """Per item, KL(human ‖ model). Takes log-probabilities, which do not underflow."""
    return (xlogy(human, human) - human * log_probs).sum(axis=1)


def js_distance(human: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
    """Per item, the square root of the Jensen–Shannon divergence in nats, as in ChaosNLI."""
    model = np.exp(log_probs)
    middle = (human + model) / 2
    divergence = (rel_entr(human, middle) + rel_entr(model, middle)).sum(axis=1) / 2
    return np.sqrt(np.maximum(divergence, 0))


def rps(human: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
    """Per item, the ranked probability score (Epstein, 1969) against the human distribution.

    It is the mean squared difference of the cumulative shares, so a near miss costs little.
    """
    return (np.cumsum(human - np.exp(log_probs), axis=1)[:, :-1] ** 2).mean(axis=1)


def cross_entropy_nats(human: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
    return -(human * log_probs).sum(axis=1)


DISTANCES = {"js_distance": js_distance, "kl_nats": kl_nats, "rps": rps}
"""From the human distribution to a model's. Each has a calibrated form too."""
