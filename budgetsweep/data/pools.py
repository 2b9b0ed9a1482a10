"""A pool holds items that could get labels. These functions set one beside the labelled items."""

import logging
from collections.abc import Container, Sequence

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.data.texts import near_copy_keys
from budgetsweep.errors import InputError
from budgetsweep.spreadsheet import unescape_formula

log = logging.getLogger(__name__)


def join_pool(
    data: Annotations, pool: Annotations, rewritten_ids: Container[str] = ()
) -> tuple[Annotations, Annotations]:
    """Find the items of a pool that are new, and take its machine labels for those that are not.

    An item is not new if the data has its id or a near copy of its text, if an item of the pool
    with a lower id has that text, or if it is a test item or shares a group with one. The number of
    items that are skipped is logged. Neither argument is changed.

    Args:
        data: The items that are owned.
        pool: The items that could get labels, which may include the owned ones.
        rewritten_ids: The ids of items whose texts a vendor may have changed. These may have
            another text in the pool.

    Returns:
        The data, with the labels that a model gave in the pool wherever it had none, and the pool's
        new items in order of id.

    Raises:
        InputError: If an id has one text in the data and another in the pool.
    """
    owned_keys = dict(zip(data.ids, near_copy_keys(data), strict=True))
    pool_keys = near_copy_keys(pool)
    first_with_key: dict[tuple[str, ...], int] = {}
    for row in sorted(range(len(pool)), key=pool.ids.__getitem__):
        item_id, key = pool.ids[row], pool_keys[row]
        owned_key = owned_keys.get(item_id, key)
        is_same = tuple(map(unescape_formula, owned_key)) == tuple(map(unescape_formula, key))
        if not is_same and item_id not in rewritten_ids:
            raise InputError(
                f'The id "{item_id:.40}" has one text in {data.name} or its rounds, and another in '
                f"{pool.name}. Keep the ids as they were, and give the pool's items ids of their "
                "own."
            )
        first_with_key.setdefault(key, row)
    if pool.machines:
        rows_in_pool = np.array([first_with_key.get(key, -1) for key in owned_keys.values()], int)
        for name, offered in pool.machines.items():
            owned, machine = data.machine_named(name), offered.take(rows_in_pool)
            data = data.with_machine(owned.filled_from(machine) if owned else machine)

    is_new = np.array([item_id not in owned_keys for item_id in pool.ids], dtype=bool)
    for key in (*owned_keys.values(), *(pool_keys[row] for row in np.flatnonzero(~is_new))):
        first_with_key.pop(key, None)
    is_new[is_new] = trainable_in_pool(data, pool.take(np.flatnonzero(is_new)))
    rows = [row for row in first_with_key.values() if is_new[row]]
    if skipped := len(pool) - len(rows):
        why = "labelled already, copies, or kept for testing" if len(data) else "copies"
        log.info("%s: %s of its items are skipped, as %s.", pool.name, f"{skipped:,}", why)
    return data, pool.take(rows)


def trainable_in_pool(data: Annotations, pool: Annotations) -> np.ndarray:
    """Find the items of a pool that a model may be trained on.

    Args:
        data: The items that are owned, among which may be fixed test items.
        pool: Further items that could get labels, with other ids.

    Returns:
        A mask over the pool. It is false for test items, their copies and their groups.
    """
    return Split(data.followed_by(pool)).trainable[len(data) :]


def unlabelled_items(
    like: Annotations, ids: Sequence[str], texts: Sequence[Sequence[str]]
) -> Annotations:
    """Build a dataset without labels from ids and texts.

    Args:
        like: A dataset whose name, text fields, choices and classes the new one gets, but not its
            tags.
        ids: The items' ids.
        texts: For each item, its text in each field.

    Returns:
        Those items, without labels.
    """
    columns = dict(zip(like.texts, zip(*texts, strict=True), strict=True))
    counts = np.zeros((len(ids), len(like.classes)), dtype=np.int8)
    return Annotations.from_counts(
        like.name, tuple(ids), columns, like.classes, counts, choices=like.choices
    )
