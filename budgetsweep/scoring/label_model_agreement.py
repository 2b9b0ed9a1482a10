"""This module measures how well labels follow a model's predictions, to catch shuffled labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_ALL_LABELS = slice(None)


@dataclass(frozen=True, eq=False)
class LabelModelAgreement:
    """An agreement compares the log-probability of each label with what a model expects of one.

    Log-probabilities are centred per class, so labels that ignore the texts score 0 on average.

    Attributes:
        item: Each label's item.
        observed: Each label's centred log-probability.
        expected: For each label, the mean of that score if it had been drawn from the model.

    Example:
        >>> log_probs = np.log([[0.9, 0.1], [0.1, 0.9]])
        >>> as_expected, unrelated = np.array([[9, 1], [1, 9]]), np.array([[5, 5], [5, 5]])
        >>> for counts in (as_expected, unrelated):
        ...     print(f"{LabelModelAgreement.from_counts(log_probs, counts, 1).ratio():z.2f}")
        1.00
        0.00
    """

    item: np.ndarray
    observed: np.ndarray
    expected: np.ndarray

    @classmethod
    def from_labels(cls, log_probs: np.ndarray, item: np.ndarray, answers: np.ndarray) -> Self:
        """Score a list of single labels against a model.

        A label's observed score is the model's log-probability of its answer, less that class's
        mean over all labels' items. Its expected score is the mean of that if the model had drawn
        it.

        Args:
            log_probs: The model's log-probabilities, items × classes, with tags side by side.
            item: Each label's row in `log_probs`.
            answers: Labels × questions: the column in `log_probs` of each answer. A task with
                classes has one question, and a multi-label task one for each tag.

        Returns:
            Both scores in the labels' order, each summed over the questions.
        """
        labels_per_item = np.bincount(item, minlength=len(log_probs))
        centred = log_probs - np.average(log_probs, axis=0, weights=labels_per_item)
        return cls(
            item,
            observed=centred[item[:, None], answers].sum(axis=1),
            expected=(np.exp(log_probs) * centred).sum(axis=1)[item],
        )

    @classmethod
    def from_counts(cls, log_probs: np.ndarray, counts: np.ndarray, questions: int) -> Self:
        """Score labels that are given as counts against a model.

        A label's observed score is the model's log-probability of its answer, less that class's
        mean over all labels' items. Its expected score is the mean of that if the model had drawn
        it.

        Args:
            log_probs: The model's log-probabilities, items × classes, with tags side by side.
            counts: The numbers of labels, in the same shape.
            questions: 1 for a task with classes, or the number of tags of a multi-label task.

        Returns:
            Both scores, with an entry for each answer to each question. An item's expected score is
            divided evenly among its questions.
        """
        item, answer = np.nonzero(counts)
        repeats = counts[counts > 0]
        item, answer = np.repeat(item, repeats), np.repeat(answer, repeats)
        agreement = cls.from_labels(log_probs, item, answer[:, None])
        return cls(item, agreement.observed, agreement.expected / questions)

    def ratio(self, part: np.ndarray | slice = _ALL_LABELS) -> float:
        """Divide the labels' total observed score by the total that the model expects.

        A label's score is the model's log-probability of its answer, centred per class.

        Args:
            part: A mask of the labels to use. The default is all.

        Returns:
            About 1 if they follow the texts as the model expects, and 0 if they ignore them.
        """
        return float(self.observed[part].sum() / max(self.expected[part].sum(), 1e-9))

    def standard_error(self, part: np.ndarray | slice = _ALL_LABELS) -> float:
        """Estimate the standard error of `ratio`, the labels' observed over their expected score.

        Args:
            part: A mask of the labels to use. The default is all.

        Returns:
            The error, clustered by item since the labels of one item are not independent.
        """
        residuals = self.observed - self.ratio(part) * self.expected
        residuals_by_item = np.bincount(self.item[part], residuals[part])
        return float(np.linalg.norm(residuals_by_item) / max(self.expected[part].sum(), 1e-9))

    def shortfall_z_score(self, part: np.ndarray) -> float:
        """Say by how many standard errors some labels follow the model less than the others do.

        Args:
            part: A mask of those labels.

        Returns:
            The others' `ratio` of observed to expected score less theirs, divided by the standard
            error of that difference. It is positive if they follow the model less.
        """
        error = np.hypot(self.standard_error(part), self.standard_error(~part))
        return float((self.ratio(~part) - self.ratio(part)) / max(error, 1e-9))
