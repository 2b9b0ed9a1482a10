"""Replaying a policy against a pilot."""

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
    """What a policy bought."""

    counts: np.ndarray
    ran_out: np.ndarray
    """Items for which it wanted more labels than the pilot has."""


class ReplayModels(Protocol):
    """What a replay may ask of models. `counts` are the labels bought so far for `rows`."""

    def predictions(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Those rows' probabilities, each without its own labels."""

    def corrected_machine(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """All items' probabilities by their machine labels, and zeros where there is none."""


def check_reachable(data: Annotations, policy: Policy) -> None:
    """Refuse a k that no item of the pilot reaches."""
    deepest = int(data.counts.sum(axis=1).max())
    if isinstance(policy, Uniform | Uneven) and policy.k > deepest:
        raise InputError(
            f"{data.name}: k = {policy.k} cannot be replayed, since no item has more than "
            f"{deepest} labels. Use k up to {deepest}; `budgetsweep forecast` predicts label "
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
    """Run a policy on these rows (by default all). It sees no others, and they get no labels."""
    policy = deepcopy(policy)  # one that keeps state must not remember another run's labels
    rows = np.arange(len(data)) if rows is None else rows
    turns = np.zeros(len(data), dtype=np.int64)
    counts = np.zeros(data.counts.shape, dtype=np.int64)
    ran_out = np.zeros(len(data), dtype=bool)
    if type(policy) is Uniform:  # most purchases of a large plan, and they need no rounds
        turns[rows], ran_out[rows] = policy.k, policy.k > queues.depth[rows]
        return Replay(queues.counts_after(turns), ran_out)
    draw = hash_uniform(data.id_hashes[rows], "policy", seed)
    positions = rows.tolist()
    ids, *columns = (tuple(map(c.__getitem__, positions)) for c in (data.ids, *data.texts.values()))
    texts = dict(zip(data.texts, columns, strict=True))
    while True:
        predict = partial(models.predictions, rows, counts[rows]) if models else None
        view = View(ids, texts, data.classes, counts[rows], draw.copy(), ran_out[rows], predict)
        wanted = np.where(ran_out[rows], 0, checked_request(policy, view))
        if isinstance(policy, Uniform):
            # k means k annotators, so a gap is not made up for with the next one.
            wanted = np.minimum(wanted, policy.k - turns[rows])
        if not wanted.any():
            return Replay(counts, ran_out)
        asked = turns[rows] + wanted
        ran_out[rows] |= asked > queues.depth[rows]
        turns[rows] = np.minimum(asked, queues.depth[rows])
        counts = queues.counts_after(turns)
        if policy.budget is not None and counts.sum() > policy.budget * len(rows) + 1e-9:
            raise InputError(
                f"{policy.name} overspent: it bought {counts.sum():,} labels for {len(rows):,} "
                f"items, and its budget is {policy.budget:g} per item. Request fewer, or raise "
                "its budget."
            )


def checked_request(policy: Policy, view: View) -> np.ndarray:
    """A policy's request, refused unless it is a count for each item."""
    wanted = np.asarray(policy.request(view))
    if wanted.shape != (len(view.ids),) or wanted.dtype.kind not in "biu" or (wanted < 0).any():
        raise InputError(
            f"{policy.name}.request must return a whole number from 0 up, or a boolean, for each "
            f"of the {len(view.ids):,} items. It returned {wanted.dtype} of shape {wanted.shape}."
        )
    # "All there are" is often written sys.maxsize, and adding to that would overflow.
    return np.minimum(wanted.astype(np.uint64), MAX_REQUESTED_LABELS).astype(np.int64)


def majority_labels(data: Annotations, counts: np.ndarray, seed: int) -> np.ndarray:
    """Each item's most frequent class in `counts`. The seed breaks ties, not the column order."""
    jitter = hash_uniform(data.id_hashes[:, None], "ties", seed, hash_names(data.classes)[None, :])
    return (counts + 0.5 * jitter).argmax(axis=1)


def has_tied_majority(counts: np.ndarray) -> np.ndarray:
    """Items whose most frequent class is not unique."""
    return (counts == counts.max(axis=1, keepdims=True)).sum(axis=1) > 1
