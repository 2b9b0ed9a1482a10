"""What an order is meant to improve: a metric, and perhaps one class."""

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
        counts, log_probs = self.one_vs_rest(reference.counts, log_probs)
        values = metrics.cross_entropy_nats(metrics.shares(counts), log_probs)
        return reference.weights @ values.astype(np.float32)

    def one_vs_rest(
        self, counts: np.ndarray, log_probs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """With a focus, as that class against the rest."""
        if self.focus is None:
            return counts, log_probs
        return (
            classes.counts_against_rest(counts, self.focus),
            classes.log_probs_against_rest(log_probs, self.focus),
        )


def confusion(
    reference: Reference, log_probs: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per class, the weight of its hits, of its predictions and of its true items."""
    predicted = log_probs.argmax(axis=1)
    gold = metrics.gold_for(predicted, reference.counts, reference.gold)
    return classes.confusion_totals(predicted, gold, log_probs.shape[1], weights)
