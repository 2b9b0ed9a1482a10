"""This module estimates the noise share, also where a pilot's disputed items were labelled again.

The noise share ρ is the part of a model's held-out Brier score that is annotators' disagreement.
More labels per item average that part away, and only more items teach the model the rest.
"""

import numpy as np
from scipy.special import comb

from budgetsweep.budgets.worth import (
    MAX_NOISE_SHARE,
    MIN_REPEATED_ITEMS,
    brier_score,
    pairwise_disagreement,
    weighted_noise_shares,
)
from budgetsweep.estimates import Estimate
from budgetsweep.orders.evidence import Evidence
from budgetsweep.orders.goal import Goal

_MIN_HARDER_Z = 3
"""Items count as harder than the rest if their error is higher by this many standard errors."""


def estimate_noise_share(evidence: Evidence, goal: Goal) -> Estimate | None:
    """Estimate the part of the model's error that is annotators' disagreement.

    It is the chance that two of an item's labels differ, over the model's Brier score, on the
    random items that have several labels. If the data has no tags and does not record why some
    items have more labels than others, and those look as if they were picked for being disputed or
    hard, the estimate is corrected for that.

    Args:
        evidence: Held-out predictions, of which those of the models with the most training data are
            used.
        goal: The goal, which says whether the share is of all classes, one class or some tags.

    Returns:
        The share, at most 0.95, with its 95% bootstrap interval. It is None if fewer than 30 random
        tested items have two labels.
    """
    data, weights, item_weights = evidence.data, evidence.weights, evidence.item_weights
    is_repeated = data.is_random_multi_annotated[evidence.rows]
    if item_weights[is_repeated].sum() < MIN_REPEATED_ITEMS:
        return None
    questions = goal.split_by_question(evidence.counts, evidence.largest_point.log_probs)
    disagreement = np.sum(
        [weight * pairwise_disagreement(counts) for weight, counts, _ in questions], axis=0
    )
    errors = _brier_scores(evidence, goal, evidence.counts)

    min_depth = evidence.depths.min()
    is_deeper = evidence.depths > min_depth
    smaller_group_items = min(item_weights[is_deeper].sum(), item_weights[~is_deeper].sum())
    if not data.drawn and not data.tags and smaller_group_items >= MIN_REPEATED_ITEMS:
        is_unanimous = evidence.counts.max(axis=1) == evidence.depths
        deeper_are_disputed = (
            is_unanimous[is_deeper].mean() < 0.05 and is_unanimous[~is_deeper].mean() > 0.95
        )
        excess_error = errors[is_deeper].mean() - errors[~is_deeper].mean()
        standard_error = evidence.standard_error_of_difference(errors, is_deeper)
        deeper_are_harder = excess_error > _MIN_HARDER_Z * standard_error
        if deeper_are_disputed and (min_depth > 1 or deeper_are_harder):
            return _noise_share_of_first_labels(evidence, goal, disagreement, is_unanimous)
        if min_depth == 1 and deeper_are_harder:
            # The model is taken to know both kinds of item as well, so the rest is disagreement.
            model_error = (weights * is_deeper) @ (errors - disagreement) / (weights @ is_deeper)
            shares = np.clip(1 - model_error / (weights @ errors), 0, MAX_NOISE_SHARE)
            return Estimate.from_bootstrap(shares)
    shares = weighted_noise_shares(disagreement, errors, weights * is_repeated)
    return Estimate.from_bootstrap(shares)


def _noise_share_of_first_labels(
    evidence: Evidence, goal: Goal, disagreement: np.ndarray, is_unanimous: np.ndarray
) -> Estimate:
    """Estimate the noise share where items got more labels only if their first ones disagreed.

    The noise share is the part of the model's error that is annotators' disagreement. Only the
    first labels are a fair sample. Their order is not known, but those of a disputed item were not
    all alike, so its disagreement and its label shares are conditioned on that.

    Args:
        evidence: Held-out predictions, of which those of the models with the most training data are
            used.
        goal: The goal, which says whether the share is of all classes or of one against the rest.
        disagreement: For each prediction, the chance that two of its item's labels differ.
        is_unanimous: For each prediction, whether all of its item's labels are alike.

    Returns:
        The share with its 95% bootstrap interval.
    """
    counts, depths = evidence.counts, evidence.depths
    first_labels = max(depths.min(), 2)
    subsets = np.maximum(comb(depths, first_labels), 1)
    # For each disputed item and class, the probability that so many of its labels are all that.
    all_alike = comb(counts, first_labels) / subsets[:, None] * ~is_unanimous[:, None]
    errors = _brier_scores(evidence, goal, counts / depths[:, None] - all_alike)
    first_disagreement = disagreement / (1 - all_alike.sum(axis=1))
    shares = weighted_noise_shares(first_disagreement, errors, evidence.weights)
    return Estimate.from_bootstrap(shares)


def _brier_scores(evidence: Evidence, goal: Goal, counts: np.ndarray) -> np.ndarray:
    """Compute the Brier score of each held-out prediction.

    Args:
        evidence: Held-out predictions, of which those of the models with the most training data are
            used.
        goal: The goal, which says whether all classes, one against the rest or some tags are
            scored.
        counts: The counts or shares of the labels to score against, predictions × classes.

    Returns:
        A score for each prediction. With tags, it is their weighted sum.
    """
    questions = goal.split_by_question(counts, evidence.largest_point.log_probs)
    by_question = [
        weight * brier_score(answers, np.exp(log_probs)) for weight, answers, log_probs in questions
    ]
    return np.sum(by_question, axis=0)
