"""`next_round`: placing an order a round at a time, and keeping the ledger of it."""

import math
import os
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep import folders
from budgetsweep.budgets import choosing
from budgetsweep.budgets.policies import Policy
from budgetsweep.budgets.prices import exact
from budgetsweep.campaign.label_studio import LabelStudio
from budgetsweep.campaign.picking import Picker
from budgetsweep.campaign.policy_rounds import check_labels, shopping_list
from budgetsweep.campaign.records import Records, records
from budgetsweep.campaign.remaining import RemainingOrder, remaining_of
from budgetsweep.campaign.saved_orders import ORDER_FILE, SavedOrder, orders_of, probe_of
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.book import Book
from budgetsweep.data.book_file import is_campaign
from budgetsweep.data.exclusion import who_said_what
from budgetsweep.data.ledger import Entry
from budgetsweep.data.matching import TOKEN, token
from budgetsweep.data.reading import tell_reading
from budgetsweep.errors import InputError
from budgetsweep.orders.answer import Advice
from budgetsweep.scoring.wording import Worded, counted, listed
from budgetsweep.spreadsheet import write_table

_ROUNDS_SHOWN = 6


@dataclass(frozen=True, eq=False)
class Round(Worded):
    number: int
    table: pd.DataFrame
    """`id`, the text fields, `labels_so_far`, `labels_to_buy` and `budgetsweep_id`."""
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
    choose: bool = False,
    random: bool = False,
    not_for: bool = False,
    label_studio: str | None = None,
    redo: bool = False,
    model: str | os.PathLike[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> Round:
    """The items that should get labels now, at most `budget` of them. The ledger records it.

    `data` is a campaign's folder, or all the labels that you own; `pool` then holds unlabelled
    items, and `order` is an answer of `advise`, its folder or its JSON file. Items are drawn at
    random, unless a probe is to `choose` them or a `policy` picks labelled ones by their votes.
    `random` lists all of an order at once. `redo` replaces an undelivered last round. `not_for`
    adds who has labelled each item already. The list goes to the new file `output`, and to the
    server at `label_studio`.
    """
    show_progress_messages()
    check_labels(budget)
    if policy and (random or choose or any(x is not None for x in (pool, focus, order))):
        raise InputError("With --pool, --focus, --order, --choose or --random, leave out --policy.")
    if choose and random:
        raise InputError("Give --choose or --random, and not both.")
    if output is not None:
        folders.refuse_existing(Path(output))
    server = LabelStudio(label_studio) if label_studio else None
    prices = {"label_cost": label_cost, "item_cost": item_cost, "currency": currency}
    limits = {"focus": focus, "max_labels_per_item": max_labels_per_item}
    with records(data, reading, pool=pool, folder=_folder_of(order), model=model) as kept:
        if server and not kept.folder:
            raise InputError("--label-studio needs a campaign. Make one with `advise -o FOLDER`.")
        if not (kept.folder or kept.ledger or policy):  # a policy's round spends no order
            raise InputError(
                f"{kept.book.pilot.name} is no file, so the ledger has no place beside it. Name "
                "one with "
                '--ledger (in Python, ledger="rounds.ledger"), here and wherever the labels are '
                "read."
            )
        book = kept.book
        unsent = server.unfinished(book) if server and not redo else None
        if unsent is None:
            _check_last_round(book, redo)
        tell_reading(owned := book.labelled())
        saved = _order(kept, order, owned)
        remaining = remaining_of(saved, prices | limits, book, owned)
        items = owned.followed_by(new) if (new := book.unlabelled(owned)) else owned
        picker = Picker(probe_of(book, items, model), owned, remaining)
        if unsent is None:
            picker.test_items(budget)
            labels = math.inf if random and saved else choosing.round_size(picker.trained)
            labels = labels if budget is None else budget - picker.labels
            if policy:
                picker.by_policy(policy, budget)
            elif remaining.lines is None or choose:
                picker.by_worth(labels, choose)
            else:
                picker.as_ordered(labels)
            book.place(picker.entries, label_studio or "")
        entries = picker.entries if unsent is None else unsent
        table = listing(items, entries, not_for)
        placed = _described(
            entries[0].round if entries else book.ledger.rounds + 1,
            table,
            entries,
            picker,
            remaining,
        )
        if not policy and unsent is None:
            placed.notes.extend(_further_rounds(placed, picker, remaining, is_campaign(data)))
        # A list that is in no ledger must not be bought, so it gets its name last.
        with folders.new_file(Path(output)) if output is not None else nullcontext() as partial:
            if partial and output is not None:
                write_table([table], partial, Path(output).suffix)
            kept.save()
    if server and entries and kept.folder:
        placed.notes.insert(0, f"Its tasks are at {server.send(kept.folder, items, entries)}")
    return placed


def listing(items: Annotations, entries: list[Entry], not_for: bool = False) -> pd.DataFrame:
    row_of = {name: row for row, name in enumerate(items.ids)}
    rows = np.array([row_of[entry.id] for entry in entries], dtype=int)
    table = shopping_list(items, rows, np.array([entry.labels for entry in entries], dtype=int))
    texts = items.texts.values()
    table[TOKEN] = [token(items.ids[row], [own[row] for own in texts]) for row in rows]
    if not_for:
        people = defaultdict(set)
        if items.names_annotators:
            votes = who_said_what(items)
            for row, person in zip(votes.item.tolist(), votes.annotator.tolist(), strict=True):
                people[row].add(votes.annotators[person])
        table["not_for"] = ["; ".join(sorted(people[row])) for row in rows.tolist()]
    return table


def _folder_of(order: Advice | str | os.PathLike[str] | None) -> Path | None:
    if order is None or isinstance(order, Advice):
        return None
    if (path := Path(order)).is_dir() and (is_campaign(path) or (path / ORDER_FILE).exists()):
        return path
    return path.parent if path.name == ORDER_FILE and is_campaign(path.parent) else None


def _order(
    kept: Records, given: Advice | str | os.PathLike[str] | None, owned: Annotations
) -> SavedOrder | None:
    book, folder = kept.book, kept.folder
    if folder and book.orders:
        last, copy = orders_of(book)[-1], folder / ORDER_FILE
        others = (
            [SavedOrder.of(given)]
            if isinstance(given, Advice)
            else [SavedOrder.read(copy)]
            if copy.exists()
            else []
        )
        if any((own.name, own.advice.budget) != (last.name, last.advice.budget) for own in others):
            raise InputError(
                f"{copy} is not the campaign's order, and may have been edited. Delete it to go "
                f"on, or change the order with `budgetsweep advise {folder} --budget TOTAL`."
            )
        return last
    if given is None:
        return None
    if isinstance(given, Advice):
        order = SavedOrder.of(given)
    else:
        order = SavedOrder.read(Path(given, ORDER_FILE) if Path(given).is_dir() else Path(given))
    order.check_data(book, owned)
    book.orders.append(order.record)
    return order


def _check_last_round(book: Book, redo: bool) -> None:
    ledger = book.ledger
    delivered = ledger.delivered(replace(book, reading={}).labelled())
    has_come = any(
        n for e, n in zip(ledger.entries, delivered, strict=True) if e.round == ledger.rounds
    )
    if not ledger.entries or (has_come and not redo):
        return
    if has_come:
        raise InputError(f"Round {ledger.rounds} has been delivered, so leave out --redo.")
    if held := [own.delivery.name for own in book.held if not own.is_settled]:
        raise InputError(
            f"{held[0]} is held back, so round {ledger.rounds} has no labels yet. Give `receive` a "
            "corrected file, or --accept."
        )
    if any(own.rounds >= ledger.rounds for own in book.received) and redo:
        raise InputError(f"Labels have come since round {ledger.rounds}, so leave out --redo.")
    if not redo:
        raise InputError(
            f"None of the labels of round {ledger.rounds} is in the data. Pass its delivery too, "
            "or to `receive`. Only if that list was never sent out, replace it with --redo."
        )
    last = max(n for n, own in enumerate(book.rounds) if not own.is_withdrawn)
    book.rounds[last] = replace(book.rounds[last], is_withdrawn=True)


def _described(
    number: int,
    table: pd.DataFrame,
    entries: list[Entry],
    picker: Picker,
    remaining: RemainingOrder,
) -> Round:
    money, training = remaining.request.money, [e for e in entries if e.reason != "test"]
    cost = sum(exact(entry.price) for entry in entries)
    left = None if picker.money == math.inf else picker.money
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
    placed: Round, picker: Picker, remaining: RemainingOrder, in_campaign: bool
) -> list[str]:
    entries, room, owned = picker.entries, int(picker.room.sum()), picker.trained
    training, left = [entry for entry in entries if entry.reason != "test"], placed.left
    labels = sum(entry.labels for entry in training)
    if training and room:
        price = sum(entry.price for entry in training) / labels
        most = math.inf if left is None else min(room, round(left / price, 6))
        if sizes := _round_sizes(owned + labels, most):
            how = "to `receive`" if in_campaign else "along with the data"
            return [
                f"Labels that would suit further rounds: about {', then '.join(sizes)}. Pass each "
                f"delivery {how}, and run this again."
            ]
    is_stuck = not (entries and room) and (left is None or left >= remaining.request.label_cost)
    return ["No item is left that may get another label."] * is_stuck


def _round_sizes(owned: int, left: float) -> list[str]:
    sizes: list[int] = []
    while left >= 1 and len(sizes) < (_ROUNDS_SHOWN if left < math.inf else 3):
        sizes.append(int(min(left, choosing.round_size(owned + sum(sizes)))))
        left -= sizes[-1]
    return [f"{size:,}" for size in sizes] + ["…"] * (left >= 1)
