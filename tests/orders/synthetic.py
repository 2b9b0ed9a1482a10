"""This module makes synthetic pilots, with simulated annotators and features in place of texts."""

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


def synthetic_pilot(items, depth=3, width=60, strength=1.5, rarity=0.0, seed=0):
    """Return annotations with `depth` labels per item, and the `width` features that a probe gets.

    The first three features show the classes with this `strength`, and `rarity` lowers the first
    class's logit.
    """
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(items, 1, width)).astype(np.float32)
    logits = strength * features[:, 0, :3] + rng.normal(size=(items, 3)) - [rarity, 0, 0]
    counts = rng.multinomial(depth, softmax(logits, axis=1))
    ids = tuple(f"{row:06}" for row in range(items))
    data = bs.Annotations.from_counts("world", ids, {"text": ids}, CLASSES, counts, synthetic=True)
    return data, features


def probe_evidence(data, features):
    """Cross-validate a probe on these features, to get the evidence for a learning curve."""
    return measure_learning_curve(FixedProbe(data, features))


@cache
def cached_evidence(items=600, **settings):
    """Return the evidence of the synthetic pilot with these settings, and compute it only once."""
    return probe_evidence(*synthetic_pilot(items, **settings))


cached_advisor = cache(Advisor)


def ask(evidence, budget, **options):
    """Return the advice that `advise` would give on this evidence, with its sentence and notes."""
    request = OrderRequest.from_options(budget=budget, **options)
    return explain_decision(cached_advisor(evidence).decide(request))
