"""What earlier releases stored is brought into today's log here.

A campaign of format 1 kept its rounds as the lines of a ledger, which name their order by a digest
of what it buys. Which order paid for a line was worked out anew by each command. The same sums are
done here one last time, and their outcome is stored.
"""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from budgetsweep.campaign.entries import (
    Correction,
    ExportRecord,
    OrderedItem,
    Review,
    Round,
    StoredDelivery,
    StoredOrder,
    Takeover,
    purchase_digest,
)
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.data.annotations import Annotations, Reading
from budgetsweep.data.exclusion import flagged_annotators
from budgetsweep.data.labels import LabelTable, MachineLabels
from budgetsweep.data.spelling import hashed_name
from budgetsweep.errors import InputError
from budgetsweep.estimates import Estimate
from budgetsweep.hashing import digest
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.request import OrderRequest
from budgetsweep.readers.deliveries import Delivery, Label
from budgetsweep.readers.ledgers import LEDGER_SUFFIX, LedgerLine, read_ledger, refuse_migrated


def read_format_1(texts: dict[str, list[str]]) -> CampaignLog:
    """Build a campaign's log from the rows of a database in the first stored format.

    Args:
        texts: For each stored part's name, such as "pilot" or "rounds", the JSON of its rows in
            order.

    Returns:
        A log with the same labels and the same money, in which each round names the order that
        paid. Nothing is written.
    """

    def entries(name: str, kind: Any) -> list[Any]:
        """Parse each JSON row of the stored part `name` as `kind`. A missing part gives []."""
        adapter = TypeAdapter(kind)
        return [adapter.validate_json(text) for text in texts.get(name, [])]

    def value(name: str) -> Any:
        """Parse the first JSON row of the stored part `name`, or return None if it is missing."""
        return json.loads(texts[name][0]) if name in texts else None

    reading, pool = value("reading"), value("pool")
    log = CampaignLog(
        _annotations_from_format_1(value("pilot")),
        _annotations_from_format_1(pool) if pool else None,
        value("has_pool"),
        reading={key: option for key, option in reading.items() if key != "exclude"},
        excluded=reading.get("exclude", []),
        orders=[_order_from_format_1(record) for record in entries("orders", dict)],
        exports=[
            ExportRecord(record["data"], record["over_probe"] and Estimate(**record["over_probe"]))
            for record in entries("exports", dict)
        ],
    )
    if log.pilot.machine and isinstance(cost := log.order_options.machine_cost, float):
        log.machine_prices = {log.pilot.machine.name: cost}
    order_digests = []
    for record in entries("rounds", dict):
        lines = TypeAdapter(list[LedgerLine]).validate_python(record.pop("entries"))
        log.rounds.append(replace(round_from_ledger(lines), **record))
        order_digests.append(lines[0].order)
    _add_deliveries(log, entries("received", dict), entries("held", dict))
    _add_reviews(log, entries("reviews", dict))
    if "flagged" in log.excluded:
        data = log.all_labels()
        flagged = flagged_annotators(data) if data.names_annotators else []
        named = [name for name in log.excluded if name != "flagged"]
        log.excluded = named + [hashed_name(name) for name in flagged]
    assign_payers(log, dict(enumerate(order_digests)))
    return log


def _add_deliveries(
    log: CampaignLog, received: list[dict[str, Any]], held: list[dict[str, Any]]
) -> None:
    """Append format 1's accepted deliveries to the log, and then those that are still held.

    An accepted one has only the labels that were new in it, and the number of the latest round.
    """
    classes, adapter = list(log.classes), TypeAdapter(Delivery)
    for record in received:
        rounds = sum(placed.number <= record["rounds"] for placed in log.rounds)
        replaced = [Label(*label) for label in record["replaced"]]
        delivery = adapter.validate_python(record["delivery"])
        entry = StoredDelivery(delivery, classes, rounds, mode="as listed", replaced=replaced)
        log.deliveries.append(entry)
    for record in held:
        if not record["is_settled"]:
            delivery = adapter.validate_python(record["delivery"])
            entry = StoredDelivery(delivery, classes, len(log.rounds), reasons=record["reasons"])
            log.deliveries.append(replace(entry, state="held"))


