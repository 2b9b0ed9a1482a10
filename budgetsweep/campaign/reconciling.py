"""This module sets a delivery against what was ordered, and against what has come before."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from budgetsweep.campaign.entries import StoredDelivery
from budgetsweep.data.spelling import fold
from budgetsweep.errors import option_name
from budgetsweep.hashing import digest
from budgetsweep.readers.deliveries import Delivery, Label
from budgetsweep.readers.table import format_names

_MAX_EXTRA_SHARE = 0.05
"""Vendors do send a few labels too many. More means that the file or the campaign is wrong."""
_MIN_CUMULATIVE_SHARE = 0.9
"""A file that has more than this share of a named delivery's labels is a later export of it."""
_MIN_RESENT_LABELS = 20
_MIN_RESENT_SHARE = 0.8
"""A file with this share of the answers of a nameless delivery is that delivery, sent again."""


@dataclass
class DeliveryChanges:
    """The changes that a delivery, which is a file of labels, would make in a campaign.

    Attributes:
        stored: The entry that taking it in would add.
        reasons: Why it should be held back, as sentences.
        notes: What else is worth knowing about it.
        unordered_items: The ids of the items on which it has labels that nobody ordered.
    """

    stored: StoredDelivery
    reasons: list[str]
    notes: list[str]
    unordered_items: set[str]


def reconcile(
    delivery: Delivery,
    earlier: Sequence[StoredDelivery],
    outstanding: Counter[str],
    last_ordered: dict[str, int],
    rounds: int,
) -> DeliveryChanges:
    """Sort a delivery's labels into new ones, repeats and corrections, and compare with the order.

    There is a reason to hold the file back if rows match no item or no class, if over 5% of its new
    labels were not ordered, or if it repeats all of an earlier delivery where those could be new
    answers.

    Args:
        delivery: The labels of one file.
        earlier: The pilot (the labels owned at the start) as a delivery, and then the deliveries
            that were taken in.
        outstanding: The number of labels that were ordered and have not come, by item id.
        last_ordered: For each ordered item's id, the number of the latest round that listed it.
        rounds: The number of rounds that have been placed.

    Returns:
        What taking it in would add and replace, and any reasons to hold it. Nothing is changed.
    """
    delivered = Counter(map(_with_folded_name, delivery.labels))
    content_digest = digest(sorted(delivered.items()))
    if any(stored.digest == content_digest for stored in earlier):
        new = Counter[Label]()
        lookalike = None
    else:
        new, lookalike = _drop_earlier_deliveries(delivered, earlier, outstanding)
    new, replaced = _keep_one_per_person(new, delivered, earlier, outstanding, last_ordered)
    new, corrections, corrected = _drop_resent_labels(new, earlier[1:], outstanding)
    new = _drop_nameless_copies(new, earlier, outstanding) + corrections
    replaced += corrected

    added = _count_by_item(new) - Counter(label.item for label in replaced)
    extra = added - outstanding
    missing = outstanding - added
    reasons = list(_describe_unusable_rows(delivery))
    notes = []
    if lookalike and new:
        reasons.append(
            f"It repeats every label of {lookalike}. Accept it only if they are new answers."
        )
    if extra:
        sentence = (
            f"Extra: {extra.total():,} of its labels were not ordered, as on "
            f"{format_names(extra, 3)}."
        )
        if extra.total() > _MAX_EXTRA_SHARE * new.total():
            reasons.append(sentence)
        else:
            notes.append(sentence)
    if repeated := delivered.total() - new.total():
        notes.append(
            f"Repeated: {repeated:,} labels are in already or there twice, and count once."
        )
    if replaced:
        notes.append(f"Changed: {len(replaced):,} of its labels take an earlier one's place.")
    notes += [f"Left out: {count:,} {reason}." for reason, count in delivery.dropped.items()]
    if missing:
        notes.append(
            f"Missing: {missing.total():,} ordered labels, as on {format_names(missing, 3)}."
        )
    return DeliveryChanges(
        stored=StoredDelivery(_select_labels(delivery, new), content_digest, rounds, replaced),
        reasons=[f"{delivery.name}: {reason}" for reason in reasons],
        notes=[f"{delivery.name}: {note}" for note in notes],
        unordered_items=set(extra),
    )


def _select_labels(delivery: Delivery, folded_labels: Counter[Label]) -> Delivery:
    """Return a copy of a delivery that keeps only some of its labels.

    Args:
        delivery: The labels of one file.
        folded_labels: How many of each label to keep, with annotators' names normalised by `fold`.

    Returns:
        The copy. Its names are spelt as in the file, in the last way if equal labels differ in
        that.
    """
    spelling = {_with_folded_name(label): label for label in delivery.labels}
    labels = [spelling[_with_folded_name(label)] for label in delivery.labels]
    wanted = Counter({spelling[label]: count for label, count in folded_labels.items()})
    return replace(delivery, labels=labels).keep_only(wanted)


