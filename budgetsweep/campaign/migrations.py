"""What earlier releases stored is brought into today's log here.

A campaign of format 1 kept its rounds as the lines of a ledger, which name their order by a digest
of what it buys. Which order paid for a line was worked out anew by each command. The same sums are
done here one last time, and their outcome is stored.
"""

import json
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from budgetsweep.campaign.entries import (
    ExportRecord,
    HeldDelivery,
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
from budgetsweep.data.labels import LabelTable, MachineLabels
from budgetsweep.estimates import Estimate
from budgetsweep.hashing import digest
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.request import OrderRequest
from budgetsweep.readers.ledgers import LedgerLine


def read_format_1(texts: dict[str, list[str]]) -> CampaignLog:
    """Read a campaign of format 1.

    Args:
        texts: For each part's name, the JSON of its rows in order.

    Returns:
        A log with the same labels and the same money.
    """

    def entries(name: str, kind: Any) -> list[Any]:
        """Parse each row of a part as this type. A missing part has no rows."""
        adapter = TypeAdapter(kind)
        return [adapter.validate_json(text) for text in texts.get(name, [])]

    def value(name: str) -> Any:
        """Parse the JSON of a part that has a single row, or return None if it is missing."""
        return json.loads(texts[name][0]) if name in texts else None

    reading, pool = value("reading"), value("pool")
    log = CampaignLog(
        _annotations_from_format_1(value("pilot")),
        _annotations_from_format_1(pool) if pool else None,
        value("has_pool"),
        reading={key: option for key, option in reading.items() if key != "exclude"},
        excluded=reading.get("exclude", []),
        orders=[_order_from_format_1(record) for record in entries("orders", dict)],
        deliveries=entries("received", StoredDelivery),
        held=entries("held", HeldDelivery),
        reviews=entries("reviews", Review),
        exports=[
            ExportRecord(record["data"], record["over_probe"] and Estimate(**record["over_probe"]))
            for record in entries("exports", dict)
        ],
    )
    order_digests = []
    for record in entries("rounds", dict):
        lines = TypeAdapter(list[LedgerLine]).validate_python(record.pop("entries"))
        log.rounds.append(replace(round_from_ledger(lines), **record))
        order_digests.append(lines[0].order)
    assign_payers(log, dict(enumerate(order_digests)))
    return log


def round_from_ledger(lines: list[LedgerLine]) -> Round:
    """Turn a ledger's lines into a round.

    Args:
        lines: All the lines of one round.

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

    A round is paid by the order that it names. A later order takes over the labels that it did not
    count as owned: those that have not come, and the last to come beyond its own count.

    Args:
        log: A log with all of its orders, rounds and deliveries. It is changed.
        order_digests: For the position of each such round, the digest that its lines name.
    """
    order_of_digest = {purchase_digest(order.advice): n for n, order in enumerate(log.orders)}
    for position, name in order_digests.items():
        log.rounds[position] = replace(log.rounds[position], paid_by=order_of_digest.get(name))

    received, unordered = log.received_labels(), unordered_labels(log)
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

    Loose files were often joined, so what is read as the pilot may hold delivered labels too.

    Args:
        log: A campaign's log.

    Returns:
        The number of labels.
    """
    owned = log.pilot.labels_by_id
    return owned.total() - sum(item.labels_delivered(owned[item.id]) for item in log.ordered_items)


def _order_from_format_1(record: dict[str, Any]) -> StoredOrder:
    """Convert the JSON record of an order in format 1."""
    options = dict(record["options"])
    models = options.pop("models", [])
    path, revision = record["source"] or (None, None)
    advice = Advice.from_json(record["advice"])
    return StoredOrder(advice, OrderRequest.from_options(**options), models, path, revision)


def _annotations_from_format_1(record: dict[str, Any]) -> Annotations:
    """Convert the JSON record of a pilot or a pool in format 1, with its machine labels."""

    def column(name: str) -> Any:
        """Return an optional list of the record as a tuple."""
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
    """Gather people's labels, which format 1 kept as tags, as votes, and as counts."""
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
    """Rebuild a dense array from format 1's record of its shape, type and non-zero cells."""
    matrix = np.zeros(sparse["shape"], sparse["type"])
    matrix.flat[sparse["cells"]] = sparse["values"]
    return matrix
