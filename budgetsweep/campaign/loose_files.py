"""`migrate` turns an earlier release's loose files, ledger and order into a campaign, once."""

import json
import logging
from collections import Counter
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from budgetsweep import folders
from budgetsweep.campaign.accounts import name_users_of_file
from budgetsweep.campaign.campaign import Campaign
from budgetsweep.campaign.changes import new_exclusions
from budgetsweep.campaign.entries import (
    Mode,
    OrderedItem,
    StoredDelivery,
    StoredOrder,
    purchase_digest,
)
from budgetsweep.campaign.folder import ORDER_FILE, PAGE_FILE, Place, is_campaign
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.migrations import assign_payers, round_from_ledger, unordered_labels
from budgetsweep.campaign.opening import new_log, offer_pool, without_machine
from budgetsweep.campaign.order_storing import write_order_files
from budgetsweep.campaign.ordering import TEXT_MARKS, text_marks
from budgetsweep.campaign.receiving import chosen_mode, new_entry
from budgetsweep.campaign.reconciling import take_in
from budgetsweep.campaign.spending import Spending
from budgetsweep.campaign.storage import open_campaign
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.pools import unlabelled_items
from budgetsweep.errors import DeliveryHeld, InputError
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.request import OrderRequest
from budgetsweep.readers.deliveries import (
    Delivery,
    delivery_from_annotations,
    delivery_options,
    read_delivery,
)
from budgetsweep.readers.layouts.roles import MissingMachineColumnError
from budgetsweep.readers.ledgers import (
    LedgerLine,
    find_ledgers,
    migrated_to,
    read_ledger,
    record_migration,
    refuse_migrated,
)
from budgetsweep.readers.loading import is_read_from_files
from budgetsweep.readers.loose_files import read_pilot_and_deliveries
from budgetsweep.readers.reading import build_data_source
from budgetsweep.readers.source import DataSource
from budgetsweep.scoring.wording import format_count, format_order_money

logger = logging.getLogger(__name__)


def migrate(
    data: Any,
    output: Place,
    *,
    pool: Any = None,
    order: Advice | Place | None = None,
    ledger: Place | None = None,
    add: bool = False,
    replace: bool = False,
    **reading: Any,
) -> Campaign:
    """Turn loose files, their ledger and their order into a campaign.

    Earlier releases kept no campaign, but a ledger: a file that lists each item that a round
    ordered. The deliveries among the files get the checks of `receive`. The files and the ledger
    are left as they are, and nothing is stored unless all of it can be. A hidden note beside the
    ledger names the campaign, so that the same money cannot be migrated twice.

    Args:
        data: The pilot and every delivery so far, as for `load`.
        output: The campaign's folder. It is new, or the order's own.
        pool: The unlabelled items.
        order: The order that the rounds spent: its folder, its JSON file, or an `Advice`.
        ledger: The ledger, if it does not lie beside the data.
        add: Says that deliveries without names which overlap are further answers.
        replace: Says that the later ones take the earlier ones' place.
        **reading: The options that the files were read with. `accept=True` takes in a delivery
            that fails a check.

    Returns:
        The campaign.

    Raises:
        InputError: If the order, the ledger and the files do not belong together.
        DeliveryHeld: If a delivery fails a check.

    Examples:
        >>> import budgetsweep as bs
        >>> job = bs.migrate("pilot.csv", "job", pool="pool.csv")
        >>> bs.load(job.folder)
        <Annotations ...: 300 items, 900 labels, classes bike, broom, pen>
    """
    show_progress_messages()
    folder = Path(output)
    if is_campaign(data):
        raise InputError("That is a campaign already. Give its folder to `next` or `status`.")
    if ledger is not None:
        reading["ledger"] = ledger
    ledger_path = _find_ledger(data, build_data_source(data, reading))
    lines = read_ledger(ledger_path) if ledger_path else []
    earlier, advice = _read_order(order, folder)
    if earlier and earlier != folder:
        raise InputError(
            f"{earlier} is a campaign, and a second one could spend its order again. Give "
            f"-o {earlier}, which then takes in what is new in the files."
        )
    if ledger_path and not (earlier and _is_same_folder(migrated_to(ledger_path), folder)):
        refuse_migrated(ledger_path)
    mode = chosen_mode(add, replace)
    with folders.removed_if_left_empty(folder):
        if not earlier:
            _check_folder_is_free(folder, advice)
        with open_campaign(folder, to_change=True) as transaction:
            base = None
            if earlier:
                base = transaction.log
            elif transaction.stored_log:
                raise InputError(f"Another command has just made {folder} a campaign.")
            log = _migrated_log(data, reading, pool, lines, base, advice, mode)
            transaction.commit(log)
    if ledger_path:
        try:
            record_migration(ledger_path, folder)
        except OSError as error:
            logger.warning(
                "No note could be left beside %s (%s). Do not migrate it again: two campaigns "
                "would each spend what is left.",
                ledger_path,
                error.strerror,
            )
    if log.latest_order:
        write_order_files(folder, log.latest_order.advice)
    _log_outcome(log, folder, lines)
    return Campaign(folder)


