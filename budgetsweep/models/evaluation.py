"""This module scores a saved model's probabilities against people's labels, for `evaluate`."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.estimates import Estimate
from budgetsweep.orders.evidence import Evidence
from budgetsweep.orders.request import MIN_FOCUS_ITEMS
from budgetsweep.scoring import classes as class_math
from budgetsweep.scoring.intervals import f1_estimate, mean_estimate, share_estimate
from budgetsweep.scoring.metrics import AVERAGE_PRECISION
from budgetsweep.scoring.wording import PrintableAnswer

CROSS_ENTROPY = "cross_entropy_nats"
_LEAST_PROBABILITY = 1e-7


@dataclass(frozen=True)
class ClassEvaluation:
    """A class evaluation says how well a model finds one class or tag.

    Attributes:
        name: The class or tag.
        items: The number of items that have it.
        predicted: The number that the model gives it.
        precision: The share of those that have it, or None if it is never given.
        recall: The share of the items with it that are given it, or None if none has it.
        f1: Their harmonic mean, or None if no item has it.
        average_precision: How well the probabilities rank the items that have it. It is None unless
            10 items have it and 10 lack it.
    """

    name: str
    items: int
    predicted: int
    precision: Estimate | None
    recall: Estimate | None
    f1: Estimate | None
    average_precision: Estimate | None


@dataclass(frozen=True)
class Evaluation(PrintableAnswer):
    """An evaluation has a model's scores on labelled items. Print it for its sentence.

    Attributes:
        items: The number of items that were scored.
        scores: An estimate for each metric, by its key.
        classes: The scores of each class or tag.
        confusion: For each true class, the number of its items that are given each class. With
            tags there is a matrix for each tag instead, whose two classes are "no" and "yes".
        flagged: The scores of the focus class at the model's threshold for it, if it has one.
        trained_on: The number of items that were left out because the model has learnt from them,
            or None if the model cannot tell.
        sentence: The main score in words.
        notes: What else should be known about the scores.
    """

    items: int
    scores: dict[str, Estimate]
    classes: list[ClassEvaluation]
    confusion: dict[str, Any]
    flagged: ClassEvaluation | None = None
    trained_on: int | None = None
    sentence: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def has_tags(self) -> bool:
        """Whether the model gives tags, so that `confusion` has a matrix for each."""
        first_row = next(iter(self.confusion.values()))
        return isinstance(next(iter(first_row.values())), dict)

    def to_json(self) -> dict[str, Any]:
        """Convert the evaluation to plain values that can be written as JSON.

        Returns:
            A dictionary with a key for each metric, and for each attribute other than `scores`.
        """
        entries = asdict(self)
        return entries.pop("scores") | entries


def score_predictions(
    data: Annotations,
    probabilities: np.ndarray,
    tag_thresholds: np.ndarray | None,
    focus: tuple[int, float] | None,
) -> Evaluation:
    """Score a model's probabilities against the majority of each item's labels.

    Ties count as in an order. Intervals resample copies and families of a text together.

    Args:
        data: The labelled items, with the model's classes or tags in its order.
        probabilities: Items × classes or tags.
        tag_thresholds: The probability from which each tag is given, or None without tags.
        focus: The number of a class that is flagged from some probability, with that probability.

    Returns:
        The evaluation, without words. It has accuracy, macro F1 and cross-entropy, and average
        precision where that is defined: the focus class's, or the mean over tags.
    """
    reference = Evidence.without_predictions(Split(data), np.arange(len(data)))
    counts, weights, names = data.tallies, reference.weights, data.outcomes
    if tag_thresholds is None:
        predicted = probabilities.argmax(axis=1)
        settled = class_math.settle_even_splits(counts, reference.gold)
        gold = class_math.resolve_gold(predicted, settled, reference.gold)
        is_given, is_true = (np.eye(len(names), dtype=bool)[own] for own in (predicted, gold))
        # A ranking's truth must not depend on the model, as a tie's class does.
        has_class = np.column_stack(
            [class_math.is_sole_majority(counts, n) for n in range(len(names))]
        )
        confusion = _confusion(names, is_true, is_given)
        by_answer = probabilities
    else:
        is_given = probabilities >= tag_thresholds
        is_true = has_class = counts[:, 1::2] > counts[:, ::2]
        confusion = {
            name: _confusion(("no", "yes"), np.c_[~true, true], np.c_[~given, given])
            for name, true, given in zip(names, is_true.T, is_given.T, strict=True)
        }
        by_answer = np.stack([1 - probabilities, probabilities], axis=2).reshape(len(data), -1)

    precisions = {
        number: class_math.average_precision(probabilities[:, number], has, weights)
        for number, has in enumerate(has_class.T)
        if min(has.sum(), (~has).sum()) >= MIN_FOCUS_ITEMS
    }

    def score_class(number: int, given: np.ndarray, true: np.ndarray) -> ClassEvaluation:
        """Score a class or tag, from masks of the items that are given it and that have it."""
        ranking = precisions.get(number)
        return ClassEvaluation(
            name=names[number],
            items=int(true.sum()),
            predicted=int(given.sum()),
            precision=share_estimate(given & true, given, weights),
            recall=share_estimate(given & true, true, weights),
            f1=f1_estimate(given, true, weights) if true.any() else None,
            average_precision=None if ranking is None else Estimate.from_bootstrap(ranking),
        )

    classes = [score_class(n, is_given[:, n], is_true[:, n]) for n in range(len(names))]
    is_right = (is_given == is_true).all(axis=1)
    shares = counts / counts.sum(axis=1, keepdims=True)
    losses = -(shares * np.log(by_answer.clip(_LEAST_PROBABILITY))).sum(axis=1)
    scores = {
        "accuracy": share_estimate(is_right, np.ones_like(is_right), weights),
        "macro_f1": _macro_f1(classes, is_given, is_true, weights),
        CROSS_ENTROPY: Estimate.from_bootstrap(weights @ losses),
    }
    flagged = None
    if focus:
        number, threshold = focus
        flagged = score_class(number, probabilities[:, number] >= threshold, has_class[:, number])
        scores[AVERAGE_PRECISION] = flagged.average_precision
    elif data.tags and precisions:
        scores[AVERAGE_PRECISION] = Estimate.from_bootstrap(np.mean([*precisions.values()], axis=0))
    defined = {key: score for key, score in scores.items() if score}
    return Evaluation(len(data), defined, classes, confusion, flagged)


def _macro_f1(
    classes: list[ClassEvaluation], is_given: np.ndarray, is_true: np.ndarray, weights: np.ndarray
) -> Estimate | None:
    """Average the F1 of the classes or tags that some item has, if there are any.

    Args:
        classes: The scores of all classes.
        is_given: Items × classes, of what the model answers.
        is_true: Items × classes, of what people do.
        weights: Bootstrap weightings × items.
    """
    if not (parts := [score.f1 for score in classes if score.f1]):
        return None
    occurs = is_true.any(axis=0)
    given, true = is_given[:, occurs], is_true[:, occurs]
    resampled = 2 * (weights @ (given & true)) / (weights @ given + weights @ true)
    return mean_estimate(parts, resampled.mean(axis=1))


def _confusion(names: tuple[str, ...], is_true: np.ndarray, is_given: np.ndarray) -> dict[str, Any]:
    """Count the items by true and given class, from two one-hot arrays of items × classes."""
    matrix = (is_true.T.astype(float) @ is_given).astype(int).tolist()
    return {
        true: dict(zip(names, row, strict=True)) for true, row in zip(names, matrix, strict=True)
    }
