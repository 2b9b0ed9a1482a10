"""This module defines the three ways in which a metric is computed from predictions.

A metric supplies one formula. Its type derives the rest from that formula: the score of one fit,
the score under item weights for a bootstrap, and the jackknife that compares budgets. The metrics
themselves are in `metrics.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from budgetsweep.scoring import classes

PerItem = Mapping[str, np.ndarray]
"""One fit's results by column, each with an entry per item, from `fit_scores.score_items`."""
TagInput = tuple[float, np.ndarray, np.ndarray]
"""A tag's weight in a loss, and its label counts and log-probabilities, both items × (no, yes)."""


class Reference(Protocol):
    """A reference holds the human labels that predictions are scored against."""

    @property
    def counts(self) -> np.ndarray:
        """The counts of people's labels, items × classes."""

    @property
    def gold(self) -> np.ndarray:
        """Each item's majority class, with ties broken at random."""

    @property
    def weights(self) -> np.ndarray:
        """The items' weights, weightings × items, with rows that sum to 1.

        The first row is for the data as it is, and the others are bootstrap resamples.
        """


@dataclass(frozen=True)
class PlainReference:
    """A plain reference is a `Reference` that is simply given its three arrays."""

    counts: np.ndarray
    gold: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    """A metric scores a model's predictions against people's labels.

    Attributes:
        key: Its name in options, in the config, in JSON and as a column of results.csv.
        name: Its name in a sentence.
        higher_is_better: Its direction.
        bounds: The lowest and the highest score that are possible. Intervals are cut to them.
        tolerance: A difference that is too small to pay for.
        unit: What an axis shows in brackets after the name.
        ordinal: Whether it needs classes that are steps on a scale.
        counts_answers: Whether it counts right answers. It then moves in steps, which makes it
            noisier than a loss.
        judges_one_class: Whether it may be asked for with a focus class, or for tags.
        is_cross_entropy: Whether it differs from cross-entropy only by a constant, so that a gain
            on the learning curve needs no conversion.
        per_label: Only for a metric that is a mean over single labels, up to a sign and a
            constant. It maps log-probabilities to what one label of each class would score, both
            items × classes. A test set can then be sized at any number of labels per item.
    """

    key: str
    name: str
    higher_is_better: bool
    bounds: tuple[float, float]
    tolerance: float = 0.01
    unit: str = ""
    ordinal: bool = False
    counts_answers: bool = False
    judges_one_class: bool = False
    is_cross_entropy: bool = False
    per_label: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def sign(self) -> int:
        """The sign is 1 where a higher score is better, and -1 where a lower one is."""
        return 1 if self.higher_is_better else -1

    @property
    def title(self) -> str:
        """The metric's name with its first letter in upper case, as at the start of a sentence."""
        return self.name[0].upper() + self.name[1:]

    @property
    def axis_label(self) -> str:
        """The label of a figure's axis: the capitalised name, with any unit in brackets."""
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def clip(self, score: float) -> float:
        """Move a score into the metric's bounds.

        Args:
            score: A forecast, or the end of an interval.

        Returns:
            The nearest score that is possible.
        """
        return float(np.clip(score, *self.bounds))

    def headroom(self, score: float) -> float:
        """Say by how much a score could still improve.

        Args:
            score: A score on this metric.

        Returns:
            Its distance from the best score that is possible, which is 0 if it lies beyond that.
        """
        lowest, highest = self.bounds
        score = self.clip(score)
        return float(highest - score if self.higher_is_better else score - lowest)

    @abstractmethod
    def weighted_scores(
        self, reference: Reference, log_probs: np.ndarray, focus: int | None = None
    ) -> np.ndarray:
        """Score predictions against people's labels, under each of several weightings of the items.

        Args:
            reference: People's label counts and majorities, and the weights, weightings × items.
            log_probs: The model's log-probabilities, items × classes.
            focus: The number of a class to score against all others together, or None. It is
                ignored unless the metric `judges_one_class`.

        Returns:
            A score for each weighting.
        """

    def weighted_tag_scores(self, tags: Sequence[TagInput], weights: np.ndarray) -> np.ndarray:
        """Score a multi-label task under each weighting. Only `judges_one_class` allows this.

        Args:
            tags: For each tag that is judged, its weight, its label counts and the model's
                log-probabilities, both items × (no, yes).
            weights: The items' weights, weightings × items.

        Returns:
            A score over all of these tags for each weighting.

        Raises:
            NotImplementedError: Always, unless the type of metric overrides this.
        """
        raise NotImplementedError(f"{self.key} cannot score tags")


