"""This module draws the random order in which each item's labels arrive in a replay."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.labels import LabelTable
from budgetsweep.errors import InputError
from budgetsweep.hashing import hash_names, mix_hashes

SamplingUnit = Literal["items", "annotators"]
"""Whether each item's labels are shuffled apart, or all items share one order of annotators."""

MIN_OVERLAP = 0.8
"""`sample: annotators` needs this share of all item–annotator pairs to have a label."""


@dataclass(frozen=True, eq=False)
class LabelQueues:
    """The queues hold every label of the pilot, with the turn at which its item receives it.

    A turn is one request for one label of an item. Where annotators are sampled, a turn goes to
    an annotator, and brings nothing if that person skipped the item.

    Attributes:
        item: Each label's item.
        label: Each label's class number.
        turn: Each label's turn, counted from 0 within its item.
        depth: For each item, the number of turns that there are.
        classes: The number of classes.
        dtype: The integer type of the counts that are returned.
    """

    item: np.ndarray
    label: np.ndarray
    turn: np.ndarray
    depth: np.ndarray
    classes: int
    dtype: Any = np.int64

    def counts_after(self, turns: np.ndarray) -> np.ndarray:
        """Count the labels that have arrived after some turns.

        A turn is one request for one label of an item. Where annotators are sampled, it brings
        nothing if that person skipped the item.

        Args:
            turns: How many turns each item has had.

        Returns:
            Label counts, items × classes.
        """
        has_arrived = self.turn < turns[self.item]
        counts = np.zeros((len(turns), self.classes), self.dtype)
        np.add.at(counts, (self.item[has_arrived], self.label[has_arrived]), 1)
        return counts


def tally_first_labels(
    data: Annotations, turns: np.ndarray, seed: int, salt: str = ""
) -> np.ndarray:
    """Count each item's first labels in a random order, the ones that `keep_first_labels` keeps.

    Args:
        data: The labelled items. They are not changed.
        turns: How many labels each item keeps at most.
        seed: The seed of the order.
        salt: Another salt gives an unrelated order under the same seed.

    Returns:
        Items × classes, or in a multi-label task a no and a yes column for each tag.
    """
    if data.tags:
        return keep_first_labels(data, turns, seed, salt).tallies
    return shuffle_labels(data, seed, salt=salt).counts_after(turns)


def keep_first_labels(
    data: Annotations, turns: np.ndarray, seed: int, salt: str = ""
) -> Annotations:
    """Shuffle each item's labels, and keep the first ones. The ticks of a response stay together.

    Args:
        data: The labelled items. They are not changed.
        turns: How many labels each item keeps at most.
        seed: The seed of the order.
        salt: Another salt gives an unrelated order under the same seed.

    Returns:
        A copy of the data with only those of people's labels.
    """
    if not data.tags:
        return data.with_counts(shuffle_labels(data, seed, salt=salt).counts_after(turns))
    # The labels are sorted first, so that the order of a file's rows cannot matter.
    labels = data.labels.by_people
    labels = labels.select(np.lexsort((*labels.answers.T, labels.item)))
    turn = _positions_within_runs(data.counts[:, 0])
    sort_key = mix_hashes(mix_hashes(data.id_hashes, "labels", seed, salt)[labels.item], turn)
    order = np.lexsort((sort_key, labels.item))
    first_labels = labels.select(order[turn < turns[labels.item]])
    return data.with_human_labels(replace(first_labels, original_answers=None))


def attribute_labels(
    data: Annotations, counts: np.ndarray, seed: int, sample: SamplingUnit = "items", salt: str = ""
) -> Annotations:
    """Say whose labels a replay has bought, given how many of each class it got for each item.

    Of the people who gave an item the same class, those who come first in a random order count. So
    the people behind fewer labels are among those behind more.

    Args:
        data: The labelled items, with one class each.
        counts: The labels that were bought, items × classes.
        seed: The seed of the order.
        sample: With "annotators", it is the order in which `shuffle_labels` takes them.
        salt: Another salt gives an unrelated order under the same seed.

    Returns:
        A copy of the data with only those of people's labels.
    """
    labels = data.labels.by_people
    if sample == "annotators":
        labels = labels.select(_first_label_of_each_person(labels))
    labels = labels.select(np.repeat(np.arange(len(labels)), labels.count))
    labels = replace(labels, count=np.ones_like(labels.count), original_answers=None)
    name_hashes = hash_names([*(person.name for person in labels.annotators), ""])[labels.annotator]
    cell = labels.item.astype(np.int64) * counts.shape[1] + labels.answers[:, 0]
    if sample == "annotators":
        sort_key = mix_hashes(name_hashes, "annotators", seed, salt)
    else:
        sort_key = mix_hashes(data.id_hashes[labels.item], "people", seed, salt, name_hashes)
    order = np.lexsort((sort_key, cell))
    rank = _positions_within_runs(np.bincount(cell))
    return data.with_human_labels(labels.select(order[rank < counts.ravel()[cell[order]]]))


