"""This module calibrates probabilities, which mends a part of the loss without buying labels.

Temperature scaling is from Guo et al. (2017).
"""

import numpy as np
from scipy.optimize import brentq, minimize

from budgetsweep.scoring.metrics import label_shares

TEMPERATURE_RANGE = (0.05, 50.0)
PRIOR_LABELS = 10
"""When a temperature is fitted, the model's predictions count as this many more labels."""

_MANY_CLASSES = 20
"""With more classes than this, each has too few labels to fit a scale and a bias for itself."""
_MAX_NEWTON_STEPS = 30
_NEWTON_TOLERANCE = 1e-3


def log_softmax(logits: np.ndarray, questions: int = 1) -> np.ndarray:
    """Turn logits into log-probabilities along the last axis.

    Args:
        logits: An array whose last axis is the classes.
        questions: 1, or for a multi-label task the number of tags. Each tag's no and yes then stand
            side by side on that axis, and are normalised apart.

    Returns:
        Log-probabilities in double precision, in the shape of `logits`.
    """
    if questions > 1:
        # Each tag has a no and a yes. NumPy reduces so short an axis several times as slowly.
        totals = np.logaddexp(logits[..., 0::2], logits[..., 1::2], dtype=np.float64)
        return logits - totals.repeat(2, axis=-1)
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def fit_temperature(logits: np.ndarray, counts: np.ndarray, min_total_labels: int = 0) -> float:
    """Find the temperature T that minimises the cross-entropy of softmax(logits / T).

    The model's predictions count as 10 more labels in all. Otherwise a few dev labels that are all
    predicted right drive T to zero, and the smallest budgets look terrible.

    Args:
        logits: The model's logits on held-out items, items × classes.
        counts: People's labels for those items, items × classes.
        min_total_labels: For a model that is known to be nearly calibrated. Its predictions then
            count as enough labels to bring the total up to this number, if that takes more than 10.

    Returns:
        A temperature from 0.05 to 50. It is 1 if there are no items, or no item's logits differ
        between classes.

    Examples:
        >>> overconfident = 2 * np.log([[0.8, 0.2]])
        >>> round(fit_temperature(overconfident, np.array([[8_000, 2_000]])), 1)
        2.0
    """
    if not len(logits) or not np.ptp(logits, axis=1).any():
        return 1.0
    label_weight = counts.sum() / max(counts.sum() + PRIOR_LABELS, min_total_labels)
    targets = label_weight * label_shares(counts) + (1 - label_weight) * np.exp(log_softmax(logits))

    def loss_slope(temperature: float) -> float:
        """Compute the slope in 1/T of the cross-entropy, summed over items, at a temperature T.

        The loss is convex in 1/T, so the slope has at most one root. A positive slope calls for a
        higher temperature.
        """
        return float(((np.exp(log_softmax(logits / temperature)) - targets) * logits).sum())

    lowest, highest = TEMPERATURE_RANGE
    if loss_slope(highest) >= 0:
        return highest
    if loss_slope(lowest) <= 0:
        return lowest
    return float(brentq(loss_slope, lowest, highest, xtol=1e-7))


