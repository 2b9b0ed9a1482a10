"""Evidence from probes: cross-validation on nested parts of the pilot, at two depths."""

from functools import lru_cache

import numpy as np

from budgetsweep.advice.evidence import CurvePoint, Evidence
from budgetsweep.advice.worth import noise_shares, worth
from budgetsweep.analysis.information import log_prior
from budgetsweep.analysis.metrics import shares
from budgetsweep.analysis.probe import TrainingSet
from budgetsweep.budgets.queues import shuffle
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import item_groups

FOLDS = 10
PARTS = (8, 4, 2, 1)
"""Probes are trained on one in this many of the training items."""
_OBSERVATIONS = 2_200
"""A smaller pilot is dealt into folds again until it has been tested this often."""
_LEXICAL_WIDTH = 256


def probe_evidence(data: Annotations, features: np.ndarray, learner: str) -> Evidence:
    groups, depth = item_groups(data), data.counts.sum(axis=1)
    repeats = int(np.clip(round(_OBSERVATIONS / len(data)), 1, 5))
    depths = 2 if depth.max() > 1 else 1
    predicted = np.empty((len(PARTS), depths, repeats, *data.counts.shape), dtype=np.float32)
    sizes = np.zeros((len(PARTS), depths, depth.max() + 1))
    prior = np.empty(predicted.shape[2:], dtype=np.float32)
    weights = _weights(data, features, groups)
    for repeat in range(repeats):
        rng = np.random.default_rng(repeat)
        bought = [data.counts, shuffle(data, repeat).first(np.ones_like(depth))][:depths]
        fold_of = deal_folds(groups, FOLDS, rng)
        for fold in range(FOLDS):
            test, rest = np.flatnonzero(fold_of == fold), np.flatnonzero(fold_of != fold)
            rest = rest[np.argsort(rng.random(groups.max() + 1)[groups[rest]], kind="stable")]
            prior[repeat, test] = log_prior(shares(data.counts[rest]))
            for size, part in enumerate(PARTS):
                train = rest[: max(2, len(rest) // part)]
                even = TrainingSet(features[train], groups[train])
                for level, counts in enumerate(bought):
                    training_set = even
                    if weights is not None and counts is data.counts:
                        training_set = TrainingSet(features[train], groups[train], weights[train])
                    probe = training_set.fit(shares(counts[train]))
                    predicted[size, level, repeat, test] = probe.predict(features[test])
                    found = np.bincount(counts[train].sum(axis=1), minlength=sizes.shape[2])
                    sizes[size, level] += found * len(test) / (repeats * len(data))
    classes = len(data.classes)
    points = [
        CurvePoint(sizes[index], predicted[index].reshape(-1, classes))
        for index in np.ndindex(sizes.shape[:2])
    ]
    rows = np.tile(np.arange(len(data)), repeats)
    return Evidence(data, rows, points, prior.reshape(-1, classes), learner)


def _weights(data: Annotations, features: np.ndarray, groups: np.ndarray) -> np.ndarray | None:
    """Where depths differ, the law holds if each item counts for what it is worth."""
    depth = data.counts.sum(axis=1)
    if depth.min() == depth.max():
        return None
    model = np.exp(_cross_predict(data, features, groups, folds=3))
    return worth(depth, noise_shares(data.counts, model, np.ones((1, len(data))))[0])


def _cross_predict(
    data: Annotations, features: np.ndarray, groups: np.ndarray, folds: int
) -> np.ndarray:
    fold_of, human = deal_folds(groups, folds, np.random.default_rng(0)), shares(data.counts)
    log_model = np.empty(human.shape)
    for fold in range(folds):
        test = fold_of == fold
        probe = TrainingSet(features[~test], groups[~test]).fit(human[~test])
        log_model[test] = probe.predict(features[test])
    return log_model


@lru_cache(maxsize=4)
def lexical_predictions(evidence: Evidence) -> np.ndarray:
    """The `log_model` of a model unlike any encoder's: the probe on TF-IDF's main directions."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfTransformer

    from budgetsweep.analysis.terms import count_terms

    data, groups = evidence.data, item_groups(evidence.data)
    texts = [" ".join(parts) for parts in zip(*filter(None, data.sequences()), strict=True)]
    counts = count_terms(texts).astype(np.float32)
    shared = np.flatnonzero(counts.getnnz(axis=0) > 1)
    terms = TfidfTransformer().fit_transform(counts[:, shared] if len(shared) else counts)
    if min(terms.shape) > _LEXICAL_WIDTH:
        terms = TruncatedSVD(_LEXICAL_WIDTH, n_iter=2, random_state=0).fit_transform(terms)
    else:
        terms = terms.toarray()
    features = terms.astype(np.float32).reshape(len(data), len(data.choices) or 1, -1)
    return _cross_predict(data, features, groups, FOLDS)[evidence.rows]


def deal_folds(groups: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each item, dealing whole groups in turn, the largest first."""
    sizes = np.bincount(groups)
    turn = np.argsort(np.lexsort((rng.random(len(sizes)), -sizes)))
    return turn[groups] % folds
