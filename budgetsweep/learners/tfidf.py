"""This module fits logistic regression on TF-IDF, which needs no download and is no encoder."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from typing_extensions import override

from budgetsweep.data.texts import model_inputs
from budgetsweep.errors import InputError
from budgetsweep.learners.fits import Fit, FitLogits
from budgetsweep.learners.learner import Learner
from budgetsweep.scoring.cues import lacks_spaces, split_words
from budgetsweep.scoring.information import log_prior


class TfIdf(Learner):
    """This learner is a logistic regression on the TF-IDF weights of words and word pairs.

    The texts' terms are counted once. Each fit's vocabulary and inverse document frequencies come
    from its training rows alone. A fit has a single epoch of held logits, and no training logits.

    Examples:
        >>> import budgetsweep as bs
        >>> data = bs.load("pilot.csv")
        >>> train, held = np.arange(200), np.arange(200, 300)
        >>> [logits] = TfIdf(data).fit([Fit(train, data.counts[train] / 3, held)])
        >>> logits.held_logits.shape
        (1, 100, 3)
    """

    name = "a TF-IDF model"

    @property
    def key(self) -> str:
        """The kind of model, followed by a hash of the texts."""
        return f"tfidf-{self.data.text_digest}"

    @override
    def fit(self, fits: Iterable[Fit]) -> Iterator[FitLogits]:
        """Fit a logistic regression for each fit, or one per tag, and predict the held-out items.

        Args:
            fits: The trainings to run, each with its rows, targets and weights.

        Yields:
            Each fit's held logits, as 1 × held rows × classes. Its training logits are empty.
        """
        for fit in fits:
            logits_by_question = [
                self._fit_one_question(replace(fit, targets=targets))
                for targets in np.hsplit(fit.targets, self.data.questions)
            ]
            yield FitLogits(np.empty(0), np.hstack(logits_by_question)[None])

    @cached_property
    def _term_counts(self) -> Any:
        """The counts of terms in all texts, as a sparse matrix of sequences × terms.

        A sequence is an item's texts joined, and multiple choice has one for each option. Terms are
        words and word pairs, or runs of one to three characters where the texts lack spaces.

        Raises:
            InputError: If the texts hold no terms.
        """
        segments = zip(*filter(None, model_inputs(self.data)), strict=True)
        texts = [" ".join(sequence) for sequence in segments]
        if lacks_spaces(texts):
            counter = CountVectorizer(analyzer="char", ngram_range=(1, 3))
        else:
            counter = CountVectorizer(tokenizer=split_words, token_pattern=None, ngram_range=(1, 2))
        try:
            return counter.fit_transform(texts)
        except ValueError:
            raise InputError("The visible texts hold no words. Name another field.") from None

    def _fit_one_question(self, fit: Fit) -> np.ndarray:
        """Fit a logistic regression for one set of classes or one tag, and predict held items.

        Args:
            fit: The training, with targets for those classes alone, or for that tag's no and yes.

        Returns:
            Held rows × classes of log-probabilities, or in multiple choice of the options' raw
            scores. They are the classes' smoothed log shares if the training rows have no terms,
            or, outside multiple choice, only one class.
        """
        sequences_of_item = np.arange(self._term_counts.shape[0]).reshape(len(self.data), -1)
        train = sequences_of_item[fit.train_rows]
        held = sequences_of_item[fit.held_rows]
        log_probs = np.tile(log_prior(fit.targets), (len(held), 1))

        # A soft target becomes a weighted example for each class that it gives a share to.
        items, labels = np.nonzero(fit.targets)
        weights = fit.targets[items, labels]
        if fit.weights is not None:
            weights = weights * fit.weights[items]

        vocabulary = np.unique(self._term_counts[train.ravel()].indices)
        counts = self._term_counts[:, vocabulary]
        if not len(vocabulary) or not len(held):
            return log_probs
        if not self.data.choices and not np.ptp(labels):
            return log_probs
        features = TfidfTransformer().fit(counts[train.ravel()]).transform(counts)
        if self.data.choices:
            return (features @ _fit_option_ranker(features, train[items], labels, weights))[held]
        model = LogisticRegression(solver="newton-cg")
        model.fit(features[train[items, 0]], labels, weights)
        # A class that training lacks keeps its smoothed prior, so that PVI stays finite.
        log_seen_share = np.log(np.exp(log_probs[0, model.classes_]).sum())
        predictions = model.predict_log_proba(features[held[:, 0]])
        log_probs[:, model.classes_] = log_seen_share + predictions
        return log_probs


def _fit_option_ranker(
    features: Any, sequences: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Fit coefficients under which the right option scores above each wrong one.

    Args:
        features: Sparse sequences × terms.
        sequences: Examples × options of row numbers in `features`.
        labels: Each example's right option.
        weights: How much each example counts.

    Returns:
        A coefficient for each term.
    """
    examples, wrong_options = np.nonzero(np.arange(sequences.shape[1]) != labels[:, None])
    right_sequences = sequences[examples, labels[examples]]
    differences = features[right_sequences] - features[sequences[examples, wrong_options]]
    model = LogisticRegression(C=0.5, fit_intercept=False, solver="newton-cg")
    model.fit(
        sparse.vstack([differences, -differences]),
        np.repeat([1, 0], len(examples)),
        np.tile(weights[examples], 2),
    )
    return model.coef_[0]
