"""This module chooses the probability from which an exported model gives a tag or flags a class."""

from typing import Any

import numpy as np
from scipy.stats import binom

from budgetsweep.orders.class_scores import (
    can_choose_threshold,
    score_focus,
)
from budgetsweep.orders.evidence import Evidence
from budgetsweep.orders.goal import Goal
from budgetsweep.scoring import classes

_MAX_TAG_THRESHOLD = 0.5


def threshold_facts(dev: Evidence, probe_folds: Evidence, goal: Goal) -> dict[str, Any]:
    """Choose the thresholds that give the best F1, for each tag or for the one class in focus.

    They are chosen on the dev items. If under 30 of those have the class or tag as their majority,
    or they do not show that it was learnt, they are chosen on the cross-validation of the probe, a
    linear classifier on the frozen encoder, where there is one. If that does not show it either,
    the threshold is 0.5.

    Args:
        dev: The model's predictions for the dev items.
        probe_folds: The probe's cross-validated predictions. Without a probe, its `points` are
            empty.
        goal: The class in focus, or the tags that are judged.

    Returns:
        Entries of `ModelFacts`. With tags: `thresholds`, each at most 0.5, and `judged_tags`.
        With a focus: `focus` and `focus_items`, and if there are such
        items, `threshold`, `threshold_from_probe`, `recall` and `precision`. With either,
        `default_thresholds`. Otherwise there are none.
    """

    def evidence_for(number: int) -> Evidence:
        """Pick the predictions on which a class's or tag's threshold is chosen.

        Args:
            number: The index of the class or tag.

        Returns:
            The linear classifier's cross-validation, if there is one and under 30 dev items have
            this as their majority or no threshold can be chosen on them. Otherwise the model's
            predictions for the dev items.
        """
        is_rare = _count_majority_items(dev, number) < classes.MIN_ITEMS_FOR_THRESHOLD
        if probe_folds.points and (is_rare or not can_choose_threshold(dev, number)):
            return probe_folds
        return dev

    names = dev.data.outcomes
    if dev.data.tags:
        chosen = {name: _choose_threshold(evidence_for(n), dev, n) for n, name in enumerate(names)}
        return {
            "thresholds": {
                name: min(threshold or classes.DEFAULT_THRESHOLD, _MAX_TAG_THRESHOLD)
                for name, threshold in chosen.items()
            },
            "default_thresholds": [name for name in names if chosen[name] is None],
            "judged_tags": [names[tag] for tag, _ in goal.tags],
        }
    if goal.focus is None:
        return {}
    evidence = evidence_for(goal.focus)
    facts = {"focus": names[goal.focus], "focus_items": _count_majority_items(evidence, goal.focus)}
    if not facts["focus_items"]:
        return facts
    focus_score = score_focus(evidence, goal.focus)
    threshold = _choose_threshold(evidence, dev, goal.focus)
    return facts | {
        "threshold": threshold or classes.DEFAULT_THRESHOLD,
        "default_thresholds": [] if threshold else [names[goal.focus]],
        "threshold_from_probe": evidence is probe_folds,
        "recall": focus_score.recall,
        "precision": focus_score.precision or 0.0,
    }


def _choose_threshold(evidence: Evidence, dev: Evidence, number: int) -> float | None:
    """Choose the probability from which an exported model flags one class or tag.

    It has the best F1 on `evidence`. A probe and its fine-tune are both calibrated, so one's
    threshold usually suits the other. But if it flags clearly more of the dev items than
    `classes.max_flagged_share` allows, by a binomial test at 1%, it is raised until it flags the
    same share of them as of `evidence`.

    Args:
        evidence: The predictions to choose on: `dev`, or those of a cross-validated probe.
        dev: The exported model's predictions for the dev items.
        number: The index of the class, or in a multi-label task of the tag.

    Returns:
        The threshold, or None if the class is too rare to judge or has not been learnt.
    """
    if evidence.data.tags:
        return _choose_threshold(evidence.for_tag(number), dev.for_tag(number), 1)
    if not can_choose_threshold(evidence, number):
        return None
    score = score_focus(evidence, number)
    threshold = score.threshold
    on_dev = np.exp(dev.largest_point.log_probs[:, number])
    most_flagged = binom.ppf(0.99, len(on_dev), classes.max_flagged_share(score.share))
    if (on_dev >= threshold).sum() > most_flagged:
        flagged_share = np.mean(np.exp(evidence.largest_point.log_probs[:, number]) >= threshold)
        threshold = float(np.quantile(on_dev, 1 - flagged_share))
    # It is one item's own probability, whose last bits differ from batch to batch.
    return threshold * (1 - 1e-4)


def _count_majority_items(evidence: Evidence, number: int) -> int:
    """Count the items on which a class has strictly the most labels, or most people ticked a tag.

    Args:
        evidence: Held-out predictions, whose items and labels are used.
        number: The index of the class, or in a multi-label task of the tag.

    Returns:
        The number of items. Ties do not count, and an item that was predicted repeatedly counts
        once.
    """
    if evidence.data.tags:
        return _count_majority_items(evidence.for_tag(number), 1)
    return round(evidence.item_weights @ classes.is_sole_majority(evidence.counts, number))
