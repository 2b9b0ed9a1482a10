"""What a nat of cross-entropy is worth in another metric.

A pilot measures its loss curve well, and the slope of accuracy or F1 badly. The rate between them
depends on how many items lie near a border, which the model's own probabilities show. So it is
simulated: make a model that knows a little more, draw labels from it, and see both change.
A model that knows less would not do, since the first nats buy the most accuracy.
"""

from dataclasses import dataclass

import numpy as np

from budgetsweep.orders.evidence import Evidence
from budgetsweep.orders.goal import Goal
from budgetsweep.scoring.calibration import fit_class_calibration, log_softmax

_CELLS = 400_000
_CALIBRATION_ROWS = 10_000
_STILL_TO_LEARN = 0.4
"""In logits. It is worth about as many nats as a large purchase."""


@dataclass(frozen=True, eq=False)
class _Simulated:
    counts: np.ndarray
    gold: np.ndarray
    weights: np.ndarray


def simulate_exchange_rate(evidence: Evidence, goal: Goal, noise_share: float) -> float:
    if goal.definition.is_cross_entropy:
        return 1.0
    if goal.tags:  # labels are taken to lower each tag's weighted loss alike
        each = [
            simulate_exchange_rate(evidence.for_tag(n), Goal(goal.metric, 1), noise_share) / w
            for n, w in goal.tags
        ]
        return float(np.mean(each) / len(each))
    rng, classes = np.random.default_rng(0), evidence.counts.shape[1]
    chances = evidence.item_weights / evidence.item_weights.sum()
    rows = rng.choice(
        len(chances), max(_CELLS // classes, min(20_000, 5 * _CELLS // classes)), p=chances
    )
    logits = evidence.largest_point.log_probs[rows]
    logits = logits - logits.mean(axis=1, keepdims=True)
    better = log_softmax(logits + _STILL_TO_LEARN * _new_signal(logits, rng))
    today = _calibrated(logits, np.exp(better))
    counts = _draw_labels(np.exp(better), evidence.counts[rows].sum(axis=1), noise_share, rng)
    gold = (counts + rng.random(counts.shape) / 2).argmax(axis=1)
    world = _Simulated(counts, gold, np.full((1, len(rows)), 1 / len(rows)))
    gained = goal.sign * (goal.scores(world, better) - goal.scores(world, today))[0]
    own, other = (goal.split_by_question(counts, model)[0][2] for model in (better, today))
    return max(float(gained / max((np.exp(own) * (own - other)).sum(axis=1).mean(), 1e-9)), 0.0)


def _new_signal(logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Standard normal in size, and in the directions in which the model has found signal so far.

    Texts may show a scale's ends well, say, and its middle not at all.
    """
    variances, directions = np.linalg.eigh(np.cov(logits.T))
    variances = variances.clip(1e-12)
    spreads = np.sqrt(variances * (len(variances) - 1) / variances.sum())
    return rng.standard_normal(logits.shape) @ (directions * spreads) @ directions.T


def _calibrated(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    some, prior = slice(_CALIBRATION_ROWS), truth.mean(axis=0)
    scores = (logits - logits.mean(axis=0)) * prior
    scale, bias = fit_class_calibration(scores[some], truth[some], np.ones(len(truth[some])), prior)
    return log_softmax(scores * scale + bias)


def _draw_labels(
    model: np.ndarray, depths: np.ndarray, noise_share: float, rng: np.random.Generator
) -> np.ndarray:
    """Items differ around the model as a Dirichlet does whose noise share is this one."""
    noise_share = max(noise_share, 0.05)
    items = rng.standard_gamma(model * noise_share / (1 - noise_share)) + 1e-200 * model
    return rng.multinomial(depths.astype(np.int64), items / items.sum(axis=1, keepdims=True))
