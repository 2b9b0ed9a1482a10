"""How the model that was trained on the whole pilot does on each class."""

import numpy as np

from budgetsweep.orders.answer import ClassScore, FocusScore
from budgetsweep.orders.evidence import Evidence
from budgetsweep.scoring import classes


def score_classes(evidence: Evidence) -> list[ClassScore]:
    """With the likeliest class as the prediction, and a tag from its best threshold."""
    if evidence.data.tags:
        return [_tag_score(evidence.for_tag(n)) for n in range(evidence.data.questions)]
    totals = classes.weighted_confusion_totals(
        evidence.largest_point.log_probs, evidence.counts, evidence.gold, evidence.item_weights
    )
    return [
        ClassScore(
            name, round(true), int(np.ceil(said - 1e-3)), _share(hits, true), _share(hits, said)
        )
        for name, hits, said, true in zip(evidence.data.classes, *totals, strict=True)
    ]


def majority_baseline(evidence: Evidence) -> float:
    """Not cross-validated: with even classes, each fold's commonest is its test part's rarest."""
    counts = evidence.counts
    if evidence.data.tags:  # of ticking nothing
        return float(
            np.average(
                (counts[:, ::2] >= counts[:, 1::2]).all(axis=1), weights=evidence.item_weights
            )
        )
    right = counts == counts.max(axis=1, keepdims=True)
    return float((evidence.item_weights @ right).max() / evidence.item_weights.sum())


def score_focus(evidence: Evidence, focus: int) -> FocusScore:
    if evidence.data.tags:
        return score_focus(evidence.for_tag(focus), 1)
    chance = np.exp(evidence.largest_point.log_probs[:, focus])
    positive, weights = classes.is_sole_majority(evidence.counts, focus), evidence.item_weights
    flagged = classes.flag_with_held_out_thresholds(chance, positive, evidence.groups)
    hits, true = weights @ (flagged & positive), weights @ positive
    return FocusScore(
        name=evidence.data.classes[focus],
        share=float(true / weights.sum()),
        threshold=min(classes.best_threshold(chance, positive), 1.0),
        recall=_share(hits, true) or 0.0,
        precision=_share(hits, weights @ flagged),
    )


def _tag_score(evidence: Evidence) -> ClassScore:
    found, positive, weights = (
        score_focus(evidence, 1),
        classes.is_sole_majority(evidence.counts, 1),
        evidence.item_weights,
    )
    scores, items = evidence.largest_point.log_probs[:, 1], round(weights @ positive)
    flagged = round(weights @ (np.exp(scores) >= found.threshold))
    precision = float(classes.average_precision(scores, positive, weights)) if items else None
    return ClassScore(
        found.name, items, flagged, found.recall if items else None, found.precision, precision
    )


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