def _describe_unusable_rows(delivery: Delivery) -> Iterator[str]:
    """Yield a sentence if a file has rows that match no item, and one for unknown classes.

    Each gives the number of such labels, the place of the first, and the remedy. It is a reason to
    hold the file back.
    """
    if rows := delivery.unmatched:
        yield (
            f"Unmatched: {len(rows):,} labels fit no item, the first at {rows[0]['place']}. Keep "
            "the list's budgetsweep_id in the delivery. Accepting leaves them out."
        )
    if rows := delivery.unknown:
        words = [f'"{word}"' for word, _ in Counter(row["label"] for row in rows).most_common()]
        yield (
            f"Unknown classes: {len(rows):,} labels are {format_names(words, 5)}, the first at "
            f"{rows[0]['place']}. Map them with {option_name('label_map')}. Accepting leaves them "
            "out."
        )


def _drop_earlier_deliveries(
    labels: Counter[Label], earlier: Sequence[StoredDelivery], outstanding: Counter[str]
) -> tuple[Counter[Label], str | None]:
    """Remove from a file's labels the earlier deliveries that a cumulative export repeats.

    An earlier delivery whose labels all name their annotator is removed if the file has over 90% of
    them. The pilot (the labels owned at the start), or a delivery with nameless labels, is removed
    only if the file has all of it, and gives one of its items more labels than are still awaited.

    Args:
        labels: How often the file has each label, with annotators' names normalised. It is not
            changed.
        earlier: The pilot, and then the deliveries that were taken in.
        outstanding: The number of labels that were ordered and have not come, by item id.

    Returns:
        The other labels. And the name of a delivery that the file repeats in full but that was not
        removed, since those may be new answers, or else None.
    """
    lookalike = None
    for position, stored in enumerate(earlier):
        is_pilot = position == 0
        stored_labels = Counter(map(_with_folded_name, stored.delivery.labels))
        is_named_delivery = not is_pilot and all(label.annotator for label in stored_labels)
        min_repeated = _MIN_CUMULATIVE_SHARE * stored_labels.total()
        if is_named_delivery and (stored_labels & labels).total() > min_repeated:
            labels = labels - stored_labels
        elif stored_labels and stored_labels <= labels:
            surplus = _count_by_item(labels) - outstanding
            if surplus.keys() & _count_by_item(stored_labels).keys():
                labels = labels - stored_labels
            elif not is_pilot:
                lookalike = stored.delivery.name
    return labels, lookalike


def _keep_one_per_person(
    new: Counter[Label],
    delivered: Counter[Label],
    earlier: Sequence[StoredDelivery],
    outstanding: Counter[str],
    last_ordered: dict[str, int],
) -> tuple[Counter[Label], list[Label]]:
    """Count a named person's repeated answer once, and let a changed answer replace their last.

    An answer from before the item was ordered again is not replaced while that item still awaits
    labels: the new one counts as well. Nameless labels all stay. So does everything if the file's
    only name seems to stand for several people, as a firm's does.

    Args:
        new: How often the file has each label that may be new, with annotators' names normalised.
        delivered: All of the file's labels. If a person's earlier answer is among them, it stays,
            and their other answers on that item are dropped.
        earlier: The pilot (the labels owned at the start), and then the deliveries that were taken
            in.
        outstanding: The number of labels that were ordered and have not come, by item id.
        last_ordered: For each ordered item's id, the number of the latest round that listed it.

    Returns:
        The labels that count, and the earlier labels that they replace.
    """
    if _is_signed_by_a_firm(new, outstanding):
        return new, []
    last_answers: dict[tuple[str, str], Label] = {}
    for stored in earlier:
        for label in stored.delivery.labels:
            came_since_last_order = stored.rounds >= last_ordered.get(label.item, 0)
            if label.annotator and (came_since_last_order or not outstanding[label.item]):
                last_answers[label.item, fold(label.annotator)] = label
    counted = Counter[Label]()
    replaced = []
    for label, count in new.items():
        last_answer = last_answers.get((label.item, label.annotator))
        if not label.annotator:
            counted[label] = count
        elif last_answer is None:
            counted[label] = 1
        elif _with_folded_name(last_answer) not in delivered and last_answer not in replaced:
            counted[label] = 1
            replaced.append(last_answer)
    return counted, replaced


