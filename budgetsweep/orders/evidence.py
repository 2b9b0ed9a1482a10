"""Evidence for an order is the held-out predictions of models trained on parts of the pilot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from budgetsweep.budgets.simulation import majority_labels
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import FEWEST_SCORED_ITEMS, Split

BOOTSTRAP_RESAMPLES = 400
_SMALLEST_PILOT_ITEMS = 100
_MAX_SELECTION_Z = 3.3
"""Items that differ from the rest by this many standard errors are taken for no random sample."""


class HeldOutPredictions(NamedTuple):
    """Held-out predictions are one fit's outputs for items that it was not trained on.

    Attributes:
        depths: The number of labels on each item that it learnt from.
        rows: The rows of the items that it predicted.
        log_probs: Its calibrated log-probabilities, those items × classes.
    """

    depths: np.ndarray
    rows: np.ndarray
    log_probs: np.ndarray


@dataclass(frozen=True, eq=False)
class CurvePoint:
    """A point of a learning curve pools the models that were trained on one amount of data.

    Attributes:
        items_by_depth: Entry k is the number of training items with k labels, as a mean over those
            models.
        log_probs: Their calibrated held-out log-probabilities, observations × classes.
    """

    items_by_depth: np.ndarray
    log_probs: np.ndarray

    @property
    def items(self) -> float:
        """The mean number of items that the point's models were trained on."""
        return float(self.items_by_depth.sum())

    @property
    def labels(self) -> float:
        """The mean number of labels that the point's models were trained on."""
        return float(self.items_by_depth @ np.arange(len(self.items_by_depth)))


