"""How the model that was trained on the whole pilot does on each class."""

import numpy as np

from budgetsweep.orders.answer import ClassScore, FocusScore
from budgetsweep.orders.evidence import Evidence
from budgetsweep.orders.goal import confusion
from budgetsweep.scoring import classes
from budgetsweep.scoring.metrics import correct


def class_scores(evidence: Evidence) -> list[ClassScore]:
    """With the likeliest class as the prediction."""
    totals = confusion(evidence, evidence.fullest.log_probs, evidence.item_weights)
    return [
        ClassScore(
            name, round(true), int(np.ceil(said - 1e-3)), _share(hits, true), _share(hits, said)
        )
        for name, hits, said, true in zip(evidence.data.classes, *totals, strict=True)
    ]


def majority_baseline(evidence: Evidence) -> float:
    """Not cross-validated: with even classes, each fold's commonest is its test part's rarest."""
    items, answers = evidence.counts.shape
    right = [correct(np.full(items, answer), evidence.counts) for answer in range(answers)]
    return float(np.average(right, axis=1, weights=evidence.item_weights).max())


def focus_score(evidence: Evidence, focus: int) -> FocusScore:
    chance = np.exp(evidence.fullest.log_probs[:, focus])
    positive, weights = classes.wins(evidence.counts, focus), evidence.item_weights
    flagged = classes.flag_held_out(chance, positive, evidence.groups)
    hits, true = weights @ (flagged & positive), weights @ positive
    return FocusScore(
        name=evidence.data.classes[focus],
        share=float(true / weights.sum()),
        threshold=min(classes.best_threshold(chance, positive), 1.0),
        recall=_share(hits, true) or 0.0,
        precision=_share(hits, weights @ flagged),
    )


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
