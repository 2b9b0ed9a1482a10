"""The rotating 80:10:10 split."""

import heapq
import logging
from collections.abc import Hashable, Mapping, Sequence
from enum import IntEnum

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from budgetsweep.data.annotations import SPLITS, Annotations
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest, lottery, mix

log = logging.getLogger(__name__)

FOLDS = 10
_HOLDOUT, _NEW = -1, -2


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


def item_groups(data: Annotations) -> np.ndarray:
    """A number per item. Copies of a text and members of a group share one, and a fold."""
    return linked_groups(data.normal_texts(), data.groups or data.ids)


class Split:
    """Ten folds, dealt once. Seed s tests fold s mod 10 and uses the next as dev.

    `holdout` first sets that share of the items aside, outside the rotation. Where the data
    brings its own split, every seed uses it, and half of its test part is the holdout. `kept` is an
    earlier split's `by_text`: those items stay where they were, and only the others are dealt.
    Items that a model chose are always trained on, and those bought for testing always tested.
    """

    def __init__(
        self, data: Annotations, holdout: float = 0.0, kept: Mapping[str, int] | None = None
    ) -> None:
        self.by_text: dict[str, int] = {}
        self._given = None if data.splits is None else _given_roles(data, bool(holdout))
        self._data, self._groups = data, item_groups(data) if data.drawn else None
        if self._given is None:
            dealt = np.flatnonzero(~data.is_chosen & ~data.is_test)
            sample = data.take(dealt) if data.drawn else data
            texts = [digest(text) for text in sample.normal_texts()]
            earlier = np.array([(kept or {}).get(text, _NEW) for text in texts])
            self.folds = np.full(len(data), FOLDS)
            self.folds[dealt] = _deal(sample, holdout, earlier)
            self.by_text = dict(zip(texts, self.folds[dealt].tolist(), strict=True))

    def roles(self, seed: int) -> np.ndarray:
        roles = self._rotated(seed)
        if (groups := self._groups) is not None:
            roles[self._data.is_chosen], roles[self._data.is_test] = Role.TRAIN, Role.TEST
            for held in (Role.HOLDOUT, Role.TEST, Role.DEV):
                leaking = np.isin(groups, groups[roles == held]) & (roles < min(held, Role.TEST))
                roles[leaking] = Role.UNUSED
        return roles

    def _rotated(self, seed: int) -> np.ndarray:
        if self._given is not None:
            return self._given.copy()
        roles = np.full(len(self.folds), Role.TRAIN, dtype=np.int8)
        roles[self.folds == seed % FOLDS] = Role.TEST
        roles[self.folds == (seed + 1) % FOLDS] = Role.DEV
        roles[self.folds < 0] = Role.HOLDOUT
        return roles


def final_roles(data: Annotations) -> np.ndarray:
    """For a model that is kept: dev is a tenth of the items, and at most half of the random."""
    groups, roles = item_groups(data), np.full(len(data), Role.TRAIN, dtype=np.int8)
    roles[np.isin(groups, groups[data.is_test])] = Role.UNUSED
    roles[data.is_test] = Role.TEST
    random = np.flatnonzero((roles == Role.TRAIN) & ~data.is_chosen)
    ticket = np.ones(groups.max() + 1)
    np.minimum.at(ticket, groups[random], lottery(data.id_hashes[random], "dev"))
    order = random[np.argsort(ticket[groups[random]], kind="stable")]
    size = max(1, min((roles == Role.TRAIN).sum() // FOLDS, len(random) // 2))
    held = np.isin(groups, groups[order[:size]])
    roles[held] = np.where(data.is_chosen[held], Role.UNUSED, Role.DEV)
    return roles


def keep_items(data: Annotations, roles: np.ndarray, items: int, seed: int) -> np.ndarray:
    """Roles with only `items` training and dev items left. Smaller subsets lie inside larger."""
    train, dev = np.flatnonzero(roles == Role.TRAIN), np.flatnonzero(roles == Role.DEV)
    pool = len(train) + len(dev)
    if not 2 <= items <= pool:
        raise InputError(
            f"{data.name}: a budget of {items:,} items is out of range, since seed {seed} has "
            f"{pool:,} training and dev items. Use 2 to {pool:,} in sweep.items, or all."
        )
    dev_items = min(max(1, round(items * len(dev) / pool)), items - 1)
    order = lottery(data.id_hashes, "subset", seed)
    kept = roles.copy()
    for rows, count in ((train, items - dev_items), (dev, dev_items)):
        kept[rows[np.argsort(order[rows])[count:]]] = Role.UNUSED
    return kept


def _given_roles(data: Annotations, holdout: bool) -> np.ndarray:
    assert data.splits is not None
    if missing := [name for name in SPLITS if name not in data.splits]:
        raise InputError(
            f"{data.name}: its own split has no {' or '.join(missing)} items. Add some, or "
            "remove data.split to use the rotating split."
        )
    roles = np.array([Role[name.upper()] for name in data.splits], dtype=np.int8)
    group = item_groups(data)
    if seen := np.isin(group[roles == Role.TEST], group[roles == Role.TRAIN]).sum():
        log.warning(
            "%s: %d test items share their text or group with training items, which flatters "
            "the scores. Remove data.split to keep such items together.",
            *(data.name, seen),
        )
    if holdout:
        test = np.flatnonzero(roles == Role.TEST)
        order = np.argsort(mix(data.id_hashes[test], "fold"))
        roles[test[order[: len(test) // 2]]] = Role.HOLDOUT
    return roles


def _deal(data: Annotations, holdout: float, earlier: np.ndarray) -> np.ndarray:
    group = item_groups(data)
    sizes, fold_of = np.bincount(group), _kept_folds(data, group, earlier)
    # A group's place comes from its members' ids, so row order cannot matter.
    ticket = np.full(len(sizes), np.iinfo(np.uint64).max, dtype=np.uint64)
    np.minimum.at(ticket, group, mix(data.id_hashes, "fold"))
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
