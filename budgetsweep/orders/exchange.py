"""This module estimates the exchange rate: what a nat of cross-entropy is worth in another metric.

A pilot measures its loss curve well, and the slope of accuracy or F1 badly. The rate between them
depends on how many items lie near a border, which the model's own probabilities show. So it is
simulated: make a model that knows a little more, draw labels from it, and see both change.
A model that knows less would not do, since the first nats buy the most accuracy.
"""

import numpy as np

from budgetsweep.orders.evidence import Evidence
from budgetsweep.orders.goal import Goal
from budgetsweep.scoring.calibration import fit_class_calibration, log_softmax
from budgetsweep.scoring.metric_types import PlainReference

_SIMULATED_CELLS = 400_000
"""The usual size of the simulation, as items × classes."""
_WANTED_ITEMS = 20_000
"""With many classes, the simulation grows up to fivefold to have this many items."""
_CALIBRATION_ITEMS = 10_000
_NEW_SIGNAL_STD = 0.4
"""What the better model knows besides, in logits. It gains about the nats of a large purchase."""
_MIN_NOISE_SHARE = 0.05


def simulate_exchange_rate(evidence: Evidence, goal: Goal, noise_share: float) -> float:
    """Estimate by simulation how much a metric improves for each nat of cross-entropy gained.

    It makes a slightly better model by adding random signal to today's logits, draws labels from
    that, and divides the two models' difference in score by their KL divergence. The seed is fixed.
    With tags, each is simulated apart and the rates are combined.

    Args:
        evidence: Held-out predictions. Those with the most training data stand for today's model.
        goal: The metric, and any focus class or tags.
        noise_share: The part of the model's error that is annotators' disagreement.

    Returns:
        The gain in the metric per nat, which is never negative. It is 1 for a cross-entropy.
    """
    if goal.definition.is_cross_entropy:
        return 1.0
    if goal.tags:
        # New labels are taken to lower each tag's weighted loss alike.
        rates = [
            simulate_exchange_rate(evidence.for_tag(tag), Goal(goal.metric, focus=1), noise_share)
            / weight
            for tag, weight in goal.tags
        ]
        return float(np.mean(rates) / len(rates))

    rng = np.random.default_rng(0)
    sample = _sample_observations(evidence, rng)
    logits = evidence.largest_point.log_probs[sample]
    logits = logits - logits.mean(axis=1, keepdims=True)
    better_model = log_softmax(logits + _NEW_SIGNAL_STD * _draw_new_signal(logits, rng))
    current_model = _calibrate_logits(logits, np.exp(better_model))

    depths = evidence.counts[sample].sum(axis=1)
    counts = _draw_labels(np.exp(better_model), depths, noise_share, rng)
    gold = (counts + rng.random(counts.shape) / 2).argmax(axis=1)  # Ties are broken at random.
    reference = PlainReference(counts, gold, np.full((1, len(sample)), 1 / len(sample)))
    score_changes = goal.scores(reference, better_model) - goal.scores(reference, current_model)
    gain = goal.sign * score_changes[0]

    [(_, _, better_log_probs)] = goal.split_by_question(counts, better_model)
    [(_, _, current_log_probs)] = goal.split_by_question(counts, current_model)
    kl_nats = (np.exp(better_log_probs) * (better_log_probs - current_log_probs)).sum(axis=1).mean()
    return max(float(gain / max(kl_nats, 1e-9)), 0.0)


def _sample_observations(evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
    """Draw the held-out predictions to simulate, with replacement and each item equally likely.

    Args:
        evidence: The held-out predictions, of which an item may have several.
        rng: The source of randomness.

    Returns:
        Positions among those predictions. There are 400,000 over the number of classes, or where
        that is under 20,000, up to five times as many to reach it.
    """
    classes = evidence.counts.shape[1]
    size = max(_SIMULATED_CELLS // classes, min(_WANTED_ITEMS, 5 * _SIMULATED_CELLS // classes))
    probabilities = evidence.item_weights / evidence.item_weights.sum()
    return rng.choice(len(probabilities), size, p=probabilities)


def _draw_new_signal(logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw Gaussian noise of about unit variance, in the directions in which the logits vary.

    Those are where the model has found signal so far. Texts may show a scale's ends well, say, and
    its middle not at all.

    Args:
        logits: A model's logits, items × classes, centred within each item.
        rng: The source of randomness.

    Returns:
        Noise in the shape of `logits`, whose covariance over classes is a multiple of theirs.
    """
    variances, directions = np.linalg.eigh(np.cov(logits.T))
    variances = variances.clip(1e-12)
    stds = np.sqrt(variances * (len(variances) - 1) / variances.sum())
    return rng.standard_normal(logits.shape) @ (directions * stds) @ directions.T


def _calibrate_logits(logits: np.ndarray, true_probabilities: np.ndarray) -> np.ndarray:
    """Rescale and shift a model's logits, so that they best predict some known probabilities.

    Args:
        logits: The logits, items × classes.
        true_probabilities: The probabilities to fit, in the same shape. The scale and the shift are
            fitted on the first 10,000 items.

    Returns:
        The calibrated log-probabilities of all items, in the same shape.
    """
    prior = true_probabilities.mean(axis=0)
    scores = (logits - logits.mean(axis=0)) * prior
    targets = true_probabilities[:_CALIBRATION_ITEMS]
    scale, bias = fit_class_calibration(
        scores[:_CALIBRATION_ITEMS], targets, np.ones(len(targets)), prior
    )
    return log_softmax(scores * scale + bias)


def _draw_labels(
    probabilities: np.ndarray, depths: np.ndarray, noise_share: float, rng: np.random.Generator
) -> np.ndarray:
    """Simulate annotators' labels for items, from a model's probabilities.

    An item's own distribution is first drawn around the model's probabilities, from the Dirichlet
    that has this noise share.

    Args:
        probabilities: The model's probabilities, items × classes.
        depths: The number of labels to draw for each item.
        noise_share: The part of the model's error that is annotators' disagreement. Anything under
            0.05 counts as 0.05.
        rng: The source of randomness.

    Returns:
        The counts of the labels, items × classes.
    """
    noise_share = max(noise_share, _MIN_NOISE_SHARE)
    concentrations = probabilities * noise_share / (1 - noise_share)
    # The second term keeps a row from being all zeros.
    draws = rng.standard_gamma(concentrations) + 1e-200 * probabilities
    return rng.multinomial(depths.astype(np.int64), draws / draws.sum(axis=1, keepdims=True))
