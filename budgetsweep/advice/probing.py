"""Evidence from probes: cross-validation on nested parts of the pilot, at two depths."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from budgetsweep.advice.evidence import CurvePoint, Evidence
from budgetsweep.analysis.information import log_prior
from budgetsweep.analysis.metrics import shares
from budgetsweep.analysis.probe import TrainingSet
from budgetsweep.budgets.queues import shuffle
from budgetsweep.budgets.worth import noise_share_of, worth
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import item_groups

FOLDS = 10
PARTS = (8, 4, 2, 1)
"""Probes are trained on one in this many of the training items."""
_OBSERVATIONS = 2_200
"""A smaller pilot is dealt into folds again until it has been tested this often."""
_LEXICAL_WIDTH = 256


class Fold(NamedTuple):
    repeat: int
    test: np.ndarray
    rest: np.ndarray
    """In a random order, so that each start of it is a sample."""
    observations: np.ndarray
    """The test items' places in `observed_rows`."""


def observed_rows(data: Annotations) -> np.ndarray:
    tested = np.flatnonzero(~data.is_chosen)
    return np.tile(tested, int(np.clip(round(_OBSERVATIONS / len(tested)), 1, 5)))


def folds(data: Annotations) -> Iterator[Fold]:
    """Chosen items are never tested, and test items and their groups never trained on."""
    groups, tested = item_groups(data), np.flatnonzero(~data.is_chosen)
    trainable = ~np.isin(groups, groups[data.is_test])
    for repeat in range(len(observed_rows(data)) // len(tested)):
        rng = np.random.default_rng(repeat)
        fold_of = deal_folds(groups, FOLDS, rng)
        for fold in range(FOLDS):
            places = np.flatnonzero(fold_of[tested] == fold)
            rest = np.flatnonzero((fold_of != fold) & trainable)
            rest = rest[np.argsort(rng.random(groups.max() + 1)[groups[rest]], kind="stable")]
            if len(places):
                yield Fold(repeat, tested[places], rest, places + repeat * len(tested))


def probe_evidence(data: Annotations, features: np.ndarray, learner: str) -> Evidence:
    groups, depth, rows = item_groups(data), data.counts.sum(axis=1), observed_rows(data)
    depths = 2 if depth.max() > 1 else 1
    predicted = np.empty((len(PARTS), depths, len(rows), len(data.classes)), dtype=np.float32)
    sizes = np.zeros((len(PARTS), depths, depth.max() + 1))
    prior = np.empty(predicted.shape[2:], dtype=np.float32)
    weights = _weights(data, features, groups)
    single = cache(lambda repeat: shuffle(data, repeat).first(np.ones_like(depth)))
    for repeat, test, rest, observations in folds(data):
        prior[observations] = log_prior(shares(data.counts[rest[~data.is_chosen[rest]]]))
        for size, part in enumerate(PARTS):
            train = rest[: max(2, len(rest) // part)]
            even = TrainingSet(features[train], groups[train])
            for level, counts in enumerate([data.counts, single(repeat)][:depths]):
                training_set = even
                if weights is not None and counts is data.counts:
                    training_set = TrainingSet(features[train], groups[train], weights[train])
                probe = training_set.fit(shares(counts[train]))
                predicted[size, level, observations] = probe.predict(features[test])
                found = np.bincount(counts[train].sum(axis=1), minlength=sizes.shape[2])
                sizes[size, level] += found * len(test) / len(rows)
    points = [CurvePoint(sizes[index], predicted[index]) for index in np.ndindex(sizes.shape[:2])]
    return Evidence(data, rows, points, prior, learner)


def _weights(data: Annotations, features: np.ndarray, groups: np.ndarray) -> np.ndarray | None:
    """Where depths differ, the law holds if each item counts for what it is worth."""
    depth = data.counts.sum(axis=1)
    if depth.min() == depth.max():
        return None
    model = np.exp(_cross_predict(data, features, groups, parts=3))
    return worth(depth, noise_share_of(data.counts[data.shows_noise], model[data.shows_noise]))


def _cross_predict(
    data: Annotations, features: np.ndarray, groups: np.ndarray, parts: int
) -> np.ndarray:
    fold_of, human = deal_folds(groups, parts, np.random.default_rng(0)), shares(data.counts)
    log_model = np.empty(human.shape)
    for fold in range(parts):
        test = fold_of == fold
        train = ~test & ~data.is_test
        probe = TrainingSet(features[train], groups[train]).fit(human[train])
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
