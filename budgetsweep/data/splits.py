"""This module decides which items a model may be trained on, and which it is tested on."""

import heapq
import logging
from collections.abc import Hashable, Iterator, Mapping, Sequence
from copy import copy
from enum import IntEnum
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from budgetsweep.data.annotations import SPLITS, Annotations
from budgetsweep.data.families import NO_FAMILY, find_related_texts
from budgetsweep.data.texts import exact_copy_keys
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest, hash_uniform, mix_hashes

log = logging.getLogger(__name__)

FOLDS = 10
FEWEST_SCORED_ITEMS = 300
"""With this many items that have several labels, scores are quoted on those alone."""

_MAX_DEV_LABELS = 600
_MAX_PREDICTION_CELLS = 1_000_000
"""Beyond this many items × classes, only a sample of the items is cross-validated."""
_TEST_PREDICTIONS = 2_200
"""Cross-validation is repeated on a smaller pilot until it has made about this many predictions."""
_MAX_REPEATS = 5
_MIN_TRAINABLE_SHARE = 0.25
_MIN_TRAINABLE_ITEMS = 100
"""The families of test items are left out of training only if this share and number remain."""

# These stand in for a fold's number.
_HOLDOUT = -1
_UNASSIGNED = -2


class Role(IntEnum):
    """A role says what an item is used for in one fit. The numbers are stored."""

    UNUSED = 0
    TRAIN = 1
    DEV = 2
    TEST = 3
    HOLDOUT = 4


def linked_groups(*columns: Sequence[Hashable]) -> np.ndarray:
    """Group the rows that share a value in any column, directly or through other rows.

    Args:
        *columns: Each has a value per row. An empty string links nothing.

    Returns:
        A group number per row, from 0.

    Examples:
        >>> linked_groups(["a", "a", "b", "c"], ["", "x", "x", ""]).tolist()
        [0, 0, 0, 1]
    """
    size = len(columns[0])
    partners = []
    for column in columns:
        first_row: dict[Hashable, int] = {}
        partners += [
            first_row.setdefault(value, row) if value != "" else row
            for row, value in enumerate(column)
        ]
    rows = np.tile(np.arange(size), len(columns))
    links = coo_array((np.ones(len(rows)), (rows, partners)), shape=(size, size))
    return connected_components(links, directed=False)[1]


