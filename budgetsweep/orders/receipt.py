"""This module holds a campaign's receipt, as `status --json` prints it, and puts it into words."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from budgetsweep.estimates import Estimate
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.phrases import score_name
from budgetsweep.scoring.metrics import METRICS
from budgetsweep.scoring.wording import (
    PrintableAnswer,
    format_count,
    format_order_money,
    join_with_and,
)


@dataclass(frozen=True)
class DeliverySummary:
    """One line of the list of a campaign's deliveries.

    Attributes:
        number: Its number, which `receive --undo` takes.
        name: Its file's name, or "(options)" for an exclusion or a change that came without a file.
        state: "accepted", "held", "superseded" (held, and another version has come since),
            "received again" (held, and then accepted under a later number) or "undone".
        labels: The usable labels in the file.
        new_labels: Those of them that were new or changed an answer. It is 0 unless it is accepted.
        changes: What else it does, as phrases.
    """

    number: int
    name: str
    state: str
    labels: int
    new_labels: int
    changes: list[str]


@dataclass(frozen=True)
class Receipt(PrintableAnswer):
    """A receipt says where a campaign's money went, and whether its labels gained as promised.

    Gains are None until training labels have come, and positive is better. Print a receipt for its
    sentence.

    Attributes:
        dataset: The title of the campaign's data.
        metric: The key of the metric that gains are in.
        currency: The sign or code that amounts are shown with.
        budget: The money that is spent and left, together.
        spent: The cost of all that was ordered.
        left: The money that is yet to be spent.
        outstanding: The part of `spent` that has not been delivered.
        outstanding_labels: The number of ordered labels that have not come.
        delivered_labels: The number that have.
        rounds: The number of rounds that were placed.
        held: The delivered files that failed a check, and are not counted.
        promised: The gain that was forecast for the labels that have come.
        realised: What they gained: `realised_by_probe`, plus what fine-tuning adds.
        realised_by_probe: The measured gain between probes with and without those labels.
        tested_items: The number of held-out items that it was measured on.
        still_to_gain: The gain that is forecast for the money that is left.
        go_on: Whether the campaign should go on with its order.
        sentence: The next step and the gain so far, in words.
        notes: Details that go with the sentence.
        deliveries: Every delivery that has come, in order.
    """

    dataset: str
    metric: str
    currency: str
    budget: float
    spent: float
    left: float
    outstanding: float
    outstanding_labels: int
    delivered_labels: int
    rounds: int
    held: list[str]
    promised: Estimate | None
    realised: Estimate | None = None
    realised_by_probe: Estimate | None = None
    tested_items: int = 0
    still_to_gain: Estimate | None = None
    go_on: bool = True
    sentence: str = ""
    notes: list[str] = field(default_factory=list)
    deliveries: list[DeliverySummary] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """Convert the receipt to plain values that can be written as JSON.

        Returns:
            A dictionary with a key for each attribute.
        """
        return asdict(self)

    def money(self, amount: float) -> str:
        """Write an amount in this campaign's currency.

        Args:
            amount: The amount.

        Returns:
            Words such as "$12.50" or "$8", or without a currency "12.50 units".
        """
        return format_order_money(amount, self.currency)


def explain_receipt(
    receipt: Receipt, advice: Advice | None, tolerance: float | None = None
) -> Receipt:
    """Decide whether a campaign should go on, and put that and its gain so far into words.

    Args:
        receipt: The campaign's money, its delivered and outstanding labels, and their gains in
            score.
        advice: The campaign's latest advice, or None if it has no order.
        tolerance: The gain that is not worth paying for. The default is the metric's.

    Returns:
        A copy of the receipt with its `go_on`, `sentence` and `notes`. The sentence gives the next
        step, and compares the gain with the forecast once both are known. Without advice, `go_on`
        is False and the sentence says how to get an order.
    """
    if advice is None:
        sentence = "There is no order. To get one, run `budgetsweep advise` with a --budget."
        if receipt.outstanding_labels:
            sentence += f" Still to come: {format_count(receipt.outstanding_labels, 'label')}."
        return replace(receipt, go_on=False, sentence=sentence, notes=_held_file_notes(receipt))

    if tolerance is None:
        tolerance = METRICS[advice.metric].tolerance
    go_on, sentence = _decide_next_step(receipt, advice, tolerance)
    notes = []
    realised, promised = receipt.realised, receipt.promised
    if realised and promised and receipt.realised_by_probe:
        sentence += (
            f" The {receipt.delivered_labels:,} labels that have come were to gain "
            f"{promised.describe()} in {score_name(advice)}, and gained {realised.describe()}, "
            f"which is {_compare_with_promise(realised, promised)}."
        )
        notes.append(
            f"Of that gain, {receipt.realised_by_probe.describe()} is measured: probes with and "
            f"without the new labels, on {receipt.tested_items:,} items that neither trained on. "
            "Any rest is what fine-tuning adds, as other datasets and your latest export show."
        )
    notes += _held_file_notes(receipt)
    return replace(receipt, go_on=go_on, sentence=sentence, notes=notes)


def _compare_with_promise(realised: Estimate, promised: Estimate) -> str:
    """Say in words how the gain that labels brought compares with the one that was forecast.

    Args:
        realised: The gain that they brought, with its interval.
        promised: The forecast gain, with its interval.

    Returns:
        "clearly less" or "clearly more" if the intervals do not overlap. Otherwise "probably less"
        or "probably more" if the forecast's estimate is outside the realised interval, and else
        "consistent with it".
    """
    direction = "less" if realised.estimate < promised.estimate else "more"
    if realised.high < promised.low or realised.low > promised.high:
        return f"clearly {direction}"
    if not realised.low <= promised.estimate <= realised.high:
        return f"probably {direction}"
    return "consistent with it"


def _held_file_notes(receipt: Receipt) -> list[str]:
    """Return a list with one note that names the delivered files that failed a check.

    The note says that they are not counted. The list is empty if the receipt has none.
    """
    if not receipt.held:
        return []
    return [f"Held back, and not counted: {join_with_and(receipt.held)}."]


def _decide_next_step(receipt: Receipt, advice: Advice, tolerance: float) -> tuple[bool, str]:
    """Decide whether a labelling campaign should go on ordering, and say what to do next.

    It should not if any of these holds, and the first gives the sentence: a delivery is held back;
    the realised gain's interval is wholly below both zero and the forecast's; there is no order and
    no test set yet to place; all of the order is placed; or the money left is expected to gain less
    than the tolerance times its share of the budget.

    Args:
        receipt: The campaign's money, its delivered and outstanding labels, and their gains in
            score.
        advice: The campaign's latest advice.
        tolerance: The gain that is not worth paying the whole budget for.

    Returns:
        Whether to go on, and a sentence for the buyer. It is True with a sentence that says to wait
        if labels are outstanding and none has come.
    """
    money_left = receipt.money(receipt.left)
    wait = f"Wait for the {format_count(receipt.outstanding_labels, 'label')} outstanding."
    if receipt.held:
        return False, "Wait: a delivery is held back. Have it corrected, or accept it."
    realised, promised = receipt.realised, receipt.promised
    if realised and promised and realised.high < min(promised.low, 0):
        return False, "Stop: the new labels have made the model worse. Have them checked."
    test_set_is_unplaced = advice.test_set is not None and not receipt.rounds
    if not advice.order and not test_set_is_unplaced:
        return False, f"There is nothing more to order, and {money_left} is left."
    if _is_fully_placed(receipt, advice):
        if receipt.outstanding_labels:
            return False, f"All of the order is placed. {wait}"
        return False, "All of the order has come. Export the model."

    gain = receipt.still_to_gain
    # The last part of any order gains little, so it has to earn only its share of the tolerance.
    if gain and gain.estimate < tolerance * receipt.left / advice.budget:
        return (
            False,
            f"Stop: the {money_left} that is left is expected to gain only {gain.describe()}.",
        )
    if receipt.outstanding_labels and not receipt.delivered_labels:
        return True, wait
    outlook = f"is expected to gain {gain.describe()} more" if gain else "is yet to be ordered"
    return True, f"Go on: the {money_left} that is left {outlook}."


def _is_fully_placed(receipt: Receipt, advice: Advice) -> bool:
    """Say whether all of an order has been sent out for labelling, whether or not it has come.

    Args:
        receipt: The campaign's receipt, which has the money that is left.
        advice: The campaign's latest advice, which has the prices and the order.

    Returns:
        Whether the money left, less what the order never meant to spend, is under the price of one
        label. If the order has new items, the price of one item is added to that.
    """
    unplaced_money = receipt.left
    smallest_purchase = advice.label_cost
    if advice.order:
        unplaced_money -= advice.order.left
        if advice.order.new_items:
            smallest_purchase += advice.item_cost
    return unplaced_money < smallest_purchase
