"""This module scores an exported model on the items and labels that orders are scored on."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from budgetsweep.budgets.worth import (
    MIN_REPEATED_ITEMS,
    UNKNOWN_NOISE_SHARE,
    brier_score,
    estimate_noise_share,
    item_worth,
    pairwise_disagreement,
    weighted_noise_shares,
)
from budgetsweep.data.splits import FEWEST_SCORED_ITEMS, Split
from budgetsweep.estimates import Estimate
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.finetune import ProbeBaseline
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.sample_weights import weighted_fit
from budgetsweep.models.thresholds import threshold_facts
from budgetsweep.orders.answer import ClassScore
from budgetsweep.orders.class_scores import (
    score_classes,
    score_focus,
    score_tag_at,
)
from budgetsweep.orders.cross_validation import cross_validate
from budgetsweep.orders.evidence import CurvePoint, Evidence
from budgetsweep.orders.exchange import simulate_exchange_rate
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_evidence import MAX_LONG_POOL_ITEMS, sample_machine_only_rows
from budgetsweep.orders.missed_classes import missed_classes
from budgetsweep.scoring import classes, metrics
from budgetsweep.scoring.abstention import AccuracyLevel, accuracy_levels

_MIN_ITEMS_FOR_DIRECT_GAIN = 1_000
"""On fewer, a gain is measured in nats and converted, since counts of right answers are noisy."""
_MIN_ITEMS_TO_CALL_MISSED = 5
"""A model that finds half of a class misses all of this many items once in 32 times."""
_SMALLEST_PANEL = 3


class ExportPredictions(NamedTuple):
    """Export predictions are what an exported model says about its dev and test items.

    Attributes:
        rows: Those items' rows in the data.
        is_dev: A mask over `rows` of the dev items.
        log_probs: Rows × classes: the model's calibrated log-probabilities.
        is_from_probe: Whether the model was trained from the probe that it is compared with.
    """

    rows: np.ndarray
    is_dev: np.ndarray
    log_probs: np.ndarray
    is_from_probe: bool


class ExportTraining(NamedTuple):
    """An export's training has what is needed to repeat it on other labels, and compare the two.

    Attributes:
        is_training: A mask over all items of those that may be trained on.
        predictions: What the model that was kept says about the dev and test items.
        probe_log_probs: What its probe says about them, or None if it started from none.
    """

    is_training: np.ndarray
    predictions: ExportPredictions
    probe_log_probs: np.ndarray | None


def score_export(
    split: Split, goal: Goal, predictions: ExportPredictions, probe: ProbeBaseline | None
) -> dict[str, Any]:
    """Measure an exported model's score and accuracy, and choose its decision thresholds.

    A few hundred items give a rough score, but a paired difference much better. So the probe, a
    linear classifier on the frozen encoder, is cross-validated, and what the model gains over it on
    the held-out rows is added. If the model was trained from that probe and there are under 1,000
    such rows, the gain is measured in cross-entropy and converted to the metric.

    Args:
        split: The data and its split.
        goal: The metric, and the focus class or the tags that are judged.
        predictions: The model's predictions for the dev and test items.
        probe: The baseline, with its log-probabilities for the same rows. Without one, the model
            is scored on those rows alone.

    Returns:
        The entries of `ModelFacts`, the model's record, that are about scores and thresholds. Its
        accuracy is that on the test items, or on the dev items if there are none.
    """
    data = split.data
    rows, is_dev, log_probs, _ = predictions
    held_out = Evidence.without_predictions(split, rows)
    scored_on = held_out
    scores = goal.scores(held_out, log_probs)
    over_probe = None
    if probe:
        scored_on = _cross_validate_probe(probe.learner, split).scored_subset
        differences = _score_over_probe(goal, predictions, probe.log_probs, scored_on)
        scores = goal.scores(scored_on, scored_on.largest_point.log_probs) + differences
        over_probe = vars(Estimate.from_bootstrap(goal.sign * differences))

    predicted = log_probs.reshape(len(rows), data.questions, -1).argmax(axis=2).ravel()
    counts = data.tallies[rows].reshape(len(predicted), -1)
    # A tag that half of the people tick does not apply.
    majority = counts.argmax(axis=1) if data.tags else held_out.gold
    counts = classes.settle_even_splits(counts, majority)
    is_correct = classes.is_correct_prediction(predicted, counts).reshape(len(rows), -1)
    # Accuracy is that on the test items, if there are any.
    is_scored = is_dev if is_dev.all() else ~is_dev
    score = vars(Estimate.from_bootstrap(scores))
    facts: dict[str, Any] = {
        "metric": goal.metric,
        "score": {bound: goal.definition.clip(value) for bound, value in score.items()},
        "score_items": len(set(scored_on.rows)),
        "score_labels_per_item": int(np.median(scored_on.depths)),
        "over_probe": over_probe,
        "dev_items": int(is_dev.sum()),
        "test_items": int((~is_dev).sum()),
        "labels_per_scored_item": int(np.median(held_out.depths[is_scored])),
        "accuracy": float(is_correct[is_scored].mean()),
    } | threshold_facts(_dev_evidence(split, predictions), scored_on, goal)
    is_probe = probe is not None and np.array_equal(log_probs, probe.log_probs)
    facts["accuracy_levels"] = _accuracy_levels(predictions, scored_on, facts)
    return facts | _class_facts(predictions, scored_on, is_probe, facts)


def compare_gains_over_probe(
    probe: Learner, goal: Goal, before: ExportTraining, after: ExportTraining
) -> Estimate | None:
    """Measure how much more a model gains over its probe with some new labels than without them.

    Added to what those labels gain the probe, a linear classifier on the frozen encoder, that is
    what they gain the model. Each gain over a probe is measured as in `score_export`.

    Args:
        probe: The probe's learner, whose data has all of the labels.
        goal: The metric, and the focus class or the tags that are judged.
        before: The training without the new labels.
        after: The training with them, which has the same dev and test items.

    Returns:
        The difference with its paired 95% interval, where positive is better. It is None if a model
        did not start from a probe.
    """
    if before.probe_log_probs is None or after.probe_log_probs is None:
        return None
    probe_folds = _cross_validate_probe(probe, probe.split).scored_subset
    gains_before = _score_over_probe(goal, before.predictions, before.probe_log_probs, probe_folds)
    gains_after = _score_over_probe(goal, after.predictions, after.probe_log_probs, probe_folds)
    return Estimate.from_bootstrap(goal.sign * (gains_after - gains_before))


def _score_over_probe(
    goal: Goal, predictions: ExportPredictions, probe_log_probs: np.ndarray, probe_folds: Evidence
) -> np.ndarray:
    """Subtract a probe's score from a model's, on the model's dev and test items.

    If the model was trained from that probe and there are under 1,000 such items, the difference is
    measured in cross-entropy and converted to the metric.

    Args:
        goal: The metric, and the focus class or the tags that are judged.
        predictions: The model's predictions for those items.
        probe_log_probs: The probe's log-probabilities for them.
        probe_folds: The probe's cross-validated predictions, which give the rate of conversion.

    Returns:
        The difference on the items as they are, and then on each bootstrap resample.
    """
    held_out = Evidence.without_predictions(probe_folds.split, predictions.rows)
    log_probs = predictions.log_probs
    if predictions.is_from_probe and len(predictions.rows) < _MIN_ITEMS_FOR_DIRECT_GAIN:
        gain_nats = goal.losses(held_out, probe_log_probs) - goal.losses(held_out, log_probs)
        return goal.sign * _metric_gain_per_nat(probe_folds, goal) * gain_nats
    return goal.scores(held_out, log_probs) - goal.scores(held_out, probe_log_probs)


def _cross_validate_probe(probe: Learner, split: Split) -> Evidence:
    """Cross-validate a linear classifier, with the items weighted as in a fit on all of them.

    Items with more labels weigh more. Up to 50,000 items that have only a machine's label are
    trained on too, corrected by each fold's own training items.

    Args:
        probe: The classifier's learner.
        split: The dataset, with its division into groups, folds and test items.

    Returns:
        Each fold's predictions from the other folds, as `Evidence` for one size of training set.
    """
    counts, questions = split.data.tallies, split.data.questions
    full_fit = weighted_fit(probe, counts * (split.trainable & split.is_cross_validated)[:, None])
    weights = np.bincount(full_fit.train_rows, full_fit.weights, len(counts))
    data, machine_rows = split.data, np.empty(0, dtype=int)
    if data.machine:
        machine_rows = sample_machine_only_rows(data, MAX_LONG_POOL_ITEMS)
        machine_rows = machine_rows[split.trainable[machine_rows]]
        # Where all items have equally many labels, the fit above gave each a weight of 1.
        depths = np.maximum(data.counts.sum(axis=1), 1)
        if full_fit.weights is None and len(machine_rows):
            weights = item_worth(depths, UNKNOWN_NOISE_SHARE)
        weights[machine_rows] = 1

    def fits_of_fold(
        _: int, test_rows: np.ndarray, train_rows: np.ndarray
    ) -> Iterator[tuple[Fit, np.ndarray]]:
        """Describe the one training that a fold of the cross-validation needs.

        Args:
            _: The number of the cross-validation's repeat, which is ignored.
            test_rows: The positions of the items to predict.
            train_rows: The positions of the items to train on.

        Yields:
            Once, the weighted fit, and the number of labels on each of its training items.
        """
        targets = metrics.label_shares(counts[train_rows], questions)
        fit = Fit(train_rows, targets, test_rows, weights=weights[train_rows])
        if data.machine and len(machine_rows):
            added = machine_rows[~np.isin(split.groups[machine_rows], split.groups[test_rows])]
            corrected = MachineLabelCorrection(data, train_rows).targets(data.machine.take(added))
            rows, targets = np.append(train_rows, added), np.vstack([targets, corrected])
            fit = Fit(rows, targets, test_rows, weights=weights[rows], human_counts=counts[rows])
        yield fit, counts[fit.train_rows].sum(axis=1) // questions

    return cross_validate(probe, split, fits_of_fold)


def _metric_gain_per_nat(evidence: Evidence, goal: Goal) -> float:
    """Estimate by simulation how much a metric improves when cross-entropy falls by one nat.

    Args:
        evidence: A linear classifier's held-out predictions, with the labels that they are scored
            on.
        goal: The metric, and any class or tags that it is about.

    Returns:
        The improvement in the metric's units per nat. It is never negative, and is 1 for a metric
        that is a cross-entropy.
    """
    questions = goal.split_by_question(evidence.counts, evidence.largest_point.log_probs)
    _, counts, log_probs = questions[0]
    return simulate_exchange_rate(evidence, goal, estimate_noise_share(counts, np.exp(log_probs)))


def _accuracy_levels(
    predictions: ExportPredictions, probe_folds: Evidence, facts: dict[str, Any]
) -> list[AccuracyLevel]:
    """Measure how accurate an exported model is on the items that it is surest of.

    With under 300 dev and test items, the cross-validated probe stands in for it. Both are
    calibrated, so the same confidence is about as often right in either.

    Args:
        predictions: The model's predictions for the dev and test items.
        probe_folds: The probe's cross-validated predictions. Without a probe, its `points` are
            empty.
        facts: The model's facts so far, for the `thresholds` from which tags are given.
    """
    evidence = Evidence.without_predictions(probe_folds.split, predictions.rows)
    log_probs = predictions.log_probs
    if probe_folds.points and len(predictions.rows) < FEWEST_SCORED_ITEMS:
        evidence, log_probs = probe_folds, probe_folds.largest_point.log_probs
    thresholds = np.array(list(facts["thresholds"].values())) if "thresholds" in facts else None
    counts, noise_shares = evidence.counts, None
    is_repeated = evidence.data.is_random_multi_annotated[evidence.rows]
    has_agreement = evidence.item_weights[is_repeated].sum() >= MIN_REPEATED_ITEMS
    if thresholds is None and has_agreement and np.median(evidence.depths) < _SMALLEST_PANEL:
        # One person's slips would count against the model, and few levels could be promised.
        errors = brier_score(counts, np.exp(log_probs))
        weights = evidence.weights * is_repeated
        noise_shares = weighted_noise_shares(pairwise_disagreement(counts), errors, weights)
    return accuracy_levels(log_probs, counts, evidence.weights, thresholds, noise_shares)


def _class_facts(
    predictions: ExportPredictions, probe_folds: Evidence, is_probe: bool, facts: dict[str, Any]
) -> dict[str, Any]:
    """Score an exported model on each class or tag, and find those that it misses.

    A fine-tune is scored on its dev and test items. Where under 5 of them have a class and it finds
    none of those, the class counts as missed only if the cross-validated probe misses it too.

    Args:
        predictions: The model's predictions for the dev and test items.
        probe_folds: The cross-validated predictions of the probe, a linear classifier on the frozen
            encoder. Without a probe, its `points` are empty.
        is_probe: Whether that probe is the exported model, which is then scored on all its folds.
        facts: The model's facts so far, for the `thresholds` from which tags are given.

    Returns:
        The entries `class_scores`, `class_score_items` and `never_predicted` of `ModelFacts`.
    """
    split, log_probs = probe_folds.split, predictions.log_probs
    dev = _dev_evidence(split, predictions)
    points = [CurvePoint(np.empty(0), log_probs)]
    held_out = Evidence(split, predictions.rows, points, np.zeros_like(log_probs), "")
    thresholds = facts.get("thresholds", {})

    evidence = probe_folds if is_probe else held_out
    scores = _score_as_predicted(evidence, thresholds, dev)
    missed = {score.name for score in missed_classes(scores)}
    if probe_folds.points and not is_probe:
        probe_scores = _score_as_predicted(probe_folds, thresholds, dev)
        missed_by_probe = {score.name for score in missed_classes(probe_scores)}
        too_rare = {
            score.name
            for score in scores
            if score.items < _MIN_ITEMS_TO_CALL_MISSED and not score.recall
        }
        missed = (missed - too_rare) | (missed_by_probe & too_rare)
    return {
        "class_scores": [vars(score) for score in scores],
        "class_score_items": len(set(evidence.rows)),
        "never_predicted": [score.name for score in scores if score.name in missed],
    }


def _score_as_predicted(
    evidence: Evidence, thresholds: dict[str, float], dev: Evidence
) -> list[ClassScore]:
    """Score each class or tag by the rule with which `predict` gives it.

    That is the likeliest class, or each tag from its threshold. A threshold that is the best one
    on these items or on the dev items would flatter the model, so there the choice of threshold is
    cross-validated.

    Args:
        evidence: The held-out predictions to score.
        thresholds: The probability from which each tag is given. It is empty without tags.
        dev: The model's predictions for the dev items.

    Returns:
        A score for each class or tag, in the data's order.
    """
    scores = score_classes(evidence)
    for tag, name in enumerate(evidence.data.tags):
        best_thresholds = [score_focus(items, tag).threshold for items in (evidence, dev)]
        if not np.isclose(thresholds[name], best_thresholds, rtol=1e-3).any():
            scores[tag] = score_tag_at(evidence, tag, thresholds[name])
    return scores


def _dev_evidence(split: Split, predictions: ExportPredictions) -> Evidence:
    """Wrap a model's predictions for its dev items as `Evidence`, to choose thresholds on.

    Args:
        split: The dataset, with its division into groups, folds and test items.
        predictions: The model's predictions for the dev and test items.

    Returns:
        Evidence on the dev items alone, for this one model. Its training size and its prior are
        placeholders.
    """
    log_probs = predictions.log_probs[predictions.is_dev]
    points = [CurvePoint(np.empty(0), log_probs)]
    rows = predictions.rows[predictions.is_dev]
    return Evidence(split, rows, points, np.zeros_like(log_probs), "")