def _is_same_folder(first: Path | None, second: Path) -> bool:
    """Say whether two paths lead to one folder. None leads to none."""
    return first is not None and first.resolve() == second.resolve()


def _find_ledger(data: Any, spec: DataSource) -> Path | None:
    """Find the ledger, which is an earlier release's file of the items that each round ordered.

    Args:
        data: The labels as the user gave them. Only for files is a ledger looked for beside them.
        spec: Their reading options, which have their paths and may name the ledger.

    Returns:
        Its path, or None if there is none.

    Raises:
        InputError: If more than one file could be the ledger.
    """
    paths = find_ledgers(spec) if spec.ledger or is_read_from_files(data, spec) else []
    if len(paths) > 1:
        raise InputError(
            f"{paths[0]} and {paths[1]} could each be the ledger. Name one with --ledger."
        )
    return paths[0] if paths else None


def _read_order(order: Advice | Place | None, output: Path) -> tuple[Path | None, Advice | None]:
    """Find the purchase order that `migrate` was given, in a campaign or by itself.

    Args:
        order: An `Advice`, an order's JSON file, or a folder with an order.json. With None, the
            order.json in `output` is used, if there is one and that folder is not a campaign.
        output: The folder that is being migrated into.

    Returns:
        (the folder, None) if the order lies in a campaign, (None, the order) if it does not, and
        (None, None) if there is no order.

    Raises:
        InputError: If the file cannot be read, or is not an order.
    """
    if order is None and (output / ORDER_FILE).is_file() and not is_campaign(output):
        order = output
    if order is None or isinstance(order, Advice):
        return None, order
    path = Path(order, ORDER_FILE) if Path(order).is_dir() else Path(order)
    if path.name == ORDER_FILE and is_campaign(path.parent):
        return output if path.parent.resolve() == output.resolve() else path.parent, None
    try:
        return None, Advice.from_json(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check --order.") from None
    except ValueError:
        raise InputError(
            f"{path} is not an order. Give the folder of `advise -o`, or what `advise --json` "
            "printed."
        ) from None


def _check_folder_is_free(folder: Path, advice: Advice | None) -> None:
    """Create the folder to migrate into, and check that nothing in it would be lost.

    Args:
        folder: The folder, which may exist.
        advice: The order that is being migrated, or None. The folder may hold this one.

    Raises:
        InputError: If it is a campaign, or has another order or a report.html that is not an
            order's.
    """
    if is_campaign(folder):
        raise InputError(
            f"{folder} is a campaign already. If these files were migrated into it, go on with "
            f"`budgetsweep status {folder}`. For another job, choose another folder."
        )
    folders.prepare_folder(folder, [PAGE_FILE, ORDER_FILE], marker=ORDER_FILE, key="verdict")
    if (folder / ORDER_FILE).exists() and _read_order(folder, folder)[1] != advice:
        raise InputError(f"{folder} holds another order. Choose another folder.")


def _migrated_log(
    data: Any,
    reading: dict[str, Any],
    pool: Any,
    lines: list[LedgerLine],
    base: CampaignLog | None,
    advice: Advice | None,
    mode: Mode,
) -> CampaignLog:
    """Build a campaign's log from an earlier release's files. Nothing is saved.

    Args:
        data: The first labels and every delivery since, as for `load`.
        reading: Their reading options.
        pool: The unlabelled items, or None.
        lines: The lines of the ledger, which has one for each item that a round ordered.
        base: The log of the campaign that held the order, or None. If given, it is changed: it gets
            the rounds and labels that it lacks, and is returned.
        advice: The order that the rounds spent, if it was not in a campaign, or None.
        mode: "add" or "replace", for deliveries without names that overlap.

    Returns:
        The log, with its rounds, deliveries and order, and with each round's payer.

    Raises:
        InputError: If the order, the ledger and the files do not belong together.
        DeliveryHeld: If a delivery fails a check, and `reading` does not accept it.
    """
    spec = build_data_source(data, base.reading | reading if base else reading)
    known_lines = _as_ledger_lines(base) if base else []
    new_lines = _lines_beyond(base, lines) if base else lines
    try:
        owned, tables = read_pilot_and_deliveries(data, spec, known_lines + new_lines)
    except MissingMachineColumnError:
        if pool is None and not (base and base.pool):
            raise
        owned, tables = read_pilot_and_deliveries(
            data, without_machine(spec), known_lines + new_lines
        )

    log = base or new_log(owned, spec.model_copy(update={"exclude": []}))
    order_digests = _add_rounds(log, new_lines)
    offer_pool(log, pool, reading | {"ledger": None})
    if base:
        entries = [new_entry(log, delivery, "as listed") for delivery in _labels_beyond(log, owned)]
    else:
        _refuse_doubled_round(log)
        entries = []
    options = delivery_options(spec)
    known = Counter(label for stored in log.accepted for label in stored.delivery.labels)
    for table in tables:
        delivery = read_delivery(table, options, log.items, log.finder)
        delivery = name_users_of_file(log, delivery, table)
        if not (delivery.labels and Counter(delivery.labels) <= known):
            entries.append(new_entry(log, delivery, mode))
    arriving = {label.annotator for entry in entries for label in entry.delivery.labels} - {""}
    named = [name for name in spec.exclude if name != "flagged"]
    log.excluded = log.excluded + new_exclusions(log, named, arriving)
    _take_in_all(log, entries, spec.accept)
    if "flagged" in spec.exclude:
        log.excluded = log.excluded + new_exclusions(log, ["flagged"])
    labelled = log.labelled()
    if advice:
        _check_order_fits(advice, log, labelled)
        log.orders.append(_stored_order(advice))
    assign_payers(log, order_digests)
    return log


def _as_ledger_lines(log: CampaignLog) -> list[LedgerLine]:
    """List a campaign's rounds in the form of a ledger, an earlier release's file of ordered items.

    The reader of loose files tells deliveries from the pilot by such lines.

    Returns:
        A line for each item of each round, withdrawn rounds included, with the item's texts.
    """
    items = log.items
    texts_of = dict(zip(items.ids, zip(*items.texts.values(), strict=True), strict=True))
    return [
        LedgerLine(round=placed.number, texts=texts_of.get(item.id, ()), **vars(item))
        for placed in log.rounds
        for item in placed.items
    ]


def _lines_beyond(log: CampaignLog, lines: list[LedgerLine]) -> list[LedgerLine]:
    """Pick the ledger's lines for the rounds that a campaign does not have yet.

    Args:
        log: The campaign's log. It is not changed.
        lines: The lines of an earlier release's ledger, one for each item that a round ordered.

    Returns:
        All lines of each round that has any line which the campaign lacks. It may be empty.

    Raises:
        InputError: If those rounds' numbers do not go on, one by one, from the campaign's last.
    """
    known = {
        (placed.number, item.id, item.reason, item.labels)
        for placed in log.rounds
        for item in placed.items
    }
    new, expected_number = [], log.last_round_number + 1
    for number, group in groupby(lines, lambda line: line.round):
        of_round = list(group)
        if all((number, line.id, line.reason, line.labels) in known for line in of_round):
            continue
        if number != expected_number:
            raise InputError(
                f"Round {number} in the ledger is not that of the campaign. If the ledger is about "
                "other work, move it away, and go on with the campaign's folder."
            )
        new += of_round
        expected_number += 1
    return new


def _add_rounds(log: CampaignLog, lines: list[LedgerLine]) -> dict[int, str]:
    """Append a ledger's rounds to a log, and add the items that the log lacks to its pool.

    Args:
        log: The campaign's log. It is changed.
        lines: The lines of an earlier release's ledger, one for each item that a round ordered. An
            unknown item is added only if its line has its texts.

    Returns:
        For each new round's position in `log.rounds`, the hash of the order that paid for it, or ""
        if none did.
    """
    order_digests = {}
    for _, group in groupby(lines, lambda line: line.round):
        of_round = list(group)
        order_digests[len(log.rounds)] = of_round[0].order
        log.rounds.append(round_from_ledger(of_round))
    known = set(log.items.ids)
    new = list({line.id: line for line in lines if line.texts and line.id not in known}.values())
    if new:
        items = unlabelled_items(log.pilot, [line.id for line in new], [line.texts for line in new])
        items = replace(items, groups=log.pilot.groups and tuple(line.group for line in new))
        log.pool = log.pool.followed_by(items) if log.pool else items
    return order_digests


def _labels_beyond(log: CampaignLog, owned: Annotations) -> list[Delivery]:
    """Find the labels that the user's files hold beyond those that a campaign has.

    A label is new only if its item has that answer more often than in the campaign, since files
    that were joined may have lost the annotators' names.

    Args:
        log: The campaign's log. It is not changed.
        owned: What was read as the first labels, into which deliveries may have been joined.

    Returns:
        A list of one delivery with those labels and any unusable rows, or an empty list if there
        are neither.

    Raises:
        InputError: If over half of the labels match no item of the campaign, or there are new ones
            and the files share no item with its pilot.
    """
    everything = delivery_from_annotations(owned, log.items, log.finder)
    known = Counter(delivery_from_annotations(log.pilot, log.pilot).labels)
    known.update(label for stored in log.accepted for label in stored.delivery.labels)
    # Joined files may have lost the annotators' names, so only further answers count as new.
    surplus = Counter((label.item, label.answer) for label in everything.labels)
    surplus -= Counter((label.item, label.answer) for label in known.elements())
    unknown, new = Counter(everything.labels) - known, []
    for position, label in enumerate(everything.labels):
        if unknown[label] > 0 and surplus[label.item, label.answer] > 0:
            unknown[label] -= 1
            surplus[label.item, label.answer] -= 1
            new.append(position)
    delivery = everything.select(new)

    is_foreign = delivery.labels and not log.pilot.labels_by_id.keys() & set(owned.ids)
    if is_foreign or len(delivery.unmatched) > owned.counts.sum() / 2:
        raise InputError(
            f"That campaign was made for other items than those of {owned.name}. Give its own data."
        )
    return [delivery] if delivery.labels or delivery.unmatched or delivery.unknown else []


def _refuse_doubled_round(log: CampaignLog) -> None:
    """Check that the files that were read as a log's first labels do not hold a round twice.

    Raises:
        InputError: If a round has more than five items, and over 90% of them have a surplus of
            exactly the labels that it ordered.
    """
    expected = {item.id: item.labels_before + item.labels for item in log.ordered_items}
    surplus = log.pilot.labels_by_id - Counter(expected)

    def is_doubled(item: OrderedItem) -> bool:
        """Say whether an item's surplus labels are as many as its round ordered for it."""
        return surplus[item.id] == item.labels

    for placed in log.active_rounds:
        size = len(placed.items)
        if size > 5 and sum(map(is_doubled, placed.items)) > 0.9 * size:
            raise InputError(
                f"{log.pilot.name} has the labels of round {placed.number} twice over. Pass each "
                "delivery once."
            )


def _take_in_all(log: CampaignLog, entries: list[StoredDelivery], accept: bool) -> None:
    """Check files of labels as `receive` does, and add them to the log in turn.

    Their notes are logged, apart from those on missing labels.

    Args:
        log: The campaign's log. It is changed, also if this raises.
        entries: The labels of each file.
        accept: Whether to take a file in even if it fails a check.

    Raises:
        InputError: If two of the files hold the same labels.
        DeliveryHeld: If one fails a check, and `accept` is not set.
    """
    file_with_labels: dict[frozenset[Any], str] = {}
    for entry in entries:
        delivery = entry.delivery
        content = frozenset(Counter(delivery.labels).items())
        if content and content in file_with_labels and entry.mode != "add":
            raise InputError(
                f"{delivery.name} holds the same labels as {file_with_labels[content]}. Pass each "
                "delivery once."
            )
        file_with_labels[content] = delivery.name
        outcome = take_in(log, entry, accept)
        if outcome.is_held:
            advice = "Nothing was migrated. Correct the file, leave it out, or add --accept."
            raise DeliveryHeld("\n".join([*outcome.reasons, advice]))
        for note in outcome.notes:
            if ": Missing: " not in note:  # The next file may have them.
                logger.info("%s", note)


def _check_order_fits(advice: Advice, log: CampaignLog, data: Annotations) -> None:
    """Check that an earlier release's order was made for the data that is being migrated.

    Args:
        advice: The order.
        log: The log so far, with its rounds and deliveries.
        data: Its labelled items.

    Raises:
        InputError: If the data lacks one of the order's classes or more than 8 of the 16 texts that
            it remembers, if the order counted more labels than there are now or fewer than the
            pilot has outside the rounds, or if it costs more than its budget.
    """
    if len(set(advice.pilot_marks) - set(text_marks(data))) > TEXT_MARKS / 2:
        raise InputError(
            f"That order was made for other items than those of {data.name}. Give its own data."
        )
    for score in advice.classes:
        if score.name not in data.outcomes:
            raise InputError(
                f'That order has the class "{score.name}", and {data.name} has not. Give the same '
                "reading options as to `advise`, such as --bins or --label-map."
            )
    owned_then = advice.owned_labels + advice.excluded_labels
    owned_now = log.received_labels(with_excluded=True).total()
    if owned_then > owned_now:
        raise InputError(
            f"That order was made with {owned_then:,} labels, and {data.name} has {owned_now:,}. "
            "Pass all the files that `advise` was given, and later ones."
        )
    if (unexplained := unordered_labels(log) - owned_then) > 0:
        raise InputError(
            f"{data.name} has {unexplained:,} labels that neither the order nor the ledger "
            "explains, so the order may be spent already. Name its ledger with --ledger, or leave "
            "out --order and ask `advise` about the money that is left."
        )
    lines = advice.order.lines if advice.order else []
    if np.sum([line.cost for line in lines]) > advice.budget * (1 + 1e-9):
        raise InputError(
            "That order costs more than its budget, so it was edited. Leave out --order, and ask "
            "`advise` about the money that is left."
        )


def _stored_order(advice: Advice) -> StoredOrder:
    """Wrap an earlier release's answer of `advise` as an order for a campaign's log.

    Returns:
        The entry, with the prices, currency, limit per item, metric and focus that the answer
        records. It does not say where the encoder is.
    """
    options = OrderRequest.from_options(
        label_cost=advice.label_cost,
        item_cost=advice.item_cost,
        currency=advice.currency,
        max_labels_per_item=advice.max_labels_per_item,
        metric=advice.metric,
        focus=advice.focus and advice.focus.name,
    )
    return StoredOrder(advice, options)


def _log_outcome(log: CampaignLog, folder: Path, lines: list[LedgerLine]) -> None:
    """Tell the user, through the logger, of a migrated campaign's labels, rounds and money.

    Args:
        log: The campaign's log.
        folder: Its folder, for the messages.
        lines: The lines of the old ledger of ordered items. If the last names an order and the
            campaign has none, a warning says so.
    """
    currency = log.latest_order.advice.currency if log.latest_order else ""
    left = format_order_money(Spending(log).left, currency)
    logger.info(
        "%s is now a campaign, with %s and %s for %s. Outstanding: %s. %s",
        folder,
        format_count(log.received_labels(with_excluded=True).total(), "label"),
        format_count(log.last_round_number, "round"),
        format_order_money(log.spent, currency),
        format_count(log.outstanding().total(), "label"),
        f"Left to order: {left}." if log.orders else "It has no order, and so no budget.",
    )
    known = {purchase_digest(order.advice) for order in log.orders}
    if lines and lines[-1].order and lines[-1].order not in known and not log.orders:
        logger.warning(
            "The rounds spent an order that was not given, so the campaign does not know what is "
            "left of it. Delete it and migrate again with --order, or give that money to "
            "`budgetsweep advise %s --budget TOTAL`.",
            folder,
        )
    logger.info("From now on, give %s in place of the files. They have not been changed.", folder)
