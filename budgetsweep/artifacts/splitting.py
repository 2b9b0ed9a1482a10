"""This module draws repeated random train and test splits that keep related items together."""

from dataclasses import dataclass, replace

import numpy as np

from budgetsweep.artifacts.corpus import Corpus, CorpusPart
from budgetsweep.data.splits import Split, linked_groups
from budgetsweep.errors import InputError

TEST_SHARE = 0.2
DEV_SHARE = 0.125
"""The share of the training part on which a model may choose a setting."""
MIN_TRAINING_ITEMS = 16
_MIN_TESTABLE_GROUPS = 5


@dataclass(frozen=True, eq=False)
class TrainTestSplit:
    """One division of a dataset into a training part and a test part.

    Attributes:
        train_rows: The training items' positions in the corpus, in random order, group by group.
        test_rows: The test items' positions in the corpus.
        is_dev: A mask over `train_rows` of the items on which a model may choose a setting.
    """

    train_rows: np.ndarray
    test_rows: np.ndarray
    is_dev: np.ndarray


class GroupSplitter:
    """A splitter divides one dataset 80:20, keeping items that share a text or a group together.

    A split depends on the dataset, the seed and the repeat alone. If the data comes with train and
    test parts, every repeat uses those.

    Args:
        corpus: The corpus, which knows what texts its items share.
        part: The dataset to split.
        seed: The seed of all its splits.

    Attributes:
        groups: For each of the dataset's items, the number of the group that it stays with.
        testable_items: How many items are in groups that are small enough for a test part.
        notes: Sentences that tell the user what limits these splits.

    Raises:
        InputError: If the dataset cannot be split so.
    """

    def __init__(self, corpus: Corpus, part: CorpusPart, seed: int) -> None:
        data = part.data
        self._part = part
        self._seed = seed
        self.notes: list[str] = []
        # An empty key links nothing in `linked_groups`, as 0 does in the corpus.
        link_columns = [
            [link or "" for link in column] for column in corpus.links[part.rows].T.tolist()
        ]
        self.groups = linked_groups(*link_columns, data.groups or data.ids)
        self._group_sizes = np.bincount(self.groups)
        # Minimal edits are often what a gap is measured on, and its stored fits rest on the split.
        self._is_trainable = Split(replace(data, uses_families=False)).trainable
        self._given_split = None if data.splits is None else self._read_given_split(corpus)
        self._is_testable_group = self._group_sizes <= 2 * TEST_SHARE * len(data)
        self.testable_items = int(self._group_sizes[self._is_testable_group].sum())
        if self._given_split is None:
            self._check_groups()

    def smallest_training_size(self, repeats: int) -> int:
        """Find the most training items that every one of the repeats can have.

        Args:
            repeats: The number of splits.

        Returns:
            The size of the smallest training part among them.
        """
        return min(len(self.split(repeat).train_rows) for repeat in range(repeats))

    def split(self, repeat: int, train_size: int | None = None) -> TrainTestSplit:
        """Draw one division of the dataset into training and test items, about 80:20.

        Items that share a text or a group stay on one side. If the data marks its own train and
        test parts, those are used, and only the training items' order is drawn.

        Args:
            repeat: The split's number. The same number always gives the same split.
            train_size: The most training items. The others are left out group by group, as if
                fewer had been collected. By default all are kept.

        Returns:
            The training and test items as positions in the corpus of all datasets, and a mask of
            about an eighth of the training items, on which a model may choose a setting.
        """
        rng = np.random.default_rng([self._seed, repeat])
        if self._given_split is None:
            train, test = self._draw_train_and_test(rng)
        else:
            train, test = self._given_split
        train = rng.permutation(train[self._is_trainable[train]])
        group_ranks = rng.permutation(len(self._group_sizes))
        train = train[np.argsort(group_ranks[self.groups[train]], kind="stable")][:train_size]
        rows = self._part.rows
        return TrainTestSplit(rows[train], rows[test], self._choose_dev_items(train))

    def _draw_train_and_test(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Fill the test part with random whole groups of items, to as near 20% as they come.

        A group is items that must stay together. One with over 40% of the items is never tested on.

        Args:
            rng: The generator that shuffles the groups.

        Returns:
            The positions in the dataset of the other items, and of the test items.
        """
        shuffled_groups = rng.permutation(np.flatnonzero(self._is_testable_group))
        test_sizes = np.cumsum(self._group_sizes[shuffled_groups])
        distance = np.abs(test_sizes - TEST_SHARE * len(self.groups))
        is_test = np.isin(self.groups, shuffled_groups[: distance.argmin() + 1])
        return np.flatnonzero(~is_test), np.flatnonzero(is_test)

    def _choose_dev_items(self, train: np.ndarray) -> np.ndarray:
        """Choose the training items on which a model may pick a setting, such as a temperature.

        They are the last eighth, and any others in the same groups (items that must stay together).
        If that would be more than half of the items, they are the last eighth alone.

        Args:
            train: The training items' positions in the dataset, ordered group by group.

        Returns:
            A mask over `train`.
        """
        is_in_tail = np.arange(len(train)) >= (1 - DEV_SHARE) * len(train)
        is_in_tail_group = np.isin(self.groups[train], self.groups[train[is_in_tail]])
        return is_in_tail_group if is_in_tail_group.mean() <= 0.5 else is_in_tail

    def _check_groups(self) -> None:
        """Check that the groups, which are items that must stay together, allow random splits.

        A group can be tested on if it has at most 40% of the items. If one is larger, a sentence is
        added to `notes`.

        Raises:
            InputError: If fewer than five groups can be tested on, or they hold under 40% of the
                items.
        """
        data = self._part.data
        if (
            self._is_testable_group.sum() < _MIN_TESTABLE_GROUPS
            or self.testable_items < 2 * TEST_SHARE * len(data)
        ):
            raise InputError(
                f"{data.name} cannot be split: items that share a text stay together, which makes "
                f"{len(self._group_sizes):,} groups of its {len(data):,} items, the largest with "
                f"{self._group_sizes.max():,}. Add items, or let hidden texts such as premises "
                "cross the split with --no-group-hidden."
            )
        if not self._is_testable_group.all():
            self.notes.append(
                f"{data.name}: {len(data) - self.testable_items:,} items are linked by shared "
                "texts into a group too large for a test part, so its own gap is measured on the "
                "others."
            )

    def _read_given_split(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the items that the data itself marks as train and as test.

        Training items that share a text with a test item are left out, and a sentence that says how
        many is added to `notes`.

        Args:
            corpus: All the datasets, which knows what texts their items share.

        Returns:
            The training and the test positions, within this dataset.

        Raises:
            InputError: If there is no test item, or no training item remains.
        """
        data = self._part.data
        rows = self._part.rows
        split_names = np.array(data.splits)
        train = np.flatnonzero(split_names == "train")
        test = np.flatnonzero(split_names == "test")
        overlaps_test = corpus.shares_text(rows[train], rows[test])
        if overlaps_test.all() or not len(test):
            raise InputError(
                f"{data.name}: its own split needs test items, and training items that share no "
                "text with them. Remove data.split (--split) to use random splits."
            )
        self.notes.append(
            f"{data.name} keeps its own split, so it has no interval and no t-test. "
            f"{overlaps_test.sum():,} training items that share a text with its test part are "
            "left out."
        )
        return train[~overlaps_test], test
