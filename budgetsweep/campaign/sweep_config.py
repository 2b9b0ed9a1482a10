"""This module writes the config of a sweep that races models for a campaign."""

import os
from pathlib import Path
from typing import Any

from budgetsweep.campaign.machines import machine_labelled_pool
from budgetsweep.campaign.model import (
    campaign_model,
    find_model_files,
    locate_encoder,
    named_encoders,
)
from budgetsweep.campaign.receipt import order_request
from budgetsweep.campaign.spending import Spending
from budgetsweep.campaign.storage import read_log
from budgetsweep.config.starter import StarterModel, write_starter
from budgetsweep.learners.devices import has_gpu
from budgetsweep.learners.encoders import Encoder
from budgetsweep.models.shortlist import Shortlist
from budgetsweep.readers.source import DataSource

_PURCHASE_OPTIONS = {"label_cost", "item_cost", "currency", "focus", "available_items"}


def write_campaign_sweep(
    folder: Path, output: Path, force: bool, models: list[str], purchase: dict[str, Any]
) -> None:
    """Write a config with a campaign's labels, encoders and prices, and the money that is left.

    Args:
        folder: The campaign's folder.
        output: The YAML file to write.
        force: Whether to replace it if it exists.
        models: The encoders to race, as Hub names or folders. If it is empty, they are the
            campaign's model, and the others that were named for it or are defaults.
        purchase: Options of `starter_config`, which replace the order's.

    Raises:
        InputError: If the file exists without `force`, or no encoder keeps to the campaign's
            limits.
    """
    log = read_log(folder)
    labelled, request, left = log.require_labelled(), order_request(log), Spending(log).left
    shortlist = Shortlist(labelled, request, models or named_encoders(log))

    def highest_layer(encoder: Encoder) -> int | None:
        """Return the last layer that the limits allow, or None if the sweep is free to choose."""
        layers = range(encoder.lowest_layer, encoder.depth + 1)
        highest = max(layer for layer in layers if shortlist.allows(encoder, layer))
        return None if highest == encoder.depth else highest

    racers = [StarterModel(encoder, highest_layer(encoder)) for encoder in shortlist.encoders]
    if not models and (current := campaign_model(log)):
        path = locate_encoder(current.path, folder)
        holder = StarterModel(
            Encoder.of(find_model_files(current, folder), path), current.layer, current.name
        )
        racers = [holder, *(racer for racer in racers if racer.encoder.path != path)]

    options = request.model_dump(include=_PURCHASE_OPTIONS, exclude_defaults=True)
    options["budgets"] = [left] if left >= request.label_cost else []
    uses_machine = bool(log.latest_order and log.latest_order.advice.uses_machine)
    write_starter(
        labelled,
        DataSource(path=os.fspath(folder)),
        output,
        force,
        gpu=has_gpu(),
        models=racers,
        for_campaign=True,
        with_machine=uses_machine and bool(machine_labelled_pool(log, labelled)),
        **options | purchase,
    )
