"""`next_round`: placing an order a round at a time, and keeping the ledger of it."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep import folders
from budgetsweep.budgets import choosing
from budgetsweep.budgets.policies import Policy, Uneven, Uniform
from budgetsweep.budgets.prices import exact
from budgetsweep.budgets.worth import UNKNOWN_NOISE_SHARE
from budgetsweep.campaign.policy_rounds import check_labels, requested, shopping_list
from budgetsweep.campaign.pool import load_with_pool
from budgetsweep.campaign.ranking import Ranking, rank
from budgetsweep.campaign.remaining import RemainingOrder, read_remaining
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.ledger import Entry, Ledger, Reason
from budgetsweep.errors import InputError
from budgetsweep.hashing import lottery
from budgetsweep.learners.probe import Probe
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.request import focus_number
from budgetsweep.orders.sentences import FOR_PROBES
from budgetsweep.scoring.wording import Worded, counted, listed

_ROUNDS_SHOWN = 6
_LEAST_POOL_SHARE = 0.95
"""Of an order's new items. A pool may be a little short, since copies of a text do not count."""


@dataclass(frozen=True, eq=False)
class Round(Worded):
    number: int
    table: pd.DataFrame
    """`id`, the text fields, `labels_so_far` and `labels_to_buy`."""
    cost: float
    left: float | None
    """Of the order's money, if there is an order."""
    sentence: str
    notes: list[str]


