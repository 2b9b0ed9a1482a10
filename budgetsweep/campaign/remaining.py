"""The remaining of a round: its prices, and what is left of a saved order."""

import json
import math
import os
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from budgetsweep.budgets.choosing import DEEPEST
from budgetsweep.budgets.prices import Prices, exact
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.exclusion import EXCLUDED
from budgetsweep.data.ledger import Ledger
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.machine_sentences import machine_steps
from budgetsweep.orders.request import OrderRequest


@dataclass(frozen=True)
class RemainingOrder:
    request: OrderRequest
    prices: Prices[Fraction]
    """For training labels. An item that came with a machine label is paid for."""
    name: str = ""
    """The order's, in the ledger."""
    money: float = math.inf
    """Left for training labels."""
    new_items: int = 0
    """Those that the order has yet to buy for training."""
    test_items: int = 0
    test_depth: int = 1
    ordered_depth: int = 0
    noise_share: float | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def deepest(self) -> int:
        return self.request.max_labels_per_item or max(DEEPEST, self.ordered_depth)


def read_remaining(
    order: Advice | str | os.PathLike[str] | None,
    options: dict[str, Any],
    data: Annotations,
    pool: Annotations | None,
    ledger: Ledger,
) -> RemainingOrder:
    """`options` that are not None replace the order's."""
    given = {name: value for name, value in options.items() if value is not None}
    if order is None:
        return RemainingOrder(request := OrderRequest.of(**given), request.prices)
    advice = order if isinstance(order, Advice) else _saved(Path(order))
    bought, tests = advice.order, advice.test_set
    if not (bought and bought.new_labels + bought.extra_labels) and not (tests and tests.items):
        if bought:
            raise InputError(f"That order buys only machine labels. {machine_steps(advice)}")
        raise InputError(f"That order buys no labels from people: {advice.sentence}")
    if advice.owned_labels > data.counts.sum():
        raise InputError(
            f"That order was made with {advice.owned_labels:,} labels, and {data.name} has "
            f"{data.counts.sum():,}. Pass all the files that `advise` was given, and later ones."
        )
    _check_reading(advice, data)
    if pool is None and (tests or (bought and bought.new_items)):
        raise InputError("That order buys new items. Give the ones to choose from with --pool.")
    asked = {name: getattr(advice, name) for name in options if name != "focus"}
    asked["focus"] = advice.focus and advice.focus.name
    request, name = OrderRequest.of(**asked | given), _name(advice)
    remaining = RemainingOrder(request, request.prices, name, 0.0)
    if advice.excluded_labels and not data.reading.dropped.get(EXCLUDED):
        remaining.notes.append(
            f"The order left out {advice.excluded_labels:,} labels with --exclude, and this round "
            "counts them. If that was not meant, delete the list, and add --exclude and --redo."
        )
    own = [entry for entry in ledger.entries if entry.order == name]
    if tests and not any(entry.reason == "test" for entry in own):
        remaining = replace(remaining, test_items=tests.items, test_depth=tests.labels_per_item)
        if chosen := int(data.is_chosen.sum()):
            remaining.notes.append(
                f"The test items are drawn after {chosen:,} hard ones have left the pool, so they "
                "are a little easier than a random sample."
            )
    if not bought:
        return remaining
    placed = [entry for entry in own if entry.reason != "test"]
    money = sum((exact(line.cost) for line in bought.lines), Fraction())
    money -= sum(exact(entry.price) for entry in placed)
    new_items = sum(line.items for line in bought.lines if not line.labels_owned)
    new_items -= sum(not entry.labels_before for entry in placed)
    if bought.machine_items:
        remaining = replace(remaining, prices=replace(remaining.prices, item=Fraction(0)))
        remaining.notes.append(
            f"The order's {bought.machine_items:,} machine labels are not listed."
        )
    noise = advice.noise_share.estimate if advice.noise_share else None
    remaining = replace(remaining, ordered_depth=bought.deepest)
    return replace(remaining, money=max(float(money), 0.0), new_items=new_items, noise_share=noise)


def _check_reading(advice: Advice, data: Annotations) -> None:
    """Labels that are read in another way would have other items chosen."""
    if lost := [own.name for own in advice.classes if own.name not in data.classes]:
        raise InputError(
            f'That order has the class "{lost[0]}", and {data.name} has not. Give the same '
            "reading options as to `advise`, such as --bins or --label-map."
        )


def _name(advice: Advice) -> str:
    """From what it buys alone, so that a new field of `Advice` cannot unspend its rounds."""
    lines = advice.order.lines if advice.order else []
    tests = advice.test_set and [advice.test_set.items, advice.test_set.labels_per_item]
    bought = [[line.items, line.labels_each, line.labels_owned, float(line.cost)] for line in lines]
    return digest(advice.owned_items, advice.owned_labels, bought, tests)


def _saved(path: Path) -> Advice:
    try:
        return Advice.from_json(
            json.loads((path / "order.json" if path.is_dir() else path).read_bytes())
        )
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check --order.") from None
    except ValueError:
        raise InputError(
            f"{path} is not an order. Save one with `budgetsweep advise … --json > order.json`."
        ) from None
