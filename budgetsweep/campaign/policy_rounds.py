"""This module runs a policy without a campaign: replayed on a pilot, or for its next round."""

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

_RESERVED_COLUMNS = ("id", "labels_so_far", "labels_to_buy", "budgetsweep_id", "not_for")


def simulate(
    data: Annotations,
    policy: Policy,
    seed: int = 0,
    *,
    nested: bool = True,
    sample: SamplingUnit = "items",
    model: str | None = None,
) -> Annotations:
    """Replay a policy on data that has many labels per item, and return what it would have bought.

    Labels are drawn without replacement, and an item that has too few keeps all it has.

    Args:
        data: The labels to draw from. The task must not be multi-label.
        policy: The rule that says how many labels each item gets.
        seed: The number that fixes the order in which an item's labels are drawn.
        nested: Whether every policy meets an item's labels in the same order under one seed, so
            that its first k labels are among its first k + 1. Otherwise they are reshuffled for
            each policy.
        sample: "items" draws each item's labels on their own, and "annotators" takes the same
            annotators for all items.
        model: The encoder behind `view.predictions`, for a policy that uses them.

    Returns:
        The same items in the same order, with only the labels that were bought.

    Raises:
        InputError: If the task is multi-label, or has too few labels for the policy.

    Examples:
        >>> import budgetsweep as bs
        >>> bs.simulate(bs.load("demo"), bs.Uniform(k=3))
        <Annotations demo (synthetic): 600 items, 1,800 labels, classes ...>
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
    """List the labels that one round of a policy would buy, given the labels so far.

    Nothing is bought or stored. Only items that may be trained on are listed.

    Args:
        data: All the labels so far, from `load`.
        policy: The rule that says which items need more labels.
        budget: The most labels to buy. If it is short, every item that the policy asks for gets one
            label before any gets a second.
        seed: The number that fixes the policy's random draws, and the order of equal items.
        model: The encoder behind `view.predictions`, for a policy that uses them.

    Returns:
        A row per item, the most useful first, with `id`, the text fields, `labels_so_far` and
        `labels_to_buy`. What the labels so far say is left out, since it would sway the annotators.

    Raises:
        InputError: If an argument is of the wrong kind, or the policy would exceed its budget.

    Examples:
        >>> import budgetsweep as bs
        >>> table = bs.next_labels(bs.load("pilot.csv"), bs.UntilLead(lead=3, cap=15), budget=20)
        >>> list(table.columns), int(table.labels_to_buy.sum())
        (['id', 'text', 'labels_so_far', 'labels_to_buy'], 20)
    """
    if not isinstance(data, Annotations):
        raise InputError("next_labels takes annotations: read yours with budgetsweep.load first.")
    check_label_budget(budget)
    probe = Probe(data, model)
    rows, to_buy = policy_request(probe, policy, probe.split.trainable, budget, seed)
    return labelling_table(data, rows, to_buy)


def policy_request(
    learner: Learner, policy: Policy, is_open: np.ndarray, budget: int | None, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Ask a policy for its next labels, and cut its request down to a budget.

    Args:
        learner: A linear classifier whose data is the items with their labels so far. It is trained
            only if the policy wants predictions.
        policy: The rule for how many labels each item gets.
        is_open: A mask of the items that may get labels.
        budget: The most labels to buy, or None for no limit. If it is short, each item that the
            policy asks for gets one label before any gets a second.
        seed: The number that fixes the policy's random draws, and the order of equal items.

    Returns:
        The positions of the items that get labels, and how many each gets. The items whose majority
        is most in doubt (by `relabelling_value`) come first, then those with fewer labels.

    Raises:
        InputError: If `policy` is no `Policy` or cannot work on a multi-label task, or if the
            labels would then exceed the policy's own budget, which is a mean per item.
    """
    data = learner.data
    if not isinstance(policy, Policy):
        raise InputError(f"{policy!r} is not a policy. Pass one such as UntilLead(lead=3, cap=15).")
    if not isinstance(policy, Uniform | Uneven):
        data.refuse_tags(policy.name)
    draws = hash_uniform(data.id_hashes, "policy", seed)
    labels_so_far = data.counts.sum(axis=1)
    view = View(
        data.ids,
        MappingProxyType(data.texts),
        data.classes,
        data.counts.astype(np.int64),
        draws.copy(),
        ~is_open,
        partial(PolicyModels(learner).predictions, np.arange(len(data)), data.counts),
    )
    requested = checked_request(policy, view) * is_open
    rows = np.lexsort((draws, labels_so_far, -relabelling_value(data.counts)))
    rows = rows[requested[rows] > 0]
    to_buy = requested[rows]
    if budget is not None:
        to_buy = _allocate_round_robin(to_buy, int(budget))
    rows, to_buy = rows[to_buy > 0], to_buy[to_buy > 0]

    total = int(labels_so_far.sum() + to_buy.sum())
    if len(rows) and policy.budget is not None and total > policy.budget * len(data) + 1e-9:
        raise InputError(
            f"{policy.name} would overspend: {total:,} labels for {len(data):,} items, and its "
            f"budget is {policy.budget:g} per item. Request fewer, or raise its budget."
        )
    return rows, to_buy


