"""This module measures label quality under fitted mixtures, on simulated panels of annotators.

A *panel* is all the annotators who could label an item. Their labels are taken as the truth.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax

from budgetsweep.budgets.forecast_model import DirichletMixture, SparseCounts
from budgetsweep.budgets.policies import UntilLead

_SIMULATED_ITEMS = 40_000


@dataclass(frozen=True, eq=False)
class PanelQuality:
    """Panel quality is label quality averaged over simulated items, with an entry per mixture.

    Attributes:
        agreement: By k, how often the majority of k labels is the panel's majority.
        js_distance: By k, the Jensen–Shannon distance between k labels and the panel's.
        tie_rate: By k, how often k labels have no single majority.
        policy_labels: The labels per item that the policy buys.
        policy_agreement: How often the majority of those labels is the panel's.
        policy_saving: The share of labels that it saves against a uniform k that agrees as often.
    """

    agreement: dict[int, np.ndarray]
    js_distance: dict[int, np.ndarray]
    tie_rate: dict[int, np.ndarray]
    policy_labels: np.ndarray
    policy_agreement: np.ndarray
    policy_saving: np.ndarray


def simulate_panels(
    mixtures: Sequence[DirichletMixture],
    ks: Sequence[int],
    panel: int,
    policy: UntilLead,
    rng: np.random.Generator,
) -> PanelQuality:
    """Simulate items with a panel's labels each, and compare the first k labels with all of them.

    A panel is all the annotators who could label an item, and its labels are taken as the truth.
    One set of about 40,000 items is drawn from all the mixtures together and reweighted for each,
    so that mixtures differ by their parameters and hardly by sampling noise.

    Args:
        mixtures: Fitted distributions of items' class probabilities, with the best fit first.
        ks: The numbers of labels per item to measure.
        panel: The number of annotators in a panel, at least the largest k and the policy's cap.
        policy: A rule that buys labels until one class leads, to be measured on the same labels.
        rng: The source of randomness.

    Returns:
        With a value per mixture: by k, the agreement with the panel's majority, the Jensen–Shannon
        distance from its labels and the rate of ties, and for the policy its labels per item, its
        agreement and the share of labels that it saves.
    """
    sizes = np.full(len(mixtures), _SIMULATED_ITEMS // (2 * len(mixtures)))
    sizes[0] += _SIMULATED_ITEMS // 2  # The best fit gives the estimate, so it gets the most.
    probabilities = np.vstack(
        [mixture.draw(size, rng) for mixture, size in zip(mixtures, sizes, strict=True)]
    )
    labels_by_turn, panel_counts = _draw_labels(probabilities, max(*ks, policy.cap), panel, rng)
    weights = _importance_weights(mixtures, sizes, panel_counts)

    # From here on arrays are classes × items, which NumPy reduces far faster.
    classes, items = panel_counts.shape
    is_panel_majority = panel_counts == panel_counts.max(axis=0)
    all_items = np.arange(items)
    agreement, js_distance, tie_rate = {}, {}, {}
    counts = np.zeros((classes, items), dtype=np.int16)
    labels_at_stop = np.zeros(items)
    agreement_at_stop = np.zeros(items)
    for k, labels in enumerate(labels_by_turn, start=1):
        counts[labels, all_items] += 1
        top_count = counts.max(axis=0)
        is_leader = counts == top_count
        leaders = is_leader.sum(axis=0)
        # Dividing by the leaders gives the expected agreement if a tie is broken at random.
        item_agreement = (is_leader & is_panel_majority).sum(axis=0) / leaders
        agreement[k] = weights @ item_agreement
        if k in ks:
            js_distance[k] = weights @ jensenshannon(counts, panel_counts, axis=0)
            tie_rate[k] = weights @ (leaders > 1)
        if k <= policy.cap:
            lead = np.where(leaders > 1, 0, top_count - (counts * ~is_leader).max(axis=0))
            stops_now = (labels_at_stop == 0) & ((lead >= policy.lead) | (k == policy.cap))
            labels_at_stop[stops_now] = k
            agreement_at_stop[stops_now] = item_agreement[stops_now]

    policy_labels = weights @ labels_at_stop
    policy_agreement = weights @ agreement_at_stop
    curves = np.column_stack([agreement[k] for k in range(1, policy.cap + 1)])
    equivalent_ks = list(map(_equivalent_uniform_k, curves, policy_agreement))
    policy_saving = 1 - policy_labels / equivalent_ks
    return PanelQuality(
        agreement, js_distance, tie_rate, policy_labels, policy_agreement, policy_saving
    )


def _draw_labels(
    probabilities: np.ndarray, turns: int, panel: int, rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Draw the labels that a panel of simulated annotators gives to each item.

    Args:
        probabilities: Each item's chance of getting each class, items × classes.
        turns: For how many of the annotators, the first ones, the single labels are returned.
        panel: The number of annotators in all, at least `turns`.
        rng: The source of randomness.

    Returns:
        For each of the first `turns` annotators, a class per item. Also the counts of the whole
        panel, which includes them, as classes × items.
    """
    items = len(probabilities)
    cumulative = probabilities.cumsum(axis=1).T[:-1].copy()
    labels_by_turn = [
        (rng.random(items) > cumulative).sum(axis=0, dtype=np.int16) for _ in range(turns)
    ]
    panel_counts = rng.multinomial(panel - turns, probabilities).T.copy()
    all_items = np.arange(items)
    for labels in labels_by_turn:
        panel_counts[labels, all_items] += 1
    return labels_by_turn, panel_counts


def _importance_weights(
    mixtures: Sequence[DirichletMixture], sizes: np.ndarray, panel_counts: np.ndarray
) -> np.ndarray:
    """Weight items that were drawn from all the mixtures together, to stand for each one alone.

    Args:
        mixtures: The distributions of items' class probabilities that the items came from.
        sizes: How many items were drawn from each mixture.
        panel_counts: The items' simulated label counts, classes × items.

    Returns:
        Importance weights, mixtures × items, with rows that sum to 1.
    """
    sparse_counts = SparseCounts(panel_counts.T)
    log_likelihoods = np.array([mixture.log_likelihood(sparse_counts) for mixture in mixtures])
    weights = softmax(log_likelihoods + np.log(sizes)[:, None], axis=0)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _equivalent_uniform_k(agreement_by_k: np.ndarray, agreement: float) -> float:
    """Find how many labels, the same on every item, it takes to reach some agreement.

    Args:
        agreement_by_k: For k = 1, 2 and so on, how often the majority of k labels is the true one.
        agreement: The rate to reach.

    Returns:
        The least such k, interpolated linearly between whole numbers. It is 1 if one label is
        enough, and the last k if none is.
    """
    reaching = np.flatnonzero(agreement_by_k >= agreement - 1e-12)
    if not len(reaching):
        return len(agreement_by_k)
    first = int(reaching[0])
    if first == 0:
        return 1
    below, above = agreement_by_k[first - 1], agreement_by_k[first]
    return first + (agreement - below) / (above - below)
