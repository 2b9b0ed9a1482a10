"""The noise share, also from a pilot whose disputed items were labelled again."""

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


def estimate_noise_share(evidence: Evidence, goal: Goal) -> Estimate | None:
    data, weights, counted = evidence.data, evidence.weights, evidence.item_weights
    repeated = data.is_random_multi_annotated[evidence.rows]
    if counted[repeated].sum() < MIN_REPEATED_ITEMS:
        return None
    parts = goal.split_by_question(evidence.counts, evidence.largest_point.log_probs)
    differing = np.sum(
        [weight * pairwise_disagreement(counts) for weight, counts, _ in parts], axis=0
    )
    error = _error(goal, evidence.counts, evidence)
    depth = evidence.depths
    deeper = depth > (least := depth.min())
    if (
        data.drawn
        or data.tags
        or min(counted[deeper].sum(), counted[~deeper].sum()) < MIN_REPEATED_ITEMS
    ):
        return Estimate.from_bootstrap(weighted_noise_shares(differing, error, weights * repeated))
    agree = evidence.counts.max(axis=1) == depth
    spread = error.std() * np.hypot(*(counted[own].sum() ** -0.5 for own in (deeper, ~deeper)))
    are_harder = error[deeper].mean() - error[~deeper].mean() > 3 * spread
    if agree[deeper].mean() < 0.05 < 0.95 < agree[~deeper].mean() and (least > 1 or are_harder):
        # Only the first labels are a fair sample, and of a deeper item those were not all alike.
        first, counts = max(least, 2), evidence.counts
        alike = comb(counts, first) / np.maximum(comb(depth, first), 1)[:, None] * ~agree[:, None]
        error = _error(goal, counts / depth[:, None] - alike, evidence)
        return Estimate.from_bootstrap(
            weighted_noise_shares(differing / (1 - alike.sum(axis=1)), error, weights)
        )
    if least == 1 and are_harder:
        # The model is taken to know both kinds of item as well, so the rest is disagreement.
        unknown = (weights * deeper) @ (error - differing) / (weights @ deeper)
        return Estimate.from_bootstrap(np.clip(1 - unknown / (weights @ error), 0, MAX_NOISE_SHARE))
    return Estimate.from_bootstrap(weighted_noise_shares(differing, error, weights * repeated))


def _error(goal: Goal, counts: np.ndarray, evidence: Evidence) -> np.ndarray:
    parts = goal.split_by_question(counts, evidence.largest_point.log_probs)
    return np.sum(
        [weight * brier_score(own, np.exp(log_probs)) for weight, own, log_probs in parts], axis=0
    )
