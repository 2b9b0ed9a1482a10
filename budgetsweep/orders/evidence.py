"""What an order is decided on: held-out predictions of models trained on parts of the pilot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from budgetsweep.budgets.simulation import majority_labels
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import FEWEST_SCORED_ITEMS, Split

RESAMPLES = 400
_SMALLEST_PILOT = 100


class HeldOutPredictions(NamedTuple):
    """One fit's predictions."""

    depths: np.ndarray
    """The number of labels on each item that it learnt from."""
    rows: np.ndarray
    log_probs: np.ndarray


@dataclass(frozen=True, eq=False)
class CurvePoint:
    """The models that were trained on one number of items at one depth."""

    items_by_depth: np.ndarray
    """Entry k is the number of training items with k labels, as a mean over those models."""
    log_probs: np.ndarray
    """Observations × classes: calibrated log-probabilities."""

    @property
    def items(self) -> float:
        return float(self.items_by_depth.sum())

    @property
    def labels(self) -> float:
        return float(self.items_by_depth @ np.arange(len(self.items_by_depth)))


@dataclass(frozen=True, eq=False)
class Evidence:
    """An observation is one item, predicted by a model that was not trained on it."""

    split: Split
    rows: np.ndarray
    """Each observation's row in `data`. All points have the same observations."""
    points: list[CurvePoint]
    log_prior: np.ndarray
    """As a point's `log_probs`, for a model that knows only the classes' shares."""
    learner_name: str
    """What was trained, in words."""

    @classmethod
    def from_predictions(
        cls,
        split: Split,
        points: Sequence[Sequence[HeldOutPredictions]],
        priors: list[np.ndarray],
        name: str,
    ) -> Self:
        """Each point has a fit for each fold or seed, and `priors` their classes' log-shares."""
        sizes, found = [len(fit.rows) for fit in points[0]], []
        deepest = int(split.data.counts.sum(axis=1).max())
        for fits in points:
            by_depth = [np.bincount(fit.depths.astype(int), minlength=deepest + 1) for fit in fits]
            log_probs = np.concatenate([fit.log_probs for fit in fits], dtype=np.float32)
            found.append(CurvePoint(np.average(by_depth, axis=0, weights=sizes), log_probs))
        rows = np.concatenate([fit.rows for fit in points[0]])
        return cls(split, rows, found, np.repeat(priors, sizes, axis=0), name)

    @property
    def data(self) -> Annotations:
        return self.split.data

    @cached_property
    def largest_point(self) -> CurvePoint:
        """The nearest thing to a model trained on all of the pilot."""
        return max(self.points, key=lambda point: (point.items, point.labels))

    @cached_property
    def scored_subset(self) -> "Evidence":
        """The part that scores are quoted on: the items with several labels, if those will do.

        Otherwise a delivery of single labels would change the yardstick, and every score fall.
        """
        depth, sure = (
            self.depths,
            np.exp(self.largest_point.log_probs).var(axis=1)
            if self.data.tags
            else self.largest_point.log_probs.max(axis=1),
        )
        # A small pilot stays the yardstick until the items are twenty times as many.
        fewest = np.clip(self.item_weights.sum() / 20, _SMALLEST_PILOT, FEWEST_SCORED_ITEMS)
        for least in (3, 2):
            deep = depth >= least
            if self.item_weights[deep].sum() < fewest:
                continue
            if self.item_weights[~deep].sum() < self.item_weights.sum() / 10:
                break
            # Items that were labelled again for being hard are no sample of the rest.
            error = sure.std() * np.hypot(
                *(self.item_weights[p].sum() ** -0.5 for p in (deep, ~deep))
            )
            if abs(sure[deep].mean() - sure[~deep].mean()) < 3.3 * error:
                points = [replace(p, log_probs=p.log_probs[deep]) for p in self.points]
                return replace(
                    self, rows=self.rows[deep], points=points, log_prior=self.log_prior[deep]
                )
        return self

    @cached_property
    def counts(self) -> np.ndarray:
        """Observations × classes: the reference."""
        return self.data.reference[self.rows]

    @cached_property
    def gold(self) -> np.ndarray:
        """Per observation, the reference's majority, with ties broken at random."""
        rows, place = np.unique(self.rows, return_inverse=True)
        tested = self.data.take(rows)
        return majority_labels(tested, tested.counts if tested.tags else tested.reference, 0)[place]

    @cached_property
    def depths(self) -> np.ndarray:
        return self.counts.sum(axis=1) // self.data.questions

    def for_tag(self, number: int) -> "Evidence":
        own = slice(2 * number, 2 * number + 2)
        points = [replace(point, log_probs=point.log_probs[:, own]) for point in self.points]
        split = self.split.with_labels(self.data.tag(number))
        return replace(self, split=split, points=points, log_prior=self.log_prior[:, own])

    @cached_property
    def groups(self) -> np.ndarray:
        """Per observation, the number of its group. Groups are independent of each other."""
        return np.unique(self.split.groups[self.rows], return_inverse=True)[1]

    @cached_property
    def item_weights(self) -> np.ndarray:
        """Per observation, so that each tested item counts once."""
        return 1 / np.bincount(self.rows)[self.rows]

    @cached_property
    def weights(self) -> np.ndarray:
        """Weightings × observations: first each item equally, then a Bayesian bootstrap of that."""
        draws = np.random.default_rng(0).exponential(size=(RESAMPLES + 1, self.groups.max() + 1))
        draws[0] = 1
        weights = draws.astype(np.float32)[:, self.groups]
        weights *= self.item_weights
        weights /= weights.sum(axis=1, keepdims=True)
        return weights
