"""This module lists a campaign's deliveries, and takes one back."""

from dataclasses import replace

from budgetsweep.campaign.entries import StoredDelivery
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.reconciling import count_new_answers
from budgetsweep.errors import InputError
from budgetsweep.orders.receipt import DeliverySummary
from budgetsweep.scoring.wording import format_count


def list_deliveries(log: CampaignLog) -> list[DeliverySummary]:
    """Describe every delivery that a campaign has received.

    Args:
        log: The campaign's log.

    Returns:
        A summary of each in order, with the number that `receive --undo` takes.
    """
    summaries, waiting = [], log.waiting
    for position, stored in enumerate(log.deliveries):
        state: str = stored.state
        if state == "held" and position not in waiting:
            state = "superseded"
        new = 0
        if effect := log.replay.effects.get(position):
            new = count_new_answers(stored.delivery, effect)
        summaries.append(
            DeliverySummary(
                number=position + 1,
                name=stored.delivery.name,
                state=state,
                labels=len(stored.delivery.labels),
                new_labels=new,
                changes=describe_changes(stored),
            )
        )
    return summaries


def describe_changes(stored: StoredDelivery) -> list[str]:
    """Say what a delivery does besides adding labels. No annotator is named.

    Args:
        stored: An entry of the log.

    Returns:
        A phrase for each thing, such as "excludes 2 annotators".
    """
    phrases = []
    if stored.mode == "replace":
        phrases.append("replaces earlier labels")
    if stored.corrections:
        phrases.append(f"corrects {format_count(len(stored.corrections), 'item')}")
    if stored.excluded:
        phrases.append(f"excludes {format_count(len(stored.excluded), 'annotator')}")
    if stored.class_change:
        phrases.append(f"makes the classes {', '.join(stored.class_change.classes)}")
    if stored.label_map:
        pairs = (f"{word}={target or ''}" for word, target in stored.label_map.items())
        phrases.append(f"maps {', '.join(pairs)}")
    return phrases


def undo(log: CampaignLog, number: int | None) -> str:
    """Take a delivery back, along with the exclusions and the label map that came with it.

    A change of classes goes too, unless later deliveries were read with it.

    Args:
        log: The campaign's log. It is changed.
        number: The delivery's number, from 1. None is the last that is accepted or held.

    Returns:
        Sentences on what was taken back.

    Raises:
        InputError: If there is no such delivery, or it does not count as it is.
    """
    position = _position_to_undo(log, number)
    stored, labels_before = log.deliveries[position], log.labelled().counts.sum()
    is_built_on = any(
        later.state != "undone" or later.changes_classes for later in log.deliveries[position + 1 :]
    )
    keeps_classes = stored.changes_classes and is_built_on
    if keeps_classes and not stored.delivery.labels and not stored.excluded:
        raise InputError(
            f"Later deliveries were read with the classes of {position + 1}. Undo those first, or "
            "change the classes again with --classes and --label-map."
        )
    log.deliveries[position] = replace(
        stored, state="undone", class_change=stored.class_change if keeps_classes else None
    )
    if stored.placed_round is not None:
        placed = log.rounds[stored.placed_round]
        log.rounds[stored.placed_round] = replace(
            placed, is_withdrawn=not log.has_labels_for(placed)
        )

    growth = int(log.labelled().counts.sum() - labels_before)
    sentence = f"Took back delivery {position + 1}, {stored.delivery.name}."
    if growth:
        direction = "more" if growth > 0 else "fewer"
        sentence += f" The campaign now has {abs(growth):,} {direction} labels."
    else:
        sentence += " The campaign has as many labels as before."
    if keeps_classes:
        sentence += " Its classes stay, since later deliveries were read with them."
    return sentence


def _position_to_undo(log: CampaignLog, number: int | None) -> int:
    """Return the position of the accepted or waiting delivery with that number, or of the last."""
    accepted = [n for n, stored in enumerate(log.deliveries) if stored.state == "accepted"]
    possible = sorted(accepted + log.waiting)
    if not possible:
        raise InputError("There is no delivery to take back.")
    if number is None:
        return possible[-1]
    if number - 1 not in possible:
        is_known = 0 < number <= len(log.deliveries)
        state = list_deliveries(log)[number - 1].state if is_known else "not in this campaign"
        raise InputError(
            f"Delivery {number} is {state}. `budgetsweep status` lists the deliveries."
        )
    return number - 1