def _add_reviews(log: CampaignLog, records: list[dict[str, Any]]) -> None:
    """Append format 1's lists of `review` to the log, and a delivery for each one's corrections."""
    classes = list(log.classes)
    for record in records:
        doubted = record["doubted"]
        log.reviews.append(Review(doubted, classes))
        corrections = {
            item: Correction(doubted[item], answer)
            for item, answer in record["corrected"].items()
            if answer != doubted[item]
        }
        if corrections:
            delivery = Delivery("(review)", [], [], is_review=True)
            entry = StoredDelivery(delivery, classes, len(log.rounds), corrections=corrections)
            log.deliveries.append(entry)


def refuse_unmigrated_rounds(log: CampaignLog, folder: Path) -> None:
    """Stop if a ledger has spent a campaign's order on rounds that the campaign does not know of.

    An earlier release allowed that, through a copy of order.json. Ledgers are looked for beside the
    campaign and in the current folder.

    Args:
        log: The campaign's log.
        folder: Its folder.

    Raises:
        InputError: If there is such a ledger. The message has the `migrate` line to run.
    """
    orders = {purchase_digest(order.advice) for order in log.orders}
    places = {folder.resolve().parent, Path.cwd()}
    for path in sorted(path for place in places for path in place.glob(f"*{LEDGER_SUFFIX}")):
        try:
            lines = [line for line in read_ledger(path) if line.order in orders]
        except InputError:
            continue  # It is another program's.
        known = {(placed.number, item.id) for placed in log.rounds for item in placed.items}
        unknown_ids = {line.id for line in lines if (line.round, line.id) not in known}
        if not unknown_ids.isdisjoint(log.items.ids):
            ledger = Path(os.path.relpath(path))
            refuse_migrated(ledger)
            raise InputError(
                f"{ledger} has rounds of this order that {folder} lacks. Bring them in once, with "
                f"the pilot and every delivery as DATA: `budgetsweep migrate DATA… --ledger "
                f"{ledger} --order {folder} -o {folder}`. If it is about other work, move it away."
            )


def round_from_ledger(lines: list[LedgerLine]) -> Round:
    """Build a round from a ledger, which is an earlier release's record of ordered items.

    Args:
        lines: All the ledger's lines for one round, each of which is an item with its labels and
            price.

    Returns:
        The round, with no order named as its payer yet.
    """
    items = [
        OrderedItem(line.id, line.reason, line.labels_before, line.labels, line.price, line.line)
        for line in lines
    ]
    # Its Label Studio project is found by this code, so it has to stay what it was.
    code = digest([(line.id, line.round, line.labels, line.texts, line.order) for line in lines])
    return Round(lines[0].round, items, None, code[:10])


def assign_payers(log: CampaignLog, order_digests: dict[int, str]) -> None:
    """Record which order pays for rounds that came from a ledger.

    A ledger is an earlier release's record of ordered items. A round is paid by the order that it
    names. A later order takes over the items that it did not count as owned: those with no label
    delivered, and the last to come beyond its own count. A round that names no order is not taken
    over.

    Args:
        log: A log with all of its orders, rounds and deliveries. Its rounds' `paid_by` and its
            orders' `takeovers` are changed.
        order_digests: For each such round's position in `log.rounds`, the `purchase_digest` of the
            order that it names, or "".
    """
    order_of_digest = {purchase_digest(order.advice): n for n, order in enumerate(log.orders)}
    for position, name in order_digests.items():
        log.rounds[position] = replace(log.rounds[position], paid_by=order_of_digest.get(name))

    received, unordered = log.received_labels(with_excluded=True), unordered_labels(log)
    for number, order in enumerate(log.orders):
        counted = order.advice.owned_labels + order.advice.excluded_labels - unordered
        takeovers = list(order.takeovers)
        for position, placed in enumerate(log.rounds):
            if placed.is_withdrawn:
                continue
            is_earlier = placed.paid_by is None or placed.paid_by < number
            can_take_over = bool(order_digests.get(position)) and is_earlier
            for place, item in enumerate(placed.items):
                delivered = item.labels_delivered(received[item.id])
                counted -= delivered
                if can_take_over and (counted < 0 or not delivered):
                    takeovers.append(Takeover(position, place, item.labels))
        log.orders[number] = replace(order, takeovers=takeovers)


