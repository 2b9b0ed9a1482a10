"""This module holds a campaign's receipt, as `status --json` prints it, and puts it into words."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from budgetsweep.estimates import Estimate
from budgetsweep.orders.answer import Advice, ClassScore
from budgetsweep.orders.missed_classes import missed_class_warnings, missed_classes
from budgetsweep.orders.phrases import score_name
from budgetsweep.scoring.metrics import METRICS
from budgetsweep.scoring.wording import (
    PrintableAnswer,
    format_count,
    format_order_money,
    join_with_and,
)

_LEAST_GAIN_SHOWN = 0.0005
"""Gains are shown with three decimals."""


@dataclass(frozen=True)
class ExportSummary:
    """An export summary is what a receipt says of an exported model.

    Attributes:
        model: The name of its encoder.
        is_fine_tuned: Whether the fine-tune was saved, and not the probe that it started from.
        machine_items: The number of its training items that have only a machine's label.
        score_name: What `score` is, in words.
        score: Its score, as its card gives it.
        multi_label: Whether it gives tags.
        classes: How well it finds each class or tag.
        class_score_items: The number of held-out items that `classes` is measured on.
        missed: The names of the classes or tags that it all but never gets right.
        is_stale: Whether the campaign's labels have changed since it was trained.
    """

    model: str
    is_fine_tuned: bool
    machine_items: int
    score_name: str
    score: Estimate
    multi_label: bool
    classes: list[ClassScore]
    class_score_items: int
    missed: list[str]
    is_stale: bool = False

    def describe(self) -> str:
        """Say which model was exported, and how good it is.

        Returns:
            A sentence with its encoder and score, and another if the labels have changed since.
        """
        model = f"{self.model}, fine-tuned" if self.is_fine_tuned else f"a probe on {self.model}"
        text = f"The last export is {model}. Its {self.score_name} is {self.score.describe()}."
        if self.is_stale:
            text += " It is out of date, since the labels have changed."
        return text


@dataclass(frozen=True)
class DeliverySummary:
    """One line of the list of a campaign's deliveries.

    Attributes:
        number: Its number, which `receive --undo` takes.
        name: Its file's name, or "(options)" for an exclusion or a change that came without a file.
        state: "accepted", "held", "superseded" (held, and another version has come since),
            "received again" (held, and then accepted under a later number) or "undone".
        labels: The labels or corrections in the file, also those that cannot be used.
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
        promised: The gain that was forecast for the labels that have come, fine-tuning included. It
            is None if orders were about different scores.
        promised_by_probe: That forecast for the probe alone, if the orders stored it.
        not_comparable: Why no forecast is of the gain that was measured, or "" if one is.
        realised: The measured gain between models with and without those labels.
        realised_on: Whether those are exported models, as they are once the campaign's encoder has
            been exported on today's labels, or else probes.
        realised_by_probe: The measured gain between probes with and without those labels.
        tested_items: The number of held-out items that it was measured on.
        classes: How well a probe finds each class or tag. Until ordered labels have come, that is
            as the order says.
        export: The model that was exported last, if any.
        still_to_gain: The gain that is forecast for the money that is left.
        go_on: Whether the campaign should go on with its order.
        sentence: The next step and the gain so far, in words.
        notes: Details that go with the sentence.
        deliveries: Every delivery that has come, in order.
        unplaced: The part of `left` that the order means for people, and no round has placed yet.
        machine_spent: The part of `spent` that `label` has used.
        machine_labels: The number of labels that it has got.
        missing_machine_labels: The number of machine labels that the order still needs.
        model: The name of the campaign's encoder, which gains are measured on.
        model_note: A sentence on that model and who chose it, or "" if there is none yet.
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
    promised_by_probe: Estimate | None = None
    not_comparable: str = ""
    realised: Estimate | None = None
    realised_on: Literal["probe", "export"] | None = None
    realised_by_probe: Estimate | None = None
    tested_items: int = 0
    classes: list[ClassScore] = field(default_factory=list)
    export: ExportSummary | None = None
    still_to_gain: Estimate | None = None
    go_on: bool = True
    sentence: str = ""
    notes: list[str] = field(default_factory=list)
    deliveries: list[DeliverySummary] = field(default_factory=list)
    unplaced: float = 0.0
    machine_spent: float = 0.0
    machine_labels: int = 0
    missing_machine_labels: int = 0
    model: str = ""
    model_note: str = ""

    @property
    def promises_fine_tuning(self) -> bool:
        """Whether `promised` is visibly more than the probe's part of it, or may be."""
        if not (self.promised and self.promised_by_probe):
            return self.promised is not None
        return self.promised.estimate - self.promised_by_probe.estimate >= _LEAST_GAIN_SHOWN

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
        step, and compares the measured gain with the forecast for the same kind of model. Without
        advice, `go_on` is False and the sentence says how to get an order.
    """
    if advice is None:
        sentence = "There is no order. To get one, run `budgetsweep advise` with a --budget."
        if receipt.outstanding_labels:
            sentence += f" Still to come: {format_count(receipt.outstanding_labels, 'label')}."
        notes = _model_notes(receipt) + _held_file_notes(receipt)
        return replace(receipt, go_on=False, sentence=sentence, notes=notes)

    if tolerance is None:
        tolerance = METRICS[advice.metric].tolerance
    go_on, sentence = _decide_next_step(receipt, advice, tolerance)
    notes = _model_notes(receipt)
    if receipt.realised:
        sentence = " ".join([sentence, *_gain_sentences(receipt, receipt.realised, advice)])
        notes += _measurement_notes(receipt, advice)
    notes += _held_file_notes(receipt)
    return replace(receipt, go_on=go_on, sentence=sentence, notes=notes)


def _gain_sentences(receipt: Receipt, realised: Estimate, advice: Advice) -> Iterator[str]:
    """Say what the labels gained, and how that compares with the forecast.

    A probe's gain is held only against the forecast for the probe, and an exported model's against
    the whole promise.

    Args:
        receipt: The campaign's receipt.
        realised: Its measured gain.
        advice: The campaign's latest advice, which names the score.

    Yields:
        The gain, then the comparison or why there is none. For a probe's gain that is not clearly a
        loss, a last sentence says that fine-tuning is not measured, and how to measure it.
    """
    is_exported = receipt.realised_on == "export"
    yield (
        f"Measured gain from the new labels: "
        f"{realised.describe()} in {score_name(advice)}, on "
        f"{'the exported model' if is_exported else 'a probe'}."
    )
    promised = receipt.promised if is_exported else receipt.promised_by_probe
    if receipt.not_comparable:
        yield receipt.not_comparable
    elif promised:
        forecast = "that was forecast" if is_exported else "that was forecast for the probe"
        yield (
            f"That is {_compare_with_promise(realised, promised)} the {promised.describe()} "
            f"{forecast}."
        )
    if is_exported or realised.high < 0:
        return
    if not advice.model or (advice.machine and advice.machine.use == "both"):
        return  # No export can measure it without the order's encoder, or with a machine's labels.
    if receipt.promised and receipt.promises_fine_tuning and not receipt.not_comparable:
        yield f"The full forecast of {receipt.promised.describe()} includes fine-tuning."
    how = ""
    if receipt.export:
        how = " again" if receipt.export.is_stale else " without --model or --pool"
    yield f"Fine-tuning may add more: run `export`{how} to measure it."


def _measurement_notes(receipt: Receipt, advice: Advice) -> Iterator[str]:
    """Yield the notes on how a receipt's gain was measured.

    Args:
        receipt: A receipt that has a measured gain.
        advice: The campaign's latest advice, which names the encoder.

    Yields:
        What was compared. Then, if the last export has today's labels and yet the gain is not its
        own, why that is.
    """
    items = f"{receipt.tested_items:,} held-out items"
    if receipt.realised_on == "export" and receipt.realised_by_probe:
        yield (
            "The gain has two parts. The new labels improve a probe by "
            f"{receipt.realised_by_probe.describe()}, on {items}. The rest is what they add to the "
            f"fine-tuning of {receipt.model}."
        )
    else:
        yield (
            "The gain is that of a probe, which is a linear classifier on the frozen encoder. It "
            f"was trained with and without the new labels, and tested on {items}."
        )
    if advice.model and receipt.model != advice.model:
        yield f"The forecast was made for {advice.model}, and the gain is that of {receipt.model}."
    export = receipt.export
    if not export or export.is_stale:
        return
    if advice.model and export.model != receipt.model:
        yield f"The gain is that of the campaign's {receipt.model}, not {export.model}."
    elif export.machine_items:
        yield (
            "The last export also learnt from a machine's labels, so the gain is measured on a "
            "probe."
        )


def _model_notes(receipt: Receipt) -> list[str]:
    """Write the notes on the last export, and on classes that are all but never got right.

    Args:
        receipt: The campaign's receipt.

    Returns:
        A warning on any such classes, then any on the campaign's model, and on the last export.
        The classes are that export's, unless it is stale. Otherwise they are the probe's.
    """
    export = receipt.export
    if export and not export.is_stale:
        missed = [score for score in export.classes if score.name in export.missed]
        notes = missed_class_warnings(missed, "the exported model")
    else:
        notes = missed_class_warnings(missed_classes(receipt.classes), "today's probe")
    notes += [receipt.model_note] if receipt.model_note else []
    return [*notes, export.describe()] if export else notes


def _compare_with_promise(realised: Estimate, promised: Estimate) -> str:
    """Say in words how the gain that labels brought compares with the one that was forecast.

    Args:
        realised: The gain that they brought, with its interval.
        promised: The forecast gain, with its interval.

    Returns:
        "clearly less than" or "clearly more than" if the intervals do not overlap. Otherwise
        "probably less than" or "probably more than" if the forecast's estimate is outside the
        realised interval, and else "consistent with".
    """
    direction = "less" if realised.estimate < promised.estimate else "more"
    if realised.high < promised.low or realised.low > promised.high:
        return f"clearly {direction} than"
    if not realised.low <= promised.estimate <= realised.high:
        return f"probably {direction} than"
    return "consistent with"


def _has_done_harm(receipt: Receipt) -> bool:
    """Say whether the bought labels are measured to have made the model worse.

    Args:
        receipt: The campaign's receipt.

    Returns:
        Whether `realised` is negative, and its interval or the probe's, which is narrower, lies
        wholly below both zero and the forecasts' intervals.
    """
    if not (receipt.realised and receipt.realised_by_probe):
        return False
    forecasts = (receipt.promised, receipt.promised_by_probe)
    floor = min([0, *(forecast.low for forecast in forecasts if forecast)])
    high = min(receipt.realised.high, receipt.realised_by_probe.high)
    return receipt.realised.estimate < 0 and high < floor


def _held_file_notes(receipt: Receipt) -> list[str]:
    """Return a list with one note that names the delivered files that failed a check.

    The note says that they are not counted. The list is empty if the receipt has none.
    """
    if not receipt.held:
        return []
    return [f"Held back, and not counted: {join_with_and(receipt.held)}."]


def _decide_next_step(receipt: Receipt, advice: Advice, tolerance: float) -> tuple[bool, str]:
    """Decide whether a labelling campaign should go on ordering, and say what to do next.

    It should while a pilot is undecided, or machine labels are missing. Otherwise it should not if
    any of these holds, and the first gives the sentence: a delivery is held back;
    the labels are measured to have made the model clearly worse; there is no order and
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
    if _has_done_harm(receipt):
        return False, "Stop: the new labels have made the model worse. Have them checked."
    if advice.pilot:
        if not _is_fully_placed(receipt, advice):
            return True, "Go on: `budgetsweep next` lists the pilot, for people to label."
        if receipt.outstanding_labels:
            return True, (
                f"The pilot has been ordered. {wait} If they will not come, `budgetsweep advise` "
                "says how to go on."
            )
        return True, (
            "The pilot has come. Let a language model label it too with `budgetsweep label`, if "
            f"you have not, and ask `budgetsweep advise` what to do with the {money_left} left."
        )
    if receipt.missing_machine_labels and advice.machine:
        how = "Add them to the pool, and give that as --pool to `dataset` or `export`"
        if advice.machine.is_callable:
            how = "Run `budgetsweep label` with that name as --llm"
        labels = format_count(receipt.missing_machine_labels, "more label")
        return True, f'Go on: the order needs {labels} from "{advice.machine.name}". {how}.'
    if advice.uses_machine_alone and _is_fully_placed(receipt, advice):
        return False, (
            f"There is nothing more to order, and {money_left} is left. `budgetsweep dataset` "
            "writes the labels."
        )
    test_set_is_unplaced = advice.test_set is not None and not receipt.rounds
    if not advice.order and not test_set_is_unplaced:
        return False, f"There is nothing more to order, and {money_left} is left."
    if _is_fully_placed(receipt, advice):
        if receipt.outstanding_labels:
            return False, f"All of the order has been sent out. {wait}"
        if receipt.export and not receipt.export.is_stale:
            return False, "All of the order has come, and the model is exported."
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
    if advice.uses_machine:
        unplaced = receipt.money(receipt.unplaced)
        return True, f"Go on: {unplaced} of people's labels is yet to be ordered."
    outlook = f"is expected to gain {gain.describe()} more" if gain else "is yet to be ordered"
    return True, f"Go on: the {money_left} that is left {outlook}."


def _is_fully_placed(receipt: Receipt, advice: Advice) -> bool:
    """Say whether all of an order has been sent out for labelling, whether or not it has come.

    Args:
        receipt: The campaign's receipt, which has the money that is left.
        advice: The campaign's latest advice, which has the prices and the order.

    Returns:
        Whether the money that it has yet to place with people is under the price of one label, and
        of its item if the order buys new ones.
    """
    smallest_purchase = advice.label_cost
    has_new_items = any(not line.labels_owned for line in advice.lines)
    if has_new_items and not (advice.order and advice.order.machine_items):
        smallest_purchase += advice.item_cost
    return receipt.unplaced < smallest_purchase - 1e-9
