"""Which items a model may be trained on, and which it is tested on."""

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
from budgetsweep.data.texts import exact_copy_keys, near_copy_keys
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest, hash_uniform, mix_hashes

log = logging.getLogger(__name__)

FOLDS = 10
FEWEST_SCORED_ITEMS = 300
"""With this many items that have several labels, scores are quoted on those alone."""
_DEV_LABELS = 600
_CELLS = 1_000_000
_HOLDOUT, _NEW = -1, -2
_OBSERVATIONS = 2_200
"""Cross-validation deals a smaller pilot again until it has been tested this often."""


class Role(IntEnum):
    """What an item is for in one fit. The numbers are stored."""

    UNUSED = 0
    TRAIN = 1
    DEV = 2
    TEST = 3
    HOLDOUT = 4


def linked_groups(*columns: Sequence[Hashable]) -> np.ndarray:
    """A group number per row. Rows that share a non-empty value in any column share a group."""
    size = len(columns[0])
    partners = []
    for column in columns:
        first: dict[Hashable, int] = {}
        partners += [first.setdefault(v, row) if v != "" else row for row, v in enumerate(column)]
    rows = np.tile(np.arange(size), len(columns))
    links = coo_array((np.ones(len(rows)), (rows, partners)), shape=(size, size))
    return connected_components(links, directed=False)[1]


