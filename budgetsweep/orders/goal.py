"""A goal says what an order is meant to improve: a metric, and perhaps one class or some tags."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.scoring import classes, metrics
from budgetsweep.scoring.metric_types import Metric, Reference


@dataclass(frozen=True)
class Goal:
    """A goal is a metric, with the classes or tags that it is computed on.

    Attributes:
        metric: The metric's key.
        focus: The number of the one class or tag that matters, or None for all.
        tags: In a multi-label task, the number of each tag that is judged, with the weight of its
            loss. Counts and log-probabilities then have a no and a yes column for every tag, as
            `Annotations.tallies` does.
    """

    metric: str
    focus: int | None = None
    tags: tuple[tuple[int, float], ...] = ()

    @property
    def definition(self) -> Metric:
        """The `Metric` that this goal's key names, with its formula, bounds and direction."""
        return metrics.METRICS[self.metric]

    @property
    def sign(self) -> int:
        """The sign is 1 where a higher score is better, and -1 where a lower one is."""
        return self.definition.sign

    def scores(self, reference: Reference, log_probs: np.ndarray) -> np.ndarray:
        """Score predictions on the goal's metric, under each weighting of the items.

        Args:
            reference: The people's labels to score against, and the weightings × items. The first
                weighting is usually the data as it is, and the others its bootstrap resamples.
            log_probs: The model's log-probabilities, items × classes.

        Returns:
            A score for each weighting, on the goal's focus class or tags if it has any.
        """
        if self.tags:
            tags = self.split_by_question(reference.counts, log_probs)
            return self.definition.weighted_tag_scores(tags, reference.weights)
        return self.definition.weighted_scores(reference, log_probs, self.focus)

    def losses(self, reference: Reference, log_probs: np.ndarray) -> np.ndarray:
        """Compute the mean cross-entropy on what the goal is about, under each weighting of items.

        That is its tags, its focus class against the rest, or else all classes. Of all scores it
        shows a curve's shape best, whatever the goal's metric is.

        Args:
            reference: The people's labels to score against, and the weightings × items. The first
                weighting is usually the data as it is, and the others its bootstrap resamples.
            log_probs: The model's log-probabilities, items × classes.

        Returns:
            A loss in nats for each weighting.
        """
        return reference.weights @ self.item_losses(reference.counts, log_probs)

    def item_losses(self, counts: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
        """Compute each item's cross-entropy against the shares of its labels.

        It is on the goal's tags, its focus class against the rest, or else all classes.

        Args:
            counts: The counts of people's labels, items × classes.
            log_probs: The model's log-probabilities, items × classes.

        Returns:
            A loss per item, in nats. For tags it is their weighted sum.
        """
        questions = self.split_by_question(counts, log_probs)
        by_question = [
            weight * metrics.cross_entropy_nats(metrics.label_shares(answers), predictions)
            for weight, answers, predictions in questions
        ]
        return np.sum(by_question, axis=0).astype(np.float32)

    def split_by_question(
        self, counts: np.ndarray, log_probs: np.ndarray
    ) -> list[tuple[float, np.ndarray, np.ndarray]]:
        """Split labels and predictions into the questions that the goal is about.

        Each of the goal's tags is a question, with a no and a yes column. Without tags there is
        one, of weight 1: the rest against the focus class, or else all of the classes.

        Args:
            counts: The counts of people's labels, items × classes.
            log_probs: The model's log-probabilities, items × classes.

        Returns:
            For each question, the weight of its loss, its counts and its log-probabilities.

        Examples:
            >>> counts, log_probs = np.array([[1, 2, 4]]), np.log([[0.2, 0.3, 0.5]])
            >>> goal = Goal("kl_nats", focus=0)
            >>> [(weight, counts, log_probs)] = goal.split_by_question(counts, log_probs)
            >>> counts.tolist(), np.exp(log_probs).round(2).tolist()
            ([[6, 1]], [[0.8, 0.2]])
        """
        if self.tags:
            return [
                (weight, counts[:, 2 * tag : 2 * tag + 2], log_probs[:, 2 * tag : 2 * tag + 2])
                for tag, weight in self.tags
            ]
        if self.focus is None:
            return [(1.0, counts, log_probs)]
        two_class_counts = classes.counts_against_rest(counts, self.focus)
        return [(1.0, two_class_counts, classes.log_probs_against_rest(log_probs, self.focus))]
