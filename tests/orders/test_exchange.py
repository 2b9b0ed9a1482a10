"""The simulated exchange rate between nats and accuracy is that of a real purchase."""

import numpy as np
import pytest
from scipy.special import softmax

import budgetsweep as bs
from budgetsweep.learners.ridge import RidgeSolver
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.goal import Goal
from tests.orders.synthetic import CLASSES, probe_evidence

PILOT = 600
BOUGHT = 6_000
ITEMS = 46_000


def synthetic_ratings(strength, has_middle, seed):
    """Return labels on one scale, with or without a class in its middle, and their features."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(ITEMS, 1, 60)).astype(np.float32)
    position = strength * features[:, 0, 0] + 0.7 * rng.normal(size=ITEMS)
    logits = [-position, position]
    if has_middle:
        logits.append(np.full(ITEMS, 0.5))
    counts = rng.multinomial(3, softmax(np.transpose(logits), axis=1))
    ids = tuple(f"{row:06}" for row in range(ITEMS))
    classes = CLASSES[: len(logits)]
    data = bs.Annotations.from_counts("scale", ids, {"text": ids}, classes, counts, synthetic=True)
    return data, features


def score_after_training(items, data, features):
    """Train on the first items, and return accuracy and log-likelihood on those never bought."""
    rows = np.arange(items)
    shares = data.counts / 3
    log_probs = RidgeSolver(features[rows], rows).fit(shares[rows]).predict(features[BOUGHT:])
    test = shares[BOUGHT:]
    is_correct = test[np.arange(len(test)), log_probs.argmax(axis=1)] == test.max(axis=1)
    return np.array([is_correct.mean(), (test * log_probs).sum(axis=1).mean()])


@pytest.mark.parametrize(("strength", "has_middle"), [(0.35, False), (0.5, True), (1.5, True)])
def test_a_nat_buys_the_accuracy_that_it_does_in_a_real_purchase(strength, has_middle):
    gains, rates = [], []
    for seed in range(4):
        data, features = synthetic_ratings(strength, has_middle, seed)
        gains.append(
            score_after_training(BOUGHT, data, features)
            - score_after_training(PILOT, data, features)
        )
        pilot = probe_evidence(data.take(range(PILOT)), features[:PILOT])
        rates.append(Advisor(pilot).curve(Goal("accuracy")).exchange_rate)
    accuracy, nats = np.mean(gains, axis=0)
    assert np.mean(rates) == pytest.approx(accuracy / nats, rel=0.2)