def _is_signed_by_a_firm(labels: Counter[Label], outstanding: Counter[str]) -> bool:
    """Say whether a file's only annotator name stands for several people.

    It does if it is on several ordered labels of one item, unless every row is there twice.

    Args:
        labels: How often the file has each label.
        outstanding: The number of labels that were ordered and have not come, by item id.

    Returns:
        True if all labels have the same name, which may be empty, and some item has two or more of
        them while it awaits two or more. It is False if every label occurs an even number of times,
        since the file was then probably doubled.
    """
    has_one_name = len({label.annotator for label in labels}) == 1
    fills_several = any(
        min(count, outstanding[item]) > 1 for item, count in _count_by_item(labels).items()
    )
    is_doubled = all(count % 2 == 0 for count in labels.values())
    return has_one_name and fills_several and not is_doubled


def _drop_resent_labels(
    new: Counter[Label], deliveries: Sequence[StoredDelivery], outstanding: Counter[str]
) -> tuple[Counter[Label], Counter[Label], list[Label]]:
    """Recognise a nameless delivery that has come again, perhaps with names or with corrections.

    An earlier delivery's nameless labels are compared, on items that await no label. It counts as
    sent again if it has 20 or more of those, and `new` repeats at least 80% by item and answer. The
    repeats are then dropped, and a different answer on an item corrects one that is no longer
    there.

    Args:
        new: How often the file has each label that may be new. It is not changed.
        deliveries: The files of labels that were taken in before, without the pilot.
        outstanding: The number of labels that were ordered and have not come, by item id.

    Returns:
        The labels that are new, the corrections, and the earlier labels that those replace.
    """
    corrections = Counter[Label]()
    corrected = []
    for stored in deliveries:
        old_answers = Counter(
            label
            for label in stored.delivery.labels
            if not (label.annotator or outstanding[label.item])
        )
        if old_answers.total() < _MIN_RESENT_LABELS:
            continue
        new_answers = Counter(Label(label.item, label.answer) for label in new.elements())
        repeated = old_answers & new_answers
        if repeated.total() < _MIN_RESENT_SHARE * old_answers.total():
            continue
        vanished = defaultdict[str, list[Label]](list)
        for label in (old_answers - new_answers).elements():
            vanished[label.item].append(label)
        still_new = Counter[Label]()
        for label in new.elements():
            nameless = Label(label.item, label.answer)
            if repeated[nameless] > 0:
                repeated[nameless] -= 1
            elif vanished[label.item]:
                corrections[label] += 1
                corrected.append(vanished[label.item].pop())
            else:
                still_new[label] += 1
        new = still_new
    return new, corrections, corrected


def _drop_nameless_copies(
    new: Counter[Label], earlier: Sequence[StoredDelivery], outstanding: Counter[str]
) -> Counter[Label]:
    """Drop labels without an annotator's name that exceed what was ordered and look like copies.

    An item loses at most its nameless labels beyond the number that it awaits. If it awaits some
    and they all give one answer, any may go. If it awaits some and each answer occurs an even
    number of times, half of each may go. Otherwise an answer may go as often as earlier labels give
    it.

    Args:
        new: How often the file has each label that may be new. It is not changed.
        earlier: The pilot (the labels owned at the start), and then the deliveries that were taken
            in.
        outstanding: The number of labels that were ordered and have not come, by item id.

    Returns:
        The labels that remain, with all named ones.
    """
    earlier_answers = Counter(
        (label.item, label.answer) for stored in earlier for label in stored.delivery.labels
    )
    nameless_by_item = defaultdict[str, Counter[Label]](Counter)
    for label, count in new.items():
        if not label.annotator:
            nameless_by_item[label.item][label] = count
    remaining = new.copy()
    for item, labels in nameless_by_item.items():
        surplus = labels.total() - outstanding[item]
        for label, count in labels.items():
            if outstanding[item] and len(labels) == 1:
                copies = count
            elif outstanding[item] and all(times % 2 == 0 for times in labels.values()):
                copies = count // 2
            else:
                copies = min(count, earlier_answers[item, label.answer])
            dropped = max(min(surplus, copies), 0)
            remaining[label] -= dropped
            surplus -= dropped
    return +remaining  # The plus sign removes the labels whose count is now zero.


def _count_by_item(labels: Counter[Label]) -> Counter[str]:
    """Return the number of these labels on each item, by its id."""
    return Counter(label.item for label in labels.elements())


def _with_folded_name(label: Label) -> Label:
    """Return a label with its annotator's name normalised, so that case and spacing are ignored."""
    return label._replace(annotator=fold(label.annotator)) if label.annotator else label
