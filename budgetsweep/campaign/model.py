"""This module finds the campaign's model, which orders, the receipt and `export` are all about.

An order chooses it first. `export` may replace it with a better one, and a sweep with its winner.
"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from budgetsweep.campaign.entries import StoredOrder
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.storage import open_campaign
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import Checkpoint, find_checkpoint
from budgetsweep.learners.probe import Probe, exportable_probe
from budgetsweep.models.chosen import ChosenModel

logger = logging.getLogger(__name__)


def campaign_model(log: CampaignLog) -> ChosenModel | None:
    """Say which model a campaign trains now.

    Args:
        log: The campaign's log.

    Returns:
        The latest choice of `export` or of a sweep, unless a later order is for another model,
        which it then is. It is None if nothing has been chosen yet.
    """
    ordered = _model_of(log.latest_order)
    if not log.chosen_models:
        return ordered
    stored = log.chosen_models[-1]
    if ordered is None or stored.after_orders >= len(log.orders):
        return stored
    later = [_model_of(order) or stored for order in log.orders[stored.after_orders :]]
    is_kept = all((one.name, one.layer) == (stored.name, stored.layer) for one in later)
    return stored if is_kept else ordered


def store_model(folder: Path, model: ChosenModel) -> None:
    """Make a model the campaign's. Nothing is added to the log if it is so already.

    Args:
        folder: The campaign's folder.
        model: The choice of `export` or of a sweep.

    Raises:
        BudgetsweepError: If the campaign cannot be changed.
    """
    with open_campaign(folder, to_change=True) as transaction:
        log = transaction.log
        current = campaign_model(log)
        if current is None or replace(model, after_orders=current.after_orders) != current:
            log.chosen_models.append(replace(model, after_orders=len(log.orders)))
            transaction.commit(log)


def find_model_files(model: ChosenModel, campaign: Path | None) -> Checkpoint:
    """Find a chosen encoder as it was when it was chosen, downloading it if need be.

    Args:
        model: The choice.
        campaign: The campaign's present folder, if it has one.

    Returns:
        The encoder.

    Raises:
        InputError: If it was a folder, and that is gone.
    """
    path = locate_encoder(model.path, campaign)
    if Path(path).is_absolute() and not Path(path).exists():
        raise InputError(
            f"The campaign's encoder was in {path}, which is gone. Put that folder in the "
            "campaign's folder or beside it, under the same name."
        )
    return find_checkpoint(path, model.name, model.revision)


def named_encoders(log: CampaignLog) -> list[str]:
    """List the encoders that the user named for the latest order, where they lie now.

    Args:
        log: The campaign's log.

    Returns:
        Hub names and folders. The list is empty if the defaults are to be used.
    """
    named = log.latest_order.models if log.latest_order else []
    return [locate_encoder(path, log.folder) for path in named]


def locate_encoder(path: str, campaign: Path | None) -> str:
    """Find a local encoder that was moved along with its campaign.

    Args:
        path: The encoder as the campaign stored it: a Hub name, or a folder's absolute path.
        campaign: The campaign's present folder, if it has one.

    Returns:
        The path itself, unless it is a folder that is gone. Then it is a model's folder with the
        longest possible end of that path, inside the campaign or up to three levels above it.
    """
    stored = Path(path)
    if campaign is None or not stored.is_absolute() or stored.exists():
        return path
    places = [campaign.resolve(), *campaign.resolve().parents[:3]]
    for start in range(1, len(stored.parts)):
        for place in places:
            candidate = place.joinpath(*stored.parts[start:])
            if (candidate / "config.json").is_file():
                return str(candidate)
    return path


def campaign_probe(log: CampaignLog, data: Annotations, model: Any = None) -> Probe:
    """Set up the probe with which a campaign chooses items and checks labels.

    A probe is a linear classifier on a frozen encoder's output. It is not trained here. It stays on
    the order's encoder when `export` finds a larger one, since it may have to read the whole pool.

    Args:
        log: The campaign's log.
        data: The items that the probe is to work on.
        model: An encoder to use in place of the latest order's, or None.

    Returns:
        A probe on `model`, or else on the order's encoder and layer. Before one is chosen, it is on
        the first that the user named, or on a small default.
    """
    if model is None and (ordered := _model_of(log.latest_order)):
        return model_probe(ordered, log, data)
    return Probe(data, model or next(iter(named_encoders(log)), None))


def model_probe(model: ChosenModel, log: CampaignLog, data: Annotations) -> Probe:
    """Set up the untrained probe that a chosen model's fine-tune starts from.

    Args:
        model: The choice.
        log: The campaign's log.
        data: The items that the probe is to work on.

    Returns:
        The probe.
    """
    return exportable_probe(data, find_model_files(model, log.folder), model.layer, model.ends)


def _model_of(order: StoredOrder | None) -> ChosenModel | None:
    """Return the model that an order is for, or None if there is none or its path is unknown."""
    if order is None or order.model_path is None:
        return None
    advice = order.advice
    return ChosenModel(
        chosen_by="advise",
        name=advice.model,
        path=order.model_path,
        revision=order.model_revision,
        layer=advice.layer,
        ends=advice.ends,
        items=advice.owned_items,
        compared=[model.name for model in advice.models],
    )
