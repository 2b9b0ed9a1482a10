"""Repeated random splits that keep related items together."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.artifacts.corpus import Corpus, Part
from budgetsweep.data.splits import Split, linked_groups
from budgetsweep.errors import InputError

TEST_SHARE = 0.2
DEV_SHARE = 0.125
"""Of the training part."""
FEWEST_TRAINING_ITEMS = 16
_FEWEST_GROUPS = 5


@dataclass(frozen=True, eq=False)
class Draw:
    """Rows of the corpus. `train` is in random order, group by group."""

    train: np.ndarray
    test: np.ndarray
    is_dev: np.ndarray
    """The training rows on which a model may choose a setting."""


class GroupSplitter:
    """Draws the splits of one dataset. A draw depends on that dataset and the repeat alone."""

    def __init__(self, corpus: Corpus, part: Part, seed: int) -> None:
        self._part, self._seed, data = part, seed, part.data
        self.notes: list[str] = []
        columns = [[key or "" for key in column] for column in corpus.links[part.rows].T.tolist()]
        self.groups = linked_groups(*columns, data.groups or data.ids)
        self._sizes = np.bincount(self.groups)
        self._trainable = Split(data).trainable
        self._given = None if data.splits is None else self._own_split(corpus)
        self._testable = self._sizes <= 2 * TEST_SHARE * len(data)
        self.testable_items = int(self._sizes[self._testable].sum())
        if self._given is None:
            self._check_groups()

    def size(self, repeats: int) -> int:
        """The most training items that each of these repeats has."""
        return min(len(self.draw(repeat).train) for repeat in range(repeats))

    def draw(self, repeat: int, size: int | None = None) -> Draw:
        """With `size`, whole groups are left out of training, as if fewer had been collected."""
        rng = np.random.default_rng([self._seed, repeat])
        if self._given is None:
            order = rng.permutation(np.flatnonzero(self._testable))
            distance = np.abs(np.cumsum(self._sizes[order]) - TEST_SHARE * len(self.groups))
            tested = np.isin(self.groups, order[: distance.argmin() + 1])
            train, test = np.flatnonzero(~tested), np.flatnonzero(tested)
        else:
            train, test = self._given
        train = rng.permutation(train[self._trainable[train]])
        place = rng.permutation(len(self._sizes))
        train = train[np.argsort(place[self.groups[train]], kind="stable")][:size]
        is_dev = np.arange(len(train)) >= (1 - DEV_SHARE) * len(train)
        whole = np.isin(self.groups[train], self.groups[train[is_dev]])
        rows = self._part.rows
        is_dev = whole if whole.mean() <= 0.5 else is_dev
        return Draw(rows[train], rows[test], is_dev)

    def _check_groups(self) -> None:
        data, largest = self._part.data, self._sizes.max()
        testable = self.testable_items
        if self._testable.sum() < _FEWEST_GROUPS or testable < 2 * TEST_SHARE * len(data):
            raise InputError(
                f"{data.name} cannot be split: items that share a text stay together, which makes "
                f"{len(self._sizes):,} groups of its {len(data):,} items, the largest with "
                f"{largest:,}. Add items, or let hidden texts such as premises cross the split "
                "with --no-group-hidden."
            )
        if not self._testable.all():
            self.notes.append(
                f"{data.name}: {len(data) - testable:,} items are linked by shared texts "
                "into a group too large for a test part, so its own gap is measured on the others."
            )

    def _own_split(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
        data, rows = self._part.data, self._part.rows
        train, test = (np.flatnonzero(np.array(data.splits) == name) for name in ("train", "test"))
        shared = corpus.overlaps(rows[test], rows[train])
        if shared.all() or not len(test):
            raise InputError(
                f"{data.name}: its own split needs test items, and training items that share no "
                "text with them. Remove data.split (--split) to use random splits."
            )
        self.notes.append(
            f"{data.name} keeps its own split, so it has no interval and no t-test. "
            f"{shared.sum():,} training items that share a text with its test part are left out."
        )
        return train[~shared], test
