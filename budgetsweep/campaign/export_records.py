"""This module measures an exported model for the receipt, and finds that measurement again."""

import logging
from dataclasses import replace

from budgetsweep.campaign.comparison import Comparison
from budgetsweep.campaign.entries import ExportRecord
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import SweepError
from budgetsweep.estimates import Estimate
from budgetsweep.learners.correction import MIN_TRAINING_ITEMS
from budgetsweep.models.export_scores import compare_gains_over_probe
from budgetsweep.models.exporting import ExportedModel, repeat_training
from budgetsweep.models.setups import TrainingSetup, favours_fine_tune
from budgetsweep.orders.answer import ClassScore
from budgetsweep.orders.receipt import ExportSummary
from budgetsweep.report.model_card import ModelFacts
from budgetsweep.scoring.wording import join_with_and, metric_name

logger = logging.getLogger(__name__)


def measure_export(
    labelled: Annotations,
    comparison: Comparison | None,
    setup: TrainingSetup,
    noise_share: float,
    exported: ExportedModel,
) -> ExportRecord:
    """Describe an exported model for the receipt, and measure what the bought labels gained it.

    Fine-tuning would also have helped without those labels, so the model is trained a second time,
    without them. That is done only if ordered training labels have come, and the model is the
    order's encoder and learnt from people's labels alone. Nothing is stored.

    Args:
        labelled: The labels that count, sorted.
        comparison: The labels without the purchase, and the order's encoder and score. It is None
            if no ordered training label has come.
        setup: How the model was trained.
        noise_share: The share of a model's error that is annotators' disagreement.
        exported: The saved model.

    Returns:
        The entry for the log. It has no `added_gain` if there was no second training, or if that
        diverged.
    """
    facts = exported.facts
    over_probe = Estimate(**facts["over_probe"]) if facts["over_probe"] else None
    record = ExportRecord(labelled.digest, over_probe, _summarize(facts))
    has_machine_items = len(setup.learner.data) > len(labelled)
    if not comparison or facts["base_model"] != comparison.model or has_machine_items:
        return record
    depths = comparison.before.sum(axis=1) // labelled.questions
    if (depths[exported.training.is_training] > 0).sum() < MIN_TRAINING_ITEMS:
        return record

    logger.info(
        "The model is saved. To measure what the new labels added, a second model is now trained "
        "without them."
    )
    setup = replace(setup, is_favoured=favours_fine_tune(depths[depths > 0], noise_share))
    try:
        before = repeat_training(setup, exported.training, comparison.before)
    except SweepError:
        logger.warning("That training diverged, so the receipt's gain stays the probe's.")
        return record
    added = compare_gains_over_probe(
        setup.learner.probe, comparison.goal, before, exported.training
    )
    return replace(record, added_gain=added, comparison_digest=comparison.digest)


def latest_export(log: CampaignLog, labelled: Annotations) -> ExportSummary | None:
    """Find the model that a campaign exported last.

    Args:
        log: The campaign's log.
        labelled: The labels that count now, sorted.

    Returns:
        Its summary, which `is_stale` if it learnt from other labels than those. It is None if no
        export has a summary.
    """
    for record in reversed(log.exports):
        if record.summary:
            return replace(record.summary, is_stale=record.data_digest != labelled.digest)
    return None


def measured_added_gain(log: CampaignLog, comparison: Comparison) -> Estimate | None:
    """Find how much more the bought labels gained an exported model than they gained its probe.

    Args:
        log: The campaign's log.
        comparison: The labels, the encoder and the score that the measurement must be of.

    Returns:
        The latest such measurement, or None if no export made it.
    """
    for record in reversed(log.exports):
        if record.comparison_digest == comparison.digest:
            return record.added_gain
    return None


def _summarize(facts: ModelFacts) -> ExportSummary:
    """Pick from an exported model's facts those that the receipt shows."""
    name = metric_name(facts["metric"])
    if "judged_tags" in facts:
        name += f" over {join_with_and(facts['judged_tags'])}"
    elif "focus" in facts:
        name += f' on "{facts["focus"]}"'
    return ExportSummary(
        model=facts["base_model"],
        is_fine_tuned=facts["epoch"] > 0,
        machine_items=facts["machine_items"],
        score_name=name,
        score=Estimate(**facts["score"]),
        multi_label=facts["multi_label"],
        classes=[ClassScore(**score) for score in facts["class_scores"]],
        class_score_items=facts["class_score_items"],
        missed=facts["never_predicted"],
    )
