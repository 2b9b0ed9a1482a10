"""Label quality under fitted mixtures, measured on simulated panels of annotators."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax

from budgetsweep.budgets.forecast_model import DirichletMixture, SparseCounts
from budgetsweep.budgets.policies import UntilLead

_ITEMS = 40_000


@dataclass(frozen=True, eq=False)
class PanelQuality:
    """Means over items. Every array has an entry per mixture."""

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
    """Buy the first k labels of each simulated panel, and compare them with the whole panel.

    One set of items is drawn from all the mixtures together and reweighted for each, so that
    mixtures differ by their parameters and hardly by the luck of the draw.
    """
    sizes = np.full(len(mixtures), _ITEMS // (2 * len(mixtures)))
    sizes[0] += _ITEMS // 2  # the best fit gives the estimate, so it gets the most
    chances = np.vstack([m.draw(size, rng) for m, size in zip(mixtures, sizes, strict=True)])
    items, classes = chances.shape
    rows, turns = np.arange(items), max(*ks, policy.cap)
    # From here on arrays are classes × items, which NumPy reduces far faster.
    edges = chances.cumsum(axis=1).T[:-1].copy()
    arrivals = [(rng.random(items) > edges).sum(axis=0, dtype=np.int16) for _ in range(turns)]
    whole = rng.multinomial(panel - turns, chances).T.copy()
    for labels in arrivals:
        whole[labels, rows] += 1
    right = whole == whole.max(axis=0)

    tallies = SparseCounts(whole.T)
    log_likelihoods = np.array([mixture.log_likelihood(tallies) for mixture in mixtures])
    weights = softmax(log_likelihoods + np.log(sizes)[:, None], axis=0)
    weights /= weights.sum(axis=1, keepdims=True)

    agreement, distance, ties = {}, {}, {}
    counts = np.zeros((classes, items), dtype=np.int16)
    bought, agreed = np.zeros(items), np.zeros(items)
    for k, labels in enumerate(arrivals, start=1):
        counts[labels, rows] += 1
        most = counts.max(axis=0)
        top = counts == most
        leaders = top.sum(axis=0)
        agrees = (top & right).sum(axis=0) / leaders  # a tie is broken at random
        agreement[k] = weights @ agrees
        if k in ks:
            distance[k] = weights @ jensenshannon(counts, whole, axis=0)
            ties[k] = weights @ (leaders > 1)
        if k <= policy.cap:
            lead = np.where(leaders > 1, 0, most - (counts * ~top).max(axis=0))
            stops = (bought == 0) & ((lead >= policy.lead) | (k == policy.cap))
            bought[stops], agreed[stops] = k, agrees[stops]

    curves = np.column_stack([agreement[k] for k in range(1, policy.cap + 1)])
    matched = list(map(_matching_k, curves, weights @ agreed))
    saving = 1 - weights @ bought / matched
    return PanelQuality(agreement, distance, ties, weights @ bought, weights @ agreed, saving)


def _matching_k(curve: np.ndarray, agreement: float) -> float:
    """The least uniform k, interpolated, that agrees as well. `curve` starts at k = 1."""
    reached = np.flatnonzero(curve >= agreement - 1e-12)
    if not len(reached):
        return len(curve)
    at = int(reached[0])
    return at + (agreement - curve[at - 1]) / (curve[at] - curve[at - 1]) if at else 1
