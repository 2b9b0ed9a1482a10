"""Logistic regression on TF-IDF: a model that needs no download, and is unlike any encoder."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression

from budgetsweep.data.texts import model_inputs
from budgetsweep.errors import InputError
from budgetsweep.learners.fits import Fit, FitLogits
from budgetsweep.learners.learner import Learner
from budgetsweep.scoring.cues import lacks_spaces, split_words
from budgetsweep.scoring.information import log_prior


class TfIdf(Learner):
    """Texts are counted once. Each fit's vocabulary and weights come from its training rows."""

    name = "a TF-IDF model"

    @property
    def key(self) -> str:
        return f"tfidf-{self.data.text_digest}"

    def fit(self, fits: Iterable[Fit]) -> Iterator[FitLogits]:
        for fit in fits:
            each = np.hsplit(fit.targets, self.data.questions)
            found = np.hstack([self._predict(replace(fit, targets=own)) for own in each])
            yield FitLogits(np.empty(0), found[None])

    @cached_property
    def _counts(self) -> Any:
        """Sequences × terms: words and word pairs, or characters for a script without spaces."""
        texts = [" ".join(own) for own in zip(*filter(None, model_inputs(self.data)), strict=True)]
        words = {"tokenizer": split_words, "token_pattern": None, "ngram_range": (1, 2)}
        options = {"analyzer": "char", "ngram_range": (1, 3)} if lacks_spaces(texts) else words
        try:
            return CountVectorizer(**options).fit_transform(texts)
        except ValueError:
            raise InputError("The visible texts hold no words. Name another field.") from None

    def _predict(self, fit: Fit) -> np.ndarray:
        sequences = np.arange(self._counts.shape[0]).reshape(len(self.data), -1)
        train, held = sequences[fit.train_rows], sequences[fit.held_rows]
        prior = np.tile(log_prior(fit.targets), (len(held), 1))
        item, label = np.nonzero(fit.targets)  # a row for each class that an item has a share of
        share = fit.targets[item, label] * (1 if fit.weights is None else fit.weights[item])
        counts = self._counts[:, np.unique(self._counts[train.ravel()].indices)]
        if not counts.shape[1] or not len(held) or not (self.data.choices or np.ptp(label)):
            return prior
        features = TfidfTransformer().fit(counts[train.ravel()]).transform(counts)
        if self.data.choices:
            # Weights under which the right option scores above each wrong one.
            row, wrong = np.nonzero(np.arange(train.shape[1]) != label[:, None])
            ahead = features[train[item[row], label[row]]] - features[train[item[row], wrong]]
            model = LogisticRegression(C=0.5, fit_intercept=False, solver="newton-cg")
            both = sparse.vstack([ahead, -ahead]), np.repeat([1, 0], len(row))
            return (features @ model.fit(*both, np.tile(share[row], 2)).coef_[0])[held]
        model = LogisticRegression(solver="newton-cg").fit(features[train[item, 0]], label, share)
        # A class that training lacks keeps its smoothed prior, so that PVI stays finite.
        seen = np.log(np.exp(prior[0, model.classes_]).sum())
        prior[:, model.classes_] = seen + model.predict_log_proba(features[held[:, 0]])
        return prior
