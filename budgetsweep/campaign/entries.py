"""A campaign's log is made of these entries. Their fields are stored, under these names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from budgetsweep.estimates import Estimate
from budgetsweep.hashing import digest
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.receipt import ExportSummary
from budgetsweep.orders.request import OrderRequest
from budgetsweep.readers.deliveries import Delivery, Label

Reason = Literal["random", "chosen", "test"]
AnswerState = Literal["sent", "failed", "answered", "refused", "cut", "invalid", "rejected"]
Mode = Literal["add", "replace", "as listed"] | None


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


class Project(NamedTuple):
    """A project in Label Studio.

    Attributes:
        id: Its number on the server.
        created_at: When the server made it, in seconds since 1970. That tells it from a project
            with the same number on a server that was set up anew.
    """

    id: int
    created_at: int


@dataclass(frozen=True)
class PendingRequest:
    """A request that creates something in Label Studio, and whose outcome has not been seen yet.

    Attributes:
        sent_at: When it was sent, in seconds since 1970.
        task: The `budgetsweep_id` of one task that it imports, or "" if it makes the project.
        import_id: The number of the import, if the server does it in the background.
    """

    sent_at: float
    task: str = ""
    import_id: int | None = None


class Account(NamedTuple):
    """A user of Label Studio.

    Attributes:
        number: The id by which the server and its exports know the user.
        email: The address, which is the user's name as an annotator.
        name: The first and last name, or "".
    """

    number: str
    email: str
    name: str


@dataclass(frozen=True)
class Round:
    """A list of items that was sent out for labels.

    Attributes:
        number: Its number, from 1. A round that replaces a withdrawn one has the same.
        items: What it asks for.
        paid_by: The position in the log of the order that paid for it, or None if none did.
        code: What its Label Studio project's title ends with, to be found by if the id is unknown.
        is_withdrawn: Whether `next --redo` replaced it, so that it costs nothing.
        label_studio: The server that it is meant for, if any.
        is_sent: Whether all of its tasks are on that server.
        projects: Its project there, once that is known. Any others are copies of the first.
        pending: What the server may still be creating for it.
    """

    number: int
    items: list[OrderedItem]
    paid_by: int | None
    code: str
    is_withdrawn: bool = False
    label_studio: str = ""
    is_sent: bool = False
    projects: list[Project] = field(default_factory=list)
    pending: PendingRequest | None = None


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
        items: The ids of the new items of a pilot, or of those that are to have a machine's label.
    """

    advice: Advice
    options: OrderRequest
    models: list[str] = field(default_factory=list)
    model_path: str | None = None
    model_revision: str | None = None
    takeovers: list[Takeover] = field(default_factory=list)
    items: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LanguageModel:
    """A language model with one description of the task, which together are an annotator.

    Attributes:
        name: Its name as an annotator: the model's, with a number if that was taken.
        model: The model's name on its server. The address and the key are not stored.
        prompt_digest: A hash of the instructions and the classes that it gets.
        instructions: Those instructions, or "".
        prices: What a million input tokens and a million output tokens cost when it was last asked.
    """

    name: str
    model: str
    prompt_digest: str
    instructions: str
    prices: tuple[float, float]


@dataclass(frozen=True, slots=True)
class MachineAnswer:
    """One request to a language model, and what came of it.

    Attributes:
        machine: The model's position in the log.
        key: A hash of the item's texts.
        state: "answered" if it has a label. Otherwise "sent" if no reply is known, "failed" if the
            server did not take it, "rejected" if it never would, "refused" if the model or a filter
            declined, "cut" if the answer ran out of tokens, and "invalid" if it named no class.
        cost: The price of its tokens, or where those are unknown, the most that it could be.
        paid_by: The position in the log of the order that paid for it, or None if none did.
        item_price: The price of the item itself, if this request bought it.
        output_limit: The most tokens that the model was allowed to write.
        tokens: The input and output tokens that the server reported, or None.
        labels: The name of the class, or those of the tags.
        confidence: The probability that the model gave to that answer, if it is known.
        is_final: Whether it settles the item, so that the model is not asked again.
    """

    machine: int
    key: str
    state: AnswerState
    cost: float
    paid_by: int | None
    item_price: float = 0.0
    output_limit: int = 0
    tokens: tuple[float, float] | None = None
    labels: list[str] = field(default_factory=list)
    confidence: float | None = None
    is_final: bool = False

    @property
    def price(self) -> float:
        """What the campaign is charged for it, with the item."""
        return self.cost + self.item_price


