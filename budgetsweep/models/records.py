"""This module reads the record that is saved with an exported model, its budgetsweep.json."""

import json
import logging
import math
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from budgetsweep.errors import InputError
from budgetsweep.models.model_folder import RECORD_FILE, finish_interrupted_export
from budgetsweep.scoring.classes import DEFAULT_THRESHOLD
from budgetsweep.scoring.wording import join_with_and

log = logging.getLogger(__name__)

_MIN_TAG_THRESHOLD = 0.05
"""A calibrated model's best threshold is about half of its F1, which is under 0.1 below this."""
_MAX_FLAGGED_PER_ITEM = 3


class _PredictionSettings(BaseModel):
    """These are the entries of a record that `predict` uses. `ModelFacts` explains them."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    task: Literal["single", "pair", "choice"]
    classes: list[str]
    fields: list[str] = []
    thresholds: dict[str, float] = {}
    judged_tags: list[str] = []
    focus: str = ""
    threshold: float = 0
    recall: float = 0
    precision: float = 0
    accuracy_levels: list[dict[Literal["threshold", "share", "accuracy"], float]] = []


def read_record(folder: Path) -> dict[str, Any]:
    """Read what `export` saved about a model, such as its classes and thresholds.

    If an export was killed while it swapped the folder's files, that is finished first.

    Args:
        folder: The model's folder.

    Returns:
        The contents of its budgetsweep.json.

    Raises:
        InputError: If that file is missing, unreadable or damaged.
    """
    finish_interrupted_export(folder)
    try:
        record = json.loads((folder / RECORD_FILE).read_bytes())
        settings = _PredictionSettings.model_validate(record)
    except (OSError, ValueError):
        raise InputError(
            f"{folder} {'is no model' if folder.exists() else 'does not exist'}. Save a model "
            "with `budgetsweep export … -o FOLDER`."
        ) from None
    lacks_tags = settings.thresholds and set(settings.thresholds) != set(settings.classes)
    if lacks_tags or ("threshold" in record and settings.focus not in settings.classes):
        raise InputError(
            f"{folder / RECORD_FILE} has thresholds for other classes than the model's. Export it "
            "again."
        )
    return record


def without_flooding_thresholds(record: dict[str, Any]) -> dict[str, Any]:
    """Replace with 0.5 the thresholds that a record shows to flag far too many items.

    A record without `default_thresholds` has the best F1's thresholds, also for what the model has
    not learnt. A tag's is replaced if it is under 0.05, or if several tags were judged and this one
    was too rare. The focus class's is replaced if it flagged over three times as many held-out
    items as had the class, or none rightly. A warning names what was replaced.

    Args:
        record: A model's budgetsweep.json, which is not changed.

    Returns:
        The record with the thresholds that `predict` applies.
    """
    if "default_thresholds" in record:
        return record
    flooding, changes = [], {}
    if thresholds := record.get("thresholds"):
        # One judged tag may be the focus, which says nothing of how rare the others are.
        judged = record["judged_tags"] if len(record.get("judged_tags", ())) > 1 else thresholds
        flooding = [
            tag
            for tag, threshold in thresholds.items()
            if threshold < _MIN_TAG_THRESHOLD
            or (tag not in judged and threshold < DEFAULT_THRESHOLD)
        ]
        changes = {"thresholds": thresholds | dict.fromkeys(flooding, DEFAULT_THRESHOLD)}
    elif record.get("threshold", 1) < DEFAULT_THRESHOLD and {"recall", "precision"} <= set(record):
        # Recall over precision is the flagged items over those that have the class.
        recall, precision = record["recall"], record["precision"]
        if not precision or recall > _MAX_FLAGGED_PER_ITEM * precision:
            flooding, changes = [record["focus"]], {"threshold": DEFAULT_THRESHOLD}
    if flooding:
        log.warning(
            "The model's stored threshold for %s would flag far too many texts, so 0.5 is used. "
            "Export it again to correct its config.json too.",
            join_with_and([f'"{name}"' for name in flooding]),
        )
    return record | changes


def confidence_for_accuracy(record: dict[str, Any], accuracy: float) -> float:
    """Find the least confidence at which a model's answers are expected to reach an accuracy.

    Args:
        record: The model's budgetsweep.json.
        accuracy: The share of the answered items that should be right.

    Returns:
        The threshold that answers the most items, which is 0 if the model is that good on all.

    Raises:
        InputError: If the accuracy is not between 0 and 1 or cannot be promised, or if the model
            was exported before that was measured.
    """
    if not 0 < accuracy < 1:
        raise InputError(f"--accuracy {accuracy:g} must lie between 0 and 1. Write 90% as 0.9.")
    if not (levels := record.get("accuracy_levels")):
        raise InputError(
            "This model has no record of its accuracy at each confidence. Export it again."
        )
    for level in levels:
        if level["accuracy"] >= accuracy:
            log.info("About %s of the texts should be sure enough.", f"{level['share']:.0%}")
            return float(level["threshold"])
    best = max(levels, key=lambda level: level["accuracy"])
    raise InputError(
        f"This model is not shown to reach an accuracy of {accuracy:g}, even where it is surest. "
        f"The most that it can promise is {math.floor(100 * best['accuracy']) / 100:.2f}, on "
        f"{best['share']:.0%} of the texts. Ask for that or less, or buy more labels."
    )