def fit_class_calibration(
    scores: np.ndarray, targets: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a scale and a bias for each class that turn a regression's scores into logits.

    A score is a change in a class's share, so to first order its logit is score / prior. A unit
    normal prior around that keeps a few labels from running away with the scale. The weighted
    cross-entropy is minimised by Newton's method.

    With more than 20 classes, the scales and biases come from four shared parameters instead.

    Args:
        scores: Held-out predictions of each class's share less its mean, items × classes.
        targets: The shares of people's labels, items × classes.
        weights: A weight per item.
        prior: Each class's overall share.

    Returns:
        The scale and the bias of each class, such that the logits are scores · scale + bias.
    """
    classes = len(prior)
    if classes > _MANY_CLASSES:
        return _fit_shared_calibration(scores, targets, weights, prior)
    # The parameters are all classes' scales, followed by all their biases.
    inputs = np.hstack([scores / prior, np.ones_like(scores)])
    centre = np.concatenate([np.ones(classes), np.log(prior)])
    is_same_class = np.tile(np.eye(classes), (2, 2))
    weighted_inputs = inputs * weights[:, None]

    def loss_and_probabilities(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Compute the penalised cross-entropy and the predictions under some scales and biases.

        Args:
            parameters: Each class's scale of score / prior, followed by each class's bias.

        Returns:
            The loss, summed over the weighted items, and the probabilities twice side by side,
            items × (2 · classes), so that they line up with the parameters.
        """
        log_probs = log_softmax(inputs[:, :classes] * parameters[:classes] + parameters[classes:])
        penalty = ((parameters - centre) ** 2).sum() / 2
        loss = -weights @ (targets * log_probs).sum(axis=1) + penalty
        return loss, np.tile(np.exp(log_probs), 2)

    parameters = centre
    loss, probabilities = loss_and_probabilities(parameters)
    for _ in range(_MAX_NEWTON_STEPS):
        errors = probabilities - np.tile(targets, 2)
        gradient = (weighted_inputs * errors).sum(axis=0) + parameters - centre
        scaled_inputs = (weighted_inputs * probabilities).T
        hessian = (
            is_same_class * (scaled_inputs @ inputs)
            - scaled_inputs @ (inputs * probabilities)
            + np.eye(2 * classes)
        )
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < _NEWTON_TOLERANCE:
            break
        new_loss, probabilities = loss_and_probabilities(parameters - step)
        while new_loss > loss:
            step /= 2
            new_loss, probabilities = loss_and_probabilities(parameters - step)
        parameters = parameters - step
        loss = new_loss
    return parameters[:classes] / prior, parameters[classes:]


def _fit_shared_calibration(
    scores: np.ndarray, targets: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit all classes' scales and biases with four shared parameters, where classes are many.

    A class's scale is a mix of its prior to the powers 0, −1/2 and −1, and its bias is a multiple
    of its centred log prior. The four are at least 0, and minimise a penalised cross-entropy.

    Args:
        scores: Held-out predictions of each class's share less its mean, items × classes.
        targets: The shares of people's labels, items × classes.
        weights: A weight per item.
        prior: Each class's overall share.

    Returns:
        The scale and the bias of each class, such that the logits are scores · scale + bias.
    """
    basis = prior ** -np.array([0, 0.5, 1])[:, None]
    basis /= np.sqrt(basis**2 @ (scores**2).mean(axis=0) / len(prior))[:, None] + 1e-12
    scores, weights = scores.astype(np.float32), weights.astype(np.float32)
    log_prior = np.log(prior) - np.log(prior).mean()
    centre = np.array([0, 0, 0, 1.0])

    def feature_totals(shares: np.ndarray) -> np.ndarray:
        """Sum, over the weighted items, the logits' slope in each of the four parameters.

        Args:
            shares: Items × classes, by which an item's classes are weighted: people's labels or the
                model's probabilities.

        Returns:
            Four totals: three for the parts of the scale, and one for the bias.
        """
        return np.append(basis @ (weights @ (shares * scores)), weights @ shares @ log_prior)

    target_totals = feature_totals(targets)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Compute the penalised cross-entropy per item, and its gradient.

        Args:
            parameters: The weights of the scale's three parts, and the multiple of the log prior.

        Returns:
            The loss and its four slopes, all divided by the number of items.
        """
        scale = (parameters[:3] @ basis).astype(np.float32)
        bias = (parameters[3] * log_prior).astype(np.float32)
        logits = scores * scale + bias
        largest = logits.max(axis=1)
        odds = np.exp(logits - largest[:, None])
        total = odds.sum(axis=1)
        offset = parameters - centre
        log_normalisers = (largest + np.log(total)).astype(float)
        loss = weights @ log_normalisers - parameters @ target_totals + offset @ offset / 2
        gradient = feature_totals(odds / total[:, None]) - target_totals + offset
        return loss / len(scores), gradient / len(scores)

    start = [0.3, 0.3, 0.3, 0.8]
    parameters = minimize(loss_and_gradient, start, jac=True, bounds=[(0, None)] * 4, tol=1e-5).x
    return parameters[:3] @ basis, parameters[3] * log_prior
