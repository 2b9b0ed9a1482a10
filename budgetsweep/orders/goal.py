"""What an order is meant to improve: a metric, and perhaps one class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from budgetsweep.scoring import classes, metrics


class Reference(Protocol):
    """Labels to score against, as `Evidence` has them."""

    @property
    def counts(self) -> np.ndarray: ...
    @property
    def gold(self) -> np.ndarray: ...
    @property
    def weights(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Goal:
    metric: str
    focus: int | None = None
    tags: tuple[tuple[int, float], ...] = ()
    """Those that are judged, each with its loss's weight. Counts are then as `tallies`."""

    @property
    def sign(self) -> int:
        """1 where a higher score is better, and -1 where a lower one is."""
        return 1 if metrics.METRICS[self.metric].higher_is_better else -1

    @property
    def counts_answers(self) -> bool:
        """Whether the metric moves in steps, which makes it luckier than a loss."""
        return self.sign > 0

    def scores(self, reference: Reference, log_probs: np.ndarray) -> np.ndarray:
        """The metric, under each of the reference's weightings."""
        counts, weights = reference.counts, reference.weights
        if self.tags and self.metric == metrics.AVERAGE_PRECISION:
            parts = self.questions(counts, log_probs)
            each = [
                classes.average_precision(q[:, 1], classes.wins(own, 1), weights)
                for _, own, q in parts
            ]
            return np.mean(each, axis=0)
        if self.tags:
            return weights @ self._per_item(metrics.kl_nats, counts, log_probs)
        if self.metric == metrics.AVERAGE_PRECISION:
            assert self.focus is not None
            positive = classes.wins(counts, self.focus)
            return classes.average_precision(log_probs[:, self.focus], positive, weights)
        if self.metric == "macro_f1":
            hits, said, true = confusion(reference, log_probs, weights)
            present = said[0] + true[0] > 0
            return (2 * hits[:, present] / (said + true)[:, present]).mean(axis=1)
        if self.metric == "accuracy":
            values = metrics.correct(log_probs.argmax(axis=1), counts)
        else:
            per_item = metrics.DISTANCES[self.metric.removesuffix("_calibrated")]
            values = per_item(metrics.shares(counts), log_probs)
        return weights @ values.astype(np.float32)

    def losses(self, reference: Reference, log_probs: np.ndarray) -> np.ndarray:
        """Cross-entropy under each weighting. Of all scores it shows a curve's shape best."""
        return reference.weights @ self.item_losses(reference.counts, log_probs)

    def item_losses(self, counts: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
        return self._per_item(metrics.cross_entropy_nats, counts, log_probs)

    def questions(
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

    def _per_item(
        self, loss: Callable[..., np.ndarray], counts: np.ndarray, log_probs: np.ndarray
    ) -> np.ndarray:
        each = [w * loss(metrics.shares(own), q) for w, own, q in self.questions(counts, log_probs)]
        return np.sum(each, axis=0).astype(np.float32)


def confusion(
    reference: Reference, log_probs: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per class, the weight of its hits, of its predictions and of its true items."""
    predicted = log_probs.argmax(axis=1)
    gold = metrics.gold_for(predicted, reference.counts, reference.gold)
    return classes.confusion_totals(predicted, gold, log_probs.shape[1], weights)
