"""This module finds how sure a model must be for its answers to be right a given share of times."""

from typing import TypedDict

import numpy as np
from scipy.special import expit, logit

_SHARE_STEPS = 20
_FEWEST_ANSWERED_ITEMS = 15
_CAUTION_QUANTILE = 0.2
"""A level is promised if the resamples of the held-out items reach it four times in five."""
_NEWTON_STEPS = 12
_RIDGE = 1e-3


class AccuracyLevel(TypedDict):
    """An accuracy level is what a model reaches on the items that it is surest of.

    Attributes:
        threshold: The least confidence at which an item is answered.
        share: The share of the held-out items that reach it.
        accuracy: The accuracy that can be promised on those.
    """

    threshold: float
    share: float
    accuracy: float


def answer_confidence(probabilities: np.ndarray, thresholds: np.ndarray | None) -> np.ndarray:
    """Compute the probability that a model gives to its own answer.

    Args:
        probabilities: Items × classes, or items × tags.
        thresholds: The probability from which each tag is given, or None without tags.

    Returns:
        For each item, the likeliest class's probability. With tags, it is that of the whole set
        that is given, taking the tags to be independent.
    """
    if thresholds is None:
        return probabilities.max(axis=1)
    return np.where(probabilities >= thresholds, probabilities, 1 - probabilities).prod(axis=1)


def accuracy_levels(
    log_probs: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    thresholds: np.ndarray | None,
    noise_shares: np.ndarray | None = None,
) -> list[AccuracyLevel]:
    """Measure a model's accuracy as it leaves more and more of its least sure items unanswered.

    An answer is right if it is the majority of the item's labels, and partly right in a tie. With
    tags, all of them must be right. A logistic regression on the confidence smooths the outcomes,
    since the surest items alone are too few.

    Args:
        log_probs: Held-out predictions, as items × classes or with a no and a yes column per tag.
        counts: People's labels for those items, laid out alike.
        weights: Weightings × items: the data as it is, followed by bootstrap resamples.
        thresholds: The probability from which each tag is given, or None without tags.
        noise_shares: For items with too few labels to have a majority, the part of the model's
            error that is people's disagreement, under each weighting. An answer is then right if it
            would be the majority of five people.

    Returns:
        A level for all of the items, and for each twentieth fewer, as long as 15 are left.
    """
    probabilities = np.exp(log_probs if thresholds is None else log_probs[:, 1::2])
    confidence = answer_confidence(probabilities, thresholds)
    if thresholds is None:
        answers = probabilities.argmax(axis=1)[:, None]
    else:
        answers = (probabilities >= thresholds).astype(int)
    by_question = counts.reshape(len(counts), answers.shape[1], -1)
    is_top = by_question == by_question.max(axis=2, keepdims=True)
    credit = is_top / is_top.sum(axis=2, keepdims=True)
    is_right = np.take_along_axis(credit, answers[:, :, None], axis=2).prod(axis=(1, 2))

    sureness = logit(confidence.clip(1e-4, 1 - 1e-4))
    if noise_shares is None:
        smoothed = _fit_logistic(sureness, is_right, weights)
    else:
        agreeing = np.take_along_axis(counts, answers, axis=1)[:, 0] / counts.sum(axis=1)
        smoothed = majority_of_five(
            _fit_logistic(sureness, agreeing, weights), noise_shares[:, None]
        )
    # Repeated and related items vary together between resamples, so they count for less.
    items = 1 / weights[1:].var(axis=0).sum()
    levels: list[AccuracyLevel] = []
    for step in range(_SHARE_STEPS):
        threshold = float(np.quantile(confidence, step / _SHARE_STEPS)) if step else 0.0
        answered = weights * (confidence >= threshold)
        share = float(answered[0].sum())
        if step and share * items < _FEWEST_ANSWERED_ITEMS:
            break
        accuracies = (answered * smoothed).sum(axis=1) / answered.sum(axis=1)
        accuracy = float(np.quantile(accuracies, _CAUTION_QUANTILE))
        levels.append({"threshold": threshold, "share": round(share, 3), "accuracy": accuracy})
    return levels


def majority_of_five(agreement: np.ndarray, noise_share: np.ndarray) -> np.ndarray:
    """Turn the chance that one person gives an answer into the chance that three of five do.

    Among items that look alike to a model, the share of people who give the answer is taken to have
    a beta distribution. It is the narrower, the more of the model's error is people's disagreement.

    Args:
        agreement: The chance that one person gives the answer.
        noise_share: That part of the error, from 0 to under 1. At 0 people never disagree.

    Returns:
        The chance, in the shape of the two together.
    """
    concentration = np.maximum(noise_share, 1e-6) / (1 - noise_share)
    moments = [np.ones_like(agreement)]
    for power in range(5):
        moments.append(moments[-1] * (agreement * concentration + power) / (concentration + power))
    return 10 * moments[3] - 15 * moments[4] + 6 * moments[5]


def _fit_logistic(values: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit a logistic regression of outcomes on one value, under each weighting of the items.

    Args:
        values: A number per item.
        outcomes: For each item, 1 for a success, 0 for a failure, or something between.
        weights: Weightings × items, with rows that sum to 1.

    Returns:
        Weightings × items: the fitted chance of success. A slight penalty keeps it from 0 and 1.
    """
    standardised = (values - values.mean()) / (values.std() or 1.0)
    design = np.column_stack([np.ones(len(values)), standardised])
    products = (design[:, :, None] * design[:, None, :]).reshape(len(design), 4)
    coefficients = np.zeros((len(weights), 2))
    for _ in range(_NEWTON_STEPS):
        fitted = expit(coefficients @ design.T)
        gradients = (weights * (fitted - outcomes)) @ design + _RIDGE * coefficients
        hessians = ((weights * fitted * (1 - fitted)) @ products).reshape(-1, 2, 2)
        steps = np.linalg.solve(hessians + _RIDGE * np.eye(2), gradients[:, :, None])
        coefficients -= steps[:, :, 0]
    return expit(coefficients @ design.T)
