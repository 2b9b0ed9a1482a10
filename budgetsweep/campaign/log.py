"""The log holds all that a campaign knows. Its labels and money are derived from the entries."""

import operator
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from budgetsweep.campaign.entries import (
    Account,
    ClassChange,
    ExportRecord,
    LanguageModel,
    MachineAnswer,
    OrderedItem,
    Review,
    Round,
    StoredDelivery,
    StoredOrder,
    Takeover,
    purchase_digest,
)
from budgetsweep.campaign.machine_answers import labels_from_answers, text_keys
from budgetsweep.campaign.replay import Effect, Replay
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.exclusion import without_annotators
from budgetsweep.data.labels import MachineLabels
from budgetsweep.data.pools import join_pool
from budgetsweep.data.spelling import fold, hashed_name
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.models.chosen import ChosenModel
from budgetsweep.orders.request import OrderRequest
from budgetsweep.readers.deliveries import build_label_table
from budgetsweep.readers.matching import ItemFinder
from budgetsweep.scoring.wording import format_count

_Value = TypeVar("_Value")


@dataclass(eq=False)
class CampaignLog:
    """The pilot, the pool, and an entry for everything that has happened since.

    Change it by appending to a list or by replacing a value, because storage saves only the
    objects that are not the ones it read.

    Attributes:
        pilot: The labels that were owned at the start, those of excluded annotators included.
        pool: The other items, which include all that were ordered.
        has_pool: Whether the user gave a pool, so that those are all the items there are.
        reading: The options that the pilot was read with, which deliveries are read with too.
        excluded: The hashed names of the annotators who were left out from the start.
        orders: Every order. The last one is followed.
        rounds: Every round, withdrawn ones included.
        deliveries: Every delivery, held and undone ones included.
        reviews: The lists that `review` gave out.
        exports: What the exports measured.
        chosen_models: The models that `export` and sweeps have chosen for the campaign.
        accounts: The users of Label Studio who have given labels or have been excluded.
        synced_exclusions: The hashed names of those who were excluded when Label Studio's tasks
            were last brought up to date, sorted. It is None while such an update is unfinished.
        copies: The pool's items that are not on offer, mostly for being copies of another's text.
        instructions: What annotators are told, whether people or language models.
        language_models: The language models that `label` has asked.
        machine_answers: Every request to one of those.
        machine_prices: What the user says that each machine which is a column costs for one text.
        folder: Where the campaign lies now, if anywhere. It is not stored.
    """

    pilot: Annotations
    pool: Annotations | None = None
    has_pool: bool = False
    reading: dict[str, Any] = field(default_factory=dict)
    excluded: list[str] = field(default_factory=list)
    orders: list[StoredOrder] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    deliveries: list[StoredDelivery] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    exports: list[ExportRecord] = field(default_factory=list)
    chosen_models: list[ChosenModel] = field(default_factory=list)
    accounts: list[Account] = field(default_factory=list)
    synced_exclusions: list[str] | None = field(default_factory=list)
    copies: Annotations | None = None
    instructions: str = ""
    language_models: list[LanguageModel] = field(default_factory=list)
    machine_answers: list[MachineAnswer] = field(default_factory=list)
    machine_prices: dict[str, float] = field(default_factory=dict)
    folder: Path | None = field(default=None, metadata={"stored": False})
    _derived: dict[str, tuple[list[Any], Any]] = field(
        default_factory=dict, metadata={"stored": False}
    )

    @property
    def is_under_way(self) -> bool:
        """Whether anything was ordered, paid for or delivered, so that the log must be kept."""
        has_answers = any(answer.state != "failed" for answer in self.machine_answers)
        return bool(self.rounds or self.accepted or self.waiting or has_answers)

    def _remember(self, name: str, inputs: list[Any], derive: Callable[[], _Value]) -> _Value:
        """Return what `derive` gives, which is kept under a name while `inputs` stay the same."""
        earlier_inputs, value = self._derived.get(name, ([], None))
        if len(earlier_inputs) != len(inputs) or not all(map(operator.is_, earlier_inputs, inputs)):
            value = derive()
            self._derived = self._derived | {name: (inputs, value)}
        return cast(_Value, value)

    # Orders and rounds

    @property
    def latest_order(self) -> StoredOrder | None:
        """The last answer of `advise` that was stored, or None, as it may be after `migrate`."""
        return self.orders[-1] if self.orders else None

    @property
    def order_options(self) -> OrderRequest:
        """The latest order's options, with its focus class's present name, or else the defaults."""
        if not (order := self.latest_order):
            return OrderRequest()
        focus = order.options.focus and self.current_class_name(order.options.focus)
        return order.options.model_copy(update={"focus": focus})

    @property
    def active_rounds(self) -> list[Round]:
        """The rounds (lists of items sent out for labels) that `next --redo` has not withdrawn."""
        return [placed for placed in self.rounds if not placed.is_withdrawn]

    @property
    def label_studio(self) -> str:
        """The address that a round was last sent to, since a server can move, or "" for none."""
        addresses = [placed.label_studio for placed in self.rounds if placed.label_studio]
        return addresses[-1] if addresses else ""

    @property
    def last_round_number(self) -> int:
        """The number of the latest round that was not withdrawn, or 0."""
        return max((placed.number for placed in self.active_rounds), default=0)

    @property
    def ordered_items(self) -> list[OrderedItem]:
        """An entry for each item of each round that was not withdrawn, the oldest round first."""
        return [item for placed in self.active_rounds for item in placed.items]

    @property
    def pilot_rounds(self) -> set[int]:
        """The positions of the rounds that bought a pilot, in a campaign from `start`."""
        payers = {number for number, order in enumerate(self.orders) if order.advice.pilot}
        return {number for number, placed in enumerate(self.rounds) if placed.paid_by in payers}

    @property
    def pilot_items(self) -> list[OrderedItem]:
        """What those rounds asked for, unless they were withdrawn."""
        rounds = (self.rounds[number] for number in sorted(self.pilot_rounds))
        return [item for placed in rounds if not placed.is_withdrawn for item in placed.items]

    @property
    def spent_on_people(self) -> float:
        """The price of all labels in rounds that were not withdrawn, delivered or not."""
        return round(sum(item.price for item in self.ordered_items), 9)

    @property
    def spent_on_machines(self) -> float:
        """The price of all requests to language models."""
        return round(sum(answer.price for answer in self.machine_answers), 9)

    @property
    def spent(self) -> float:
        """All that has been spent, on people and on language models."""
        return round(self.spent_on_people + self.spent_on_machines, 9)

    def add_order(self, order: StoredOrder) -> None:
        """Append a purchase order to the log, and have it pay for all outstanding labels.

        Outstanding labels are those that a round has asked for and that have not come. An order is
        worked out for the labels that have come, so the others are part of what its budget buys.
        Later rounds follow this order. Nothing is saved to disk.

        Args:
            order: The new order. A copy is appended, whose `takeovers` list the outstanding labels.
        """
        received, takeovers = self.received_labels(), []
        purchase = purchase_digest(order.advice)
        for position, placed in enumerate(self.rounds):
            if placed.is_withdrawn:
                continue
            payer = None if placed.paid_by is None else self.orders[placed.paid_by]
            keeps_lines = payer is not None and purchase_digest(payer.advice) == purchase
            for number, item in enumerate(placed.items):
                if missing := item.labels - item.labels_delivered(received[item.id]):
                    line = item.line if keeps_lines else None
                    takeovers.append(Takeover(position, number, missing, line))
        self.orders.append(replace(order, takeovers=takeovers))

    def add_round(self, items: list[OrderedItem], label_studio: str = "") -> Round:
        """Append a round, which is a list of items to be labelled, at the latest order's expense.

        Args:
            items: What it asks for.
            label_studio: The address of the Label Studio server that it is meant for, or "".

        Returns:
            The round, with the next number. One without items is returned but not appended.
        """
        number, order = self.last_round_number + 1, self.latest_order
        paid_by = len(self.orders) - 1 if order else None
        asked = [(item.id, item.labels) for item in items]
        code = digest(
            number, asked, self.pilot.text_digest, order and purchase_digest(order.advice)
        )
        placed = Round(number, items, paid_by, code[:10], label_studio=label_studio)
        if items:
            self.rounds.append(placed)
        return placed

    # What has come

    @property
    def replay(self) -> Replay:
        """The labels that the accepted deliveries leave. It is worked out again after a change."""
        inputs = [self.pilot, *self.rounds, *self.deliveries]
        return self._remember(
            "replay", inputs, lambda: Replay(self.pilot, self.rounds, self.deliveries)
        )

    @property
    def last_effect(self) -> Effect:
        """What the last delivery, which must be accepted, did to the labels before it."""
        return self.replay.effects[len(self.deliveries) - 1]

    def with_entry(self, entry: StoredDelivery) -> "CampaignLog":
        """Try a delivery out.

        Args:
            entry: A delivery that is not in the log.

        Returns:
            A copy of the log that ends with it. This log is not changed.
        """
        return replace(self, deliveries=[*self.deliveries, entry])

    @property
    def accepted(self) -> list[StoredDelivery]:
        """The deliveries that count."""
        return [stored for stored in self.deliveries if stored.state == "accepted"]

    @property
    def all_excluded(self) -> set[str]:
        """The hashed names of all annotators whose labels do not count."""
        return {*self.excluded, *(name for stored in self.accepted for name in stored.excluded)}

    def annotators_hashed_as(self, hashes: Collection[str]) -> list[str]:
        """Look up annotators' names by their hashes, as exclusions store them.

        Args:
            hashes: Hashed names.

        Returns:
            The sorted names of those who have given a label or are known from Label Studio.
        """
        if not hashes:
            return []
        names = {person.name for person in self.pilot.labels.by_people.annotators}
        names |= {label.annotator for stored in self.deliveries for label in stored.delivery.labels}
        names |= {account.email for account in self.accounts}
        return sorted(name for name in names if name and hashed_name(name) in hashes)

    def received_labels(self, with_excluded: bool = False) -> Counter[str]:
        """Count the labels that each item has, for setting against what was ordered.

        The pilot's all count, since nobody is waiting for them, whoever gave them.

        Args:
            with_excluded: Whether delivered labels of excluded annotators count too.

        Returns:
            The number of labels by item id.
        """
        if not self.deliveries:
            return self.pilot.labels_by_id.copy()
        received = Counter(label.item for label in self.replay.labels())
        if (excluded := self.all_excluded) and not with_excluded:
            delivered = list(self.replay.delivered_labels())
            names = {label.annotator for label in delivered} - {""}
            left_out = {name for name in names if hashed_name(name) in excluded}
            received -= Counter(label.item for label in delivered if label.annotator in left_out)
        return received

    def outstanding(self) -> Counter[str]:
        """Return the number of labels that were ordered and have not come, by item id."""
        return self._expected_labels() - self.received_labels()

    def surplus(self) -> Counter[str]:
        """Return the number of labels that have come and were never ordered, by item id."""
        return self.received_labels() - (self._expected_labels() | self.pilot.labels_by_id)

    def _expected_labels(self) -> Counter[str]:
        """Return, by id, the labels that each ordered item has once all rounds are delivered."""
        return Counter({item.id: item.labels_before + item.labels for item in self.ordered_items})

    def has_labels_for(self, placed: Round) -> bool:
        """Say whether any of a round's labels have come.

        Args:
            placed: A round (a list of items sent out for labels) that was not withdrawn.

        Returns:
            True if any of its items has more labels now than when the round was placed.
        """
        received = self.received_labels()
        return any(item.labels_delivered(received[item.id]) for item in placed.items)

    @property
    def waiting(self) -> list[int]:
        """The positions of the held deliveries for which no other version has come."""
        superseded = {
            position
            for stored in self.deliveries
            if stored.state != "undone"
            for position in stored.supersedes
        }
        held = (n for n, stored in enumerate(self.deliveries) if stored.state == "held")
        return [position for position in held if position not in superseded]

    # The classes

    @property
    def class_changes(self) -> list[ClassChange]:
        """The changes of the classes or tags that are in force, in order."""
        changes = (stored.class_change for stored in self.deliveries if stored.changes_classes)
        return [change for change in changes if change]

    @property
    def classes(self) -> tuple[str, ...]:
        """The names that the classes or tags have now."""
        changes = self.class_changes
        return tuple(changes[-1].classes) if changes else self.pilot.outcomes

    def current_class_name(self, name: str, pending: ClassChange | None = None) -> str:
        """Follow a class through its renamings.

        Args:
            name: A name that it has had.
            pending: A further change, which is not in the log yet.

        Returns:
            Its latest name. A name that is a class now, or never was one, stays as it is.
        """
        if name in (pending.classes if pending else self.classes):
            return name
        for change in filter(None, (*self.class_changes, pending)):
            name = {fold(old): new for old, new in change.moved.items()}.get(fold(name), name)
        return name

    @property
    def label_map(self) -> dict[str, str | None]:
        """The words that deliveries may use, with the class that each means or None to drop it."""
        return self.label_map_after(None)

    def label_map_after(self, pending: ClassChange | None) -> dict[str, str | None]:
        """Gather the label maps of the pilot and the accepted deliveries, and the former classes.

        Args:
            pending: A change of the classes that is not in the log yet, if there is one.

        Returns:
            For each word, the present name of the class that it means, or None to drop it.
        """
        words: dict[str, str | None] = dict(self.reading.get("label_map", {}))
        later_words: dict[str, str | None] = {}
        for change in filter(None, (*self.class_changes, pending)):
            later_words |= change.moved
        for stored in self.accepted:
            later_words |= stored.label_map
        class_keys = set(map(fold, pending.classes if pending else self.classes))
        words |= {word: name for word, name in later_words.items() if fold(word) not in class_keys}
        return {
            word: name and self.current_class_name(name, pending) for word, name in words.items()
        }

    # Items and labels

    @property
    def current_pilot(self) -> Annotations:
        """The pilot's own labels, under the classes that the campaign has now."""
        return reduce(with_classes, self.class_changes, self.pilot)

    @property
    def current_copies(self) -> Annotations | None:
        """The pool's items that are not on offer, under the classes that the campaign has now."""
        return self.copies and reduce(with_classes, self.class_changes, self.copies)

    @property
    def items(self) -> Annotations:
        """The pilot followed by the pool, with the present classes.

        They have people's labels from the pilot alone, and every machine's. The machine that the
        latest order chose is the first.
        """
        inputs = [self.pilot, self.pool, self.latest_order, *self.class_changes]
        return self._remember("items", inputs + self.machine_answers[-1:], self._gather_items)

    @property
    def item_keys(self) -> list[str]:
        """For each of `items`, the key under which a language model's answer is stored."""
        parts = [part for part in (self.pilot, self.pool) if part]
        return self._remember(
            "keys",
            [self.pilot, self.pool],
            lambda: [key for part in parts for key in text_keys(part.texts.values())],
        )

    def answers_of(self, machine: int) -> list[MachineAnswer]:
        """List the requests to one language model.

        Args:
            machine: Its position in `language_models`.

        Returns:
            Its entries of `machine_answers`, the oldest first.
        """
        return [answer for answer in self.machine_answers if answer.machine == machine]

    def labels_of_model(
        self, machine: int, keys: Sequence[str], task: Annotations
    ) -> MachineLabels:
        """Look up one language model's labels.

        Args:
            machine: Its position in `language_models`.
            keys: The keys of some items' texts.
            task: A dataset with the campaign's present classes or tags.

        Returns:
            Its label for each of those items, under the classes' present names.
        """
        name, answers = self.language_models[machine].name, self.answers_of(machine)
        return labels_from_answers(name, answers, keys, task, cache(self.current_class_name))

    def _gather_items(self) -> Annotations:
        """Work `items` out anew."""
        items = self.pilot.followed_by(self.pool) if self.pool else self.pilot
        items = reduce(with_classes, self.class_changes, items)
        answered = {answer.machine for answer in self.machine_answers if answer.state == "answered"}
        items = items.with_machine(
            *(self.labels_of_model(machine, self.item_keys, items) for machine in sorted(answered))
        )
        chosen = self.latest_order and self.latest_order.advice.machine
        if chosen and chosen.name in list(items.machines)[1:]:
            return items.with_only_machines(*dict.fromkeys([chosen.name, *items.machines]))
        return items

    @property
    def finder(self) -> ItemFinder:
        """A new index that matches a delivered file's rows to `items`, preferring ordered items."""
        return ItemFinder(self.items, (item.id for placed in self.rounds for item in placed.items))

    def all_labels(self, corrected: bool = False) -> Annotations:
        """Gather the items that have labels, those of excluded annotators included.

        Args:
            corrected: Whether to apply the reviews' corrections. The first answers are then kept
                beside them, for scoring.

        Returns:
            Those items with their labels.
        """
        data = self.items
        if self.deliveries:
            table = build_label_table(list(self.replay.labels()), data)
            if corrected and self.replay.corrections:
                reviewed = build_label_table(list(self.replay.corrected_labels()), data)
                table = replace(reviewed, original_answers=table.answers)
            data = data.with_human_labels(table)
        return data.take(np.flatnonzero(data.counts.any(axis=1))) if self.pool else data

    def labelled(self) -> Annotations:
        """Gather the labels that count: the pilot's and the deliveries', with reviews applied.

        Returns:
            The items that have such a label, with notes on the rounds.

        Raises:
            InputError: If the excluded annotators gave every label.
        """
        data = self.all_labels(corrected=True)
        if self.active_rounds:
            data = replace(data, drawn=self._drawn(data.ids))
            data = data.with_notes(*self._notes_on_rounds(data))
        # Someone may be excluded whose only delivery has since been undone.
        people = {hashed_name(person.name) for person in data.labels.by_people.annotators}
        if excluded := self.all_excluded & people:
            data = without_annotators(data, sorted(excluded))
        return data

    def require_labelled(self) -> Annotations:
        """Gather the labels that count, for a command that can do nothing without any.

        Returns:
            What `labelled` returns.

        Raises:
            InputError: If no item has a person's label yet.
        """
        if not len(data := self.labelled()):
            raise InputError(
                f"{self.folder} has no labels from people yet. `budgetsweep next` lists its pilot, "
                "and `budgetsweep receive` takes the labels in."
            )
        return data

    def unlabelled(self, labelled: Annotations) -> Annotations | None:
        """Gather the items of the pool that have no label that counts yet.

        Args:
            labelled: The dataset that `CampaignLog.labelled` returned.

        Returns:
            The pool's items whose ids are not in that dataset, or None if the campaign has no pool.
        """
        if self.pool is None:
            return None
        owned, items = labelled.labels_by_id, self.items
        rows = [row for row in range(len(self.pilot), len(items)) if items.ids[row] not in owned]
        pool = replace(items.take(rows), name=self.pool.name)
        return replace(pool, drawn=self._drawn(pool.ids) if self.active_rounds else None)

    def replace_pool(self, pool: Annotations) -> None:
        """Replace the log's pool of items on offer. Items that an order or a delivery names stay.

        Args:
            pool: The new items. Those that the campaign has already are skipped, and people's
                labels are dropped. Its machine labels are copied to the pilot's items that lack
                one.
        """
        used = {item.id for placed in self.rounds for item in placed.items}
        used |= {label.item for stored in self.deliveries for label in stored.delivery.labels}
        used |= set(self.latest_order.items if self.latest_order else ())
        known = self.pilot
        if self.pool and (rows := [row for row, name in enumerate(self.pool.ids) if name in used]):
            known = known.followed_by(self.pool.take(rows))
        known, new = join_pool(known, pool, used & self.pilot.labels_by_id.keys())
        pilot_rows = np.arange(len(self.pilot))
        self.pilot = self.pilot.with_machine(*(m.take(pilot_rows) for m in known.machines.values()))
        everything = known.followed_by(new)
        rest = everything.take(np.arange(len(self.pilot), len(everything)))
        self.pool, self.has_pool = rest.without_human_labels(), True
        kept = set(everything.ids)
        self.copies = pool.take([row for row, name in enumerate(pool.ids) if name not in kept])

    def _drawn(self, ids: Iterable[str]) -> tuple[str, ...]:
        """Say how each of these items came to be labelled, as `Annotations.drawn` records it.

        Args:
            ids: The items' ids.

        Returns:
            A word per id. "test" is an item bought for testing. "chosen" is a new item that a model
            picked, or one drawn at random after a model had picked from the pool. "relabelled" is
            any other item that a model picked for its second label. All the rest are "random".
        """
        drawn: dict[str, str] = {}
        is_picked_over = False
        for item in self.ordered_items:
            if item.is_new:
                # Once a model has taken the hard items, the rest of the pool is no random sample.
                is_picked_over |= item.reason == "chosen"
                is_leftover = is_picked_over and item.reason == "random"
                drawn.setdefault(item.id, "chosen" if is_leftover else item.reason)
            elif item.reason == "chosen" and item.labels_before == 1:
                drawn[item.id] = "chosen" if drawn.get(item.id) == "chosen" else "relabelled"
        return tuple(drawn.get(name, "random") for name in ids)

    def _notes_on_rounds(self, data: Annotations) -> list[str]:
        """Write the sentences that tell the user what the campaign's rounds have bought.

        Args:
            data: The labelled items, with `drawn` filled in.

        Returns:
            One sentence on the number and cost of the rounds. One more each follows for items that
            a model chose, for test items and for labels that have not come, where there are any.
        """
        rounds = format_count(self.last_round_number, "round")
        cost = self.order_options.format_money(self.spent_on_people)
        notes = [f"Its labels come from a campaign that has ordered {rounds}, for {cost}."]
        if chosen := data.is_chosen.sum():
            notes.append(
                f"Delivered items that a model chose, which are used only for training: {chosen:,}."
            )
        if tested := data.is_test.sum():
            notes.append(f"Delivered items that are used only for testing: {tested:,}.")
        if missing := self.outstanding().total():
            notes.append(f"{missing:,} ordered labels have not come yet.")
        return notes


def with_classes(data: Annotations, change: ClassChange | None) -> Annotations:
    """Apply a change of classes or tags to a dataset.

    Args:
        data: A dataset with the classes from before the change.
        change: The change. With None, the data stays as it is.

    Returns:
        The dataset with the new names, and with people's and machines' answers numbered by them.
    """
    if change is None:
        return data
    if data.tags:
        return replace(data, tags=tuple(change.classes))
    numbers = np.array(change.new_numbers(data.classes), dtype=np.int16)
    labels = replace(data.labels, answers=numbers[data.labels.answers])
    return replace(data, classes=tuple(change.classes), labels=labels)