class Split:
    """A split assigns a dataset's items to training, dev and test, without leaks between them.

    The fixed test items are those of the data's own split and of a campaign. They are never trained
    on, and neither are their copies or the rest of their groups. Items that a model chose for
    labelling are never tested on. The others are assigned to ten folds, which take turns as the
    test set.

    Args:
        data: The items.
        holdout: The share of the items to set aside, for a final test, before the folds are made.
        earlier_folds: An earlier split's `fold_by_text`. Those items stay where they were.

    Attributes:
        data: The items.

    Examples:
        >>> import budgetsweep as bs
        >>> roles = Split(bs.load("demo")).roles(seed=0)
        >>> [int((roles == role).sum()) for role in (Role.TRAIN, Role.DEV, Role.TEST)]
        [480, 60, 60]
    """

    def __init__(
        self,
        data: Annotations,
        holdout: float = 0.0,
        earlier_folds: Mapping[str, int] | None = None,
    ) -> None:
        self.data = data
        self._holdout = holdout
        self._earlier_folds = earlier_folds or {}

    @cached_property
    def groups(self) -> np.ndarray:
        """A number per item, from 0. Items that share one always share a fold.

        Those are the copies of a text, a family of edits of a text, and the data's own groups.
        """
        return self._link(np.arange(len(self.data)), self._families)

    @cached_property
    def trainable(self) -> np.ndarray:
        """A mask of the items that share no group with a fixed test item."""
        if not self.data.is_test.any():  # This spares a large pool the search for families.
            return np.ones(len(self.data), dtype=bool)
        return ~self._shares_group_with(self.data.is_test)

    @cached_property
    def is_random_trainable(self) -> np.ndarray:
        """A mask of the trainable items that no model chose, and which are a random sample."""
        return self.trainable & ~self.data.is_chosen

    @cached_property
    def fold_by_text(self) -> dict[str, int]:
        """Each item's fold from 0 to 9, or -1 if it is held out, by a hash of its texts.

        Fixed test items and items that a model chose for labelling get no fold. It is empty if the
        data has its own split.

        Raises:
            InputError: If there are too few distinct texts or groups to fill the folds.
        """
        if self.data.splits:
            return {}
        rows = np.flatnonzero(~self.data.is_chosen & ~self.data.is_test)
        texts = [self._text_digests[row] for row in rows]
        earlier_folds = np.array([self._earlier_folds.get(text, _UNASSIGNED) for text in texts])
        groups = self._link(rows, self._families)
        folds = _assign_folds(self.data.take(rows), groups, self._holdout, earlier_folds)
        return dict(zip(texts, folds.tolist(), strict=True))

    @property
    def has_new_texts(self) -> bool:
        """Whether `earlier_folds` lacks an item that is neither chosen nor a fixed test item."""
        rows = np.flatnonzero(~self.data.is_chosen & ~self.data.is_test)
        return any(self._text_digests[row] not in self._earlier_folds for row in rows)

    @cached_property
    def folds(self) -> np.ndarray:
        """Each item's fold from 0 to 9. It is -1 if it is held out, and 10 if it is in no fold.

        Fixed test items are in none, and nor is any item of data that has its own split. An item
        that a model chose for labelling is in none, unless an item with the same text is.
        """
        folds = np.array([self.fold_by_text.get(text, FOLDS) for text in self._text_digests])
        return np.where(self.data.is_test, FOLDS, folds)

    def roles(self, seed: int) -> np.ndarray:
        """Assign the items to training, dev, test and holdout for one seed of a sweep.

        Seed s tests on fold s mod 10, and uses the next fold as dev. Where the data brings its own
        split, every seed uses that, and a holdout is half of its test part.

        Items that a model chose for labelling are for training, and fixed test items for testing. A
        training or dev item is left unused if it is a copy or in the group of a test or holdout
        item, and so is a chosen item in the group of a dev item.

        Args:
            seed: The number of the repetition, from 0.

        Returns:
            A new array with a `Role` per item: unused, train, dev, test or holdout.

        Raises:
            InputError: If there are too few groups for the folds, or the data's split lacks a part.
        """
        if self.data.splits:
            return self._without_leaks(self._roles_from_data.copy())
        roles = np.full(len(self.data), Role.TRAIN, dtype=np.int8)
        roles[self.folds == seed % FOLDS] = Role.TEST
        roles[self.folds == (seed + 1) % FOLDS] = Role.DEV
        roles[self.folds < 0] = Role.HOLDOUT
        return self._without_leaks(roles)

    def final_roles(self, most_dev_labels: float = _MAX_DEV_LABELS) -> np.ndarray:
        """Assign the items for a model that is exported, which trains on as many as it can.

        Only the fixed test items, which the data's own split or a campaign names, are for testing.
        Dev is the data's own, or else a random sample of at most about a tenth of the labelled
        items. An item is left unused if it shares a group with a test item, or if it is unlabelled
        or was chosen by a model and shares one with a dev item.

        Args:
            most_dev_labels: The number of labels at which that sample is large enough.

        Returns:
            A `Role` per item: unused, train, dev or test.
        """
        labels_per_item = self.data.counts.sum(axis=1)
        is_given_as_dev = np.array(self.data.splits or "") == "dev"
        is_dev = self.is_random_trainable & (labels_per_item > 0) & is_given_as_dev
        if not is_dev.any():
            is_dev = self._sample_dev_items(labels_per_item, most_dev_labels)
        roles = np.full(len(self.data), Role.TRAIN, dtype=np.int8)
        roles[self._shares_group_with(is_dev) & (labels_per_item == 0)] = Role.UNUSED
        roles[is_dev] = Role.DEV
        return self._without_leaks(roles)

    @cached_property
    def is_cross_validated(self) -> np.ndarray:
        """A mask of the items that cross-validation uses: those with a human label, or a sample.

        The sample is random but always the same. Its size is the largest of 2,000 items, a
        sixteenth of the labelled ones, and as many as make a million predicted probabilities.
        """
        is_labelled = self.data.counts.any(axis=1)
        columns = self.data.tallies.shape[1]
        max_items = max(_MAX_PREDICTION_CELLS // columns, int(is_labelled.sum()) // 16, 2_000)
        sort_keys = hash_uniform(self.data.id_hashes, "studied") + ~is_labelled
        return is_labelled & (sort_keys <= np.sort(sort_keys)[:max_items][-1])

    def with_labels(self, data: Annotations) -> "Split":
        """Reuse this split for other labels on the same items.

        Args:
            data: The same items in the same order.

        Returns:
            A copy with that data, which keeps any groups that have been worked out.
        """
        split = copy(self)
        split.data = data
        return split

    def cross_validation_folds(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Run through ten-fold cross-validation, up to five times over for a small dataset.

        It is repeated until about 2,200 predictions are made, each time with other folds. Items
        that a model chose for labelling are never tested on. Fixed test items are never trained on,
        and neither is an item that shares a group with one, or with the fold's test items.

        Yields:
            The repeat's number, the rows to test on, and the rows to train on. The latter are
            shuffled by group, so that their first n are a random sample for any n.
        """
        is_used = self.is_cross_validated
        testable_rows = np.flatnonzero(is_used & ~self.data.is_chosen)
        testable = self.data.take(testable_rows)
        groups = self._link(testable_rows, self._families)
        unassigned = np.full(len(testable_rows), _UNASSIGNED)
        repeats = int(np.clip(round(_TEST_PREDICTIONS / len(testable_rows)), 1, _MAX_REPEATS))
        for repeat in range(repeats):
            salts = [repeat] if repeat else []
            folds = _assign_folds(testable, groups, 0.0, unassigned, *salts)
            rng = np.random.default_rng(repeat)
            for fold in range(FOLDS):
                test_rows = testable_rows[folds == fold]
                is_apart = ~self._shares_group_with(test_rows)
                train_rows = np.flatnonzero(is_used & self.trainable & is_apart)
                sort_keys = rng.random(self.groups.max() + 1)[self.groups[train_rows]]
                yield repeat, test_rows, train_rows[np.argsort(sort_keys, kind="stable")]

    @cached_property
    def _families(self) -> np.ndarray:
        """Each item's family of edits as far as the split can keep it together, or `NO_FAMILY`.

        Families are given up where they would chain the data's own groups into one with over a
        tenth of the texts. And the fixed test items leave theirs if those would take over three
        quarters of the training items, or bring them under 100.
        """
        data, rows = self.data, np.arange(len(self.data))
        related = find_related_texts(data)
        no_families = np.full(len(data), NO_FAMILY)
        if not data.uses_families or (related.families == NO_FAMILY).all():
            return no_families

        groups = self._link(rows, related.families)
        text_rows = np.unique(related.copies, return_index=True)[1]
        is_chain = np.bincount(groups[text_rows]) > len(text_rows) / FOLDS
        families = np.where(is_chain[groups], NO_FAMILY, related.families)
        if not data.is_test.any():
            return families

        possible, left = (
            int((~np.isin(groups, groups[data.is_test])).sum())
            for groups in (self._link(rows, no_families), self._link(rows, families))
        )
        if left < _MIN_TRAINABLE_SHARE * possible or left < _MIN_TRAINABLE_ITEMS <= possible:
            families[data.is_test] = NO_FAMILY
        return families

    def _link(self, rows: np.ndarray, families: np.ndarray) -> np.ndarray:
        """Group some items by their copies, their families and the data's own groups.

        Args:
            rows: The items' positions. No other item links two of them.
            families: A family number or `NO_FAMILY` for each of all the items.

        Returns:
            A group number for each of `rows`, from 0.
        """
        columns = [
            find_related_texts(self.data).copies[rows].tolist(),
            ["" if family == NO_FAMILY else family for family in families[rows].tolist()],
        ]
        if groups := self.data.groups:
            columns.append([groups[row] for row in rows.tolist()])
        return linked_groups(*columns)

    def _sample_dev_items(self, labels_per_item: np.ndarray, max_labels: float) -> np.ndarray:
        """Draw whole groups of items as the dev set of a model that is exported.

        The candidates are the labelled, trainable items that no model chose. If 300 of them have
        several labels, only those are candidates, since they say more. The draw stops at a tenth of
        the labelled, trainable items, at half of the candidates, or at `max_labels`, whichever
        comes first, but takes at least one group. It is the same every time.

        Args:
            labels_per_item: Each item's number of human labels.
            max_labels: The number of labels at which the dev set is large enough.

        Returns:
            A mask of the items that were drawn, and of the labelled items in their groups that no
            model chose.
        """
        is_labelled = labels_per_item > 0
        is_eligible = self.is_random_trainable & is_labelled
        has_several = self.is_random_trainable & self.data.is_random_multi_annotated
        is_candidate = has_several if has_several.sum() >= FEWEST_SCORED_ITEMS else is_eligible
        rows = np.flatnonzero(is_candidate)

        group_keys = np.ones(self.groups.max() + 1)
        np.minimum.at(group_keys, self.groups[rows], hash_uniform(self.data.id_hashes[rows], "dev"))
        shuffled_rows = rows[np.argsort(group_keys[self.groups[rows]], kind="stable")]
        enough_items = np.searchsorted(np.cumsum(labels_per_item[shuffled_rows]), max_labels) + 1
        size = min((self.trainable & is_labelled).sum() // FOLDS, len(rows) // 2, enough_items)
        return is_eligible & self._shares_group_with(shuffled_rows[: max(1, size)])

    def _shares_group_with(self, rows: np.ndarray) -> np.ndarray:
        """Widen some items to their groups, which join copies, families and the data's own groups.

        Args:
            rows: The items, as a mask or as positions.

        Returns:
            A mask over all items, which is true for these and for all that share a group with one.
        """
        return np.isin(self.groups, self.groups[rows])

    def _without_leaks(self, roles: np.ndarray) -> np.ndarray:
        """Reassign items in place, so that nothing that is trained on leaks into an evaluation.

        Items that a model chose for labelling go to training, and fixed test items to testing
        unless they are held out. A training or dev item is then left unused if it shares a group
        with a test or holdout item. So is a chosen item that shares one with a dev item.

        Args:
            roles: What each item is used for, as a `Role`: unused, train, dev, test or holdout.

        Returns:
            The same array, changed.
        """
        roles[self.data.is_chosen] = Role.TRAIN
        roles[self.data.is_test & (roles != Role.HOLDOUT)] = Role.TEST
        roles[self._shares_group_with(roles > Role.DEV) & (roles <= Role.DEV)] = Role.UNUSED
        roles[self._shares_group_with(roles == Role.DEV) & self.data.is_chosen] = Role.UNUSED
        return roles

    @cached_property
    def _text_digests(self) -> list[str]:
        """A hash of each item's texts, which ignores case and spacing."""
        return [digest(text) for text in exact_copy_keys(self.data)]

    @cached_property
    def _roles_from_data(self) -> np.ndarray:
        """What each item is used for under the data's own split, as a `Role`: train, dev or test.

        If any holdout is asked for, a fixed random half of the test items becomes the holdout. A
        warning is logged if other items share a text or a group with test items, but their entries
        are not changed here.

        Raises:
            InputError: If the split has no train, no dev or no test items.
        """
        data = self.data
        splits = data.splits or ()
        if missing := [name for name in SPLITS if name not in splits]:
            raise InputError(
                f"{data.name}: its own split has no {' or '.join(missing)} items. Add some, or "
                "remove data.split to use the rotating split."
            )
        if copies := int((~self.trainable & ~data.is_test).sum()):
            log.warning(
                "%s: %d items share their text or group with test items, and are not trained on.",
                data.name,
                copies,
            )
        # An item that came from a pool may have no split. It was bought for training.
        roles = np.array([Role[(name or "train").upper()] for name in splits], dtype=np.int8)
        if self._holdout:
            test_rows = np.flatnonzero(roles == Role.TEST)
            order = np.argsort(mix_hashes(data.id_hashes[test_rows], "fold"))
            roles[test_rows[order[: len(test_rows) // 2]]] = Role.HOLDOUT
        return roles


def family_notes(split: Split) -> list[str]:
    """Tell the user of the families of edits in their data, and what the split does with them.

    Args:
        split: The split of the labelled items.

    Returns:
        Nothing if there are no families. Otherwise a note on those that share a fold, and a warning
        on those that do not, each where there are any.
    """
    families = find_related_texts(split.data).families
    rows = np.flatnonzero(families != NO_FAMILY)
    families_by_group = np.unique([families[rows], split.groups[rows]], axis=1)[0]
    numbers, groups_per_family = np.unique(families_by_group, return_counts=True)
    sizes = np.unique(families[rows], return_counts=True)[1]
    is_whole = groups_per_family == 1

    def describe(sizes: np.ndarray) -> str:
        """Say how many items some families have, given their sizes, and in how many families."""
        amount = "1 family" if len(sizes) == 1 else f"{len(sizes):,} families"
        return f"{sizes.sum():,} of the {len(families):,} items are near copies, in {amount}"

    notes = []
    if is_whole.any():
        notes.append(
            f"{describe(sizes[is_whole])} of up to {sizes[is_whole].max():,}. Each family stays "
            "in one fold, so the scores are for new texts."
        )
    if not is_whole.all():
        if not split.data.uses_families:
            cause = "This output keeps the folds of its stored fits, so choose a new one."
        elif np.isin(numbers[~is_whole], families[split.data.is_test]).all():
            cause = "Too few other items are left to train on. Test on items of other texts."
        else:
            cause = "They link too many groups of --group-by. Leave it out, or choose a finer one."
        notes.append(
            f"Warning: {describe(sizes[~is_whole])} that the split divides, so scores may be too "
            f"high for new texts. {cause}"
        )
    return notes


def subsample_roles(data: Annotations, roles: np.ndarray, items: int, seed: int) -> np.ndarray:
    """Keep a random sample of the training and dev items, in their present proportion.

    Under one seed, a smaller sample lies inside a larger one.

    Args:
        data: The items.
        roles: What each item is used for, as a `Role`: unused, train, dev, test or holdout.
        items: How many training and dev items to keep in all. At least one of them is for dev.
        seed: The number that selects the sample.

    Returns:
        A copy of the roles, in which the other training and dev items are unused.

    Raises:
        InputError: If `items` is below 2, or more than there are.
    """
    train_rows = np.flatnonzero(roles == Role.TRAIN)
    dev_rows = np.flatnonzero(roles == Role.DEV)
    available = len(train_rows) + len(dev_rows)
    if not 2 <= items <= available:
        raise InputError(
            f"{data.name}: a budget of {items:,} items is out of range, since seed {seed} has "
            f"{available:,} training and dev items. Use 2 to {available:,} in sweep.items, or all."
        )
    dev_items = min(max(1, round(items * len(dev_rows) / available)), items - 1)
    sort_keys = hash_uniform(data.id_hashes, "subset", seed)
    subsampled = roles.copy()
    for rows, count in ((train_rows, items - dev_items), (dev_rows, dev_items)):
        subsampled[rows[np.argsort(sort_keys[rows])[count:]]] = Role.UNUSED
    return subsampled


def _assign_folds(
    data: Annotations, groups: np.ndarray, holdout: float, earlier_folds: np.ndarray, *salts: int
) -> np.ndarray:
    """Assign whole groups to the holdout and to ten folds of about equal size.

    If keeping the earlier folds would leave one empty, or move over a tenth of their items, a
    warning is logged and all groups are assigned anew.

    Args:
        data: The items.
        groups: A number per item, from 0. Items that share one stay together.
        holdout: The share of them to set aside, outside the folds.
        earlier_folds: Each item's fold in an earlier split, which it keeps if it can, or
            `_UNASSIGNED`.
        *salts: Numbers that select another random assignment.

    Returns:
        Each item's fold from 0 to 9, or -1 for the holdout.

    Raises:
        InputError: If a fold or the holdout would be empty.
    """
    group_sizes = np.bincount(groups)
    group_folds = _earlier_group_folds(data, groups, earlier_folds)
    # A group's place comes from its members' ids, so row order cannot matter.
    sort_keys = np.full(len(group_sizes), np.iinfo(np.uint64).max, dtype=np.uint64)
    np.minimum.at(sort_keys, groups, mix_hashes(data.id_hashes, "fold", *salts))
    shuffled = np.argsort(sort_keys)
    unassigned = shuffled[group_folds[shuffled] == _UNASSIGNED]

    holdout_room = holdout * len(data) - group_sizes[group_folds == _HOLDOUT].sum()
    held_groups = np.searchsorted(np.cumsum(group_sizes[unassigned]), holdout_room, side="right")
    group_folds[unassigned[:held_groups]] = _HOLDOUT
    unassigned = unassigned[held_groups:]

    # From the largest down, each group joins the fold that is smallest so far.
    fold_heap = sorted((int(group_sizes[group_folds == fold].sum()), fold) for fold in range(FOLDS))
    for group in unassigned[np.argsort(-group_sizes[unassigned], kind="stable")]:
        fold_size, fold = fold_heap[0]
        group_folds[group] = fold
        heapq.heapreplace(fold_heap, (fold_size + int(group_sizes[group]), fold))
    smallest_fold_size, _ = fold_heap[0]
    if smallest_fold_size and (not holdout or _HOLDOUT in group_folds):
        return group_folds[groups]

    if (earlier_folds != _UNASSIGNED).any():
        log.warning("%s gets new folds: its earlier ones would leave one empty.", data.name)
        return _assign_folds(data, groups, holdout, np.full_like(earlier_folds, _UNASSIGNED))
    raise InputError(
        f"{data.name}: {len(group_sizes)} distinct texts or groups are too few to split into "
        f"{FOLDS} folds{' and a holdout' if holdout else ''}. Label more items, or choose "
        "a finer data.group_by."
    )


def _earlier_group_folds(
    data: Annotations, groups: np.ndarray, earlier_folds: np.ndarray
) -> np.ndarray:
    """Give each group of items the fold that was commonest among them in an earlier split.

    Args:
        data: The items, of which only the name is used, in a warning.
        groups: Each item's group number.
        earlier_folds: Each item's earlier fold, -1 for the holdout, or `_UNASSIGNED`.

    Returns:
        A fold for each group, or `_UNASSIGNED` if none of its items had one. If that would move
        over a tenth of the items that had a fold, all are unassigned and a warning is logged.
    """
    had_fold = earlier_folds != _UNASSIGNED
    votes = np.zeros((groups.max() + 1, FOLDS + 1), dtype=int)
    np.add.at(votes, (groups[had_fold], earlier_folds[had_fold] - _HOLDOUT), 1)
    group_folds = np.where(votes.any(axis=1), votes.argmax(axis=1) + _HOLDOUT, _UNASSIGNED)
    moved_items = (group_folds[groups] != earlier_folds)[had_fold].sum()
    if moved_items > had_fold.sum() / FOLDS:
        log.warning("%s gets new folds, since its groups have changed.", data.name)
        group_folds[:] = _UNASSIGNED
    return group_folds