def shuffle_labels(
    data: Annotations, seed: int, sample: SamplingUnit = "items", salt: str = ""
) -> LabelQueues:
    """Queue each item's labels in a random order.

    Args:
        data: The labelled items. They are not changed.
        seed: The seed of the order.
        sample: With "items", an item's order depends on its own id and labels alone. With
            "annotators", all items get their labels from the same people in the same order.
        salt: Another salt gives an unrelated order under the same seed.

    Returns:
        Every label by people, with its item, its class and its place in that item's order.

    Raises:
        InputError: If annotators are sampled, and the task is multi-label, a label's annotator is
            unknown, or under 80% of all pairs of an item and an annotator have a label.
    """
    if sample == "annotators":
        return _shuffle_annotators(data, seed, salt)
    item, label = np.nonzero(data.counts)
    repeats = data.counts[item, label]
    item, label = np.repeat(item, repeats), np.repeat(label, repeats)
    copy_number = _positions_within_runs(repeats)
    sort_key = mix_hashes(
        mix_hashes(data.id_hashes, "labels", seed, salt)[item],
        hash_names(data.classes)[label],
        copy_number,
    )
    depth = data.counts.sum(axis=1)
    order = np.lexsort((sort_key, item))
    return LabelQueues(
        item=item,
        label=label[order],
        turn=_positions_within_runs(depth),
        depth=depth,
        classes=len(data.classes),
        dtype=np.result_type(data.counts, np.int16),
    )


def _shuffle_annotators(data: Annotations, seed: int, salt: str) -> LabelQueues:
    """Queue all items' labels in one random order of annotators. A skipped item misses a turn.

    Turn t of every item goes to the same person, and brings no label if they skipped it. Of a
    person's several labels on one item, only the first is used.

    Args:
        data: The labelled items.
        seed: The seed of the order.
        salt: Another salt gives an unrelated order under the same seed.

    Returns:
        The queues, in which every item has as many turns as there are people.

    Raises:
        InputError: If the task is multi-label, a label's annotator is unknown, or under 80% of all
            pairs of an item and an annotator have a label.
    """
    data.refuse_tags("sample: annotators")
    labels = data.labels.by_people
    if not data.names_all_annotators:
        raise InputError(
            f"{data.name}: sample: annotators needs to know who gave each label, and this data "
            "does not say. Name the column with data.annotator, or use sample: items."
        )
    people, person = np.unique(labels.annotator, return_inverse=True)
    rows = _first_label_of_each_person(labels)
    overlap = len(rows) / (len(data) * len(people))
    if overlap < MIN_OVERLAP:
        raise InputError(
            f"{data.name}: sample: annotators needs annotators who labelled nearly the same "
            f"items, but on average each of the {len(people):,} labelled {overlap:.0%} of them "
            f"(at least {MIN_OVERLAP:.0%} is needed). Use sample: items."
        )
    name_hashes = hash_names(labels.annotators[number].name for number in people)
    turn_of_person = np.argsort(np.argsort(mix_hashes(name_hashes, "annotators", seed, salt)))
    return LabelQueues(
        item=labels.item[rows].astype(np.int64),
        label=labels.answers[rows, 0],
        turn=turn_of_person[person[rows]],
        depth=np.full(len(data), len(people)),
        classes=len(data.classes),
    )


def _first_label_of_each_person(labels: LabelTable) -> np.ndarray:
    """Return the rows that count where annotators take turns: a person's first on each item."""
    pairs = labels.item.astype(np.int64) * len(labels.annotators) + labels.annotator
    return np.unique(pairs, return_index=True)[1]


def _positions_within_runs(sizes: np.ndarray) -> np.ndarray:
    """Count from 0 within consecutive runs of these sizes, so that [2, 3] gives [0, 1, 0, 1, 2]."""
    sizes = sizes.astype(np.int64)
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
