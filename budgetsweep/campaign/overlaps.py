"""Where a file could be new answers or an earlier file sent again, `receive` asks which it is."""

from collections import Counter
from dataclasses import replace

from budgetsweep.campaign.changes import as_nameless
from budgetsweep.campaign.entries import StoredDelivery
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.replay import count_by_item
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError
from budgetsweep.readers.deliveries import Delivery
from budgetsweep.scoring.wording import format_count

_MIN_SECOND_PASS_CHANGES = 5
_MIN_SECOND_PASS_SHARE = 0.1
"""A name that changes more of its answers than this may be a firm's, making a second pass."""


def settle_overlap(log: CampaignLog, entry: StoredDelivery) -> tuple[StoredDelivery, list[str]]:
    """Make sure that it is known whether a delivery adds to earlier labels or replaces them.

    Args:
        log: The campaign's log, without the delivery.
        entry: The delivery. Its `mode` is the user's answer, if there is one.

    Returns:
        The entry to go on with, and notes for the user. Where its only name stands for several
        people, the labels concerned have lost that name.

    Raises:
        InputError: If the delivery is ambiguous and has no mode. The message shows what --add and
            --replace would each do.
    """
    notes = []
    if _is_signed_by_a_firm(log, entry.delivery):
        everything = range(len(entry.delivery.labels))
        entry = replace(entry, delivery=as_nameless(entry.delivery, everything))
        notes.append(
            "Its only annotator gave several labels to one item, so its labels count as having no "
            "annotator."
        )
    if entry.mode is None and (cause := _ambiguity(log, entry)):
        raise InputError(
            f"{entry.delivery.name} {cause} Nothing was taken in. Say which it is:\n"
            f"  --add      if they are further answers: {_preview(log, entry, 'add')}\n"
            f"  --replace  if it is sent again or corrected: {_preview(log, entry, 'replace')}"
        )
    return _in_its_mode(log, entry), notes


def _is_signed_by_a_firm(log: CampaignLog, delivery: Delivery) -> bool:
    """Say whether a file's only name is on several labels of an item that was to get several.

    A file in which every row is there twice is one person's, pasted twice.
    """
    if not _has_one_name(delivery):
        return False
    ordered = {item.id: item.labels for item in log.ordered_items}
    counts = count_by_item(delivery.labels)
    fills_several = any(min(count, ordered.get(item, 0)) > 1 for item, count in counts.items())
    is_doubled = all(count % 2 == 0 for count in Counter(delivery.labels).values())
    return fills_several and not is_doubled


def _has_one_name(delivery: Delivery) -> bool:
    """Say whether all of a delivery's labels bear one and the same annotator's name."""
    names = {fold(name) for name in {label.annotator for label in delivery.labels}}
    return len(names) == 1 and "" not in names


def _ambiguity(log: CampaignLog, entry: StoredDelivery) -> str | None:
    """Return the rest of a sentence on why a delivery could be new or sent again, or None."""
    delivery, effect = entry.delivery, log.with_entry(entry).last_effect
    if effect.overlap:
        return (
            f"has labels for {format_count(len(effect.overlap), 'item')} that labels without names "
            "have already answered in this round, so new answers cannot be told from old ones."
        )
    if effect.added and (twin := _twin_of(log, delivery)):
        return f"has just the answers of the earlier {twin}, and names do not tell them apart."
    if _has_one_name(delivery):
        outstanding = log.outstanding()
        changed = sum(bool(outstanding[delivery.labels[n].item]) for n in effect.changed)
        answered_before = len(effect.changed) + effect.repeated
        if changed >= max(_MIN_SECOND_PASS_CHANGES, _MIN_SECOND_PASS_SHARE * answered_before):
            return (
                f"changes {changed:,} answers of its one annotator, on items that are waiting for "
                "more labels. That may be a correction, or a firm's second pass."
            )
    return None


def _twin_of(log: CampaignLog, delivery: Delivery) -> str | None:
    """Return the name of an accepted delivery with the same answers, unless both name everyone."""
    answers = Counter(label[:2] for label in delivery.labels)
    for stored in log.deliveries:
        labels = stored.delivery.labels
        if stored.state != "accepted" or len(labels) != len(delivery.labels):
            continue
        are_named = all(label.annotator for label in (*labels, *delivery.labels))
        if not are_named and Counter(label[:2] for label in labels) == answers:
            return stored.delivery.name
    return None


def _in_its_mode(log: CampaignLog, entry: StoredDelivery) -> StoredDelivery:
    """Return the entry that does what its mode says, also where the plain rules would not.

    With "add", a file with one name loses it on the items which that name has answered, so that
    those labels count as further ones. With "replace", a copy of a file that overlaps nothing in
    its items' present round adds nothing.
    """
    delivery = entry.delivery
    if entry.mode == "add" and _has_one_name(delivery):
        again = [n for n, label in enumerate(delivery.labels) if log.replay.has_answered(label)]
        return replace(entry, delivery=as_nameless(delivery, again))
    is_twin = entry.mode == "replace" and _twin_of(log, delivery)
    if is_twin and not (effect := log.with_entry(entry).last_effect).removed and effect.added:
        return replace(entry, delivery=delivery.select([]))
    return entry


def _preview(log: CampaignLog, entry: StoredDelivery, mode: str) -> str:
    """Describe what taking a delivery in with "add" or with "replace" would do."""
    entry = _in_its_mode(log, replace(entry, mode=mode))  # type: ignore[arg-type]
    after = log.with_entry(entry)
    effect = after.last_effect
    if mode == "add":
        words = f"adds {format_count(len(effect.added), 'label')}"
    else:
        old = Counter(label[:2] for label in effect.removed)
        new = Counter(entry.delivery.labels[n][:2] for n in effect.added)
        changed = (old - new).total() + len(effect.changed)
        growth = len(effect.added) - len(effect.removed)
        words = f"changes or removes {format_count(changed, 'earlier label')}"
        if growth:
            words += f", gives {abs(growth):,} {'more' if growth > 0 else 'fewer'} labels in all"
    if extra := (after.surplus() - log.surplus()).total():
        words += f", of which {extra:,} were not ordered"
    return f"{words}, and leaves {after.outstanding().total():,} outstanding."