@dataclass(frozen=True, kw_only=True)
class FitMetric(Metric):
    """A fit metric needs no focus class, so every fit of a sweep is scored on it.

    Attributes:
        heading: Its heading in the report's table of scores by budget. None leaves it out there.
        calibrated: Whether a sweep divides the logits by the fitted temperature before scoring.
    """

    heading: str | None
    calibrated: bool = False

    @property
    @abstractmethod
    def item_columns(self) -> tuple[str, ...]:
        """The names of the columns of a fit's results per item that its score is computed from."""

    def new_item_columns(self, human: np.ndarray, log_probs: np.ndarray) -> dict[str, np.ndarray]:
        """Compute the columns of a fit's results per item that only this metric needs.

        Args:
            human: The shares of people's labels, items × classes.
            log_probs: The model's log-probabilities, items × classes.

        Returns:
            The columns by name, each with an entry per item. There are none unless the type of
            metric overrides this.
        """
        return {}

    @abstractmethod
    def score(self, per_item: PerItem) -> float:
        """Score one fit, with every item counting once.

        Args:
            per_item: The fit's columns by name, each with an entry per item.

        Returns:
            Its score on this metric, as results.csv has it.
        """

    @abstractmethod
    def jackknife(
        self, values: np.ndarray, gold: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Score several models on the same items, and say how each item moves each score.

        Args:
            values: Models × items: each item's score, or for a mean over classes its predicted
                class.
            gold: For a mean over classes the true classes, in the same shape, and else None.

        Returns:
            A score per model, and pseudo-values, models × items. Over samples of items, the mean
            of a model's pseudo-values varies as its score does.
        """


@dataclass(frozen=True, kw_only=True)
class MeanOverItems(FitMetric):
    """A mean over items is a metric that gives each item a score, and averages those.

    Attributes:
        per_item: Maps the shares of people's labels and the model's log-probabilities, both
            items × classes, to a score for each item.
        accepts_counts: Whether `per_item` gives the same on counts as on shares. With many classes,
            it then saves time not to divide.
    """

    per_item: Callable[[np.ndarray, np.ndarray], np.ndarray]
    accepts_counts: bool = False

    def after_calibration(self, heading: str) -> Self:
        """Derive the metric that scores a fit after its temperature is applied.

        Args:
            heading: The new metric's heading in the report.

        Returns:
            A copy that is marked as `calibrated`, whose key ends in `_calibrated` and whose name
            starts with "calibrated". It cannot be asked for with a focus class or for tags.
        """
        return replace(
            self,
            key=f"{self.key}_calibrated",
            name=f"calibrated {self.name}",
            heading=heading,
            calibrated=True,
            judges_one_class=False,
        )

    def weighted_scores(
        self, reference: Reference, log_probs: np.ndarray, focus: int | None = None
    ) -> np.ndarray:
        """Average the items' scores under each weighting.

        Args:
            reference: People's label counts, and the items' weights, weightings × items.
            log_probs: The model's log-probabilities, items × classes.
            focus: The number of a class to score against all others together, or None. It is
                ignored unless the metric `judges_one_class`.

        Returns:
            A score for each weighting.
        """
        counts = reference.counts
        if self.counts_answers:
            counts = classes.settle_even_splits(counts, reference.gold)
        if focus is not None and self.judges_one_class:
            counts = classes.counts_against_rest(counts, focus)
            log_probs = classes.log_probs_against_rest(log_probs, focus)
        return reference.weights @ self._item_scores(counts, log_probs).astype(np.float32)

    def weighted_tag_scores(self, tags: Sequence[TagInput], weights: np.ndarray) -> np.ndarray:
        """Sum each item's scores over the weighted tags, and return their mean per weighting.

        Args:
            tags: For each tag of a multi-label task that is judged, its weight, its label counts
                and the model's log-probabilities, both items × (no, yes).
            weights: The items' weights, weightings × items, with rows that sum to 1.

        Returns:
            A score over all of these tags for each weighting.
        """
        by_tag = [
            weight * self._item_scores(counts, log_probs) for weight, counts, log_probs in tags
        ]
        return weights @ np.sum(by_tag, axis=0).astype(np.float32)

    @property
    def item_columns(self) -> tuple[str, ...]:
        """The metric's key alone, which names a fit's column of each item's score."""
        return (self.key,)

    def new_item_columns(self, human: np.ndarray, log_probs: np.ndarray) -> dict[str, np.ndarray]:
        """Return each item's score, as a column under the metric's key.

        Args:
            human: The shares of people's labels, items × classes.
            log_probs: The model's log-probabilities, items × classes.

        Returns:
            That one column.
        """
        return {self.key: self.per_item(human, log_probs)}

    def score(self, per_item: PerItem) -> float:
        """Average the items' scores, skipping those that are NaN.

        Args:
            per_item: One fit's columns by name. The one under the metric's key has each item's
                score.

        Returns:
            The mean, or NaN if no item has a score.
        """
        return mean_of_known(per_item[self.key])

    def jackknife(
        self, values: np.ndarray, gold: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each model's mean, and its items' scores, which are a mean's pseudo-values.

        Args:
            values: The items' scores, models × items.
            gold: It is not used.

        Returns:
            A score per model, and pseudo-values, models × items.
        """
        values = values.astype(np.float64)
        return values.mean(axis=1), values

    def _item_scores(self, counts: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
        """Score each item from its label counts, which become shares if the formula needs that.

        Args:
            counts: People's labels, items × classes.
            log_probs: The model's log-probabilities, items × classes.

        Returns:
            The metric's value for each item.
        """
        if self.accepts_counts:
            return self.per_item(counts, log_probs)
        return self.per_item(counts / counts.sum(axis=1, keepdims=True), log_probs)


@dataclass(frozen=True, kw_only=True)
class MeanOverClasses(FitMetric):
    """A mean over classes is a metric that averages each class's score from the confusion matrix.

    Attributes:
        per_class: Maps three arrays of totals, entry by entry, to a class's score. They are its
            right predictions, all its predictions, and the items that truly have it. A class for
            which the formula divides by zero is left out of the mean.
    """

    per_class: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    counts_answers: bool = True

    def class_scores(self, hits: np.ndarray, predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
        """Score each class from its totals, which may be counts or sums of weights.

        Args:
            hits: Per class, its right predictions.
            predicted: Per class, all its predictions.
            true: Per class, the items that truly have it.

        Returns:
            A score per class, which is not finite where it is undefined.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.per_class(hits, predicted, true)

    def weighted_scores(
        self, reference: Reference, log_probs: np.ndarray, focus: int | None = None
    ) -> np.ndarray:
        """Average the classes' scores under each weighting of the items.

        An item's prediction is its likeliest class. A class whose score is undefined, as when it is
        never predicted and never true, is left out.

        Args:
            reference: People's label counts and majorities, and the weights, weightings × items.
            log_probs: The model's log-probabilities, items × classes.
            focus: It is not used.

        Returns:
            A score for each weighting.
        """
        totals = classes.weighted_confusion_totals(
            log_probs, reference.counts, reference.gold, reference.weights
        )
        scores = self.class_scores(*totals)
        # No weight is zero, so every weighting defines the same classes.
        return scores[:, np.isfinite(scores[0])].mean(axis=1)

    @property
    def item_columns(self) -> tuple[str, ...]:
        """The column names "predicted" and "gold", for each item's predicted and true class."""
        return ("predicted", "gold")

    def score(self, per_item: PerItem) -> float:
        """Average the scores of the classes, leaving out those whose score is undefined.

        Args:
            per_item: One fit's columns by name, with each item's `predicted` and `gold` class.

        Returns:
            The plain mean, as results.csv has it.
        """
        scores = self.class_scores(
            *classes.confusion_totals(per_item["predicted"], per_item["gold"])
        )
        return float(np.mean(scores[np.isfinite(scores)]))

    def jackknife(
        self, values: np.ndarray, gold: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each model's mean over classes, and pseudo-values from leaving each item out.

        Args:
            values: The predicted classes, models × items.
            gold: The true classes, in the same shape.

        Returns:
            A score per model, and pseudo-values, models × items. Each is −(items − 1) times the
            score without that item, so they lack the usual constant, and only their spread counts.

        Raises:
            ValueError: If `gold` is None or has another shape.
        """
        if gold is None or gold.shape != values.shape:
            raise ValueError(f"{self.key} needs the true class of every observation")
        models, items = values.shape
        width = int(max(values.max(), gold.max())) + 1
        # Each model gets class numbers of its own, so that one pass counts for all models.
        offset = width * np.arange(models)[:, None]
        predicted_class = values.astype(np.int64) + offset
        true_class = gold.astype(np.int64) + offset
        hits, predicted, true = classes.confusion_totals(
            predicted_class, true_class, models * width
        )
        # Leaving out a right item changes one class. Leaving out a wrong one changes two: its
        # true class has one miss less, and its predicted class one false alarm less.
        scores = np.array(
            [
                self.class_scores(hits, predicted, true),
                self.class_scores(hits - 1, predicted - 1, true - 1),
                self.class_scores(hits, predicted, true - 1),
                self.class_scores(hits, predicted - 1, true),
            ]
        )
        # The tables below have entries for wrong items, and after those entries for right ones.
        shift = np.where(predicted_class == true_class, models * width, 0)
        by_true_class, by_predicted_class = true_class + shift, predicted_class + shift

        def sum_over_classes(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Sum each model's terms over the classes: with all items, and without each item.

            Args:
                terms: Four rows, each with an entry per model and class: its term as it is, less
                    one right prediction, less one missed item, and less one false alarm.

            Returns:
                A sum per model, and the sums with each item left out, models × items.
            """
            with_all, less_hit, less_miss, less_false_alarm = terms
            total = with_all.reshape(models, width).sum(axis=1)
            others = np.repeat(total, width) - with_all
            new_sums = np.append(others + less_miss, others + less_hit)
            changes = np.append(less_false_alarm - with_all, np.zeros_like(with_all))
            return total, new_sums[by_true_class] + changes[by_predicted_class]

        is_defined = np.isfinite(scores)
        total, total_without = sum_over_classes(np.where(is_defined, scores, 0))
        defined, defined_without = sum_over_classes(is_defined.astype(np.int32))
        return total / defined, -(items - 1) * total_without / np.maximum(defined_without, 1)


@dataclass(frozen=True, kw_only=True)
class RankingMetric(Metric):
    """A ranking metric scores how well a model ranks one class's items above all others.

    It needs a focus class or tags, so orders can be about it, but results.csv has no column for it.

    Attributes:
        score_ranking: Maps the items' scores, whether each item has the class, and weightings ×
            items, to a score for each weighting.
    """

    score_ranking: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    counts_answers: bool = True
    judges_one_class: bool = True

    def weighted_scores(
        self, reference: Reference, log_probs: np.ndarray, focus: int | None = None
    ) -> np.ndarray:
        """Score how well the model ranks one class's items first, under each weighting.

        An item has the class if that has more labels than every other. A tie is not enough.

        Args:
            reference: People's label counts, and the items' weights, weightings × items.
            log_probs: The model's log-probabilities, items × classes.
            focus: The class's number. Items are ranked by their log-probability of it.

        Returns:
            A score for each weighting.

        Raises:
            ValueError: If `focus` is None.
        """
        if focus is None:
            raise ValueError(f"{self.key} needs a focus class")
        has_class = classes.is_sole_majority(reference.counts, focus)
        return self.score_ranking(log_probs[:, focus], has_class, reference.weights)

    def weighted_tag_scores(self, tags: Sequence[TagInput], weights: np.ndarray) -> np.ndarray:
        """Score each tag's ranking, and return the plain mean over tags for each weighting.

        Items are ranked by their log-probability of yes, and have a tag if yes has more labels than
        no.

        Args:
            tags: For each tag that is judged, a weight that is not used, its label counts and the
                model's log-probabilities, both items × (no, yes).
            weights: The items' weights, weightings × items.

        Returns:
            A score over all of these tags for each weighting.
        """
        by_tag = [
            self.score_ranking(log_probs[:, 1], classes.is_sole_majority(counts, 1), weights)
            for _, counts, log_probs in tags
        ]
        return np.mean(by_tag, axis=0)


def mean_of_known(values: np.ndarray) -> float:
    """Average the items' scores, skipping the items that have none.

    Args:
        values: A score or NaN for each item.

    Returns:
        The mean in double precision, or NaN if no item has a score.
    """
    known = values[~np.isnan(values)]
    return float(known.mean(dtype=np.float64)) if len(known) else np.nan
