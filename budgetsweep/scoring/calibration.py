"""Calibration (Guo et al., 2017): the part of a loss that costs no labels to fix."""

import numpy as np
from scipy.optimize import brentq, minimize

from budgetsweep.scoring.metrics import label_shares

TEMPERATURE_RANGE = (0.05, 50.0)
PRIOR_LABELS = 10
_MANY_CLASSES = 20


def log_softmax(logits: np.ndarray, questions: int = 1) -> np.ndarray:
    """`questions` stand side by side, as in `Annotations.tallies`."""
    if questions > 1:
        return log_softmax(logits.reshape(-1, logits.shape[-1] // questions)).reshape(logits.shape)
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def fit_temperature(logits: np.ndarray, counts: np.ndarray, min_total_labels: int = 0) -> float:
    """The T that minimises the cross-entropy of softmax(logits / T); 1 with nothing to fit on.

    The model's own predictions count as PRIOR_LABELS more labels. Otherwise a few dev labels
    that are all predicted right drive T to zero, and the smallest budgets look terrible.
    Where the model is known to be nearly calibrated, they `fill_to` a larger total.
    The loss is convex in 1/T, so its slope has at most one root.
    """
    if not len(logits) or not np.ptp(logits, axis=1).any():
        return 1.0
    trust = counts.sum() / max(counts.sum() + PRIOR_LABELS, min_total_labels)
    human = trust * label_shares(counts) + (1 - trust) * np.exp(log_softmax(logits))

    def slope(temperature: float) -> float:
        return float(((np.exp(log_softmax(logits / temperature)) - human) * logits).sum())

    coldest, hottest = TEMPERATURE_RANGE
    if slope(hottest) >= 0:
        return hottest
    if slope(coldest) <= 0:
        return coldest
    return float(brentq(slope, coldest, hottest, xtol=1e-7))


def fit_class_calibration(
    scores: np.ndarray, targets: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per class, the scale and bias that turn scores into logits, by Newton's method.

    A score is a change in a class's share, so to first order its logit is score / prior. A unit
    normal prior around that keeps a few labels from running away with the scale.
    """
    if (classes := len(prior)) > _MANY_CLASSES:
        return _calibrate_together(scores, targets, weights, prior)
    inputs = np.hstack([scores / prior, np.ones_like(scores)])
    centre = np.concatenate([np.ones(classes), np.log(prior)])
    same_class = np.tile(np.eye(classes), (2, 2))
    weighted = inputs * weights[:, None]

    def assess(point: np.ndarray) -> tuple[float, np.ndarray]:
        log_probs = log_softmax(inputs[:, :classes] * point[:classes] + point[classes:])
        loss = -weights @ (targets * log_probs).sum(axis=1) + ((point - centre) ** 2).sum() / 2
        return loss, np.tile(np.exp(log_probs), 2)

    point = centre
    loss, model = assess(point)
    for _ in range(30):
        slope = (weighted * (model - np.tile(targets, 2))).sum(axis=0) + point - centre
        own = (weighted * model).T
        curvature = same_class * (own @ inputs) - own @ (inputs * model) + np.eye(2 * classes)
        step = np.linalg.solve(curvature, slope)
        if step @ slope < 1e-3:
            break
        while (tried := assess(point - step))[0] > loss:
            step /= 2
        point, (loss, model) = point - step, tried
    return point[:classes] / prior, point[classes:]


def _calibrate_together(
    scores: np.ndarray, targets: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A class has too few labels to fit its own, so both follow from its prior."""
    scales = prior ** -np.array([0, 0.5, 1])[:, None]
    scales /= np.sqrt(scales**2 @ (scores**2).mean(axis=0) / len(prior))[:, None] + 1e-12
    scores, log_prior = scores.astype(np.float32), np.log(prior) - np.log(prior).mean()
    weights, centre = weights.astype(np.float32), np.array([0, 0, 0, 1.0])

    def pull(shares: np.ndarray) -> np.ndarray:
        return np.append(scales @ (weights @ (shares * scores)), weights @ shares @ log_prior)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = scores * (point[:3] @ scales).astype(np.float32) + (point[3] * log_prior).astype(
            np.float32
        )
        model = np.exp(logits - (top := logits.max(axis=1))[:, None])
        total, off = model.sum(axis=1), point - centre
        value = weights @ (top + np.log(total)).astype(float) - point @ given + off @ off / 2
        return value / len(scores), (pull(model / total[:, None]) - given + off) / len(scores)

    given, start = pull(targets), [0.3, 0.3, 0.3, 0.8]
    point = minimize(loss, start, jac=True, bounds=[(0, None)] * 4, tol=1e-5).x
    return point[:3] @ scales, point[3] * log_prior
