"""This module lists a campaign's deliveries, and takes one back."""

from dataclasses import replace

from budgetsweep.campaign.entries import StoredDelivery
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.reconciling import count_new_answers, count_rows
from budgetsweep.errors import InputError
from budgetsweep.orders.receipt import DeliverySummary
from budgetsweep.readers.table import format_names
from budgetsweep.scoring.wording import format_count


def list_deliveries(log: CampaignLog) -> list[DeliverySummary]:
    """Describe every delivery that a campaign has received.

    Args:
        log: The campaign's log.

    Returns:
        A summary of each in order, with the number that `receive --undo` takes.
    """
    summaries, waiting = [], log.waiting
    excluded = set(log.annotators_hashed_as(log.all_excluded))
    for position, stored in enumerate(log.deliveries):
        state: str = stored.state
        if state == "held" and position not in waiting:
            state = "superseded"
        new = 0
        if effect := log.replay.effects.get(position):
            new = count_new_answers(stored.delivery, effect, excluded)
        summaries.append(
            DeliverySummary(
                number=position + 1,
                name=stored.delivery.name,
                state=state,
                labels=count_rows(stored),
                new_labels=new,
                changes=describe_changes(log, stored),
            )
        )
    return summaries


def describe_changes(log: CampaignLog, stored: StoredDelivery) -> list[str]:
    """Say what a delivery does besides adding labels. This names annotators, so is for no page.

    Args:
        log: The campaign's log.
        stored: An entry of the log.

    Returns:
        A phrase for each thing, such as "excludes ada, bo".
    """
    phrases = []
    if stored.mode == "replace":
        phrases.append("replaces earlier labels")
    if stored.corrections:
        phrases.append(f"corrects {format_count(len(stored.corrections), 'item')}")
    if stored.excluded:
        names = format_names(log.annotators_hashed_as(stored.excluded), 10)
        phrases.append(f"excludes {names or format_count(len(stored.excluded), 'annotator')}")
    if stored.class_change:
        phrases.append(f"sets the classes to {', '.join(stored.class_change.classes)}")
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
    waiting_before = log.waiting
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
    if changes := describe_changes(log, replace(stored, mode=None)):
        sentence = f"{sentence[:-1]}, which {' and '.join(changes)}."
    if growth:
        direction = "more" if growth > 0 else "fewer"
        sentence += f" The campaign now has {abs(growth):,} {direction} labels."
    else:
        sentence += " The campaign has as many labels as before."
    if keeps_classes:
        sentence += " Its classes stay, since later deliveries were read with them."
    for held in sorted(set(log.waiting) - set(waiting_before)):
        sentence += f" Delivery {held + 1}, whose place it had taken, is held again."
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
        if state == "received again":
            state = "the held form of a file that was then accepted, under a later number"
        raise InputError(
            f"Delivery {number} is {state}. `budgetsweep status` lists the deliveries."
        )
    return number - 1
