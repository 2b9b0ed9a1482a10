"""A campaign's log is made of these entries. Their fields are stored, under these names."""

from dataclasses import dataclass, field
from typing import Literal

from budgetsweep.estimates import Estimate
from budgetsweep.hashing import digest
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.receipt import ExportSummary
from budgetsweep.orders.request import OrderRequest
from budgetsweep.readers.deliveries import Delivery, Label

Reason = Literal["random", "chosen", "test"]


@dataclass(frozen=True)
class OrderedItem:
    """The labels that one round asks for on one item.

    Attributes:
        id: The item's id.
        reason: Whether the item was drawn at random, chosen by a model, or is for testing.
        labels_before: The labels that it had by then, those of excluded annotators included.
        labels: The labels that were ordered.
        price: What they cost, with the item's own price if it was new.
        line: The line of the paying order that they fulfil, or None if they depart from it.
    """

    id: str
    reason: Reason
    labels_before: int
    labels: int
    price: float
    line: int | None = None

    @property
    def is_new(self) -> bool:
        """Whether the item had no label when the round ordered it."""
        return not self.labels_before

    def labels_delivered(self, labels_now: int) -> int:
        """Count how many of the ordered labels have come.

        Args:
            labels_now: The number of labels that the item has now, those from before the round
                included.

        Returns:
            How far that exceeds `labels_before`, kept between zero and the `labels` that were
            ordered.
        """
        return min(max(labels_now - self.labels_before, 0), self.labels)


@dataclass(frozen=True)
class Round:
    """A list of items that was sent out for labels.

    Attributes:
        number: Its number, from 1. A round that replaces a withdrawn one has the same.
        items: What it asks for.
        paid_by: The position in the log of the order that paid for it, or None if none did.
        code: What the title of its Label Studio project ends with.
        is_withdrawn: Whether `next --redo` replaced it, so that it costs nothing.
        label_studio: The server that it is meant for, if any.
        is_sent: Whether all of its tasks are on that server.
    """

    number: int
    items: list[OrderedItem]
    paid_by: int | None
    code: str
    is_withdrawn: bool = False
    label_studio: str = ""
    is_sent: bool = False


@dataclass(frozen=True)
class Takeover:
    """Labels that were outstanding when an order was made, and which that order now pays for.

    Attributes:
        round: The position of their round in the log.
        item: The position of their item in that round.
        labels: How many of the item's labels they are. They are its last.
        line: The line of the new order that they fulfil, if it buys just what the old one did.
    """

    round: int
    item: int
    labels: int
    line: int | None = None


@dataclass(frozen=True)
class StoredOrder:
    """An answer of `advise` that the campaign follows until the next one replaces it.

    Attributes:
        advice: The answer.
        options: The options that it was asked with, which a later order starts from.
        models: The encoders that the user named.
        model_path: The Hub name or the folder of the encoder that was chosen, if it is known.
        model_revision: That encoder's commit on the Hub.
        takeovers: The labels of earlier rounds that come out of this order's budget.
    """

    advice: Advice
    options: OrderRequest
    models: list[str] = field(default_factory=list)
    model_path: str | None = None
    model_revision: str | None = None
    takeovers: list[Takeover] = field(default_factory=list)


@dataclass(frozen=True)
class StoredDelivery:
    """A delivery that was taken in.

    Attributes:
        delivery: Its labels, without those that the campaign had already.
        digest: A hash of all the labels that the file held.
        rounds: How many rounds had been placed when it came.
        replaced: Earlier labels that it corrects, which no longer count.
    """

    delivery: Delivery
    digest: str
    rounds: int
    replaced: list[Label] = field(default_factory=list)


@dataclass(frozen=True)
class HeldDelivery:
    """A delivery that failed a check. None of its labels count.

    Attributes:
        delivery: All of its labels.
        reasons: Why it was held, as sentences.
        is_settled: Whether it has since been accepted, or replaced by another file.
    """

    delivery: Delivery
    reasons: list[str]
    is_settled: bool = False


@dataclass(frozen=True)
class Review:
    """A list of doubtful labels, and the answers that came back. Answers are as in `Label`.

    Attributes:
        doubted: For each listed item's id, the answer that was put in doubt.
        corrected: For each reviewed item's id, the right answer.
    """

    doubted: dict[str, int]
    corrected: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class ExportRecord:
    """What an export measured, for the receipt. Format 1 stored only the first two fields.

    Attributes:
        data_digest: The digest of the labels that it was trained on.
        over_probe: What the fine-tuned model gained over its probe.
        summary: The model's name and scores.
        added_gain: How much more the bought labels gained this model than they gained its probe, or
            None if that was not measured.
        comparison_digest: The digest of the `Comparison` that `added_gain` holds for.
    """

    data_digest: str
    over_probe: Estimate | None
    summary: ExportSummary | None = None
    added_gain: Estimate | None = None
    comparison_digest: str = ""


def purchase_digest(advice: Advice) -> str:
    """Hash what an order buys, so that two orders for the same purchase can be recognised.

    A ledger, which is an earlier release's file of ordered items, names its order by this hash.

    Args:
        advice: An answer of `advise`.

    Returns:
        A digest of the numbers of items and labels that were owned, the size and cost of each batch
        of training labels, and the size of the test set. Forecasts and wording do not enter it.
    """
    lines = advice.order.lines if advice.order else []
    bought = [[line.items, line.labels_each, line.labels_owned, float(line.cost)] for line in lines]
    tests = advice.test_set and [advice.test_set.items, advice.test_set.labels_per_item]
    return digest(advice.owned_items, advice.owned_labels, bought, tests)
