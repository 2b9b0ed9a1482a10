"""The rotating 80:10:10 split."""

import heapq
import logging
from collections.abc import Hashable, Sequence
from enum import IntEnum

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from budgetsweep.data.annotations import SPLITS, Annotations
from budgetsweep.errors import InputError
from budgetsweep.hashing import lottery, mix

log = logging.getLogger(__name__)

FOLDS = 10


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
    brings its own split, every seed uses it, and half of its test part is the holdout.
    """

    def __init__(self, data: Annotations, holdout: float = 0.0) -> None:
        self._given = None if data.splits is None else _given_roles(data, bool(holdout))
        if self._given is None:
            self.folds = _deal(data, holdout)

    def roles(self, seed: int) -> np.ndarray:
        if self._given is not None:
            return self._given.copy()
        roles = np.full(len(self.folds), Role.TRAIN, dtype=np.int8)
        roles[self.folds == seed % FOLDS] = Role.TEST
        roles[self.folds == (seed + 1) % FOLDS] = Role.DEV
        roles[self.folds < 0] = Role.HOLDOUT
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


def _deal(data: Annotations, holdout: float) -> np.ndarray:
    group = item_groups(data)
    sizes = np.bincount(group)
    # A group's place comes from its members' ids, so row order cannot matter.
    ticket = np.full(len(sizes), np.iinfo(np.uint64).max, dtype=np.uint64)
    np.minimum.at(ticket, group, mix(data.id_hashes, "fold"))
    order = np.argsort(ticket)
    order = order[np.searchsorted(np.cumsum(sizes[order]), holdout * len(data), side="right") :]
    if len(order) < FOLDS or (holdout and len(order) == len(sizes)):
        raise InputError(
            f"{data.name}: {len(sizes)} distinct texts or groups are too few to split into "
            f"{FOLDS} folds{' and a holdout' if holdout else ''}. Label more items, or choose "
            "a finer data.group_by."
        )
    fold_of = np.full(len(sizes), -1)
    loads = [(0, fold) for fold in range(FOLDS)]
    for member in order[np.argsort(-sizes[order], kind="stable")]:
        load, fold = loads[0]
        fold_of[member] = fold
        heapq.heapreplace(loads, (load + int(sizes[member]), fold))
    return fold_of[group]
