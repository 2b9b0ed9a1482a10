"""This module sizes a test set that can tell two models apart, by a power calculation."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from budgetsweep.budgets.queues import keep_first_labels
from budgetsweep.errors import InputError
from budgetsweep.orders.answer import TestSet
from budgetsweep.orders.evidence import Evidence
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.request import OrderRequest

ALPHA = 0.05
"""The significance level of the two-sided test."""
POWER = 0.8
MIN_TEST_ITEMS = 100
"""Below this, the normal approximation is poor."""
_MAX_DEPTH = 20


def size_test_set(
    evidence: Evidence,
    rival_log_probs: np.ndarray,
    goal: Goal,
    request: OrderRequest,
    items_for_sale: float,
) -> TestSet:
    """Find the cheapest test set on which a paired test detects a given gap between two models.

    The gap is the difference between their scores. The test is two-sided at the 5% level, with a
    power of 80%.

    If the models' difference on an item with k labels has the variance v(k), a gap δ takes (z(1 −
    ALPHA/2) + z(POWER))² · v(k) / δ² items, and at least 100. Owned test items with k labels or
    more count towards that. Up to 20 labels per item are considered.

    Args:
        evidence: Held-out predictions. Those with the most training data stand for the first model.
        rival_log_probs: An unlike model's log-probabilities, with a row for each of the evidence's.
        goal: The metric that the gap is in.
        request: The gap as `detect`, the prices, and any limit on an item's labels.
        items_for_sale: How many new items there are, which may be infinite.

    Returns:
        The items to buy, their labels per item and their cost. The items are 0 if the owned test
        items suffice.

    Raises:
        InputError: If too few items are left to label.
    """
    assert request.detect is not None
    gap, prices = request.detect, request.prices
    max_depth = min(request.max_labels_per_item or _MAX_DEPTH, _MAX_DEPTH)
    if goal.definition.per_label and not goal.tags:
        variances = _analytic_variances(evidence, rival_log_probs, goal, max_depth)
    else:
        variances = _bootstrap_variances(evidence, rival_log_probs, goal, max_depth)

    items_per_variance = ((ndtri(1 - ALPHA / 2) + ndtri(POWER)) / gap) ** 2
    owned_depths = evidence.data.counts[evidence.data.is_test].sum(axis=1)
    items_by_depth = {}
    for depth, variance in variances.items():
        needed_items = max(MIN_TEST_ITEMS, math.ceil(items_per_variance * variance))
        items_by_depth[depth] = max(0, needed_items - int((owned_depths >= depth).sum()))

    costs = {
        depth: prices.cost(items, depth * items)
        for depth, items in items_by_depth.items()
        if items <= items_for_sale
    }
    if not costs:
        raise InputError(
            f"Telling apart two models that differ by {gap:g} takes at least "
            f"{min(items_by_depth.values()):,} new test items, and {items_for_sale:,} are left to "
            "label. Raise --detect or --available-items."
        )
    best_depth = min(costs, key=lambda depth: costs[depth])
    return TestSet(
        items=items_by_depth[best_depth],
        labels_per_item=best_depth,
        cost=float(costs[best_depth]),
        gap=gap,
        disagreement=_disagreement_share(evidence, rival_log_probs),
    )


def _analytic_variances(
    evidence: Evidence, rival_log_probs: np.ndarray, goal: Goal, max_depth: int
) -> dict[int, float]:
    """Compute the variance of two models' score difference on one test item with k labels.

    It is for a metric that is a mean over labels: the variance between items, plus that within an
    item over k.

    Args:
        evidence: Held-out predictions. Those with the most training data stand for the first model.
        rival_log_probs: The second model's log-probabilities, with a row for each of the
            evidence's.
        goal: The metric, and any one class that it is computed on.
        max_depth: The most labels per item to consider.

    Returns:
        The variance for each k from 1 to `max_depth`, or for 1 alone if no item has two labels.
    """
    per_label = goal.definition.per_label
    assert per_label is not None
    [(_, counts, log_probs)] = goal.split_by_question(
        evidence.counts, evidence.largest_point.log_probs
    )
    [(_, _, rival_log_probs)] = goal.split_by_question(evidence.counts, rival_log_probs)
    differences = per_label(log_probs) - per_label(rival_log_probs)
    depths, weights = counts.sum(axis=1), evidence.item_weights
    means = (counts * differences).sum(axis=1) / depths
    mean_squares = (counts * differences**2).sum(axis=1) / depths
    total = np.average(mean_squares, weights=weights) - np.average(means, weights=weights) ** 2

    is_repeated = depths > 1
    if not is_repeated.any():
        return {1: total}
    repeats = depths[is_repeated]
    item_variances = (mean_squares - means**2)[is_repeated] * repeats / (repeats - 1)
    within = min(np.average(item_variances, weights=weights[is_repeated]), total)
    return {depth: total - within + within / depth for depth in range(1, max_depth + 1)}


def _bootstrap_variances(
    evidence: Evidence, rival_log_probs: np.ndarray, goal: Goal, max_depth: int
) -> dict[int, float]:
    """Bootstrap the variance per test item of two models' difference in score.

    It is for a metric that is no mean over labels, and so changes with the labels per item.

    Args:
        evidence: Held-out predictions. Those with the most training data stand for the first model.
        rival_log_probs: The second model's log-probabilities, with a row for each of the
            evidence's.
        goal: The metric, with any one class or the tags that it is computed on.
        max_depth: The most labels per item to consider.

    Returns:
        One entry, whose key is the pilot's median labels per item, or `max_depth` if that is less.
        Its value is the difference's variance against that many labels, times the number of items.
    """
    data = evidence.data
    depth = min(int(np.median(evidence.depths)), max_depth)
    thinned_data = keep_first_labels(data, np.full(len(data), depth), 0)
    reference = replace(evidence, split=evidence.split.with_labels(thinned_data))
    scores = goal.scores(reference, evidence.largest_point.log_probs)
    differences = scores - goal.scores(reference, rival_log_probs)
    return {depth: differences[1:].var() * evidence.item_weights.sum()}


def _disagreement_share(evidence: Evidence, rival_log_probs: np.ndarray) -> float:
    """Compute the share of tested items on which two models' likeliest classes differ.

    Args:
        evidence: Held-out predictions. Those with the most training data stand for the first model.
        rival_log_probs: The second model's log-probabilities, with a row for each of the
            evidence's.

    Returns:
        A share from 0 to 1. In a multi-label task, an item counts if they differ on any tag.
    """
    shape = (len(rival_log_probs), evidence.data.questions, -1)
    predicted = evidence.largest_point.log_probs.reshape(shape).argmax(axis=2)
    rival_predicted = rival_log_probs.reshape(shape).argmax(axis=2)
    differs = (predicted != rival_predicted).any(axis=1)
    return float(np.average(differs, weights=evidence.item_weights))
