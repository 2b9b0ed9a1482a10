"""`next_round` places a campaign's order a round at a time."""

import json
import math
import os
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from budgetsweep import folders
from budgetsweep.budgets import round_selection
from budgetsweep.budgets.policies import Policy
from budgetsweep.campaign.entries import OrderedItem, Round, purchase_digest
from budgetsweep.campaign.folder import ORDER_FILE, is_campaign
from budgetsweep.campaign.instructions import write_beside_list
from budgetsweep.campaign.label_studio import LabelStudio
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.migrations import refuse_unmigrated_rounds
from budgetsweep.campaign.model import campaign_probe
from budgetsweep.campaign.opening import apply_options, campaign_folder, log_from_pilot
from budgetsweep.campaign.picking import RoundBuilder
from budgetsweep.campaign.policy_rounds import check_label_budget, labelling_table
from budgetsweep.campaign.remaining import remaining_order, require_known_price
from budgetsweep.campaign.sending import send_outstanding, send_round
from budgetsweep.campaign.spending import Spending, total_price
from budgetsweep.campaign.storage import open_campaign, read_log
from budgetsweep.campaign.task_updates import catch_up, update_after_exclusion
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.orders.answer import Advice
from budgetsweep.readers.ledgers import migration_error, refuse_ledger
from budgetsweep.readers.loading import is_read_from_files
from budgetsweep.readers.matching import TOKEN_COLUMN, item_token
from budgetsweep.readers.reading import build_data_source, log_reading
from budgetsweep.scoring.wording import PrintableAnswer, format_count, join_with_and
from budgetsweep.spreadsheet import write_table

_ROUNDS_SHOWN = 6


@dataclass(frozen=True, eq=False)
class RoundList(PrintableAnswer):
    """A round's list names the items that should get labels now. Print it for the sentence.

    Attributes:
        number: The round's number in its campaign.
        table: A row per item, with `id`, the text fields, `labels_so_far`, `labels_to_buy` and,
            in a campaign, `budgetsweep_id`.
        cost: The price of those labels.
        left: What then remains of the order's money, or None if there is no order.
        sentence: What to buy, and for how much.
        notes: What else is worth knowing.
    """

    number: int
    table: pd.DataFrame
    cost: float
    left: float | None
    sentence: str
    notes: list[str]


