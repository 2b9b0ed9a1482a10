"""A policy on its own: replayed on a pilot, or asked for its next round."""

from functools import partial
from numbers import Integral
from types import MappingProxyType

import numpy as np
import pandas as pd
from scipy.special import betainc

from budgetsweep.budgets.policies import Policy, Uneven, Uniform, View
from budgetsweep.budgets.queues import SamplingUnit, shuffle_labels
from budgetsweep.budgets.simulation import check_reachable, checked_request, replay_policy
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.hashing import hash_uniform
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.policy_models import PolicyModels
from budgetsweep.learners.probe import Probe

_OWN_COLUMNS = ("id", "labels_so_far", "labels_to_buy", "budgetsweep_id", "not_for")


def simulate(
    data: Annotations,
    policy: Policy,
    seed: int = 0,
    *,
    nested: bool = True,
    sample: SamplingUnit = "items",
    model: str | None = None,
) -> Annotations:
    """The annotations that `policy` would have bought, with rows in the same order.

    Labels are drawn without replacement, and an item that has too few keeps all it has. Under
    one seed every policy meets an item's labels in the same order, so D_k lies inside D_(k+1);
    `nested=False` reshuffles for each policy. `sample="annotators"` takes the same annotators
    for all items. `model` is the encoder behind `view.predictions`.
    """
    data.refuse_tags("a replayed policy")
    check_reachable(data, policy)
    queues = shuffle_labels(data, seed, sample, "" if nested else policy.name)
    bought = replay_policy(data, policy, queues, seed, models=PolicyModels(Probe(data, model)))
    return data.with_counts(bought.counts)


def next_labels(
    data: Annotations,
    policy: Policy,
    budget: int | None = None,
    *,
    seed: int = 0,
    model: str | None = None,
) -> pd.DataFrame:
    """One round of `policy` on the labels so far, cut to at most `budget` labels.

    The columns are `id`, the text fields, `labels_so_far` and `labels_to_buy`. What the labels
    so far say is left out, since it would sway the annotators. If the budget is short, every
    item that the policy asks for gets one label before any gets a second.
    """
    if not isinstance(data, Annotations):
        raise InputError("next_labels takes annotations: read yours with budgetsweep.load first.")
    check_label_budget(budget)
    probe = Probe(data, model)
    return labelling_table(
        data, *policy_request(probe, policy, probe.split.trainable, budget, seed)
    )


def policy_request(
    learner: Learner, policy: Policy, is_open: np.ndarray, budget: int | None, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The open rows that a policy wants labels for, the most useful first, and how many."""
    data = learner.data
    if not isinstance(policy, Policy):
        raise InputError(f"{policy!r} is not a policy. Pass one such as UntilLead(lead=3, cap=15).")
    if not isinstance(policy, Uniform | Uneven):
        data.refuse_tags(policy.name)
    draw, so_far = hash_uniform(data.id_hashes, "policy", seed), data.counts.sum(axis=1)
    view = View(
        data.ids,
        MappingProxyType(data.texts),
        data.classes,
        data.counts.astype(np.int64),
        draw.copy(),
        ~is_open,
        partial(PolicyModels(learner).predictions, np.arange(len(data)), data.counts),
    )
    wanted = checked_request(policy, view) * is_open
    order = np.lexsort((draw, so_far, -relabelling_value(data.counts)))
    order = order[wanted[order] > 0]
    to_buy = wanted[order] if budget is None else _deal(wanted[order], int(budget))
    order, to_buy = order[to_buy > 0], to_buy[to_buy > 0]

    spent = int(so_far.sum() + to_buy.sum())
    if len(order) and policy.budget is not None and spent > policy.budget * len(data) + 1e-9:
        raise InputError(
            f"{policy.name} would overspend: {spent:,} labels for {len(data):,} items, and its "
            f"budget is {policy.budget:g} per item. Request fewer, or raise its budget."
        )
    return order, to_buy


def check_label_budget(budget: int | None) -> None:
    if budget is not None and (budget is True or not isinstance(budget, Integral) or budget < 1):
        raise InputError(f"budget must be a whole number of labels from 1 up, not {budget!r}.")


def labelling_table(data: Annotations, rows: np.ndarray, to_buy: np.ndarray) -> pd.DataFrame:
    table = {"id": [data.ids[row] for row in rows]}
    for name, column in data.texts.items():
        while name in table or name in _OWN_COLUMNS:
            name += "_text"
        table[name] = [column[row] for row in rows]
    so_far = data.counts[rows].sum(axis=1)
    return pd.DataFrame(table).assign(labels_so_far=so_far, labels_to_buy=to_buy)


def relabelling_value(counts: np.ndarray) -> np.ndarray:
    """Per item, the share of annotators that knowing its true majority would be expected to win.

    That is E[max(0, 1 − 2p)], where p ~ Beta(first + 1, second + 1) is the leading class's share
    against the runner-up. It is high for 1–1 and low for 3–0, and also low for 10–10, where
    either answer suits about half of the annotators.
    """
    ranked = np.sort(np.pad(counts, ((0, 0), (1, 0))), axis=1)
    first, second = ranked[:, -1] + 1.0, ranked[:, -2] + 1.0
    mean = first / (first + second)
    return betainc(first, second, 0.5) - 2 * mean * betainc(first + 1, second, 0.5)


def _deal(wanted: np.ndarray, budget: int) -> np.ndarray:
    """Hand out labels in rounds, from the top, until the budget or the wishes run out."""
    given = np.zeros_like(wanted)
    while budget and len(waiting := np.flatnonzero(given < wanted)[:budget]):
        rounds = min(budget // len(waiting), int((wanted - given)[waiting].min()))
        given[waiting] += rounds
        budget -= rounds * len(waiting)
    return given
