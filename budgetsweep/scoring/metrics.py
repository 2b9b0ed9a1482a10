"""This module defines every metric that predictions are scored on against people's labels.

To add a metric, write its formula and list it in `METRICS`. The options, the config, searches,
results.csv and the report all read that table. `metric_types.py` explains an entry's fields.
"""

import numpy as np
from scipy.special import rel_entr, xlogy

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError, option_name
from budgetsweep.scoring import classes
from budgetsweep.scoring.metric_types import (
    FitMetric,
    MeanOverClasses,
    MeanOverItems,
    Metric,
    RankingMetric,
)


def label_shares(counts: np.ndarray, questions: int = 1) -> np.ndarray:
    """Turn label counts into each item's distribution over the classes.

    Args:
        counts: Items × classes. Every item needs at least one label.
        questions: 1 for a task with classes, or for a multi-label task the number of tags, whose no
            and yes columns stand side by side.

    Returns:
        Items × classes. An item's shares sum to 1 for each question.
    """
    return counts * questions / counts.sum(axis=-1, keepdims=True)


def accuracy(human: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
    """Say for each item whether the model's likeliest class is one with the most labels.

    Args:
        human: The shares or counts of people's labels, items × classes.
        log_probs: The model's log-probabilities, items × classes.

    Returns:
        A boolean per item. Where people's labels tie, any tied class is right.
    """
    return classes.is_correct_prediction(log_probs.argmax(axis=1), human)


def f1(hits: np.ndarray, predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Compute each class's F1, the harmonic mean of its precision and its recall.

    Args:
        hits: Per class, the number or weight of its right predictions.
        predicted: The same for all its predictions.
        true: The same for the items that truly have it.

    Returns:
        An F1 per class. It is NaN for a class that is never predicted and never true.
    """
    return 2 * hits / (predicted + true)


def cross_entropy_nats(human: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
    """Compute each item's cross-entropy, the model's mean loss on one of its labels.

    Args:
        human: The shares of people's labels, items × classes.
        log_probs: The model's log-probabilities, items × classes.

    Returns:
        A loss per item, in nats.
    """
    return -(human * log_probs).sum(axis=1)


def kl_nats(human: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
    """Compute each item's Kullback–Leibler divergence, KL(human ‖ model).

    Args:
        human: The shares of people's labels, items × classes.
        log_probs: The model's log-probabilities, which do not underflow as probabilities would.

    Returns:
        A divergence per item, in nats.
    """
    return (xlogy(human, human) - human * log_probs).sum(axis=1)


def js_distance(human: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
    """Compute each item's Jensen–Shannon distance, as ChaosNLI does.

    Args:
        human: The shares of people's labels, items × classes.
        log_probs: The model's log-probabilities, items × classes.

    Returns:
        Per item, the square root of the Jensen–Shannon divergence in nats.
    """
    model = np.exp(log_probs)
    middle = (human + model) / 2
    divergence = (rel_entr(human, middle) + rel_entr(model, middle)).sum(axis=1) / 2
    return np.sqrt(np.maximum(divergence, 0))


def rps(human: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
    """Compute each item's ranked probability score (Epstein, 1969), in which near misses are cheap.

    Args:
        human: The shares of people's labels, items × classes in the order of their scale.
        log_probs: The model's log-probabilities, items × classes.

    Returns:
        Per item, the mean squared difference between the two cumulative distributions, over all
        classes but the last. It runs from 0, the best, to 1.
    """
    return (np.cumsum(human - np.exp(log_probs), axis=1)[:, :-1] ** 2).mean(axis=1)


def _one_hot_of_likeliest(log_probs: np.ndarray) -> np.ndarray:
    """Turn log-probabilities, items × classes, into 1 at each item's likeliest class and else 0."""
    return np.eye(log_probs.shape[1])[log_probs.argmax(axis=1)]


AVERAGE_PRECISION = "average_precision"
"""The key of the metric that orders use for a focus class and for tags, unless told otherwise."""

_ACCURACY = MeanOverItems(
    key="accuracy",
    name="accuracy",
    heading="Accuracy",
    per_item=accuracy,
    accepts_counts=True,
    higher_is_better=True,
    bounds=(0, 1),
    unit="share of test items",
    counts_answers=True,
    per_label=_one_hot_of_likeliest,
)
MACRO_F1 = MeanOverClasses(
    key="macro_f1",
    name="macro F1",
    heading="Macro F1",
    per_class=f1,
    higher_is_better=True,
    bounds=(0, 1),
)
_JS_DISTANCE = MeanOverItems(
    key="js_distance",
    name="JS distance",
    heading=None,
    per_item=js_distance,
    higher_is_better=False,
    bounds=(0, np.sqrt(np.log(2))),
)
_KL_DIVERGENCE = MeanOverItems(
    key="kl_nats",
    name="KL divergence",
    heading=None,
    per_item=kl_nats,
    higher_is_better=False,
    bounds=(0, np.inf),
    tolerance=0.02,
    unit="nats",
    judges_one_class=True,
    is_cross_entropy=True,
    per_label=lambda log_probs: log_probs,
)
_RANKED_PROBABILITY_SCORE = MeanOverItems(
    key="rps",
    name="ranked probability score",
    heading=None,
    per_item=rps,
    higher_is_better=False,
    bounds=(0, 1),
    tolerance=0.002,
    ordinal=True,
)
_AVERAGE_PRECISION = RankingMetric(
    key=AVERAGE_PRECISION,
    name="average precision",
    score_ranking=classes.average_precision,
    higher_is_better=True,
    bounds=(0, 1),
)

METRICS: dict[str, Metric] = {
    metric.key: metric
    for metric in (
        _ACCURACY,
        MACRO_F1,
        _JS_DISTANCE,
        _JS_DISTANCE.after_calibration("JS, calibrated"),
        _KL_DIVERGENCE,
        _KL_DIVERGENCE.after_calibration("KL, calibrated (nats)"),
        _RANKED_PROBABILITY_SCORE,
        _RANKED_PROBABILITY_SCORE.after_calibration("RPS, calibrated"),
        _AVERAGE_PRECISION,
    )
}
"""These are all scores against the reference, by key. Purchases may be compared only on these."""

FIT_METRICS = {key: metric for key, metric in METRICS.items() if isinstance(metric, FitMetric)}
"""These metrics need no focus class, so a sweep scores its fits on them."""


def fit_metrics(is_ordinal: bool) -> list[FitMetric]:
    """List the metrics that a sweep computes for one dataset.

    Args:
        is_ordinal: Whether the dataset's classes are steps on a scale.

    Returns:
        The metrics that need no single class of interest. Those for a scale, the ranked probability
        scores, are left out unless `is_ordinal`.
    """
    return [metric for metric in FIT_METRICS.values() if is_ordinal or not metric.ordinal]


def check_scale(metric: str, data: Annotations) -> None:
    """Refuse a metric for ratings if the data's classes have no order.

    Args:
        metric: The metric's key.
        data: The data that it is asked for.

    Raises:
        InputError: If the metric needs a scale and the classes are none.
    """
    if metric in METRICS and METRICS[metric].ordinal and not data.is_ordinal:
        raise InputError(
            f"{metric} is for classes that are steps on a scale. If those of {data.name} are, "
            f"list them in order in {option_name('classes')}, and set {option_name('ordinal')}."
        )
