"""This module makes a sweep's winner the model of its campaign, if the config asks for that."""

import logging

from budgetsweep.config.schema import Config
from budgetsweep.errors import InputError
from budgetsweep.learners.encoders import MAX_LENGTH
from budgetsweep.loading import is_campaign_source, store_campaign_model
from budgetsweep.sweep.result import Result

log = logging.getLogger(__name__)


def check_can_update_campaign(config: Config) -> None:
    """Check, before anything is trained, that a campaign could train a sweep's winner as it was.

    Args:
        config: The sweep. Without `update_campaign`, anything passes.

    Raises:
        InputError: If its data is not one campaign, or it trains in a way that a campaign does not.
    """
    if not config.update_campaign:
        return
    needs = {
        "a campaign's folder as its only data": len(config.data) == 1
        and is_campaign_source(config.data[0]),
        "training.start: probe": config.training.start == "probe",
        f"training.max_length: {MAX_LENGTH}": config.training.max_length == [MAX_LENGTH]
        and not any("max_length" in one.training.model_fields_set for one in config.overrides),
        "distribution or majority under sweep.strategies": "distribution" in config.sweep.strategies
        or config.sweep.strategies == ["majority"],
        "pretrained models, and none of your own learners": not any(
            one.learner for one in config.models
        ),
        "a list under sweep.k": bool(config.sweep.k),
        "a sweep without a base stage": not config.base,
        "a sweep without a search": not config.search,
    }
    for need, is_met in needs.items():
        if not is_met:
            raise InputError(
                f"update_campaign needs {need}. Change that, or remove update_campaign and export "
                "from the sweep itself."
            )


def update_campaign(config: Config, result: Result) -> None:
    """Make a finished sweep's best model and recipe its campaign's, and log that.

    Args:
        config: The sweep. Without `update_campaign`, nothing happens.
        result: Its results. If fits are missing or none has learnt anything, the campaign keeps its
            model.

    Raises:
        BudgetsweepError: If the campaign cannot be changed.
    """
    if not config.update_campaign:
        return
    check_can_update_campaign(config)
    if not result.complete:
        log.warning("The sweep is incomplete, so the campaign keeps its model.")
        return
    try:
        winner = result.winner(config)
    except InputError as error:
        log.warning("The campaign keeps its model. %s", error)
        return
    store_campaign_model(config.data[0], winner)
    log.info("The campaign's model is now %s. Its `export` trains that.", winner)
