"""The size of a test set that can tell two models apart."""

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

ALPHA, POWER = 0.05, 0.8
FEWEST_TEST_ITEMS = 100
"""Below this, the normal approximation is poor."""
_DEEPEST = 20


def size_test_set(
    evidence: Evidence, rival: np.ndarray, goal: Goal, request: OrderRequest, items_for_sale: float
) -> TestSet:
    """The cheapest that has enough power. `rival` is an unlike model's `log_probs`."""
    assert request.detect is not None
    gap, own, prices = request.detect, evidence.largest_point.log_probs, request.prices
    deepest = min(request.max_labels_per_item or _DEEPEST, _DEEPEST)
    if goal.definition.per_label and not goal.tags:
        variances = _label_variances(evidence, rival, goal, deepest)
    else:
        variances = _bootstrap_variances(evidence, rival, goal, deepest)
    factor = ((ndtri(1 - ALPHA / 2) + ndtri(POWER)) / gap) ** 2
    sizes = {k: max(FEWEST_TEST_ITEMS, math.ceil(factor * v)) for k, v in variances.items()}
    # Test items that are owned count towards it.
    owned = evidence.data.counts[evidence.data.is_test].sum(axis=1)
    sizes = {k: max(0, items - int((owned >= k).sum())) for k, items in sizes.items()}
    possible = [depth for depth, items in sizes.items() if items <= items_for_sale]
    if not possible:
        raise InputError(
            f"Telling apart two models that differ by {gap:g} takes at least "
            f"{min(sizes.values()):,} new test items, and {items_for_sale:,} are left to label. "
            "Raise --detect or --available-items."
        )
    depth = min(possible, key=lambda k: prices.cost(sizes[k], k * sizes[k]))
    cost = prices.cost(sizes[depth], depth * sizes[depth])
    ours, theirs = (
        q.reshape(len(q), evidence.data.questions, -1).argmax(axis=2) for q in (own, rival)
    )
    differ = np.average((ours != theirs).any(axis=1), weights=evidence.item_weights)
    return TestSet(sizes[depth], depth, float(cost), gap, float(differ))


def _label_variances(
    evidence: Evidence, rival: np.ndarray, goal: Goal, deepest: int
) -> dict[int, float]:
    """Per depth, of the models' difference on one item: between items, plus within one over k."""
    per_label = goal.definition.per_label
    assert per_label is not None
    [(_, counts, log_probs)] = goal.split_by_question(
        evidence.counts, evidence.largest_point.log_probs
    )
    [(_, _, rival)] = goal.split_by_question(evidence.counts, rival)
    difference = per_label(log_probs) - per_label(rival)
    depth, weights = counts.sum(axis=1), evidence.item_weights
    mean, square = ((counts * difference**power).sum(axis=1) / depth for power in (1, 2))
    total = np.average(square, weights=weights) - np.average(mean, weights=weights) ** 2
    if not (repeated := depth > 1).any():
        return {1: total}
    within = (square - mean**2)[repeated] * depth[repeated] / (depth[repeated] - 1)
    within = min(np.average(within, weights=weights[repeated]), total)
    return {k: total - within + within / k for k in range(1, deepest + 1)}


def _bootstrap_variances(
    evidence: Evidence, rival: np.ndarray, goal: Goal, deepest: int
) -> dict[int, float]:
    """A metric that is no mean over labels changes with the depth, so it keeps the pilot's."""
    data, usual = evidence.data, int(np.median(evidence.depths))
    depth = min(usual, deepest)
    fewer_labels = keep_first_labels(data, np.full(len(data), depth), 0)
    shallow = replace(evidence, split=evidence.split.with_labels(fewer_labels))
    difference = goal.scores(shallow, evidence.largest_point.log_probs) - goal.scores(
        shallow, rival
    )
    return {depth: difference[1:].var() * evidence.item_weights.sum()}
