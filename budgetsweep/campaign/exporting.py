"""This module is `export` for a campaign: it settles the model, trains it and measures it."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from budgetsweep.budgets.worth import UNKNOWN_NOISE_SHARE
from budgetsweep.campaign.comparison import Comparison
from budgetsweep.campaign.entries import ExportRecord
from budgetsweep.campaign.export_records import measure_export
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.machines import count_missing_machine_labels, machine_labelled_pool
from budgetsweep.campaign.model import campaign_model, find_model_files, store_model
from budgetsweep.campaign.opening import offer_pool
from budgetsweep.campaign.receipt import expected_score, order_request
from budgetsweep.campaign.second_look import choose_for_export
from budgetsweep.campaign.storage import read_log
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import BudgetsweepError
from budgetsweep.models.chosen import ChosenModel
from budgetsweep.models.exporting import ExportedModel, Promise, check_export, export_model
from budgetsweep.models.setups import campaign_setup
from budgetsweep.orders.request import OrderRequest

logger = logging.getLogger(__name__)


def export_campaign(
    folder: Path,
    output: Path,
    *,
    models: list[str],
    limits: dict[str, float],
    pool: Any,
    accept: bool,
    force: bool,
    onnx: bool,
) -> tuple[ExportedModel, ExportRecord]:
    """Train a campaign's model on the labels so far, and save it.

    A better encoder that is found on the way becomes the campaign's, unless this export has
    `models` or a limit on size or speed of its own.

    Args:
        folder: The campaign's folder.
        output: The model's folder.
        models: Encoders to choose among in place of the campaign's, or an empty list.
        limits: The values of `minutes`, `max_megabytes` and `max_milliseconds` that were given.
        pool: Further items with a machine's labels, or None.
        accept: Whether to train on a pool that is clearly unlike the pilot.
        force: Whether to replace an earlier export.
        onnx: Whether to write model.onnx too.

    Returns:
        The saved model, and the entry for the campaign's log, which is not stored yet.

    Raises:
        InputError: If a limit is not valid or cannot be kept, the folder may not be written to, or
            the pool is unlike the pilot and is not accepted.
    """
    log = read_log(folder)
    offer_pool(log, pool, {"accept": accept})
    labelled, request = log.require_labelled().sorted(), order_request(log)
    goal = request.resolve_goal(labelled)
    request = OrderRequest.from_options(**request.model_dump() | {"minutes": None} | limits)
    check_export(output, force, onnx)
    data = _training_data(log, labelled, has_own_pool=pool is not None)

    current = campaign_model(log)
    chosen = choose_for_export(log, labelled, len(data), goal, request, models)
    is_campaigns = not models and limits.keys() <= {"minutes"}
    advice = log.latest_order.advice if log.latest_order else None
    noise_share = (
        advice.noise_share.estimate if advice and advice.noise_share else UNKNOWN_NOISE_SHARE
    )
    setup = campaign_setup(data, find_model_files(chosen, folder), chosen, noise_share)
    if is_campaigns and chosen != current:
        _keep_choice(log, folder, chosen)
    elif current and chosen.name != current.name:
        logger.info(
            "%s is for this export alone. The campaign keeps %s.", chosen.name, current.name
        )

    promise = None
    if advice and advice.model and (is_campaigns or chosen.name == advice.model):
        score = expected_score(log, labelled, goal)
        promise = Promise(score, advice.model) if score else None
    exported = export_model([setup], goal, output, force, promise, onnx)
    comparison = Comparison.of(log, labelled, request)
    return exported, measure_export(labelled, comparison, setup, noise_share, exported)


def _training_data(log: CampaignLog, labelled: Annotations, has_own_pool: bool) -> Annotations:
    """Add to the labelled items those with a machine's label, if the order or the user wants them.

    A warning is logged if the order counts on machine labels that have not come.
    """
    advice = log.latest_order.advice if log.latest_order else None
    if (missing := count_missing_machine_labels(log)) and advice and advice.machine:
        logger.warning(
            'The order counts on %s more labels from "%s", which this model will lack.',
            f"{missing:,}",
            advice.machine.name,
        )
    uses_machine = has_own_pool or (advice and advice.uses_machine)
    pool = machine_labelled_pool(log, labelled) if uses_machine else None
    return labelled.followed_by(pool) if pool else labelled


def _keep_choice(log: CampaignLog, folder: Path, chosen: ChosenModel) -> None:
    """Store a comparison's outcome at once, so that a stopped export need not repeat it.

    Args:
        log: The log as it was read, which gains the entry too.
        folder: The campaign's folder. If it cannot be changed, a warning is logged.
        chosen: The model.
    """
    log.chosen_models.append(replace(chosen, after_orders=len(log.orders)))
    try:
        store_model(folder, chosen)
    except BudgetsweepError as error:
        logger.warning("The campaign cannot keep this choice of model: %s", error)