def unordered_labels(log: CampaignLog) -> int:
    """Count the pilot's labels that no round bought.

    The pilot is what was read as the first labels. Loose files were often joined, so it may hold
    delivered labels too.

    Args:
        log: A campaign's log.

    Returns:
        The pilot's labels, less those that fulfil a round that was not withdrawn.
    """
    owned = log.pilot.labels_by_id
    return owned.total() - sum(item.labels_delivered(owned[item.id]) for item in log.ordered_items)


def _order_from_format_1(record: dict[str, Any]) -> StoredOrder:
    """Convert an order's parsed JSON in the first stored format into an entry for the log."""
    options = dict(record["options"])
    models = options.pop("models", [])
    path, revision = record["source"] or (None, None)
    advice = Advice.from_json(record["advice"])
    return StoredOrder(advice, OrderRequest.from_options(**options), models, path, revision)


def _annotations_from_format_1(record: dict[str, Any]) -> Annotations:
    """Build a dataset from the parsed JSON of a pilot or a pool in the first stored format.

    People's labels and any machine's labels are included.
    """

    def column(name: str) -> Any:
        """Return the record's list under this key as a tuple, or as it is if None or empty."""
        return record[name] and tuple(record[name])

    data = Annotations(
        name=record["name"],
        ids=tuple(record["ids"]),
        texts={field: tuple(texts) for field, texts in record["texts"].items()},
        classes=tuple(record["classes"]),
        labels=_labels_from_format_1(record),
        choices=tuple(record["choices"]),
        tags=tuple(record["tags"]["names"]) if record["tags"] else (),
        groups=column("groups"),
        splits=column("splits"),
        drawn=column("drawn"),
        ordinal=record["ordinal"],
        synthetic=record["synthetic"],
        credit=record["credit"],
        reading=Reading(**record["reading"] | {"notes": tuple(record["reading"]["notes"])}),
    )
    if machine := record["machine"]:
        label, confidence = np.array(machine["label"], int), np.array(machine["confidence"], float)
        return data.with_machine(MachineLabels(machine["name"], label, confidence))
    return data


def _labels_from_format_1(record: dict[str, Any]) -> LabelTable:
    """Gather people's labels from a dataset's record in the first stored format.

    Args:
        record: The parsed JSON. A multi-label task has its labels under "tags". Any other has
            "counts" of all labels, and perhaps "votes" or "some_votes" that say who gave them.

    Returns:
        One table of the labels. Those that are counted but are not among the votes have no
        annotator.
    """
    if tags := record["tags"]:
        item, annotator = np.array(tags["item"], int), np.array(tags["annotator"], int)
        return LabelTable.from_rows(
            item, _dense_matrix(tags["ticks"]), annotator, tags["annotators"]
        )
    anonymous, tables = _dense_matrix(record["counts"]), []
    if votes := record["votes"] or record["some_votes"]:
        item = np.array(votes["item"], int)
        label = np.array(votes["label"], int)
        annotator = np.array(votes["annotator"], int)
        tables.append(LabelTable.from_rows(item, label, annotator, votes["annotators"]))
        np.subtract.at(anonymous, (item, label), 1)
    return LabelTable.concatenate([*tables, LabelTable.from_counts(anonymous)])


def _dense_matrix(sparse: dict[str, Any]) -> np.ndarray:
    """Rebuild an array that the first stored format kept as its non-zero cells.

    Args:
        sparse: The array's "shape" and "type", the flat positions of those "cells", and their
            "values".
    """
    matrix = np.zeros(sparse["shape"], sparse["type"])
    matrix.flat[sparse["cells"]] = sparse["values"]
    return matrix