def next_round(
    data: Any,
    budget: int | None = None,
    *,
    pool: Any = None,
    focus: str | None = None,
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
    outstanding: bool = False,
    model: str | os.PathLike[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> RoundList:
    """List the items that should get labels now.

    A campaign follows its order, and records the round. Any other data takes a `policy`, and is
    only a question: nothing is stored.

    Args:
        data: A campaign's folder, or with `policy` all the labels so far, as for `load`.
        budget: The most labels (not money) to buy now. By default, a round has about a third as
            many training labels as are owned, or all that a `policy` asks for.
        pool: Unlabelled items to choose from, in place of the campaign's.
        focus: The class that matters most, in place of the order's.
        label_cost: The price of one label, in place of the order's.
        item_cost: The price of one new item, in place of the order's.
        currency: The sign or code to show with amounts.
        max_labels_per_item: The most labels that an item may get.
        policy: A rule that picks among the labelled items by their votes.
        choose: Whether to prefer items that a linear classifier on the labels so far is unsure of.
            They are otherwise drawn at random.
        random: Whether to list all of the order at once, if there is no `budget`.
        not_for: Whether to add a column of who has labelled each item already.
        label_studio: The address of a server on which the round becomes a project.
        redo: Whether to replace the last round, which must not have been delivered.
        outstanding: Whether to list the labels that are ordered and have not come, in place of a
            new round. That costs nothing. With `label_studio`, those without a task there get one.
        model: That classifier's encoder, in place of the order's.
        output: A new file to write the list to.
        **reading: Reading options, as for `load`.

    Returns:
        The list, with its cost and the money that is left.

    Raises:
        InputError: If no label of the last round has come yet, `output` exists, or the options do
            not fit each other or the data.

    Examples:
        >>> import budgetsweep as bs
        >>> wanted = bs.next_round("pilot.csv", 20, policy=bs.UntilLead(lead=3, cap=15))
        >>> int(wanted.table.labels_to_buy.sum())
        20
    """
    show_progress_messages()
    check_label_budget(budget)
    old_order = reading.pop("order", None)
    if policy and (random or choose or pool is not None or focus is not None):
        raise InputError("With --pool, --focus, --choose or --random, leave out --policy.")
    if choose and random:
        raise InputError("Give --choose or --random, and not both.")
    if output is not None:
        output = Path(output)
        folders.refuse_existing(output)
    options = {
        "label_cost": label_cost,
        "item_cost": item_cost,
        "currency": currency,
        "focus": focus,
        "max_labels_per_item": max_labels_per_item,
    }

    if outstanding:
        others = [budget, pool, model, old_order, policy, *options.values()]
        if not is_campaign(data):
            raise InputError("--outstanding needs a campaign. Give its folder.")
        if any(value is not None for value in others) or choose or random or redo or reading:
            raise InputError(
                "--outstanding goes with -o, --not-for and --label-studio, and no other option."
            )
        folder = campaign_folder(data)
        server = LabelStudio(label_studio) if label_studio else None
        result = _list_outstanding(folder, not_for, output)
        if server:
            result.notes.extend([*send_outstanding(folder, server), *catch_up(folder, server)])
        return result
    if not is_campaign(data):
        if label_studio:
            raise InputError("--label-studio needs a campaign. Make one with `advise -o FOLDER`.")
        if not policy or redo or old_order is not None:
            _refuse_without_campaign(data, reading, pool, old_order)
        log = log_from_pilot(data, reading, model=model)
        builder = _new_round_builder(log, options, model)
        builder.add_policy_request(policy, budget)
        table = round_table(builder.items, builder.picked, not_for).drop(columns=TOKEN_COLUMN)
        if output:
            folders.write_new_table([table], output)
        return _describe_round("Buy", 1, table, builder.picked, builder)

    folder = campaign_folder(data)
    if old_order is not None:
        raise InputError(f"{folder} keeps its own order, so leave out --order.")
    server = LabelStudio(label_studio) if label_studio else None
    with open_campaign(folder, to_change=True) as transaction:
        log = transaction.log
        refuse_unmigrated_rounds(log, folder)
        require_known_price(log, label_cost)
        apply_options(log, folder, reading, pool)
        unsent = _unfinished_project(log) if server and not redo else None
        if not unsent:
            _settle_last_round(log, redo)
        _check_order_file(log, folder)
        builder = _new_round_builder(log, options, model)
        is_pilot = bool(log.latest_order and log.latest_order.advice.pilot)
        if not unsent:
            if is_pilot and (choose or policy):
                raise InputError("A pilot is drawn at random, so leave out --choose and --policy.")
            all_at_once = is_pilot or (random and bool(log.orders))
            _fill_round(builder, budget, policy, choose, all_at_once)
        placed = unsent or log.add_round(builder.picked, label_studio or "")
        table = round_table(builder.items, placed.items, not_for)
        opening, whole = f"Round {placed.number}: buy", "pilot" if is_pilot else "order"
        result = _describe_round(opening, placed.number, table, placed.items, builder, whole)
        if not (policy or unsent):
            result.notes.extend(_notes_on_further_rounds(result.left, builder))
        if output:
            # A list that the log lacks must not be bought, so the file gets its name last.
            with folders.write_new_file(output) as partial:
                write_table([table], partial, output.suffix)
                result.notes.extend(write_beside_list(output, log.instructions, builder.items))
                transaction.commit(log)
        else:
            transaction.commit(log)
    if server and placed.items:
        position = max(n for n, other in enumerate(log.rounds) if other is placed)
        result.notes.insert(0, f"Its tasks are at {send_round(folder, server, position)}")
    if server:
        result.notes.extend(catch_up(folder, server))
    elif reading.get("exclude"):
        update_after_exclusion(folder)
    return result


def round_table(
    items: Annotations, ordered: list[OrderedItem], with_previous_annotators: bool = False
) -> pd.DataFrame:
    """Build the table that is sent to the annotators.

    Args:
        items: A dataset that holds all of the ordered items.
        ordered: The items to list, each with the number of labels to buy.
        with_previous_annotators: Whether to add `not_for`, with who has labelled each item already.

    Returns:
        A row per ordered item, with `id`, the text fields, `labels_so_far`, `labels_to_buy` and
        `budgetsweep_id`, which is the token by which returned labels are matched to it.
    """
    row_of = {name: row for row, name in enumerate(items.ids)}
    rows = np.array([row_of[item.id] for item in ordered], dtype=int)
    table = labelling_table(items, rows, np.array([item.labels for item in ordered], dtype=int))
    columns = items.texts.values()
    table[TOKEN_COLUMN] = [
        item_token(items.ids[row], [column[row] for column in columns]) for row in rows
    ]
    if with_previous_annotators:
        labels, people = items.labels.by_named_people, defaultdict(set)
        for row, person in zip(labels.item.tolist(), labels.annotator.tolist(), strict=True):
            people[row].add(labels.annotators[person].name)
        table["not_for"] = ["; ".join(sorted(people[row])) for row in rows.tolist()]
    return table


def _list_outstanding(folder: Path, not_for: bool, output: Path | None) -> RoundList:
    """List a campaign's outstanding labels again, and write them to `output` if it is given.

    With `not_for`, the list says who has labelled each item already.
    """
    log = read_log(folder)
    labelled, missing = log.labelled(), log.outstanding()
    pool = log.unlabelled(labelled)
    items = labelled.followed_by(pool) if pool else labelled
    # A pilot's item is in neither part once all of its annotators are excluded.
    pilot, listed = log.current_pilot, set(items.ids)
    if rows := [row for row, name in enumerate(pilot.ids) if name not in listed]:
        items = items.followed_by(pilot.take(rows).without_human_labels())
    if missing.keys() - set(items.ids):
        raise InputError(
            "The campaign lacks the texts of some ordered items. Migrate it again, with --pool."
        )
    latest = {item.id: item for item in log.ordered_items if item.id in missing}
    wanted = [replace(item, labels=missing[item.id]) for item in latest.values()]
    table = round_table(items, wanted, not_for)
    notes = []
    if output:
        with folders.write_new_file(output) as partial:
            write_table([table], partial, output.suffix)
            notes = write_beside_list(output, log.instructions, items)
    sentence = "No label is outstanding."
    if wanted:
        sentence = (
            f"Outstanding: {format_count(missing.total(), 'label')} on "
            f"{format_count(len(wanted), 'item')}. They are paid for, and this list orders nothing."
        )
    left = Spending(log).left if log.orders else None
    return RoundList(log.last_round_number, table, 0.0, left, sentence, notes)


def _refuse_without_campaign(data: Any, reading: dict[str, Any], pool: Any, order: Any) -> NoReturn:
    """Stop a round that needs a campaign, and say how to start one or move earlier work into one.

    Args:
        data: The labels as the user gave them, which are no campaign.
        reading: Their reading options.
        pool: The pool that was given, for the `migrate` line.
        order: The order that was given, likewise.
    """
    spec = build_data_source(data, reading)
    is_in_files = is_read_from_files(data, spec)
    if is_in_files:
        refuse_ledger(spec, pool, order)
    cause = (
        "Without a campaign, `next` only says what a --policy would buy. For a new job, run "
        "`advise … -o FOLDER` and then `next FOLDER`."
    )
    raise migration_error(cause, spec, pool, order, is_in_files)


def _new_round_builder(log: CampaignLog, options: dict[str, Any], model: Any) -> RoundBuilder:
    """Set up an empty round over the labelled items and the pool, with what the order has left.

    The log is not changed. Notes on how its labels were read are logged.

    Args:
        log: The campaign's log.
        options: Prices, currency, focus class and limit per item, by name. Those that are not None
            replace the latest order's.
        model: The encoder with which items are ranked, or None for the order's.

    Returns:
        A builder that has picked nothing yet.
    """
    owned = log.labelled()
    log_reading(owned)
    remaining = remaining_order(log, owned, options)
    pool = log.unlabelled(owned)
    items = owned.followed_by(pool) if pool else owned
    return RoundBuilder(campaign_probe(log, items, model), log, remaining)


def _fill_round(
    builder: RoundBuilder,
    budget: int | None,
    policy: Policy | None,
    choose: bool,
    all_at_once: bool,
) -> None:
    """Pick a round's items into `builder`: first the test items, then the labels for training.

    Without `policy` or `choose`, random items are bought as the order specifies. If its breakdown
    no longer applies, the labels that teach the most for their price are bought.

    Args:
        builder: The empty round. It is changed.
        budget: The most labels, test labels included. With None, the training labels are about a
            third of those owned, or all that the policy asks for. The order's money always limits
            them.
        policy: A rule that picks among the labelled items by their votes, or None.
        choose: Whether to prefer items that a model is unsure of.
        all_at_once: Whether a `budget` of None means all that is left of the order.
    """
    builder.add_test_items(budget)
    if not policy:
        builder.check_pool_is_large_enough()
    labels: float
    if budget is not None:
        labels = budget - builder.labels_picked
    elif all_at_once:
        labels = math.inf
    else:
        labels = round_selection.round_size(builder.training_labels_owned)
    if policy:
        builder.add_policy_request(policy, None if budget is None else int(labels))
    elif builder.remaining.lines is None or choose:
        builder.add_most_valuable_labels(labels, choose)
    else:
        builder.add_order_lines(labels)


def _check_order_file(log: CampaignLog, folder: Path) -> None:
    """Stop if order.json was edited, since its author may believe that the edit counts.

    Nothing is checked if the campaign has no order, or the file is missing.

    Args:
        log: The campaign's log, whose latest order is the one that counts.
        folder: The campaign's folder.

    Raises:
        InputError: If the file cannot be read as an order, or differs in its budget or what it
            buys.
    """
    path, order = folder / ORDER_FILE, log.latest_order
    if not (order and path.exists()):
        return
    try:
        copy = Advice.from_json(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        copy = None
    expected = purchase_digest(order.advice), order.advice.budget
    if copy is None or (purchase_digest(copy), copy.budget) != expected:
        raise InputError(
            f"{path} is not the campaign's order, and may have been edited. Delete it to go "
            f"on, or change the order with `budgetsweep advise {folder} --budget TOTAL`."
        )


def _unfinished_project(log: CampaignLog) -> Round | None:
    """Find a round to send to Label Studio again, in place of placing a new one.

    Returns:
        The last round that was not withdrawn, if it is meant for Label Studio and either was not
        sent in full or has had no label back. Otherwise None.
    """
    if not (log.active_rounds and (last := log.active_rounds[-1]).label_studio):
        return None
    return None if last.is_sent and log.has_labels_for(last) else last


def _settle_last_round(log: CampaignLog, redo: bool) -> None:
    """Check that a new round may be placed, and withdraw the last one if it is to be redone.

    Args:
        log: The campaign's log. A withdrawn round is marked in it, and then costs nothing.
        redo: Whether the new round is to replace the last. Without any round, it has no effect.

    Raises:
        InputError: Without `redo`, if no label of the last round has come. With `redo`, if any
            delivery has been taken in since that round was placed, or one is held back.
    """
    if not log.active_rounds:
        return
    last = log.active_rounds[-1]
    if log.has_labels_for(last):
        if redo:
            raise InputError(
                f"Round {last.number} has been delivered, at least in part, so leave "
                "out --redo. --outstanding lists what has not come."
            )
        return
    if log.waiting:
        raise InputError(
            f"{log.deliveries[log.waiting[0]].delivery.name} is held back, so round "
            f"{last.number} has no labels yet. Give `receive` a corrected file, or --accept."
        )
    if not redo:
        raise InputError(
            f"None of the labels of round {last.number} has come. Pass its delivery to `receive`. "
            "--outstanding lists it again. Only if it was never sent out, replace it with --redo."
        )
    position = log.rounds.index(last)
    if any(stored.rounds > position and stored.delivery.labels for stored in log.accepted):
        raise InputError(f"Labels have come since round {last.number}, so leave out --redo.")
    log.rounds[position] = replace(last, is_withdrawn=True)


def _describe_round(
    opening: str,
    number: int,
    table: pd.DataFrame,
    items: list[OrderedItem],
    builder: RoundBuilder,
    whole: str = "order",
) -> RoundList:
    """Put a round's table together with its cost and a sentence on what to buy.

    Args:
        opening: The sentence's first words, such as "Round 2: buy". Without items, it starts with
            "Buy nothing." instead.
        number: The round's number.
        table: The list for the annotators, with a row per item.
        items: What the round orders, with the prices.
        builder: What filled the round, for the currency, the money that is left and the notes.
        whole: What to call the purchase that the round is a part of.

    Returns:
        The result of `next_round`. Its `left` is None if no order limits the money.
    """
    format_money = builder.remaining.request.format_money
    cost = total_price(items)
    training = [item for item in items if item.reason != "test"]
    kinds = {
        "random test item": [item for item in items if item.reason == "test"],
        "new item": [item for item in training if item.is_new],
        "labelled item": [item for item in training if not item.is_new],
    }
    parts = [
        f"{format_count(sum(item.labels for item in group), 'label')} on "
        f"{format_count(len(group), kind)}"
        for kind, group in kinds.items()
        if group
    ]
    sentence = "Buy nothing."
    if parts:
        sentence = f"{opening} {join_with_and(parts)}, for {format_money(cost)}."
    left = None if builder.money_left == math.inf else builder.money_left
    if left == 0:
        sentence += f" That completes the {whole}."
    elif left is not None:
        sentence += f" That leaves {format_money(left)} of the {whole}."
    return RoundList(number, table, float(cost), left, sentence, builder.remaining.notes)


def _notes_on_further_rounds(left: float | None, builder: RoundBuilder) -> list[str]:
    """Write at most one note on what can be bought after this round.

    Args:
        left: The order's money that remains after it, or None if there is no limit.
        builder: The filled round.

    Returns:
        A sentence with the sizes of later rounds, if this one has training labels and both money
        and items remain. Or else one that no item can take another label, if money remains and the
        round is empty or used up the items. Otherwise the list is empty.
    """
    spare_labels = int(builder.spare_labels.sum())
    training = [item for item in builder.picked if item.reason != "test"]
    if training and spare_labels:
        labels = sum(item.labels for item in training)
        price = sum(item.price for item in training) / labels
        most = math.inf if left is None else min(spare_labels, round(left / price, 6))
        if sizes := _round_sizes(builder.training_labels_owned + labels, most):
            return [
                f"A good size for further rounds is about {', then '.join(sizes)} labels. Pass "
                "each delivery to `receive`, and run this again."
            ]
    has_money = left is None or left >= builder.remaining.request.label_cost
    if has_money and not (builder.picked and spare_labels):
        return ["No item is left that may get another label."]
    return []


def _round_sizes(owned: int, left: float) -> list[str]:
    """List how many labels the next rounds would have, each about a third of those owned by then.

    Args:
        owned: The number of training labels owned before the first of them.
        left: The number of labels that can still be bought. It may be infinite.

    Returns:
        Up to six sizes as text, such as "1,200", or three if `left` is infinite. A last "…" means
        that more would follow. It is empty if `left` is below 1.
    """
    sizes: list[int] = []
    while left >= 1 and len(sizes) < (_ROUNDS_SHOWN if left < math.inf else 3):
        sizes.append(int(min(left, round_selection.round_size(owned + sum(sizes)))))
        left -= sizes[-1]
    words = [f"{size:,}" for size in sizes]
    return [*words, "…"] if left >= 1 else words
