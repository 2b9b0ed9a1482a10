"""What an order is meant to improve: a metric, and perhaps one class."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.scoring import classes, metrics
from budgetsweep.scoring.metric_types import Metric, Reference


@dataclass(frozen=True)
class Goal:
    metric: str
    focus: int | None = None
    tags: tuple[tuple[int, float], ...] = ()
    """Those that are judged, each with its loss's weight. Counts are then as `tallies`."""

    @property
    def definition(self) -> Metric:
        """The definition is the entry of `METRICS` whose key is `metric`."""
        return metrics.METRICS[self.metric]

    @property
    def sign(self) -> int:
        """The sign is 1 where a higher score is better, and -1 where a lower one is."""
        return self.definition.sign

    def scores(self, reference: Reference, log_probs: np.ndarray) -> np.ndarray:
        """Score predictions on the goal's metric, under each weighting of the items.

        Args:
            reference: The labels and the weightings.
            log_probs: The model's log-probabilities, items × classes.

        Returns:
            The score, and then its resamples.
        """
        if self.tags:
            tags = self.split_by_question(reference.counts, log_probs)
            return self.definition.weighted_tag_scores(tags, reference.weights)
        return self.definition.weighted_scores(reference, log_probs, self.focus)

    def losses(self, reference: Reference, log_probs: np.ndarray) -> np.ndarray:
        """Cross-entropy under each weighting. Of all scores it shows a curve's shape best."""
        return reference.weights @ self.item_losses(reference.counts, log_probs)

    def item_losses(self, counts: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
        """Compute each item's cross-entropy on the questions that the goal is about.

        Args:
            counts: The counts of people's labels, items × classes.
            log_probs: The model's log-probabilities, items × classes.

        Returns:
            A loss per item, in nats. For tags it is their weighted sum.
        """
        by_question = [
            weight * metrics.cross_entropy_nats(metrics.label_shares(labels), model)
            for weight, labels, model in self.split_by_question(counts, log_probs)
        ]
        return np.sum(by_question, axis=0).astype(np.float32)

    def split_by_question(
        self, counts: np.ndarray, log_probs: np.ndarray
    ) -> list[tuple[float, np.ndarray, np.ndarray]]:
        """With its loss's weight: each tag, the focus against the rest, or else the classes."""
        if self.tags:
            return [
                (w, counts[:, 2 * n : 2 * n + 2], log_probs[:, 2 * n : 2 * n + 2])
                for n, w in self.tags
            ]
        if self.focus is None:
            return [(1.0, counts, log_probs)]
        rest = classes.counts_against_rest(counts, self.focus)
        return [(1.0, rest, classes.log_probs_against_rest(log_probs, self.focus))]