def next_round(
    data: Any,
    budget: int | None = None,
    *,
    pool: Any = None,
    focus: str | None = None,
    order: Advice | str | os.PathLike[str] | None = None,
    label_cost: float | None = None,
    item_cost: float | None = None,
    currency: str | None = None,
    max_labels_per_item: int | None = None,
    policy: Policy | None = None,
    random: bool = False,
    redo: bool = False,
    model: str | os.PathLike[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> Round:
    """The items that should get labels now, at most `budget` of them. The ledger records it.

    `data` holds all the labels that you own, and `pool` unlabelled items. `order` is an answer of
    `advise`, or its JSON file. `random` buys without choosing, and a `policy` picks among
    the labelled items by their votes. `redo` replaces an undelivered last round, and `output` is a
    new CSV file for the list.
    """
    show_progress_messages()
    check_labels(budget)
    if policy and (random or any(x is not None for x in (pool, focus, order))):
        raise InputError("With --pool, --focus, --order or --random, leave out --policy.")
    if output is not None:
        folders.refuse_existing(Path(output))
    owned, new = load_with_pool(data, pool, reading)
    # A policy's round spends no order's money, so data that is no file can do without a ledger.
    ledger = Ledger(Path()) if policy and not owned.ledger else _open_ledger(owned, redo)
    prices = {"label_cost": label_cost, "item_cost": item_cost, "currency": currency}
    limits = {"focus": focus, "max_labels_per_item": max_labels_per_item}
    remaining = read_remaining(order, prices | limits, owned, new, ledger)
    items = owned.followed_by(new) if new else owned
    bought, waiting = items.counts.sum(axis=1), ledger.outstanding(owned)
    learner = Probe(items, model)
    is_open = learner.split.trainable & np.array([name not in waiting for name in items.ids])
    draw, number = lottery(items.id_hashes, "round", ledger.rounds), ledger.rounds + 1
    entries: list[Entry] = []

    def record(rows: np.ndarray, labels: np.ndarray, reason: Reason) -> None:
        prices = remaining.request.prices if reason == "test" else remaining.prices
        for row, count in zip(rows.tolist(), labels.tolist(), strict=True):
            price = float(prices.of(not bought[row], count))
            before = int(bought[row]) + ledger.excluded[items.ids[row]]
            what = number, reason, before, count, price, remaining.name
            entries.append(Entry(items.ids[row], *what))

    tests = _test_rows(np.flatnonzero(is_open & (bought == 0)), draw, remaining, budget)
    record(tests, np.full(len(tests), remaining.test_depth), "test")
    is_open[tests] = False
    _check_supply(int((is_open & (bought == 0)).sum()), remaining)
    notes, room = remaining.notes, is_open * (remaining.deepest - bought).clip(0)
    if policy:
        rows, counts = requested(learner, policy, is_open, budget)
        is_chosen = not isinstance(policy, Uniform | Uneven)
        asks = "Add them to the data, then run this again" if len(rows) else "It asks for no more"
        notes.append(f"The labels are those of {policy.name}. {asks}.")
    else:
        ranking = Ranking(None, remaining.noise_share or UNKNOWN_NOISE_SHARE, [])
        if not (random and remaining.name) and remaining.money:
            name = remaining.request.focus
            ranking = rank(learner, None if name is None else focus_number(owned, name), random)
        labels = choosing.round_size(trained := int(bought[learner.split.trainable].sum()))
        if budget is not None:
            labels = budget - len(tests) * remaining.test_depth
        elif random and remaining.name:
            labels = int(remaining.money / remaining.request.label_cost) + 1
        is_chosen = ranking.usefulness is not None
        useful = np.ones(len(items)) if ranking.usefulness is None else ranking.usefulness
        offer, money = choosing.Offer(useful, bought, room, draw), remaining.money
        rows, counts = choosing.spend(offer, ranking.noise_share, remaining.prices, labels, money)
        notes[:] = [*ranking.notes, *notes, *[FOR_PROBES] * is_chosen]
    record(rows, counts, "chosen" if is_chosen else "random")
    table = shopping_list(items, np.append(tests, rows), np.array([e.labels for e in entries], int))
    placed = _described(number, table, entries, remaining)
    if not policy:
        notes += _further_rounds(
            placed, entries, remaining, trained, int(room.sum() - counts.sum())
        )
    if output is not None:
        folders.write_new(Path(output), folders.as_csv(table))
    try:
        if owned.ledger:
            replace(ledger, entries=(*ledger.entries, *entries)).save()
    except InputError:
        if output is not None:
            Path(output).unlink()  # a list that is in no ledger must not be bought
        raise
    return placed


def _open_ledger(data: Annotations, redo: bool) -> Ledger:
    if (ledger := data.ledger) is None:
        raise InputError(
            f"{data.name} is no file, so the ledger has no place beside it. Name one with --ledger "
            '(in Python, ledger="rounds.ledger"), here and wherever the labels are read.'
        )
    last, waiting = (
        [e for e in ledger.entries if e.round == ledger.rounds],
        ledger.outstanding(data),
    )
    undelivered = bool(last) and all(waiting[entry.id] >= entry.labels for entry in last)
    if undelivered and not redo:
        raise InputError(
            f"None of the labels of round {ledger.rounds} is in the data. Pass its delivery too. "
            "If that round was never ordered, replace it with --redo."
        )
    if redo and last and not undelivered:
        raise InputError(f"Round {ledger.rounds} has been delivered, so leave out --redo.")
    return replace(ledger, entries=ledger.entries[: -len(last)]) if undelivered else ledger


def _test_rows(
    new: np.ndarray, draw: np.ndarray, remaining: RemainingOrder, budget: int | None
) -> np.ndarray:
    if remaining.test_items > len(new):
        raise InputError(
            f"The order has {remaining.test_items:,} test items, and the pool {len(new):,} new "
            "ones. Give a larger --pool, or ask `advise` again with this one."
        )
    if budget is not None and budget < (needed := remaining.test_items * remaining.test_depth):
        raise InputError(
            f"The order's test set comes first, and takes {needed:,} labels. Raise --budget."
        )
    return new[np.argsort(draw[new])[: remaining.test_items]]


def _check_supply(new_items: int, remaining: RemainingOrder) -> None:
    """With too few items, the order's money would go into depth that nobody signed for."""
    if not remaining.money or new_items >= remaining.new_items:
        return
    short = (
        f"The order has {remaining.new_items:,} new items left to buy, and the pool {new_items:,}."
    )
    if new_items < _LEAST_POOL_SHARE * remaining.new_items:
        raise InputError(
            f"{short} Give all of the pool, and limit this round with --budget. If these are all "
            "the items that you have, ask `advise` again with this --pool."
        )
    remaining.notes.append(f"{short} The money for the others goes into further labels.")


def _described(
    number: int, table: pd.DataFrame, entries: list[Entry], remaining: RemainingOrder
) -> Round:
    money, training = remaining.request.money, [e for e in entries if e.reason != "test"]
    cost, for_training = (sum(exact(e.price) for e in some) for some in (entries, training))
    left = None if remaining.money == math.inf else float(exact(remaining.money) - for_training)
    kinds = {
        "random test item": [e for e in entries if e.reason == "test"],
        "new item": [e for e in training if not e.labels_before],
        "labelled item": [e for e in training if e.labels_before],
    }
    parts = [
        f"{counted(sum(e.labels for e in some), 'label')} on {counted(len(some), kind)}"
        for kind, some in kinds.items()
        if some
    ]
    sentence = (
        f"Round {number}: buy {listed(parts)}, for {money(cost)}." if parts else "Buy nothing."
    )
    if left is not None:
        sentence += f" That leaves {money(left)} of the order."
    return Round(number, table, float(cost), left, sentence, remaining.notes)


def _further_rounds(
    placed: Round, entries: list[Entry], remaining: RemainingOrder, owned: int, room: int
) -> list[str]:
    """`room` counts the labels that the items could still take."""
    training, left = [entry for entry in entries if entry.reason != "test"], placed.left
    labels = sum(entry.labels for entry in training)
    if training and room:
        price = sum(entry.price for entry in training) / labels
        most = math.inf if left is None else min(room, round(left / price, 6))
        if sizes := _round_sizes(owned + labels, most):
            return [
                f"Further rounds of about {', '.join(sizes)} labels would suit. Pass each delivery "
                "along with the data, and run this again."
            ]
    is_stuck = not (entries and room) and (left is None or left >= remaining.request.label_cost)
    return ["No item is left that may get another label."] * is_stuck


def _round_sizes(owned: int, left: float) -> list[str]:
    sizes: list[int] = []
    while left >= 1 and len(sizes) < (_ROUNDS_SHOWN if left < math.inf else 3):
        sizes.append(int(min(left, choosing.round_size(owned + sum(sizes)))))
        left -= sizes[-1]
    return [f"{size:,}" for size in sizes] + ["…"] * (left >= 1)
