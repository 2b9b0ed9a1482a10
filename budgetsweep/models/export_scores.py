"""An exported model's scores, on the items and against the labels that orders are scored on."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from budgetsweep.budgets.worth import estimate_noise_share
from budgetsweep.data.splits import Split
from budgetsweep.estimates import Estimate
from budgetsweep.learners.finetune import ProbeBaseline
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.sample_weights import weighted_fit
from budgetsweep.orders.class_scores import score_focus
from budgetsweep.orders.cross_validation import cross_validate
from budgetsweep.orders.evidence import CurvePoint, Evidence
from budgetsweep.orders.exchange import simulate_exchange_rate
from budgetsweep.orders.goal import Goal
from budgetsweep.scoring import classes, metrics

_ITEMS_TO_COUNT = 1_000
"""On fewer, a gain is measured in nats and converted, since right answers are too lucky."""


class HeldOutPredictions(NamedTuple):
    rows: np.ndarray
    is_dev: np.ndarray
    log_probs: np.ndarray
    is_from_probe: bool


def score_export(
    split: Split, goal: Goal, held: HeldOutPredictions, probe: ProbeBaseline | None
) -> Any:
    """Part of `ModelFacts`. `probe` has its log-probabilities for the same held rows.

    A few hundred items give a rough score, but a paired difference much better. So the probe is
    cross-validated as for an order, and what the model gains over it on the held rows is added.
    """
    data, (rows, dev, log_probs, _) = split.data, held
    counts, scored = data.tallies[rows], dev if dev.all() else ~dev
    reference = footing = Evidence(split, rows, [], np.empty(0), "")
    score, added = goal.scores(reference, log_probs), None
    if probe:
        added = score - goal.scores(reference, probe.log_probs)
        footing = _cross_validated(probe.learner, split).scored_subset
        if held.is_from_probe and len(rows) < _ITEMS_TO_COUNT:
            _, human, own = goal.split_by_question(footing.counts, footing.largest_point.log_probs)[
                0
            ]
            share = estimate_noise_share(human, np.exp(own))
            nats = goal.losses(reference, probe.log_probs) - goal.losses(reference, log_probs)
            added = goal.sign * simulate_exchange_rate(footing, goal, share) * nats
        score = goal.scores(footing, footing.largest_point.log_probs) + added
    predicted = log_probs.reshape(len(rows), data.questions, -1).argmax(axis=2).ravel()
    right = classes.is_correct_prediction(predicted, counts.reshape(len(predicted), -1)).reshape(
        len(rows), -1
    )
    said, true = (
        np.bincount(own, minlength=len(data.classes)) for own in (predicted, reference.gold)
    )
    return {
        "metric": goal.metric,
        "score": {
            k: goal.definition.clip(v) for k, v in vars(Estimate.from_bootstrap(score)).items()
        },
        "score_items": len(set(footing.rows)),
        "score_labels_per_item": int(np.median(footing.depths)),
        "over_probe": None if added is None else vars(Estimate.from_bootstrap(goal.sign * added)),
        "dev_items": int(dev.sum()),
        "test_items": int((~dev).sum()),
        "labels_per_scored_item": int(np.median(reference.depths[scored])),
        "accuracy": float(right[scored].mean()),
        "never_predicted": [
            n
            for c, n in enumerate(data.classes)
            if said[c] <= true[c] // 10 and (true[c] or not said[c])
        ],
    } | _flagging(_dev_evidence(split, held), footing, goal)


def _cross_validated(probe: Learner, split: Split) -> Evidence:
    counts, questions = split.data.tallies, split.data.questions
    whole = weighted_fit(probe, counts * (split.trainable & split.is_cross_validated)[:, None])
    weights = np.bincount(whole.train_rows, whole.weights, len(counts))

    def fits_of(_: int, test: np.ndarray, rest: np.ndarray) -> Iterator[tuple[Fit, np.ndarray]]:
        targets = metrics.label_shares(counts[rest], questions)
        yield Fit(rest, targets, test, weights=weights[rest]), counts[rest].sum(axis=1) // questions

    return cross_validate(probe, split, fits_of)


def _dev_evidence(split: Split, held: HeldOutPredictions) -> Evidence:
    log_probs = held.log_probs[held.is_dev]
    points = [CurvePoint(np.empty(0), log_probs)]
    return Evidence(split, held.rows[held.is_dev], points, np.zeros_like(log_probs), "")


def _flagging(dev: Evidence, folds: Evidence, goal: Goal) -> dict[str, Any]:
    """Thresholds for the best F1: on dev, or for a class that is rare there, the order's own.

    Both models are calibrated, so the probe's threshold suits its fine-tune too.
    """

    def basis(number: int) -> Evidence:
        is_rare = _items_of(dev, number) < classes.MIN_ITEMS_FOR_THRESHOLD
        return folds if is_rare and folds.points else dev

    names = dev.data.outcomes
    if dev.data.tags:
        return {
            "thresholds": {
                name: min(score_focus(basis(n), n).threshold, 0.5) for n, name in enumerate(names)
            },
            "judged_tags": [names[n] for n, _ in goal.tags],
            "never_predicted": [],
        }
    if goal.focus is None:
        return {}
    evidence = basis(goal.focus)
    facts = {"focus": names[goal.focus], "focus_items": _items_of(evidence, goal.focus)}
    if not facts["focus_items"]:
        return facts
    found = score_focus(evidence, goal.focus)
    return facts | {
        "threshold": found.threshold,
        "threshold_from_probe": evidence is folds,
        "recall": found.recall,
        "precision": found.precision or 0.0,
    }


def _items_of(evidence: Evidence, number: int) -> int:
    """Those on which this class or tag has the most labels."""
    if evidence.data.tags:
        return _items_of(evidence.for_tag(number), 1)
    return round(evidence.item_weights @ classes.is_sole_majority(evidence.counts, number))
