"""This module chooses the model that an order is for, and says what more time might find."""

import math
from typing import NamedTuple

import numpy as np

from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.model import campaign_model, find_model_files, locate_encoder
from budgetsweep.learners.encoders import Encoder
from budgetsweep.models.choice import ModelChoice, cost_to_catch_up
from budgetsweep.models.shortlist import Entrant, Shortlist
from budgetsweep.orders.deciding import Decision
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_evidence import MAX_LONG_POOL_ITEMS, MAX_POOL_ITEMS
from budgetsweep.orders.phrases import score_name
from budgetsweep.scoring.wording import format_rough_money

_TIME_MARGIN = 1.25
"""A suggested time is this much above its estimate, which varies a little from run to run."""


class Untried(NamedTuple):
    """An untried encoder is the most promising one that an order had no time for.

    Attributes:
        encoder: The encoder.
        minutes: The time with which `advise` would compare all of them.
    """

    encoder: Encoder
    minutes: float


def choose_for_order(
    log: CampaignLog, shortlist: Shortlist, goal: Goal, keeps_model: bool, pool_items: int
) -> tuple[ModelChoice, Untried | None]:
    """Compare the encoders that there is time for, unless the campaign has settled on a model.

    Args:
        log: The campaign's log.
        shortlist: The labelled items, with the encoders and the limits.
        goal: The classes or tags on which encoders are compared.
        keeps_model: Whether a model that `export` or a sweep chose stays, if it keeps to the
            limits.
        pool_items: The number of the pool's items that have a machine's label.

    Returns:
        The choice, and the most promising encoder that was left out, if any was.
    """
    data, model = shortlist.data.sorted(), campaign_model(log)
    if keeps_model and model and model.chosen_by != "advise":
        checkpoint = find_model_files(model, log.folder)
        encoder = shortlist.describe(checkpoint, locate_encoder(model.path, log.folder))
        if shortlist.allows(encoder, model.layer):
            return ModelChoice(data, [Entrant(encoder, checkpoint)], goal, settled=model), None

    items = len(data) + min(pool_items, MAX_POOL_ITEMS)
    compared = shortlist.for_an_order(items)
    choice = ModelChoice(data, shortlist.entrants(compared), goal, shortlist.allows)
    if not (left_out := [one for one in shortlist.encoders if one not in compared]):
        return choice, None
    minutes = _TIME_MARGIN * sum(shortlist.minutes(one, items) for one in shortlist.encoders)
    return choice, Untried(max(left_out, key=lambda one: one.lead), minutes)


def describe_longer_look(untried: Untried, choice: ModelChoice, decision: Decision) -> str:
    """Say what an encoder that was not tried might gain, in the order's score and in labels.

    Args:
        untried: The encoder.
        choice: The comparison that it was left out of.
        decision: What to buy with the chosen encoder.

    Returns:
        A note for the order.
    """
    advice, nats = decision.advice, choice.expected_lead_nats(untried.encoder)
    gain = decision.curve.exchange_rate * nats
    outlook = "It may be better"
    if round(gain, 3) > 0:
        outlook = f"Judging by other datasets, it may gain about {gain:.3f} in {score_name(advice)}"
        _, cost = cost_to_catch_up(decision, decision.curve, nats)
        if cost:
            outlook += (
                f", or as much as {format_rough_money(cost, advice.currency)} of labels would"
            )
    minutes, gigabytes = math.ceil(untried.minutes), untried.encoder.megabytes() / 1_000
    return (
        f"{untried.encoder.path} was not tried. {outlook}. To try it before you buy, add "
        f"`--minutes {minutes}`, which downloads {gigabytes:.1f} GB. Otherwise `export` tries it."
    )


def pool_items_within_time(shortlist: Shortlist, encoder: Encoder) -> int:
    """Decide how many of a pool's machine labels an order's evidence is trained on.

    Args:
        shortlist: The labelled items and the limits.
        encoder: The order's encoder.

    Returns:
        5,000, or with `minutes` as many more as the encoder can read in those, up to 50,000. It is
        a multiple of 5,000, so that it seldom varies with the measured speed.
    """
    minutes = shortlist.limits.minutes
    items = minutes / shortlist.minutes(encoder, 1) if minutes else 0
    return MAX_POOL_ITEMS * int(
        np.clip(items, MAX_POOL_ITEMS, MAX_LONG_POOL_ITEMS) // MAX_POOL_ITEMS
    )
