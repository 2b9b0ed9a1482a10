"""Logistic regression on TF-IDF of words and word pairs: a floor that needs no download."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression

from budgetsweep.analysis.calibration import log_softmax
from budgetsweep.analysis.information import log_prior
from budgetsweep.analysis.terms import count_terms
from budgetsweep.artifacts.corpus import Corpus
from budgetsweep.artifacts.draws import Draw


class Tfidf:
    """Texts are counted once. Each repeat's vocabulary and weights come from its training part."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._counts = corpus, count_terms(corpus.texts)

    def predict(self, dataset: int, draws: Sequence[Draw]) -> Iterator[np.ndarray]:
        return (self._predict(draw.train) for draw in draws)

    def _predict(self, train: np.ndarray) -> np.ndarray:
        corpus = self._corpus
        shown, gold, classes = corpus.shown[train], corpus.gold[train], len(corpus.classes)
        prior = np.tile(log_prior(np.eye(classes)[gold]), (len(corpus), 1))
        counts = self._counts[:, np.unique(self._counts[shown.ravel()].indices)]
        if not counts.shape[1] or (len(set(gold)) < 2 and not corpus.has_options):
            return prior
        features = TfidfTransformer().fit(counts[shown.ravel()]).transform(counts)
        if corpus.has_options:
            return log_softmax((features @ _option_weights(features, shown, gold))[corpus.shown])
        model = LogisticRegression(solver="newton-cg").fit(features[shown[:, 0]], gold)
        # A class that training lacks keeps its smoothed prior, so that PVI stays finite.
        share = np.log(np.exp(prior[0, model.classes_]).sum())
        prior[:, model.classes_] = share + model.predict_log_proba(features)[corpus.shown[:, 0]]
        return prior


def _option_weights(features: Any, shown: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Weights under which the right option scores above each wrong one."""
    item, option = np.nonzero(np.arange(shown.shape[1]) != gold[:, None])
    ahead = features[shown[item, gold[item]]] - features[shown[item, option]]
    model = LogisticRegression(C=0.5, fit_intercept=False, solver="newton-cg")
    return model.fit(sparse.vstack([ahead, -ahead]), np.repeat([1, 0], len(item))).coef_[0]
