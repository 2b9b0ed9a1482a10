"""A campaign's receipt, as `status --json` prints it, and its words."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from budgetsweep.estimates import Estimate
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.sentences import score_name
from budgetsweep.scoring.metrics import METRICS
from budgetsweep.scoring.wording import (
    PrintableAnswer,
    format_count,
    format_order_money,
    join_with_and,
)


@dataclass(frozen=True)
class Receipt(PrintableAnswer):
    """Gains are None until training labels have come. Positive is better."""

    dataset: str
    metric: str
    currency: str
    budget: float
    spent: float
    """All that was ordered."""
    left: float
    outstanding: float
    """The part of `spent` that has not been delivered."""
    outstanding_labels: int
    delivered_labels: int
    rounds: int
    held: list[str]
    """The files that failed a check."""
    promised: Estimate | None
    realised: Estimate | None = None
    realised_by_probe: Estimate | None = None
    tested_items: int = 0
    still_to_gain: Estimate | None = None
    go_on: bool = True
    sentence: str = ""
    notes: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def money(self, amount: float) -> str:
        return format_order_money(amount, self.currency)


def explain_receipt(
    receipt: Receipt, advice: Advice | None, tolerance: float | None = None
) -> Receipt:
    if advice is None:
        sentence = "There is no order. To get one, run `budgetsweep advise` with a --budget."
        if receipt.outstanding_labels:
            sentence += f" {format_count(receipt.outstanding_labels, 'label')} have yet to come."
        return replace(receipt, go_on=False, sentence=sentence, notes=_held_notes(receipt))
    go_on, step = _next_step(
        receipt, advice, METRICS[advice.metric].tolerance if tolerance is None else tolerance
    )
    words, notes = [step], []
    if (got := receipt.realised) and (promised := receipt.promised) and receipt.realised_by_probe:
        verdict = "which is consistent with it"
        way = "less" if got.estimate < promised.estimate else "more"
        if got.high < promised.low or got.low > promised.high:
            verdict = f"which is clearly {way}"
        elif not got.low <= promised.estimate <= got.high:
            verdict = f"which is probably {way}"
        words.append(
            f"The {receipt.delivered_labels:,} labels that have come were to gain "
            f"{promised.describe()} in {score_name(advice)}, and gained {got.describe()}, "
            f"{verdict}."
        )
        notes.append(
            f"Of that gain, {receipt.realised_by_probe.describe()} is measured: probes with and "
            f"without the new labels, on {receipt.tested_items:,} items that neither trained on. "
            "Any rest is what fine-tuning adds, as other datasets and your latest export show."
        )
    notes += _held_notes(receipt)
    return replace(receipt, go_on=go_on, sentence=" ".join(words), notes=notes)


def _held_notes(receipt: Receipt) -> list[str]:
    return [f"Held back, and not counted: {join_with_and(receipt.held)}."] if receipt.held else []


def _next_step(receipt: Receipt, advice: Advice, tolerance: float) -> tuple[bool, str]:
    got, promised, more = receipt.realised, receipt.promised, receipt.still_to_gain
    left, waiting = receipt.money(receipt.left), format_count(receipt.outstanding_labels, "label")
    if receipt.held:
        return False, "Wait: a delivery is held back. Have it corrected, or accept it."
    if got and promised and got.high < min(promised.low, 0):
        return False, "Stop: the new labels have made the model worse. Have them checked."
    if not (advice.order or (advice.test_set and not receipt.rounds)):
        return False, f"There is nothing more to order, and {left} is left."
    unordered = receipt.left - (advice.order.left if advice.order else 0)
    if unordered < advice.label_cost + advice.item_cost * bool(
        advice.order and advice.order.new_items
    ):
        return False, (
            f"All of the order is placed. Wait for the {waiting} outstanding."
            if receipt.outstanding_labels
            else "All of the order has come. Export the model."
        )
    # The last part of any order gains little, so it has to earn only its share of the tolerance.
    if more and more.estimate < tolerance * receipt.left / advice.budget:
        return False, f"Stop: the {left} that is left is expected to gain only {more.describe()}."
    if receipt.outstanding_labels and not receipt.delivered_labels:
        return True, f"Wait for the {waiting} outstanding."
    gain = f" is expected to gain {more.describe()} more" if more else " is yet to be ordered"
    return True, f"Go on: the {left} that is left{gain}."
