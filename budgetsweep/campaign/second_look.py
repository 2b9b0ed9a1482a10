"""This module lets `export` compare encoders again, with all of the labels and more time."""

import logging
from pathlib import Path

from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.model import (
    campaign_model,
    find_model_files,
    locate_encoder,
    named_encoders,
)
from budgetsweep.data.annotations import Annotations
from budgetsweep.learners.defaults import default_recipe
from budgetsweep.learners.encoders import Encoder
from budgetsweep.models.choice import MOST_ITEMS, ModelChoice
from budgetsweep.models.chosen import ChosenModel
from budgetsweep.models.shortlist import Entrant, Shortlist, format_minutes, within_time
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.request import OrderRequest
from budgetsweep.scoring.wording import join_with_and

logger = logging.getLogger(__name__)

DEFAULT_MINUTES = 60
"""An hour of computing costs about as much as one label."""
_GROWTH_FOR_A_NEW_LOOK = 1.5
"""Encoders that have been compared are compared again once the labelled items grow by this."""
_PASSES_PER_TRAINING_STEP = 3
"""A backward pass costs two forward passes."""


def choose_for_export(
    log: CampaignLog,
    labelled: Annotations,
    training_items: int,
    goal: Goal,
    limits: OrderRequest,
    named: list[str],
) -> ChosenModel:
    """Settle the model that `export` trains. Nothing is stored.

    That is the campaign's, unless it breaks the limits, or another encoder that there is time to
    try proves better. A sweep's winner has no challengers. What will be tried is logged first, with
    the time that it takes.

    Args:
        log: The campaign's log.
        labelled: The labels that count, sorted.
        training_items: The number of items that will be trained on, a machine's included.
        goal: The classes or tags on which encoders are compared.
        limits: The request with the limits on size and speed, and the `minutes` that trying other
            encoders and training one of those may add.
        named: Encoders to choose among in place of the campaign's, or an empty list.

    Returns:
        The model. It is the very object that `campaign_model` gives if nothing was compared.

    Raises:
        InputError: If no encoder keeps to the limits, or one cannot be found.
    """
    current = None if named else campaign_model(log)
    shortlist, holder = Shortlist(labelled, limits, named or named_encoders(log)), None
    if current:
        checkpoint = find_model_files(current, log.folder)
        encoder = shortlist.describe(checkpoint, locate_encoder(current.path, log.folder))
        if shortlist.allows(encoder, current.layer):
            holder = Entrant(encoder, checkpoint)
        if holder and current.chosen_by == "run":
            return current

    for sentence in shortlist.exclusions():
        logger.info("%s", sentence)
    first = holder.encoder if holder else shortlist.encoders[0]
    others = [encoder for encoder in shortlist.encoders if encoder.path != first.path]

    def look_minutes(encoder: Encoder) -> float:
        """Estimate the time that comparing this encoder takes."""
        return shortlist.minutes(encoder, min(len(labelled), MOST_ITEMS))

    def added_minutes(encoder: Encoder) -> float:
        """Estimate the time of comparing this encoder, and what it adds to training if it wins."""
        own, usual = (training_minutes(shortlist, one, training_items) for one in (encoder, first))
        return look_minutes(encoder) + max(own - usual, 0)

    minutes = DEFAULT_MINUTES if limits.minutes is None else limits.minutes
    challengers = within_time(others, added_minutes, minutes - look_minutes(first))
    for encoder in others:
        if encoder not in challengers and encoder.lead > first.lead and minutes:
            needed = look_minutes(first) + sum(map(added_minutes, [*challengers, encoder]))
            logger.info(
                "%s may be better, but is not tried: with its training, that would add up to %s. "
                "Allow it with --minutes.",
                encoder.path,
                format_minutes(needed),
            )
    if current and holder and not _is_worth_a_look(current, challengers, len(labelled)):
        return current

    if challengers:
        logger.info(
            "Comparing %s. That adds up to about %s, with any longer training but without "
            "downloads. The limit is %g: set another with --minutes, or 0 to skip this.",
            join_with_and([encoder.path for encoder in (first, *challengers)]),
            format_minutes(look_minutes(first) + sum(map(added_minutes, challengers))),
            minutes,
        )
    entrants = [holder or shortlist.entrants([first])[0], *shortlist.entrants(challengers)]
    choice = ModelChoice(labelled, entrants, goal, shortlist.allows)
    if current and holder:
        logger.info("%s", choice.describe_challenge())
        if not choice.unseats_first:
            return choice.as_chosen("export", kept=current)
    return choice.as_chosen("export")


def training_minutes(shortlist: Shortlist, encoder: Encoder, items: int) -> float:
    """Estimate the time that the default fine-tune of an encoder takes on this machine.

    Args:
        shortlist: The dataset's shortlist, which knows its texts' lengths.
        encoder: The encoder, which is taken to keep all of its layers.
        items: The number of items that are trained on.

    Returns:
        The minutes, with those that the frozen layers take.
    """
    recipe = default_recipe(encoder.width, items)
    trained_layers = recipe.layers if isinstance(recipe.layers, int) else encoder.depth
    passes = encoder.depth + _PASSES_PER_TRAINING_STEP * recipe.epochs * trained_layers
    return shortlist.minutes(encoder, items, passes)


def _is_worth_a_look(current: ChosenModel, challengers: list[Encoder], items: int) -> bool:
    """Tell whether there is a challenger, or many labelled items, that the last look lacked."""
    if items >= _GROWTH_FOR_A_NEW_LOOK * current.items:
        return bool(challengers)
    # A folder is known to an order by its name alone.
    known = {*current.compared}
    return any(one.path not in known and Path(one.path).name not in known for one in challengers)
