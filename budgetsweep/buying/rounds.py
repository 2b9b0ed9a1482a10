"""`next_round`: placing an order a round at a time, and keeping the ledger of it."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep import folders
from budgetsweep.advice.answer import Advice
from budgetsweep.advice.sentences import FOR_PROBES
from budgetsweep.analysis.wording import counted, listed
from budgetsweep.budgets import choosing
from budgetsweep.budgets.prices import exact
from budgetsweep.budgets.worth import UNKNOWN_NOISE_SHARE
from budgetsweep.buying.next_labels import check_labels, shopping_list
from budgetsweep.buying.pool import load_with_pool
from budgetsweep.buying.ranking import Ranking, rank
from budgetsweep.buying.terms import Terms, read_terms
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.ledger import Entry, Ledger, Reason
from budgetsweep.errors import InputError
from budgetsweep.hashing import lottery

_ROUNDS_SHOWN = 6
_LEAST_POOL_SHARE = 0.95
"""Of an order's new items. A pool may be a little short, since copies of a text do not count."""


@dataclass(frozen=True, eq=False)
class Round:
    """Print it for the sentence."""

    number: int
    table: pd.DataFrame
    """`id`, the text fields, `labels_so_far` and `labels_to_buy`."""
    cost: float
    left: float | None
    """Of the order's money, if there is an order."""
    sentence: str
    notes: list[str]

    def __str__(self) -> str:
        return self.sentence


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
    random: bool = False,
    redo: bool = False,
    model: str | os.PathLike[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> Round:
    """The items that should get labels now, at most `budget` of them. The ledger records it.

    `data` holds all the labels that you own, and `pool` unlabelled items. `order` is an answer of
    `advise`, or its JSON file. `random` buys without choosing, `redo` replaces an undelivered last
    round, and `output` is a new CSV file for the list.
    """
    show_progress_messages()
    check_labels(budget)
    if output is not None:
        folders.refuse_existing(Path(output))
    owned, new = load_with_pool(data, pool, reading)
    ledger = _open_ledger(owned, redo)
    prices = {"label_cost": label_cost, "item_cost": item_cost, "currency": currency}
    limits = {"focus": focus, "max_labels_per_item": max_labels_per_item}
    terms = read_terms(order, prices | limits, owned, new, ledger)
    items = owned.followed_by(new) if new else owned
    bought, waiting = items.counts.sum(axis=1), ledger.outstanding(owned)
    is_open = ~items.is_test & np.array([name not in waiting for name in items.ids])
    draw, number = lottery(items.id_hashes, "round", ledger.rounds), ledger.rounds + 1
    entries: list[Entry] = []

    def record(rows: np.ndarray, labels: np.ndarray, reason: Reason) -> None:
        prices = terms.question.prices if reason == "test" else terms.prices
        for row, count in zip(rows.tolist(), labels.tolist(), strict=True):
            price = float(prices.of(not bought[row], count))
            before = int(bought[row]) + ledger.excluded[items.ids[row]]
            what = number, reason, before, count, price, terms.name
            entries.append(Entry(items.ids[row], *what))

    tests = _test_rows(np.flatnonzero(is_open & (bought == 0)), draw, terms, budget)
    record(tests, np.full(len(tests), terms.test_depth), "test")
    is_open[tests] = False
    _check_supply(int((is_open & (bought == 0)).sum()), terms)
    ranking = Ranking(np.ones(len(items)), terms.noise_share or UNKNOWN_NOISE_SHARE, False, [])
    if not (random and terms.name) and terms.money:
        focus_class = terms.focus(owned)
        ranking = rank(owned, new, focus_class, None if model is None else os.fspath(model), random)
    labels = choosing.round_size(int(owned.counts[~owned.is_test].sum()))
    if budget is not None:
        labels = budget - len(tests) * terms.test_depth
    elif random and terms.name:
        labels = int(terms.money / terms.question.label_cost) + 1
    room = is_open * (terms.deepest - bought)
    offer = choosing.Offer(ranking.usefulness, bought, room, draw)
    rows, counts = choosing.spend(offer, ranking.noise_share, terms.prices, labels, terms.money)
    record(rows, counts, "chosen" if ranking.chooses else "random")

    table = shopping_list(items, np.append(tests, rows), np.array([e.labels for e in entries], int))
    notes = [*ranking.notes, *terms.notes, *[FOR_PROBES] * ranking.chooses]
    room_left = int(room.clip(0).sum() - counts.sum())
    placed = _described(number, table, entries, terms, owned, room_left, notes)
    if output is not None:
        folders.write_new(Path(output), folders.as_csv(table))
    try:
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


def _test_rows(new: np.ndarray, draw: np.ndarray, terms: Terms, budget: int | None) -> np.ndarray:
    if terms.test_items > len(new):
        raise InputError(
            f"The order has {terms.test_items:,} test items, and the pool {len(new):,} new ones. "
            "Give a larger --pool, or ask `advise` again with this one."
        )
    if budget is not None and budget < (needed := terms.test_items * terms.test_depth):
        raise InputError(
            f"The order's test set comes first, and takes {needed:,} labels. Raise --budget."
        )
    return new[np.argsort(draw[new])[: terms.test_items]]


def _check_supply(new_items: int, terms: Terms) -> None:
    """With too few items, the order's money would go into depth that nobody signed for."""
    if not terms.money or new_items >= terms.new_items:
        return
    short = f"The order has {terms.new_items:,} new items left to buy, and the pool {new_items:,}."
    if new_items < _LEAST_POOL_SHARE * terms.new_items:
        raise InputError(
            f"{short} Give all of the pool, and limit this round with --budget. If these are all "
            "the items that you have, ask `advise` again with this --pool."
        )
    terms.notes.append(f"{short} The money for the others goes into further labels.")


def _described(
    number: int,
    table: pd.DataFrame,
    entries: list[Entry],
    terms: Terms,
    owned: Annotations,
    room: int,
    notes: list[str],
) -> Round:
    money, training = terms.question.money, [e for e in entries if e.reason != "test"]
    cost, for_training = (sum(exact(e.price) for e in some) for some in (entries, training))
    left = None if terms.money == math.inf else float(exact(terms.money) - for_training)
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
    labels = int(owned.counts[~owned.is_test].sum()) + sum(e.labels for e in training)
    price = for_training / sum(e.labels for e in training) if training else 0
    most = math.inf if left is None or not price else min(room, round(left / price, 6))
    if price and room and (sizes := _round_sizes(labels, most)):
        notes.append(
            f"Further rounds of about {', '.join(sizes)} labels would suit. Pass each delivery "
            "along with the data, and run this again."
        )
    elif not (parts and room) and (left is None or left >= terms.question.label_cost):
        notes.append("No item is left that may get another label.")
    return Round(number, table, float(cost), left, sentence, notes)


def _round_sizes(owned: int, left: float) -> list[str]:
    sizes: list[int] = []
    while left >= 1 and len(sizes) < (_ROUNDS_SHOWN if left < math.inf else 3):
        sizes.append(int(min(left, choosing.round_size(owned + sum(sizes)))))
        left -= sizes[-1]
    return [f"{size:,}" for size in sizes] + ["…"] * (left >= 1)
