"""The order in which each item's labels would have arrived."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.hashing import hash_names, mix_hashes

SamplingUnit = Literal["items", "annotators"]

MIN_OVERLAP = 0.8
"""`sample: annotators` needs this share of all item–annotator pairs to have a label."""


@dataclass(frozen=True, eq=False)
class LabelQueues:
    """Every label of the pilot, with the turn at which its item receives it."""

    item: np.ndarray
    label: np.ndarray
    turn: np.ndarray
    depth: np.ndarray
    """Per item, the number of turns there are."""
    classes: int
    dtype: Any = np.int64

    def counts_after(self, turns: np.ndarray) -> np.ndarray:
        """Counts, items × classes, after each item has had this many turns."""
        arrived = self.turn < turns[self.item]
        counts = np.zeros((len(turns), self.classes), self.dtype)
        np.add.at(counts, (self.item[arrived], self.label[arrived]), 1)
        return counts


def tally_first_labels(
    data: Annotations, turns: np.ndarray, seed: int, salt: str = ""
) -> np.ndarray:
    """The tallies of `keep_first_labels`."""
    if data.tags:
        return keep_first_labels(data, turns, seed, salt).tallies
    return shuffle_labels(data, seed, salt=salt).counts_after(turns)


def keep_first_labels(
    data: Annotations, turns: np.ndarray, seed: int, salt: str = ""
) -> Annotations:
    """The data once each item has this many of its labels. An answer's tags stay together."""
    if not data.tags:
        return data.with_counts(shuffle_labels(data, seed, salt=salt).counts_after(turns))
    # Sorted first, so that the order of a file's rows cannot matter.
    labels = data.labels.select(np.lexsort((*data.labels.answers.T, data.labels.item)))
    turn = _positions(data.counts[:, 0])
    ticket = mix_hashes(mix_hashes(data.id_hashes, "labels", seed, salt)[labels.item], turn)
    order = np.lexsort((ticket, labels.item))
    first = replace(labels.select(order[turn < turns[labels.item]]), original_answers=None)
    return data.with_human_labels(first)


def shuffle_labels(
    data: Annotations, seed: int, sample: SamplingUnit = "items", salt: str = ""
) -> LabelQueues:
    """Queue each item's labels in a random order. Another `salt` gives an unrelated order."""
    if sample == "annotators":
        return _by_annotator(data, seed, salt)
    item, label = np.nonzero(data.counts)
    cells = data.counts[item, label]
    item, label = np.repeat(item, cells), np.repeat(label, cells)
    copy = _positions(cells)
    ticket = mix_hashes(
        mix_hashes(data.id_hashes, "labels", seed, salt)[item],
        hash_names(data.classes)[label],
        copy,
    )
    depth = data.counts.sum(axis=1)
    order = np.lexsort((ticket, item))
    return LabelQueues(
        item,
        label[order],
        _positions(depth),
        depth,
        len(data.classes),
        np.result_type(data.counts, np.int16),
    )


def _by_annotator(data: Annotations, seed: int, salt: str) -> LabelQueues:
    """One order of annotators for all items. An item that an annotator skipped misses a turn."""
    votes = data.labels.by_people
    if not data.names_all_annotators:
        raise InputError(
            f"{data.name}: sample: annotators needs to know who gave each label, and this data "
            "does not say. Name the column with data.annotator, or use sample: items."
        )
    active, annotator = np.unique(votes.annotator, return_inverse=True)
    # Someone who labelled an item twice has one turn, with the first of those labels.
    _, once = np.unique(votes.item.astype(np.int64) * len(active) + annotator, return_index=True)
    overlap = len(once) / (len(data) * len(active))
    if overlap < MIN_OVERLAP:
        raise InputError(
            f"{data.name}: sample: annotators needs annotators who labelled nearly the same "
            f"items, but on average each of the {len(active):,} labelled {overlap:.0%} of them "
            f"(at least {MIN_OVERLAP:.0%} is needed). Use sample: items."
        )
    names = hash_names(votes.annotators[number].name for number in active)
    rank = np.argsort(np.argsort(mix_hashes(names, "annotators", seed, salt)))
    depth = np.full(len(data), len(active))
    item = votes.item[once].astype(np.int64)
    return LabelQueues(
        item, votes.answers[once, 0], rank[annotator[once]], depth, len(data.classes)
    )


def _positions(sizes: np.ndarray) -> np.ndarray:
    """0, 1, … within each of consecutive runs of these sizes."""
    sizes = sizes.astype(np.int64)
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