class Correction(NamedTuple):
    """A review's verdict on one item, with answers encoded as in `Label`.

    Attributes:
        wrong: The answer that was put in doubt.
        right: The answer that takes its place.
    """

    wrong: int
    right: int


@dataclass(frozen=True)
class ClassChange:
    """A change of a campaign's classes or tags.

    Attributes:
        classes: Their names from now on, in order.
        moved: For each former one that is not among them, the one that it becomes.
    """

    classes: list[str]
    moved: dict[str, str]

    def new_numbers(self, old_classes: Sequence[str]) -> list[int]:
        """Follow the former classes to their places.

        Args:
            old_classes: The names before the change.

        Returns:
            For each of them, its position in `classes`.
        """
        return [self.classes.index(self.moved.get(name, name)) for name in old_classes]


@dataclass(frozen=True)
class StoredDelivery:
    """A file that `receive` was given, whole, with what it was told to do with it.

    Options that came without a file are an entry of this kind too, which has no labels. Nothing of
    an entry counts unless its state is "accepted".

    Attributes:
        delivery: Its labels.
        classes: The classes or tags that its answers are numbered by.
        rounds: How many rounds the log had when it came, withdrawn ones included.
        state: "accepted", "held", "undone", or "received again" for a held one that a later entry
            stands for.
        mode: "add" or "replace" if the user said how its labels stand to nameless earlier ones.
            With "as listed", all of them are added and `replaced` are removed, which is how
            earlier releases stored a delivery.
        replaced: The earlier labels that an entry with that last mode removes.
        reasons: The checks that it failed, as sentences.
        supersedes: The positions of the held deliveries of which it is another version.
        corrections: If it answers a list of `review`, the correction for each item's id.
        label_map: Words that later deliveries may use too, with the class that each one means.
        excluded: The hashed names of annotators whose labels no longer count.
        class_change: How it changes the classes, if it does.
        placed_round: The position of the round that was added because it answers a withdrawn one.
    """

    delivery: Delivery
    classes: list[str]
    rounds: int
    state: Literal["accepted", "held", "undone", "received again"] = "accepted"
    mode: Mode = None
    replaced: list[Label] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    supersedes: list[int] = field(default_factory=list)
    corrections: dict[str, Correction] = field(default_factory=dict)
    label_map: dict[str, str | None] = field(default_factory=dict)
    excluded: list[str] = field(default_factory=list)
    class_change: ClassChange | None = None
    placed_round: int | None = None

    @property
    def changes_classes(self) -> bool:
        """Whether its class change is in force. An undone entry keeps one that others rely on."""
        return self.class_change is not None and self.state in ("accepted", "undone")


@dataclass(frozen=True)
class Review:
    """A list of doubtful labels that `review` gave out. Corrections come back as a delivery.

    Attributes:
        doubted: For each listed item's id, the answer that was put in doubt, as in `Label`.
        classes: The classes or tags that those answers are numbered by.
    """

    doubted: dict[str, int]
    classes: list[str]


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
    bought = [
        [line.items, line.labels_each, line.labels_owned, float(line.cost)] for line in advice.lines
    ]
    tests = advice.test_set and [advice.test_set.items, advice.test_set.labels_per_item]
    return digest(advice.owned_items, advice.owned_labels, bought, tests)