class Split:
    """Test items are never trained on, and neither are their copies or the rest of their groups.

    They are those of the data's own split and of a campaign. Items that a model chose are never
    tested on. The others are dealt into ten folds, after the share `holdout` is set aside. `kept`
    is an earlier split's `by_text`: those items stay where they were.
    """

    def __init__(
        self, data: Annotations, holdout: float = 0.0, kept: Mapping[str, int] | None = None
    ) -> None:
        self.data, self._holdout, self._kept = data, holdout, kept or {}
        self.groups = linked_groups(near_copy_keys(data) or data.ids, data.groups or data.ids)
        """A number per item. Near copies of a text and members of a group share one, and a fold."""
        self.trainable = ~self._beside(data.is_test)
        self.is_random_trainable = self.trainable & ~data.is_chosen
        """Training items that were drawn at random."""

    @cached_property
    def fold_by_text(self) -> dict[str, int]:
        """The fold of each text that rotates."""
        if self.data.splits:
            return {}
        rows = np.flatnonzero(~self.data.is_chosen & ~self.data.is_test)
        texts = [self._text_digests[row] for row in rows]
        earlier = np.array([self._kept.get(text, _NEW) for text in texts])
        folds = _deal(self.data.take(rows), self._holdout, earlier)
        return dict(zip(texts, folds.tolist(), strict=True))

    def roles(self, seed: int) -> np.ndarray:
        """For a sweep. Seed s tests fold s mod 10 and uses the next as dev.

        Where the data brings its own split, every seed uses it, and half of its test part is the
        holdout.
        """
        roles = np.full(len(self.data), Role.TRAIN, dtype=np.int8)
        if self.data.splits:
            return self._kept_apart(self._given.copy())
        roles[self.folds == seed % FOLDS] = Role.TEST
        roles[self.folds == (seed + 1) % FOLDS] = Role.DEV
        roles[self.folds < 0] = Role.HOLDOUT
        return self._kept_apart(roles)

    def final_roles(self, most_dev_labels: float = _DEV_LABELS) -> np.ndarray:
        """For a model that is kept: dev is the data's own, or at most a tenth of the items.

        Those with several labels come first, since they say more and orders are scored on them.
        """
        data, groups, depth = self.data, self.groups, self.data.counts.sum(axis=1)
        roles = np.full(len(data), Role.TRAIN, dtype=np.int8)
        if not (
            dev := self.is_random_trainable & (depth > 0) & (np.array(data.splits or "") == "dev")
        ).any():
            random, deep = (
                self.is_random_trainable & (depth > 0),
                self.is_random_trainable & data.is_random_multi_annotated,
            )
            rows = np.flatnonzero(deep if deep.sum() >= FEWEST_SCORED_ITEMS else random)
            ticket = np.ones(groups.max() + 1)
            np.minimum.at(ticket, groups[rows], hash_uniform(data.id_hashes[rows], "dev"))
            order = rows[np.argsort(ticket[groups[rows]], kind="stable")]
            enough = np.searchsorted(np.cumsum(depth[order]), most_dev_labels) + 1
            size = min((self.trainable & (depth > 0)).sum() // FOLDS, len(rows) // 2, enough)
            dev = random & self._beside(order[: max(1, size)])
        roles[self._beside(dev) & (depth == 0)] = Role.UNUSED
        roles[dev] = Role.DEV
        return self._kept_apart(roles)

    @cached_property
    def is_cross_validated(self) -> np.ndarray:
        """The labelled items, or a sample where their predictions would fill the memory."""
        labelled, width = self.data.counts.any(axis=1), self.data.tallies.shape[1]
        most = max(_CELLS // width, int(labelled.sum()) // 16, 2_000)
        ticket = hash_uniform(self.data.id_hashes, "studied") + ~labelled
        return labelled & (ticket <= np.sort(ticket)[:most][-1])

    def with_labels(self, data: Annotations) -> "Split":
        """The same, for other labels on these items."""
        other = copy(self)
        other.data = data
        return other

    def cross_validation_folds(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each fold's repeat, its rows, and those to train on, of which each start is a sample."""
        labelled = self.is_cross_validated
        tested = np.flatnonzero(labelled & ~self.data.is_chosen)
        sample = self.data.take(tested)
        for repeat in range(int(np.clip(round(_OBSERVATIONS / len(tested)), 1, 5))):
            folds = _deal(sample, 0.0, np.full(len(tested), _NEW), *[repeat] * bool(repeat))
            rng = np.random.default_rng(repeat)
            for test in (tested[folds == fold] for fold in range(FOLDS)):
                rest = np.flatnonzero(labelled & self.trainable & ~self._beside(test))
                ticket = rng.random(self.groups.max() + 1)[self.groups[rest]]
                yield repeat, test, rest[np.argsort(ticket, kind="stable")]

    def _beside(self, rows: np.ndarray) -> np.ndarray:
        """Which items are these, or share a group with one."""
        return np.isin(self.groups, self.groups[rows])

    def _kept_apart(self, roles: np.ndarray) -> np.ndarray:
        roles[self.data.is_chosen] = Role.TRAIN
        roles[self.data.is_test & (roles != Role.HOLDOUT)] = Role.TEST
        roles[self._beside(roles > Role.DEV) & (roles <= Role.DEV)] = Role.UNUSED
        roles[self._beside(roles == Role.DEV) & self.data.is_chosen] = Role.UNUSED
        return roles

    @cached_property
    def _text_digests(self) -> list[str]:
        return [digest(text) for text in exact_copy_keys(self.data)]

    @cached_property
    def folds(self) -> np.ndarray:
        folds = np.array([self.fold_by_text.get(text, FOLDS) for text in self._text_digests])
        return np.where(self.data.is_test, FOLDS, folds)

    @cached_property
    def _given(self) -> np.ndarray:
        data, splits = self.data, self.data.splits or ()
        if missing := [name for name in SPLITS if name not in splits]:
            raise InputError(
                f"{data.name}: its own split has no {' or '.join(missing)} items. Add some, or "
                "remove data.split to use the rotating split."
            )
        if copies := int((~self.trainable & ~data.is_test).sum()):
            log.warning(
                "%s: %d items share their text or group with test items, and are not trained on.",
                *(data.name, copies),
            )
        roles = np.array([Role[name.upper()] for name in splits], dtype=np.int8)
        if self._holdout:
            test = np.flatnonzero(roles == Role.TEST)
            order = np.argsort(mix_hashes(data.id_hashes[test], "fold"))
            roles[test[order[: len(test) // 2]]] = Role.HOLDOUT
        return roles


def subsample_roles(data: Annotations, roles: np.ndarray, items: int, seed: int) -> np.ndarray:
    """Roles with only `items` training and dev items left. Smaller subsets lie inside larger."""
    train, dev = np.flatnonzero(roles == Role.TRAIN), np.flatnonzero(roles == Role.DEV)
    pool = len(train) + len(dev)
    if not 2 <= items <= pool:
        raise InputError(
            f"{data.name}: a budget of {items:,} items is out of range, since seed {seed} has "
            f"{pool:,} training and dev items. Use 2 to {pool:,} in sweep.items, or all."
        )
    dev_items = min(max(1, round(items * len(dev) / pool)), items - 1)
    order = hash_uniform(data.id_hashes, "subset", seed)
    kept = roles.copy()
    for rows, count in ((train, items - dev_items), (dev, dev_items)):
        kept[rows[np.argsort(order[rows])[count:]]] = Role.UNUSED
    return kept


def _deal(data: Annotations, holdout: float, earlier: np.ndarray, *salts: int) -> np.ndarray:
    group = Split(data).groups
    sizes, fold_of = np.bincount(group), _kept_folds(data, group, earlier)
    # A group's place comes from its members' ids, so row order cannot matter.
    ticket = np.full(len(sizes), np.iinfo(np.uint64).max, dtype=np.uint64)
    np.minimum.at(ticket, group, mix_hashes(data.id_hashes, "fold", *salts))
    order = np.argsort(ticket)
    order = order[fold_of[order] == _NEW]
    room = holdout * len(data) - sizes[fold_of == _HOLDOUT].sum()
    held, order = np.split(order, [np.searchsorted(np.cumsum(sizes[order]), room, side="right")])
    fold_of[held] = _HOLDOUT
    loads = sorted((int(sizes[fold_of == fold].sum()), fold) for fold in range(FOLDS))
    for member in order[np.argsort(-sizes[order], kind="stable")]:
        load, fold = loads[0]
        fold_of[member] = fold
        heapq.heapreplace(loads, (load + int(sizes[member]), fold))
    if loads[0][0] and (not holdout or _HOLDOUT in fold_of):
        return fold_of[group]
    if (earlier != _NEW).any():
        log.warning(
            "%s is dealt into folds anew: its earlier ones would leave one empty.", data.name
        )
        return _deal(data, holdout, np.full_like(earlier, _NEW))
    raise InputError(
        f"{data.name}: {len(sizes)} distinct texts or groups are too few to split into "
        f"{FOLDS} folds{' and a holdout' if holdout else ''}. Label more items, or choose "
        "a finer data.group_by."
    )


def _kept_folds(data: Annotations, group: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Per group, the fold that most of its items had, or _NEW."""
    known = earlier != _NEW
    votes = np.zeros((group.max() + 1, FOLDS + 1), dtype=int)
    np.add.at(votes, (group[known], earlier[known] - _HOLDOUT), 1)
    fold_of = np.where(votes.any(axis=1), votes.argmax(axis=1) + _HOLDOUT, _NEW)
    if (fold_of[group] != earlier)[known].sum() > known.sum() / FOLDS:
        log.warning("%s is dealt into folds anew, since its groups have changed.", data.name)
        fold_of[:] = _NEW
    return fold_of
