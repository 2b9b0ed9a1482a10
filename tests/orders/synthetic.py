"""Synthetic pilots whose texts are stood in for by features, with simulated annotators."""

from functools import cache

import numpy as np
from scipy.special import softmax

import budgetsweep as bs
from budgetsweep.learners.probe import FixedProbe
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.cross_validation import measure_learning_curve
from budgetsweep.orders.request import OrderRequest
from budgetsweep.orders.sentences import explain_decision

CLASSES = ("rare", "usual", "other")


def world(items, depth=3, width=60, strength=1.5, rarity=0.0, seed=0):
    """Annotations, and the features that a probe gets."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(items, 1, width)).astype(np.float32)
    logits = strength * features[:, 0, :3] + rng.normal(size=(items, 3)) - [rarity, 0, 0]
    counts = rng.multinomial(depth, softmax(logits, axis=1))
    ids = tuple(f"{row:06}" for row in range(items))
    return bs.Annotations.from_counts(
        "world", ids, {"text": ids}, CLASSES, counts, synthetic=True
    ), features


def probe_evidence(data, features):
    return measure_learning_curve(FixedProbe(data, features))


@cache
def evidence(items=600, **settings):
    return probe_evidence(*world(items, **settings))


advisor = cache(Advisor)


def ask(found, budget, **options):
    return explain_decision(
        advisor(found).decide(OrderRequest.from_options(budget=budget, **options))
    )