def check_label_budget(budget: int | None) -> None:
    """Check a round's limit on its number of labels.

    Args:
        budget: The limit, or None for no limit.

    Raises:
        InputError: Unless it is None or a whole number from 1 up.
    """
    if budget is not None and (budget is True or not isinstance(budget, Integral) or budget < 1):
        raise InputError(f"budget must be a whole number of labels from 1 up, not {budget!r}.")


def labelling_table(data: Annotations, rows: np.ndarray, to_buy: np.ndarray) -> pd.DataFrame:
    """Build a list of items to be labelled.

    Args:
        data: The items.
        rows: The positions of those to list, in order.
        to_buy: How many labels each of them should get.

    Returns:
        The columns `id`, the text fields, `labels_so_far` and `labels_to_buy`. A text field whose
        name a list needs for something else gets "_text" appended.
    """
    table = {"id": [data.ids[row] for row in rows]}
    for name, column in data.texts.items():
        while name in table or name in _RESERVED_COLUMNS:
            name += "_text"
        table[name] = [column[row] for row in rows]
    labels_so_far = data.counts[rows].sum(axis=1)
    return pd.DataFrame(table).assign(labels_so_far=labels_so_far, labels_to_buy=to_buy)


def relabelling_value(counts: np.ndarray) -> np.ndarray:
    """Compute how much agreement with annotators would be gained by learning an item's majority.

    That is E[max(0, 1 − 2p)], where p ~ Beta(first + 1, second + 1) is the leading class's share
    against the runner-up. It is high for 1–1 and low for 3–0, and also low for 10–10, where
    either answer suits about half of the annotators.

    Args:
        counts: Items × classes: the labels so far.

    Returns:
        Per item, the expected gain, as a share of the annotators.
    """
    ranked = np.sort(np.pad(counts, ((0, 0), (1, 0))), axis=1)
    first, second = ranked[:, -1] + 1.0, ranked[:, -2] + 1.0
    mean = first / (first + second)
    return betainc(first, second, 0.5) - 2 * mean * betainc(first + 1, second, 0.5)


def _allocate_round_robin(requested: np.ndarray, budget: int) -> np.ndarray:
    """Give the items a label each in turn, from the first, until budget or requests run out.

    Args:
        requested: How many labels each item asks for, in order of priority. It is not changed.
        budget: The most labels to give in all.

    Returns:
        How many labels each item gets, which is never more than it asked for.
    """
    allocated = np.zeros_like(requested)
    while budget:
        unsatisfied = np.flatnonzero(allocated < requested)[:budget]
        if not len(unsatisfied):
            break
        turns = min(budget // len(unsatisfied), int((requested - allocated)[unsatisfied].min()))
        allocated[unsatisfied] += turns
        budget -= turns * len(unsatisfied)
    return allocated
