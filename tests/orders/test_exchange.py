import numpy as np
import pytest
from scipy.special import softmax

import budgetsweep as bs
from budgetsweep.learners.ridge import RidgeSolver
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.goal import Goal
from tests.orders.synthetic import CLASSES, probe_evidence

PILOT, BOUGHT, ITEMS = 600, 6_000, 46_000


def ratings(strength, middle, seed):
    """Synthetic labels on one scale, with or without a class in its middle."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(ITEMS, 1, 60)).astype(np.float32)
    place = strength * features[:, 0, 0] + 0.7 * rng.normal(size=ITEMS)
    logits = [-place, place] + [np.full(ITEMS, 0.5)] * middle
    counts = rng.multinomial(3, softmax(np.transpose(logits), axis=1))
    ids, classes = tuple(f"{row:06}" for row in range(ITEMS)), CLASSES[: len(logits)]
    return bs.Annotations.from_counts(
        "scale", ids, {"text": ids}, classes, counts, synthetic=True
    ), features


def trained_on(items, data, features):
    """Accuracy and log-likelihood on the items that are never bought."""
    rows, human = np.arange(items), data.counts / 3
    said = RidgeSolver(features[rows], rows).fit(human[rows]).predict(features[BOUGHT:])
    test = human[BOUGHT:]
    right = test[np.arange(len(test)), said.argmax(axis=1)] == test.max(axis=1)
    return np.array([right.mean(), (test * said).sum(axis=1).mean()])


@pytest.mark.parametrize(("strength", "middle"), [(0.35, False), (0.5, True), (1.5, True)])
def test_a_nat_buys_the_accuracy_that_it_does_in_a_real_purchase(strength, middle):
    gains, rates = [], []
    for seed in range(4):
        data, features = ratings(strength, middle, seed)
        gains.append(trained_on(BOUGHT, data, features) - trained_on(PILOT, data, features))
        pilot = probe_evidence(data.take(range(PILOT)), features[:PILOT])
        rates.append(Advisor(pilot).curve(Goal("accuracy")).exchange_rate)
    accuracy, nats = np.mean(gains, axis=0)
    assert np.mean(rates) == pytest.approx(accuracy / nats, rel=0.2)