@dataclass(frozen=True, eq=False)
class Evidence:
    """Evidence holds the held-out predictions at each point of a learning curve.

    An observation is one item, predicted by a model that was not trained on it. An item has several
    if it is tested in several repeats. All points have the same observations.

    Attributes:
        split: The pilot, with its split.
        rows: Each observation's row in `data`.
        points: The points of the curve.
        log_prior: As a point's `log_probs`, for a model that knows only the classes' shares.
        learner_name: What was trained, in words.
    """

    split: Split
    rows: np.ndarray
    points: list[CurvePoint]
    log_prior: np.ndarray
    learner_name: str

    @classmethod
    def from_predictions(
        cls,
        split: Split,
        points: Sequence[Sequence[HeldOutPredictions]],
        priors: list[np.ndarray],
        name: str,
    ) -> Self:
        """Pool the predictions of all folds or seeds into one body of evidence.

        Args:
            split: The pilot, with its split.
            points: For each amount of training data, the held-out predictions of each fold or seed.
                A fold must test the same rows at every amount.
            priors: For each fold or seed, the logarithms of its classes' shares.
            name: What was trained, in words.

        Returns:
            The evidence, with a point for each amount. Each has the predictions of one fold after
            another, and the mean make-up of their training sets.
        """
        fold_sizes = [len(fold.rows) for fold in points[0]]
        max_depth = int(split.data.counts.sum(axis=1).max())
        curve_points = []
        for folds in points:
            histograms = [
                np.bincount(fold.depths.astype(int), minlength=max_depth + 1) for fold in folds
            ]
            items_by_depth = np.average(histograms, axis=0, weights=fold_sizes)
            log_probs = np.concatenate([fold.log_probs for fold in folds], dtype=np.float32)
            curve_points.append(CurvePoint(items_by_depth, log_probs))
        rows = np.concatenate([fold.rows for fold in points[0]])
        return cls(split, rows, curve_points, np.repeat(priors, fold_sizes, axis=0), name)

    @classmethod
    def without_predictions(cls, split: Split, rows: np.ndarray) -> "Evidence":
        """Make evidence with only people's labels and the resamples, to score a model against.

        Args:
            split: The dataset's split.
            rows: The held-out items.

        Returns:
            Evidence without `points`.
        """
        return cls(split, rows, [], np.empty(0), "")

    @property
    def data(self) -> Annotations:
        """The pilot's items and labels."""
        return self.split.data

    @cached_property
    def largest_point(self) -> CurvePoint:
        """The held-out predictions of the models that were trained on nearly the whole pilot.

        It is the entry of `points` with the most training items, and of those the most labels.
        """
        return max(self.points, key=lambda point: (point.items, point.labels))

    @cached_property
    def scored_subset(self) -> "Evidence":
        """The evidence that scores are quoted on: items with several labels if they will do.

        Otherwise a delivery of single labels would add noisy test labels, and every score would
        fall. Items with at least three labels are tried, and then those with at least two. They
        must number a twentieth of all tested items, kept between 100 and 300, and leave out at
        least a tenth. The model must also be about as confident on them as on the rest.

        The result is a copy with only those items' predictions, or this evidence itself if neither
        kind will do.
        """
        weights = self.item_weights
        # A small pilot stays the reference until the items are twenty times as many.
        min_items = np.clip(weights.sum() / 20, _SMALLEST_PILOT_ITEMS, FEWEST_SCORED_ITEMS)
        for min_depth in (3, 2):
            is_deep = self.depths >= min_depth
            if weights[is_deep].sum() < min_items:
                continue
            if weights[~is_deep].sum() < weights.sum() / 10:
                break
            if self._looks_like_random_sample(is_deep):
                return self._select_observations(is_deep)
        return self

    @cached_property
    def counts(self) -> np.ndarray:
        """The counts of people's labels that each held-out prediction is scored against.

        The shape is predictions × classes, or with tags a no and a yes column for each. They are
        the labels as they were before any review.
        """
        return self.data.reference[self.rows]

    @cached_property
    def gold(self) -> np.ndarray:
        """The class with the most labels, for the item of each held-out prediction.

        Ties are broken at random with a fixed seed, and alike for all predictions of one item.
        """
        unique_rows, position = np.unique(self.rows, return_inverse=True)
        items = self.data.take(unique_rows)
        counts = items.counts if items.tags else items.reference
        return majority_labels(items, counts, 0)[position]

    @cached_property
    def depths(self) -> np.ndarray:
        """The number of people's labels that each held-out prediction is scored against."""
        return self.counts.sum(axis=1) // self.data.questions

    @cached_property
    def groups(self) -> np.ndarray:
        """The number, from 0, of the group that each held-out prediction's item is in.

        A group is items that share a fold, such as copies of a text. Groups are independent of each
        other, so the bootstrap resamples them whole.
        """
        return np.unique(self.split.groups[self.rows], return_inverse=True)[1]

    @cached_property
    def item_weights(self) -> np.ndarray:
        """A weight for each held-out prediction, such that those of one item add up to 1.

        An item has several predictions if it is tested in several repeats.
        """
        return 1 / np.bincount(self.rows)[self.rows]

    @cached_property
    def weights(self) -> np.ndarray:
        """The weights of the held-out predictions for a bootstrap, 401 weightings × predictions.

        The first row weights all items equally. The other 400 are a Bayesian bootstrap, with a
        fixed seed, of the groups of related items. Each row adds up to 1.
        """
        shape = (BOOTSTRAP_RESAMPLES + 1, self.groups.max() + 1)
        group_weights = np.random.default_rng(0).exponential(size=shape)
        group_weights[0] = 1
        weights = group_weights.astype(np.float32)[:, self.groups]
        weights *= self.item_weights
        weights /= weights.sum(axis=1, keepdims=True)
        return weights

    def for_tag(self, number: int) -> "Evidence":
        """Narrow the evidence of a multi-label task to one tag.

        Args:
            number: The tag's number.

        Returns:
            A copy with the same held-out items, whose two classes are that tag's no and yes.
        """
        columns = slice(2 * number, 2 * number + 2)
        points = [replace(point, log_probs=point.log_probs[:, columns]) for point in self.points]
        split = self.split.with_labels(self.data.tag(number))
        return replace(self, split=split, points=points, log_prior=self.log_prior[:, columns])

    def standard_error_of_difference(self, values: np.ndarray, mask: np.ndarray) -> float:
        """Compute the standard error of the difference between two groups' means.

        Args:
            values: A value for each held-out prediction.
            mask: Which of those are in the first group. The others are the second.

        Returns:
            The standard error if both groups are random samples, from the standard deviation of all
            values and with each item counted once.
        """
        items_inside = self.item_weights[mask].sum()
        items_outside = self.item_weights[~mask].sum()
        return values.std() * np.hypot(items_inside**-0.5, items_outside**-0.5)

    def _looks_like_random_sample(self, mask: np.ndarray) -> bool:
        """Say whether the model is about as confident on some tested items as on the others.

        Items that were labelled again for being hard fail this test. Confidence is the highest
        log-probability, or with tags the variance of an item's probabilities.

        Args:
            mask: Which held-out predictions are of the items in question.

        Returns:
            Whether the two groups' mean confidences differ by under 3.3 standard errors.
        """
        log_probs = self.largest_point.log_probs
        confidence = np.exp(log_probs).var(axis=1) if self.data.tags else log_probs.max(axis=1)
        difference = abs(confidence[mask].mean() - confidence[~mask].mean())
        return difference < _MAX_SELECTION_Z * self.standard_error_of_difference(confidence, mask)

    def _select_observations(self, mask: np.ndarray) -> "Evidence":
        """Return a copy that keeps only the held-out predictions where `mask` is True.

        The same ones are kept for every amount of training data, and for the class prior.
        """
        points = [replace(point, log_probs=point.log_probs[mask]) for point in self.points]
        return replace(self, rows=self.rows[mask], points=points, log_prior=self.log_prior[mask])


def is_clearly_positive(values: np.ndarray) -> bool:
    """Say whether a bootstrapped quantity's 95% interval lies above zero.

    Args:
        values: The quantity on the data as it is, followed by its resamples.

    Returns:
        Whether the 2.5th percentile of the resamples is above 1e-6, which allows for rounding.
    """
    return bool(np.quantile(values[1:], 0.025) > 1e-6)
