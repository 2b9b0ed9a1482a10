"""This module scores, class by class, the model that was trained on the most of the pilot."""

from dataclasses import replace

import numpy as np
from scipy.stats import mannwhitneyu

from budgetsweep.orders.answer import ClassScore, FocusScore
from budgetsweep.orders.evidence import Evidence
from budgetsweep.orders.request import MIN_FOCUS_ITEMS
from budgetsweep.scoring import classes

_YES = 1
"""The class number of a tick, where a tag is scored as a two-class question."""
_LEARNT_P_VALUE = 0.01


def score_classes(evidence: Evidence) -> list[ClassScore]:
    """Compute the held-out recall and precision of each class or tag.

    The prediction is the likeliest class. A tag is predicted from the probability threshold that
    gives the best F1.

    Args:
        evidence: Held-out predictions, of which those of the models with the most training data are
            used.

    Returns:
        A score for each class or tag, in the data's order.
    """
    if evidence.data.tags:
        return [_score_tag(evidence.for_tag(tag)) for tag in range(evidence.data.questions)]
    totals = classes.weighted_confusion_totals(
        evidence.largest_point.log_probs, evidence.counts, evidence.gold, evidence.item_weights
    )
    return [
        ClassScore(
            name=name,
            items=round(actual),
            # Rounded up, so that a class that only some repeats predict does not count as never.
            predicted=int(np.ceil(predicted - 1e-3)),
            recall=_ratio_or_none(hits, actual),
            precision=_ratio_or_none(hits, predicted),
        )
        for name, hits, predicted, actual in zip(evidence.data.classes, *totals, strict=True)
    ]


def score_tag_at(evidence: Evidence, tag: int, threshold: float) -> ClassScore:
    """Score one tag of a multi-label task, as it is given from a fixed probability.

    Args:
        evidence: Held-out predictions for all tags, of which those of the models with the most
            training data are used.
        tag: The tag's number.
        threshold: The probability from which the tag is given.

    Returns:
        The numbers of items that have the tag and that are given it, the recall and precision of
        that, and the average precision, which depends on no threshold.
    """
    evidence = evidence.for_tag(tag)
    is_positive = classes.is_sole_majority(evidence.counts, _YES)
    is_given = np.exp(evidence.largest_point.log_probs[:, _YES]) >= threshold
    weights = evidence.item_weights
    hits, given = weights @ (is_given & is_positive), weights @ is_given
    return replace(
        _score_tag(evidence),
        predicted=int(np.ceil(given - 1e-3)),
        recall=_ratio_or_none(hits, weights @ is_positive),
        precision=_ratio_or_none(hits, given),
    )


def majority_baseline(evidence: Evidence) -> float:
    """Compute the accuracy of always answering with the commonest class, or with no tag at all.

    It is not cross-validated: with even classes, the commonest in a fold's training part is the
    rarest in its test part.

    Args:
        evidence: The tested items and their labels.

    Returns:
        The share of tested items on which that answer has the most labels, ties included. In a
        multi-label task it is the share on which no tag has more ticks than blanks.
    """
    counts, weights = evidence.counts, evidence.item_weights
    if evidence.data.tags:
        has_no_tag = (counts[:, ::2] >= counts[:, 1::2]).all(axis=1)
        return float(np.average(has_no_tag, weights=weights))
    counts = classes.settle_even_splits(counts, evidence.gold)
    is_majority = counts == counts.max(axis=1, keepdims=True)
    return float((weights @ is_majority).max() / weights.sum())


def can_choose_threshold(evidence: Evidence, focus: int) -> bool:
    """Tell whether held-out predictions show that a model has learnt one class or tag.

    If they do not, its probabilities are all near the class's share, and a threshold among them
    flags any number of new items.

    Args:
        evidence: Held-out predictions, of which those of the models with the most training data are
            used.
        focus: The number of the class, or in a multi-label task of the tag.

    Returns:
        Whether at least 10 items have it and 10 lack it, the former get higher probabilities by a
        one-sided Mann-Whitney test at 1%, and `classes.best_threshold` finds a threshold.
    """
    if evidence.data.tags:
        return can_choose_threshold(evidence.for_tag(focus), _YES)
    log_probs = evidence.largest_point.log_probs[:, focus]
    is_positive = classes.is_sole_majority(evidence.counts, focus)
    # An item that was predicted in several repeats is one observation.
    _, first, item = np.unique(evidence.rows, return_index=True, return_inverse=True)
    means = np.bincount(item, log_probs * evidence.item_weights)
    having, lacking = means[is_positive[first]], means[~is_positive[first]]
    if min(len(having), len(lacking)) < MIN_FOCUS_ITEMS:
        return False
    if mannwhitneyu(having, lacking, alternative="greater").pvalue > _LEARNT_P_VALUE:
        return False
    return classes.best_threshold(log_probs, is_positive) < np.inf


def score_focus(evidence: Evidence, focus: int) -> FocusScore:
    """Find the probability threshold with the best F1 for one class, and score flagging by it.

    An item truly has the class if that has more labels than any other.

    Args:
        evidence: Held-out predictions, of which those of the models with the most training data are
            used.
        focus: The number of the class, or in a multi-label task of the tag.

    Returns:
        The class's share of the items, and the threshold that is best on all items. The recall and
        precision are cross-validated: each item is flagged by a threshold that was chosen without
        it. Unless `can_choose_threshold`, all three are those of a threshold of 0.5.
    """
    if evidence.data.tags:
        return score_focus(evidence.for_tag(focus), _YES)
    probabilities = np.exp(evidence.largest_point.log_probs[:, focus])
    is_positive = classes.is_sole_majority(evidence.counts, focus)
    threshold = classes.DEFAULT_THRESHOLD
    is_flagged = probabilities >= threshold
    if can_choose_threshold(evidence, focus):
        threshold = min(classes.best_threshold(probabilities, is_positive), 1.0)
        groups = evidence.groups
        is_flagged = classes.flag_with_held_out_thresholds(probabilities, is_positive, groups)
    weights = evidence.item_weights
    hits = weights @ (is_flagged & is_positive)
    positives = weights @ is_positive
    return FocusScore(
        name=evidence.data.classes[focus],
        share=float(positives / weights.sum()),
        threshold=threshold,
        recall=_ratio_or_none(hits, positives) or 0.0,
        precision=_ratio_or_none(hits, weights @ is_flagged),
    )


def _score_tag(evidence: Evidence) -> ClassScore:
    """Score one tag of a multi-label task, at the probability threshold with the best F1.

    Args:
        evidence: Held-out predictions for that tag alone, as `Evidence.for_tag` gives them.

    Returns:
        The numbers of items that have the tag and that reach the threshold, the cross-validated
        recall and precision, and the average precision. Recall and average precision are None if no
        item has the tag.
    """
    at_threshold = score_focus(evidence, _YES)
    is_positive = classes.is_sole_majority(evidence.counts, _YES)
    weights = evidence.item_weights
    log_probs = evidence.largest_point.log_probs[:, _YES]
    items = round(weights @ is_positive)
    recall = average_precision = None
    if items:
        recall = at_threshold.recall
        average_precision = float(classes.average_precision(log_probs, is_positive, weights))
    return ClassScore(
        name=at_threshold.name,
        items=items,
        predicted=round(weights @ (np.exp(log_probs) >= at_threshold.threshold)),
        recall=recall,
        precision=at_threshold.precision,
        average_precision=average_precision,
    )


def _ratio_or_none(part: float, whole: float) -> float | None:
    """Divide `part` by `whole`, or return None if `whole` is zero."""
    return float(part / whole) if whole else None
