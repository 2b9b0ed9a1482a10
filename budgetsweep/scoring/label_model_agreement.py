"""This module measures how well labels follow a model's predictions, to catch shuffled labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_ALL_LABELS = slice(None)
_MAX_MATCHING_STEPS = 200
_MATCHING_TOLERANCE = 0.01
"""Predicted and given numbers of labels match once no class differs by more labels than this."""
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class PredictedLabels:
    """Some labels, together with what a model predicts for their items.

    A task with classes has one question, whose options are the classes. A multi-label task has a
    question for each tag, with the options no and yes.

    Attributes:
        item: Each label's row in the predictions.
        answers: Labels × questions: the option that was given.
        log_probs: Items × questions × options: the model's prediction from the text alone.
        probabilities: In the same shape, the probability of each option from a careful annotator.
            It may also draw on the labels that the item had before.
    """

    item: np.ndarray
    answers: np.ndarray
    log_probs: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def from_counts(cls, log_probs: np.ndarray, counts: np.ndarray) -> Self:
        """List labels that are given as counts, one by one.

        Args:
            log_probs: The model's log-probabilities, items × questions × options.
            counts: The numbers of labels, in the same shape. All of an item's questions have
                equally many.

        Returns:
            The labels, item by item. Which ticks were given together is not known, so an item's
            ticks go to its last labels.
        """
        items, questions, options = counts.shape
        every_option = np.tile(np.arange(options), items)
        answers = [np.repeat(every_option, counts[:, n].ravel()) for n in range(questions)]
        item = np.repeat(np.arange(items), counts[:, 0].sum(axis=1))
        return cls(item, np.column_stack(answers), log_probs, np.exp(log_probs))

    def __len__(self) -> int:
        """Return the number of labels."""
        return len(self.item)

    def take(self, labels: np.ndarray) -> "PredictedLabels":
        """Select labels.

        Args:
            labels: Their positions, or a mask.

        Returns:
            Those labels, with the same predictions for all items.
        """
        return PredictedLabels(
            self.item[labels], self.answers[labels], self.log_probs, self.probabilities
        )

    def at_answers(self, values: np.ndarray) -> np.ndarray:
        """Look up a value for each answer that was given.

        Args:
            values: Items × questions × options.

        Returns:
            Labels × questions: the value at each label's item and option.
        """
        return values[self.item[:, None], np.arange(self.answers.shape[1]), self.answers]

    @property
    def labels_per_item(self) -> np.ndarray:
        """The number of these labels on each item that has a prediction."""
        return np.bincount(self.item, minlength=len(self.log_probs))

    @property
    def answer_counts(self) -> np.ndarray:
        """How often each option was given, as questions × options."""
        options = self.log_probs.shape[2]
        return np.array([np.bincount(column, minlength=options) for column in self.answers.T])


@dataclass(frozen=True, eq=False)
class LabelModelAgreement:
    """An agreement compares the log-probability of each label with what a model expects of one.

    A label's score is the log-probability of its answer, less that class's mean over all labels'
    items, summed over the questions. So labels that ignore the texts score 0 on average. What is
    expected allows for how often each class was given, so a stricter annotator is not a worse one.

    Attributes:
        item: Each label's item.
        observed: Each label's score.
        expected_for_item: The mean score of a label that the model draws for that item.
        expected_for_answer: The mean score of the labels with that answer, if the model drew all.
        variance: The variance of the score of a label that the model draws for that item.

    Examples:
        >>> log_probs = np.log([[[0.9, 0.1]], [[0.1, 0.9]]])
        >>> as_expected, unrelated = np.array([[[9, 1]], [[1, 9]]]), np.full((2, 1, 2), 5)
        >>> for counts in (as_expected, unrelated):
        ...     labels = PredictedLabels.from_counts(log_probs, counts)
        ...     print(f"{LabelModelAgreement.from_labels(labels).ratio():z.2f}")
        1.00
        0.00
    """

    item: np.ndarray
    observed: np.ndarray
    expected_for_item: np.ndarray
    expected_for_answer: np.ndarray
    variance: np.ndarray

    @classmethod
    def from_labels(cls, labels: PredictedLabels) -> Self:
        """Score labels against a model.

        Args:
            labels: At least one label, with the predictions.

        Returns:
            The observed and expected scores, in the labels' order.
        """
        weights = labels.labels_per_item
        centred = labels.log_probs - np.average(labels.log_probs, axis=0, weights=weights)
        probabilities = _match_answer_counts(labels)
        terms = probabilities * centred
        by_question = terms.sum(axis=2)
        variance = ((terms * centred).sum(axis=2) - by_question**2).sum(axis=1)
        by_answer = np.tensordot(weights, terms, 1) / np.maximum(labels.answer_counts, 1)
        return cls(
            labels.item,
            observed=labels.at_answers(centred).sum(axis=1),
            expected_for_item=by_question.sum(axis=1)[labels.item],
            expected_for_answer=by_answer[np.arange(len(by_answer)), labels.answers].sum(axis=1),
            variance=variance[labels.item],
        )

    def expected(self, part: np.ndarray | slice = _ALL_LABELS) -> np.ndarray:
        """Say what score is expected of each of some labels.

        A part of a file may hold hard items, or, as in a sorted file, the labels of a class that
        the model knows little about. Both lower the score of honest labels.

        Args:
            part: A mask of the labels to use. The default is all.

        Returns:
            The scores that are expected for their items or for their answers, whichever have the
            lower total.
        """
        return min(self.expected_for_item[part], self.expected_for_answer[part], key=np.sum)

    def ratio(self, part: np.ndarray | slice = _ALL_LABELS) -> float:
        """Divide the labels' total observed score by the total that the model expects.

        Args:
            part: A mask of the labels to use. The default is all.

        Returns:
            About 1 if they follow the texts as the model expects, and 0 if they ignore them.
        """
        return float(self.observed[part].sum() / max(self.expected(part).sum(), _TINY))

    def standard_error(self, part: np.ndarray | slice = _ALL_LABELS) -> float:
        """Estimate the standard error of `ratio`, the labels' observed over their expected score.

        Args:
            part: A mask of the labels to use. The default is all.

        Returns:
            The error, clustered by item since the labels of one item are not independent. A few
            labels may happen to vary little, so it is at least what the model expects. It is
            infinite if the model expects no agreement, as when all labels are the same.
        """
        expected = self.expected(part)
        if expected.sum() <= _TINY:
            return np.inf
        residuals = self.observed[part] - self.ratio(part) * expected
        variance = (np.bincount(self.item[part], residuals) ** 2).sum()
        return float(np.sqrt(max(variance, self.variance[part].sum())) / expected.sum())

    def shortfall_z_score(self, part: np.ndarray, others: np.ndarray) -> float:
        """Say by how many standard errors some labels follow the model less than others do.

        Args:
            part: A mask of those labels.
            others: A mask of the labels to compare them with.

        Returns:
            The others' `ratio` of observed to expected score less theirs, divided by the standard
            error of that difference. It is positive if they follow the model less, and 0 if there
            are no others.
        """
        error = np.hypot(self.standard_error(part), self.standard_error(others))
        return float((self.ratio(others) - self.ratio(part)) / max(error, _TINY))


def _match_answer_counts(labels: PredictedLabels) -> np.ndarray:
    """Rescale each class's probabilities until they predict as many labels of it as were given.

    This is iterative proportional fitting, which amounts to fitting a bias for each class.

    Args:
        labels: The labels, with their predictions.

    Returns:
        New probabilities, items × questions × options. They are 0 for an option that nobody gave.
    """
    probabilities = np.maximum(labels.probabilities, _TINY)
    given, weights = labels.answer_counts, labels.labels_per_item[:, None]
    factors = (given > 0).astype(float)
    for _ in range(_MAX_MATCHING_STEPS):
        totals = np.einsum("iqo,qo->iq", probabilities, factors)
        per_factor = np.einsum("iqo,iq->qo", probabilities, weights / totals)
        if np.abs(factors * per_factor - given).max() < _MATCHING_TOLERANCE:
            break
        factors = given / per_factor
    rescaled = probabilities * factors
    return rescaled / rescaled.sum(axis=2, keepdims=True)
