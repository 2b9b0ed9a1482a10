"""This module replays a policy against a pilot, whose labels stand in for those it would buy."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from budgetsweep.budgets.policies import MAX_REQUESTED_LABELS, Policy, Uneven, Uniform, View
from budgetsweep.budgets.queues import LabelQueues
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.hashing import hash_names, hash_uniform


@dataclass(frozen=True, eq=False)
class Replay:
    """A replay's result is the labels that a policy bought.

    Attributes:
        counts: Those labels, items × classes, over all items of the pilot.
        ran_out: A mask of the items for which the policy wanted more labels than the pilot has.
    """

    counts: np.ndarray
    ran_out: np.ndarray


class ReplayModels(Protocol):
    """These models give a replayed policy predictions, from training on the labels so far."""

    def predictions(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Predict some items, each by a model that did not train on that item's labels.

        Args:
            rows: The items' positions in the pilot.
            counts: The labels bought so far for them, rows × classes.

        Returns:
            Probabilities, rows × classes.
        """

    def corrected_machine(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Turn every item's machine label into probabilities, with a correction fitted on people's.

        A machine is an annotator that is a model.

        Args:
            rows: The positions in the pilot of the items that the correction is learnt from.
            counts: People's labels bought so far for them, rows × classes.

        Returns:
            All of the pilot's items × classes, with zeros where the machine gave no label.

        Raises:
            InputError: If the pilot has no machine labels.
        """


def check_reachable(data: Annotations, policy: Policy) -> None:
    """Refuse a policy whose fixed k is more labels than any item of the pilot has.

    Args:
        data: The pilot, which is the labelled items that purchases are drawn from.
        policy: The rule for how many labels each item gets. Only `Uniform`, `Uneven` and their
            subclasses have a fixed k, and any other passes.

    Raises:
        InputError: If no item has k labels.
    """
    max_depth = int(data.counts.sum(axis=1).max())
    if isinstance(policy, Uniform | Uneven) and policy.k > max_depth:
        raise InputError(
            f"{data.name}: k = {policy.k} cannot be replayed, since no item has more than "
            f"{max_depth} labels. Use k up to {max_depth}; `budgetsweep forecast` predicts label "
            "quality beyond that."
        )


def replay_policy(
    data: Annotations,
    policy: Policy,
    queues: LabelQueues,
    seed: int,
    rows: np.ndarray | None = None,
    models: ReplayModels | None = None,
) -> Replay:
    """Run a policy in rounds, filling its requests from the pilot, until it asks for no more.

    No argument is changed. An item whose labels have run out gets no more.

    Args:
        data: The pilot, whose labels stand in for those that would be bought.
        policy: The rule for how many labels each item gets. A copy of it is run.
        queues: The order in which each item's labels arrive.
        seed: The seed of the random number per item that the policy is shown.
        rows: The positions of the items on offer, by default all. The policy sees no others, and
            they get no labels.
        models: The source of the predictions that the policy may look at, or None for none.

    Returns:
        The labels that were bought, all items × classes, and a mask of the items for which the
        policy wanted more than the pilot has.

    Raises:
        InputError: If a request is malformed, or the labels per item on offer pass `policy.budget`.
    """
    policy = deepcopy(policy)  # One that keeps state must not remember another run's labels.
    if rows is None:
        rows = np.arange(len(data))
    turns = np.zeros(len(data), dtype=np.int64)
    counts = np.zeros(data.counts.shape, dtype=np.int64)
    ran_out = np.zeros(len(data), dtype=bool)
    if type(policy) is Uniform:  # These are most purchases of a large plan, and need no rounds.
        turns[rows] = policy.k
        ran_out[rows] = policy.k > queues.depth[rows]
        return Replay(queues.counts_after(turns), ran_out)

    lottery = hash_uniform(data.id_hashes[rows], "policy", seed)
    positions = rows.tolist()
    ids = _select(data.ids, positions)
    texts = {field: _select(column, positions) for field, column in data.texts.items()}
    while True:
        predict = partial(models.predictions, rows, counts[rows]) if models else None
        view = View(ids, texts, data.classes, counts[rows], lottery.copy(), ran_out[rows], predict)
        wanted = np.where(ran_out[rows], 0, checked_request(policy, view))
        if isinstance(policy, Uniform):
            # k means k annotators, so a gap is not made up for with the next one.
            wanted = np.minimum(wanted, policy.k - turns[rows])
        if not wanted.any():
            return Replay(counts, ran_out)
        wanted_turns = turns[rows] + wanted
        ran_out[rows] |= wanted_turns > queues.depth[rows]
        turns[rows] = np.minimum(wanted_turns, queues.depth[rows])
        counts = queues.counts_after(turns)
        if policy.budget is not None and counts.sum() > policy.budget * len(rows) + 1e-9:
            raise InputError(
                f"{policy.name} overspent: it bought {counts.sum():,} labels for {len(rows):,} "
                f"items, and its budget is {policy.budget:g} per item. Request fewer, or raise "
                "its budget."
            )


def _select(column: tuple[str, ...], positions: list[int]) -> tuple[str, ...]:
    """Return a column's entries, such as ids or texts, at these positions and in their order."""
    return tuple(map(column.__getitem__, positions))


def checked_request(policy: Policy, view: View) -> np.ndarray:
    """Ask a policy for its next round, and check that the answer is a count for each item.

    Args:
        policy: The rule for spending labels. Its `request` is called once.
        view: What it may know: the items on offer, and the labels bought so far.

    Returns:
        The number of further labels that it wants for each item, as int64 and at most 2³¹.

    Raises:
        InputError: If the answer has another shape, or is not whole numbers from 0 up or booleans.
    """
    wanted = np.asarray(policy.request(view))
    if wanted.shape != (len(view.ids),) or wanted.dtype.kind not in "biu" or (wanted < 0).any():
        raise InputError(
            f"{policy.name}.request must return a whole number from 0 up, or a boolean, for each "
            f"of the {len(view.ids):,} items. It returned {wanted.dtype} of shape {wanted.shape}."
        )
    # "All there are" is often written sys.maxsize, and adding to that would overflow.
    return np.minimum(wanted.astype(np.uint64), MAX_REQUESTED_LABELS).astype(np.int64)


def majority_labels(data: Annotations, counts: np.ndarray, seed: int) -> np.ndarray:
    """Find each item's most frequent class, with ties broken at random.

    Args:
        data: The dataset, used only to break ties. They depend on its ids and class names, and not
            on their order.
        counts: The labels to count, items × classes.
        seed: The seed that breaks ties.

    Returns:
        A class number for each item. An item without labels gets a random one.
    """
    jitter = hash_uniform(data.id_hashes[:, None], "ties", seed, hash_names(data.classes)[None, :])
    return (counts + 0.5 * jitter).argmax(axis=1)


def has_tied_majority(counts: np.ndarray) -> np.ndarray:
    """Say for each item whether two or more classes tie for the most labels.

    Args:
        counts: Label counts, items × classes.

    Returns:
        A boolean per item. An item without labels counts as tied, given two or more classes.
    """
    return (counts == counts.max(axis=1, keepdims=True)).sum(axis=1) > 1
