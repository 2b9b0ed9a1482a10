"""A campaign's labels are derived here, by applying its deliveries to the pilot in order.

A label with a name is known by its item and its annotator, so a later answer replaces an earlier
one. Labels without a name are added, unless their delivery was told to replace those that its
items had in that round.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from budgetsweep.campaign.entries import ClassChange, Correction, Round, StoredDelivery
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold
from budgetsweep.readers.deliveries import Label, delivery_from_annotations

_PILOT, _NO_ROUND = -2, -1


class _Slot(NamedTuple):
    """A label, with the position of the round that it answers, or `_PILOT` or `_NO_ROUND`."""

    label: Label
    round: int


@dataclass
class Effect:
    """What one delivery did to the labels that were there before it.

    Attributes:
        added: The positions in the delivery of the labels that were added.
        changed: The positions of those that took the place of their annotator's earlier answer.
        repeated: The number of named labels that were there already.
        removed: The nameless labels that it replaced.
        overlap: The items on which it added to nameless labels of the same round. There, new
            answers cannot be told from ones that are sent again.
    """

    added: list[int] = field(default_factory=list)
    changed: list[int] = field(default_factory=list)
    repeated: int = 0
    removed: list[Label] = field(default_factory=list)
    overlap: set[str] = field(default_factory=set)


class Replay:
    """The outcome of applying a campaign's accepted deliveries to its pilot.

    Args:
        pilot: The labels that were owned at the start.
        rounds: Every round of the log.
        deliveries: Every delivery of the log. Those that are held or undone add nothing.

    Attributes:
        effects: What each accepted delivery did, by its position in the log.
        corrections: For each reviewed item's id, its latest correction.
    """

    def __init__(
        self, pilot: Annotations, rounds: Sequence[Round], deliveries: Sequence[StoredDelivery]
    ) -> None:
        self.effects: dict[int, Effect] = {}
        self.corrections: dict[str, Correction] = {}
        self._corrected_rounds: dict[str, set[int]] = {}
        self._classes, self._has_tags = list(pilot.outcomes), bool(pilot.tags)
        self._slots = defaultdict[str, list[_Slot]](list)
        for label in delivery_from_annotations(pilot, pilot).labels:
            self._slots[label.item].append(_Slot(label, _PILOT))

        round_of: dict[str, int] = {}
        rounds_seen = 0
        for position, stored in enumerate(deliveries):
            if stored.changes_classes and stored.class_change:
                self._change_classes(stored.class_change)
            if stored.state != "accepted":
                continue
            for number in range(rounds_seen, stored.rounds):
                if not rounds[number].is_withdrawn:
                    round_of |= dict.fromkeys((item.id for item in rounds[number].items), number)
            rounds_seen = max(rounds_seen, stored.rounds)
            apply = self._apply_as_listed if stored.mode == "as listed" else self._apply
            self.effects[position] = apply(stored, round_of)
            self.corrections |= stored.corrections
            for item in stored.corrections:
                self._corrected_rounds[item] = {slot.round for slot in self._slots[item]}

    def labels(self) -> Iterator[Label]:
        """Yield every label, those of excluded annotators included."""
        for slots in self._slots.values():
            for slot in slots:
                yield slot.label

    def corrected_labels(self) -> Iterator[Label]:
        """Yield the same labels as `labels` does, with the reviews' corrections applied.

        A correction leaves the labels of later rounds alone, since the reviewer has not seen them.
        A class changes if it is the wrong one. With tags, those that the reviewer changed are set.
        """
        for item, slots in self._slots.items():
            for label, answered_round in slots:
                if answered_round not in self._corrected_rounds.get(item, ()):
                    yield label
                    continue
                wrong, right = self.corrections[item]
                if self._has_tags:
                    changed = wrong ^ right
                    yield label._replace(answer=label.answer & ~changed | right & changed)
                else:
                    yield label._replace(answer=right) if label.answer == wrong else label

    def pilot_labels(self, rounds: Container[int]) -> Iterator[Label]:
        """List the labels of the pilot.

        Args:
            rounds: The positions of the rounds that bought one.

        Yields:
            The labels that were owned at the start, and those that answer these rounds.
        """
        for slots in self._slots.values():
            for slot in slots:
                if slot.round == _PILOT or slot.round in rounds:
                    yield slot.label

    def delivered_labels(self) -> Iterator[Label]:
        """Yield the labels that deliveries brought on top of the pilot's."""
        for slots in self._slots.values():
            for slot in slots:
                if slot.round != _PILOT:
                    yield slot.label

    def has_answered(self, label: Label) -> bool:
        """Say whether a label's annotator has an answer on its item already.

        Args:
            label: A label with a name.

        Returns:
            True whatever that answer is.
        """
        return bool(self._slots_of_annotator(label))

    def _apply(self, stored: StoredDelivery, round_of: Mapping[str, int]) -> Effect:
        """Take a delivery's labels in. `round_of` gives each ordered item's latest round."""
        effect, labels = Effect(), stored.delivery.labels
        # Where a file has several answers of one person to an item, the last one stands.
        last_position = {
            (label.item, fold(label.annotator)): position
            for position, label in enumerate(labels)
            if label.annotator
        }
        for position, label in enumerate(labels):
            if not label.annotator:
                effect.added.append(position)
            elif position != last_position[label.item, fold(label.annotator)]:
                effect.repeated += 1
            else:
                self._apply_named(label, position, effect)

        for item in {labels[position].item for position in effect.added}:
            current_round = round_of.get(item, _NO_ROUND)
            slots = self._slots[item]
            nameless = [s for s in slots if s.round == current_round and not s.label.annotator]
            if nameless and stored.mode == "replace":
                effect.removed += [slot.label for slot in nameless]
                self._slots[item] = [slot for slot in slots if slot not in nameless]
            elif nameless:
                effect.overlap.add(item)
        for position in effect.added:
            label = labels[position]
            self._slots[label.item].append(_Slot(label, round_of.get(label.item, _NO_ROUND)))
        return effect

    def _apply_named(self, label: Label, position: int, effect: Effect) -> None:
        """Record a named label in `effect` as new, repeated or changed, and make any change."""
        slots, earlier = self._slots[label.item], self._slots_of_annotator(label)
        if not earlier:
            effect.added.append(position)
        elif any(slots[place].label.answer == label.answer for place in earlier):
            effect.repeated += 1
        else:
            slots[earlier[-1]] = slots[earlier[-1]]._replace(label=label)
            effect.changed.append(position)

    def _apply_as_listed(self, stored: StoredDelivery, round_of: Mapping[str, int]) -> Effect:
        """Add all of a delivery's labels, and remove those that it lists as replaced."""
        effect = Effect(added=list(range(len(stored.delivery.labels))))
        for label in stored.replaced:
            slots = self._slots[label.item]
            if matches := [place for place, slot in enumerate(slots) if slot.label == label]:
                effect.removed.append(slots.pop(matches[-1]).label)
        for label in stored.delivery.labels:
            self._slots[label.item].append(_Slot(label, round_of.get(label.item, _NO_ROUND)))
        return effect

    def _slots_of_annotator(self, label: Label) -> list[int]:
        """Return the positions, among its item's labels, of those by a label's annotator."""
        person = fold(label.annotator)
        return [
            place
            for place, slot in enumerate(self._slots[label.item])
            if slot.label.annotator and fold(slot.label.annotator) == person
        ]

    def _change_classes(self, change: ClassChange) -> None:
        """Number all answers and corrections so far by the new classes."""
        numbers = change.new_numbers(self._classes)
        self._classes = change.classes
        if self._has_tags:
            return  # Tags are only ever renamed, in place.
        for slots in self._slots.values():
            slots[:] = [
                _Slot(label._replace(answer=numbers[label.answer]), answered_round)
                for label, answered_round in slots
            ]
        self.corrections = {
            item: Correction(numbers[correction.wrong], numbers[correction.right])
            for item, correction in self.corrections.items()
        }


def count_by_item(labels: Sequence[Label]) -> Counter[str]:
    """Count labels by their item.

    Args:
        labels: Any labels.

    Returns:
        The number of them on each item, by its id.
    """
    return Counter(label.item for label in labels)
