"""One delivery is set against what was ordered and what has come, and then taken in or held."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import partial

from budgetsweep.campaign.entries import Round, StoredDelivery
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.model import campaign_probe
from budgetsweep.campaign.overlaps import settle_overlap
from budgetsweep.campaign.replay import Effect
from budgetsweep.campaign.tag_deliveries import doubts_about_tags, with_unticked_answers
from budgetsweep.data.spelling import fold, hashed_name
from budgetsweep.models.label_checks import LabelCheck
from budgetsweep.readers.deliveries import Delivery
from budgetsweep.readers.table import format_names
from budgetsweep.scoring.wording import format_count

_MAX_EXTRA_SHARE = 0.05
"""Vendors do send a few labels too many. More means that the file or the campaign is wrong."""
_MAX_UNKNOWN_SHARE = 0.05


@dataclass(frozen=True)
class Outcome:
    """What became of one delivery.

    Attributes:
        number: Its number in the campaign, from 1.
        is_held: Whether it was held back.
        labels: If it was held, all of its labels. Otherwise those that were new or changed.
        reasons: The checks that it failed, as sentences that start with its name.
        notes: What else is worth knowing about it, likewise.
    """

    number: int
    is_held: bool
    labels: int
    reasons: list[str]
    notes: list[str]


def take_in(log: CampaignLog, entry: StoredDelivery, accept: bool) -> Outcome:
    """Check one delivery, and add it to the log as accepted or as held.

    Args:
        log: The campaign's log. It is changed.
        entry: The delivery, with the options that it was given.
        accept: Whether to take it in even if there are reasons to hold it.

    Returns:
        What became of it, and why.

    Raises:
        InputError: If it may be an earlier file sent again, and `entry.mode` does not say.
    """
    entry, notes = settle_overlap(log, entry)
    entry = with_unticked_answers(log, entry)
    before = log.with_entry(replace(entry, delivery=entry.delivery.select([]), corrections={}))
    after = log.with_entry(entry)
    delivery, effect = entry.delivery, after.last_effect
    extra = after.surplus() - before.surplus()

    reasons = [*_unusable_rows(delivery, after), *doubts_about_tags(delivery, before, after)]
    if extra:
        sentence = (
            f"Extra: {extra.total():,} of its labels were not ordered, as on "
            f"{format_names(extra, 3)}."
        )
        is_few = extra.total() <= _MAX_EXTRA_SHARE * len(effect.added)
        (notes if is_few else reasons).append(sentence)
    withdrawn = _withdrawn_round_with(log, set(extra))
    if withdrawn:
        reasons.append("It is of a round that --redo replaced. Accepting counts that as spent.")
    reasons = [f"{delivery.name}: {reason}" for reason in reasons]
    # Without the rows of a misspelt class, the rest would seem never to use that class.
    if not accept and len(delivery.unknown) <= _MAX_UNKNOWN_SHARE * len(delivery.labels):
        reasons += _check_against_texts(delivery, effect, before)

    is_held = bool(reasons) and not accept
    superseded = _superseded_by(log, entry)
    excluded = set(after.annotators_hashed_as(after.all_excluded))
    if not is_held:
        notes += _describe_effect(entry, effect, after.outstanding(), excluded)
    notes += [f"Left out: {count:,} {reason}." for reason, count in delivery.dropped.items()]
    notes += [
        f"It takes the place of the held delivery {position + 1}, "
        f"{log.deliveries[position].delivery.name}."
        for position in superseded
    ]
    entry = replace(entry, reasons=reasons, supersedes=superseded)
    if is_held:
        entry = replace(entry, state="held")
        labels = count_rows(entry)
    else:
        labels = count_new_answers(delivery, effect, excluded)
        if withdrawn and _place_again(log, withdrawn, set(extra)):
            entry = replace(entry, rounds=len(log.rounds), placed_round=len(log.rounds) - 1)
    log.deliveries.append(entry)
    notes = [f"{delivery.name}: {note}" for note in notes]
    return Outcome(len(log.deliveries), is_held, labels, reasons, notes)


def count_rows(entry: StoredDelivery) -> int:
    """Count all that a delivery says, whether or not it can be used.

    Args:
        entry: The delivery.

    Returns:
        Its labels and corrections, with those that fit no item or name no class.
    """
    delivery = entry.delivery
    unusable = len(delivery.unmatched) + len(delivery.unknown)
    return len(delivery.labels) + len(entry.corrections) + unusable


def count_new_answers(delivery: Delivery, effect: Effect, excluded: Container[str]) -> int:
    """Count the labels of a delivery that say something new.

    Args:
        delivery: The labels of one file.
        effect: What it did.
        excluded: The names of the annotators whose labels do not count.

    Returns:
        Those that it added or changed, without the ones that merely replaced an equal answer.
    """
    counted = {n for n, label in enumerate(delivery.labels) if label.annotator not in excluded}
    added = Counter(delivery.labels[n][:2] for n in effect.added if n in counted)
    removed = Counter(label[:2] for label in effect.removed)
    return (added - removed).total() + len(counted.intersection(effect.changed))


def _unusable_rows(delivery: Delivery, log: CampaignLog) -> Iterator[str]:
    """Yield a reason to hold a delivery if rows match no item, and one if they name no class."""
    if rows := delivery.unmatched:
        yield (
            f"Unmatched: {len(rows):,} labels fit no item, the first at {rows[0]['place']}. Keep "
            "the list's budgetsweep_id in the delivery. Accepting leaves them out."
        )
    if rows := delivery.unknown:
        words = [f'"{word}"' for word, _ in Counter(row["label"] for row in rows).most_common()]
        how = "Receive it again with --label-map"
        if not (log.pilot.tags or log.pilot.choices):
            how += ", or add a class by listing all of them in --classes"
        yield (
            f"Unknown classes: {format_count(len(rows), 'label')} with {format_names(words, 5)}, "
            "the first at "
            f"{rows[0]['place']}. {how}. Accepting leaves them out."
        )


def _check_against_texts(delivery: Delivery, effect: Effect, before: CampaignLog) -> list[str]:
    """Return reasons to hold a delivery whose labels do not follow the texts.

    Its new labels are checked, without those of excluded annotators. Changed answers alone are no
    fair sample, so if there are any, they are checked along with all of the file.
    """
    excluded = before.all_excluded
    names = {label.annotator for label in delivery.labels}
    left_out = {name for name in names if name and hashed_name(name) in excluded}
    samples = [effect.added] if effect.added else []
    if effect.changed:
        samples.append(list(range(len(delivery.labels))))
    check = LabelCheck(partial(campaign_probe, before))
    for positions in samples:
        counted = [n for n in positions if delivery.labels[n].annotator not in left_out]
        if reasons := check.reasons_to_hold(
            delivery.select(counted), before.labelled(), before.items
        ):
            return reasons
    return []


def _describe_effect(
    entry: StoredDelivery, effect: Effect, missing: Counter[str], excluded: Container[str]
) -> list[str]:
    """Return sentences on what an accepted delivery repeats, changes and leaves outstanding.

    `missing` has the outstanding labels by item, and `excluded` the names that do not count.
    """
    notes, labels = [], entry.delivery.labels
    if left_out := sum(label.annotator in excluded for label in labels):
        notes.append(f"Excluded: {left_out:,} of its labels, whose annotators do not count.")
    if effect.repeated:
        notes.append(
            f"Repeated: {effect.repeated:,} labels are in already or there twice, and count once."
        )
    if changed := sum(labels[n].annotator not in excluded for n in effect.changed):
        notes.append(f"Changed: {changed:,} of its labels take an earlier one's place.")
    if effect.removed:
        notes.append(
            f"Replaced: {format_count(len(effect.removed), 'earlier label')} of its items. Only "
            "an answer that differs counts as taken in."
        )
    if missing and not entry.delivery.is_review:
        notes.append(
            f"Missing: {format_count(missing.total(), 'ordered label')}, as on "
            f"{format_names(missing, 3)}."
        )
    return notes


def _withdrawn_round_with(log: CampaignLog, items: set[str]) -> Round | None:
    """Return the latest withdrawn round that listed most of these item ids, or None."""
    for placed in reversed(log.rounds):
        if placed.is_withdrawn and sum(item.id in items for item in placed.items) > len(items) / 2:
            return placed
    return None


def _place_again(log: CampaignLog, withdrawn: Round, labelled_ids: set[str]) -> bool:
    """Add a round that charges for the items of a withdrawn one which were labelled after all.

    Returns:
        Whether there were any such items that no active round has ordered.
    """
    unpaid = labelled_ids - {item.id for item in log.ordered_items}
    items = [item for item in withdrawn.items if item.id in unpaid]
    if withdrawn.paid_by != len(log.orders) - 1:
        items = [replace(item, line=None) for item in items]
    return bool(log.add_round(items).items)


def _superseded_by(log: CampaignLog, entry: StoredDelivery) -> list[int]:
    """Return the positions of the held deliveries that a new one is another version of.

    It is one if it answers most of the held file's items, by the same annotators as far as both
    name any. A held file in which no row found its item is recognised by its name.
    """
    delivery = entry.delivery
    items = {label.item for label in delivery.labels} | set(delivery.items_of_unknown_rows)
    people = {fold(label.annotator) for label in delivery.labels} - {""}
    superseded = []
    for position in log.waiting:
        held = log.deliveries[position].delivery
        held_items = {label.item for label in held.labels} | set(held.items_of_unknown_rows)
        held_people = {fold(label.annotator) for label in held.labels} - {""}
        if len(held.unmatched) > len(held_items):
            is_version = held.name == delivery.name
        else:
            is_by_others = bool(people and held_people) and not people & held_people
            is_further = entry.mode == "add" and held.name != delivery.name
            is_covered = len(items & held_items) > len(held_items) / 2
            is_version = is_covered and not (is_by_others or is_further)
        if is_version:
            superseded.append(position)
    return superseded
