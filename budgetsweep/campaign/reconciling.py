"""Setting a delivery against what was ordered, and what has come before."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from budgetsweep.campaign.entries import StoredDelivery
from budgetsweep.data.spelling import fold
from budgetsweep.errors import option_name
from budgetsweep.hashing import digest
from budgetsweep.readers.deliveries import Delivery, Label
from budgetsweep.readers.table import format_names

_MOST_EXTRA = 0.05
"""Vendors do send a few labels too many. More means that the file or the campaign is wrong."""
_FEWEST_RESENT = 20


@dataclass
class DeliveryChanges:
    """What a delivery would change in a campaign.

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
    waiting: Counter[str],
    last_ordered: dict[str, int],
    rounds: int,
) -> DeliveryChanges:
    """`earlier` starts with the pilot. `last_ordered` is the latest round of each item."""
    given = Counter(map(_plain, delivery.labels))
    name, content = delivery.name, digest(sorted(given.items()))
    if any(own.digest == content for own in earlier):
        new, doubt = Counter[Label](), None
    else:
        new, doubt = _without_earlier(given, earlier, waiting)
    new, replaced = _one_per_person(new, given, earlier, waiting, last_ordered)
    new, corrections, wrong = _without_resent(new, earlier[1:], waiting)
    new, replaced = _without_copies(new, earlier, waiting) + corrections, replaced + wrong
    spelling = {_plain(label): label for label in delivery.labels}
    respelt = replace(delivery, labels=[spelling[_plain(own)] for own in delivery.labels])
    kept = respelt.keep_only(Counter({spelling[label]: count for label, count in new.items()}))
    depths = _depths(new) - Counter(label.item for label in replaced)
    extra, missing = depths - waiting, waiting - depths
    reasons, notes = list(_unusable(delivery)), list[str]()
    if doubt and new:
        reasons.append(
            f"It repeats every label of {doubt}. Accept it only if they are new answers."
        )
    if extra:
        (reasons if extra.total() > _MOST_EXTRA * new.total() else notes).append(
            f"Extra: {extra.total():,} of its labels were not ordered, as on "
            f"{format_names(extra, 3)}."
        )
    if repeated := given.total() - new.total():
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
    reasons, notes = ([f"{name}: {line}" for line in lines] for lines in (reasons, notes))
    return DeliveryChanges(
        StoredDelivery(kept, content, rounds, replaced), reasons, notes, set(extra)
    )


def _unusable(delivery: Delivery) -> Iterator[str]:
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


def _without_earlier(
    given: Counter[Label], earlier: Sequence[StoredDelivery], waiting: Counter[str]
) -> tuple[Counter[Label], str | None]:
    """An export may hold all that came before. Also names one that it might merely resemble."""
    doubt = None
    for number, own in enumerate(earlier):
        labels = Counter(map(_plain, own.delivery.labels))
        is_named = all(label.annotator for label in labels)
        if number and is_named and (labels & given).total() > 0.9 * labels.total():
            given = given - labels
        elif labels and labels <= given:
            if (_depths(given) - waiting).keys() & _depths(labels).keys():
                given = given - labels
            elif number:
                doubt = own.delivery.name
    return given, doubt


def _one_per_person(
    new: Counter[Label],
    given: Counter[Label],
    earlier: Sequence[StoredDelivery],
    waiting: Counter[str],
    last_ordered: dict[str, int],
) -> tuple[Counter[Label], list[Label]]:
    """A person's answer replaces their last, unless the item was ordered again in between."""
    answered: dict[tuple[str, str], Label] = {}
    for own in earlier:
        for label in own.delivery.labels:
            is_current = own.rounds >= last_ordered.get(label.item, 0) or not waiting[label.item]
            if label.annotator and is_current:
                answered[label.item, fold(label.annotator)] = label
    # One name on several ordered labels of an item is a firm's, unless all rows are there twice.
    is_deep = any(min(count, waiting[item]) > 1 for item, count in _depths(new).items())
    if (
        len({label.annotator for label in new}) == 1
        and is_deep
        and any(n % 2 for n in new.values())
    ):
        return new, []
    kept, replaced = Counter[Label](), []
    for label, count in new.items():
        before = answered.get((label.item, label.annotator))
        if not label.annotator:
            kept[label] = count
        elif before is None:
            kept[label] = 1
        elif _plain(before) not in given and before not in replaced:
            kept[label] = 1
            replaced.append(before)
    return kept, replaced


def _without_resent(
    new: Counter[Label], deliveries: Sequence[StoredDelivery], waiting: Counter[str]
) -> tuple[Counter[Label], Counter[Label], list[Label]]:
    """A file that named nobody may come again, with names or corrections.

    Gives the labels that are new, the corrections, and the labels that those replace.
    """
    corrections, wrong = Counter[Label](), []
    for own in deliveries:
        old = Counter(n for n in own.delivery.labels if not (n.annotator or waiting[n.item]))
        said = Counter(Label(*label[:2]) for label in new.elements())
        if old.total() < _FEWEST_RESENT or (same := old & said).total() < 0.8 * old.total():
            continue
        gone, rest = defaultdict[str, list[Label]](list), Counter[Label]()
        for label in (old - said).elements():
            gone[label.item].append(label)
        for label in new.elements():
            same[plain := Label(*label[:2])] -= 1
            if same[plain] < 0 and gone[label.item]:
                corrections[label] += 1
                wrong.append(gone[label.item].pop())
            elif same[plain] < 0:
                rest[label] += 1
        new = rest
    return new, corrections, wrong


def _without_copies(
    new: Counter[Label], earlier: Sequence[StoredDelivery], waiting: Counter[str]
) -> Counter[Label]:
    """A label that names nobody is a copy if it is one too many, and its like is there."""
    known = Counter(label[:2] for own in earlier for label in own.delivery.labels)
    by_item, kept = defaultdict[str, Counter[Label]](Counter), new.copy()
    for label, count in new.items():
        if not label.annotator:
            by_item[label.item][label] = count
    for item, own in by_item.items():
        surplus = own.total() - waiting[item]
        for label in own:
            copies = min(own[label], known[item, label.answer])
            if waiting[item] and len(own) == 1:
                copies = own[label]
            elif waiting[item] and all(count % 2 == 0 for count in own.values()):
                copies = own[label] // 2
            kept[label] -= (dropped := max(min(surplus, copies), 0))
            surplus -= dropped
    return +kept


def _depths(labels: Counter[Label]) -> Counter[str]:
    return Counter(label.item for label in labels.elements())


def _plain(label: Label) -> Label:
    return label._replace(annotator=fold(label.annotator)) if label.annotator else label
