"""`Annotations` is the one type that all data becomes: items with their texts, and their labels."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from budgetsweep.data.labels import ANONYMOUS, LabelTable, MachineLabels
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest, hash_names

if TYPE_CHECKING:
    import pandas as pd

SPLITS = ("train", "dev", "test")

MULTI_LABEL_CLASSES = ("answer",)
"""The one class of a multi-label task, whose `counts` say only how many responses an item has."""

_LARGE_TABLE_CELLS = 10**6


@dataclass(frozen=True)
class Reading:
    """A record of how a source was read, and of what was left out of it.

    Attributes:
        layout: The table's shape, such as long or counts, or the tool that exported it.
        columns: The columns that were read, by what they were used as, such as text or label.
        dropped: For each reason, the number of rows, labels or items that were left out.
        notes: Sentences for the user about what was assumed.
        unused: The columns that are not empty, and were not read.
    """

    layout: str = "counts"
    columns: dict[str, str] = field(default_factory=dict)
    dropped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Annotations:
    """A dataset: items with their texts, and a table of the labels that they were given.

    One text field makes a single-text task, and two make a pair task, as do a prompt and two
    replies. With `choices` the task is multiple choice, and class i means that the i-th choice is
    the right one. With `tags` it is multi-label. `budgetsweep.load` is the usual way to get one.

    Attributes:
        name: What messages and results call the dataset.
        ids: Each item's id.
        texts: For each text field, choices included, one text per item.
        classes: The names of the classes.
        labels: Every label, by people and by machines.
        choices: The text fields that are the options of a multiple-choice task.
        tags: The names of a multi-label task's tags.
        groups: A value per item. Items with the same non-empty value always share a fold.
        splits: train, dev or test per item, to be kept in place of the rotating split.
        drawn: How a campaign came by each item: random, chosen (by a model), test, or relabelled
            (a random item that a model chose for its second label).
        ordinal: Whether the classes are steps on a scale, if the user said so.
        synthetic: Whether the texts and labels were generated.
        credit: Who made the data, for reports and model cards.
        reading: How the data was read.
        uses_families: Whether edits of one text share a fold. It is false only where stored fits
            rest on a split that does not keep them together.

    Examples:
        >>> data = Annotations.from_counts(
        ...     "pets", ("a", "b"), {"text": ("It purrs.", "It barks.")}, ("cat", "dog"),
        ...     np.array([[3, 0], [1, 2]]),
        ... )
        >>> data
        <Annotations pets: 2 items, 6 labels, classes cat, dog>
        >>> data.take([1]).counts.tolist()
        [[1, 2]]
    """

    name: str
    ids: tuple[str, ...]
    texts: dict[str, tuple[str, ...]]
    classes: tuple[str, ...]
    labels: LabelTable
    choices: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    groups: tuple[str, ...] | None = None
    splits: tuple[str, ...] | None = None
    drawn: tuple[str, ...] | None = None
    ordinal: bool | None = None
    synthetic: bool = False
    credit: str = ""
    reading: Reading = field(default_factory=Reading)
    uses_families: bool = True

    def __post_init__(self) -> None:
        """Check that the attributes fit each other.

        Raises:
            InputError: If the texts, groups or splits do not have one entry per id, an id comes
                twice, or there are choices and they differ in number from the classes.
        """
        per_item = [*self.texts.values(), self.groups or self.ids, self.splits or self.ids]
        if any(len(column) != len(self) for column in per_item):
            raise InputError(f"{self.name}: texts and counts need one row for each of the ids.")
        if len(set(self.ids)) != len(self):
            raise InputError(f"{self.name}: two items have the same id. Give each its own.")
        if self.choices and len(self.choices) != len(self.classes):
            raise InputError(
                f"{self.name}: {len(self.choices)} choice fields but {len(self.classes)} classes. "
                "A multiple-choice task needs one class per choice, in the same order."
            )

    @classmethod
    def from_counts(
        cls,
        name: str,
        ids: tuple[str, ...],
        texts: dict[str, tuple[str, ...]],
        classes: tuple[str, ...],
        counts: np.ndarray,
        **details: Any,
    ) -> Self:
        """Build a dataset whose labels are anonymous.

        Args:
            name: What to call it.
            ids: Each item's id.
            texts: For each text field, one text per item.
            classes: The names of the classes.
            counts: Items × classes: how many people chose each class.
            **details: Any of the other attributes, such as `choices`.

        Returns:
            The dataset.

        Raises:
            InputError: If the counts are negative or not of an integer type, the counts or texts do
                not fit the ids and classes in size, or an id comes twice.
        """
        if counts.shape != (len(ids), len(classes)):
            raise InputError(f"{name}: texts and counts need one row for each of the ids.")
        if counts.dtype.kind not in "iu" or (counts < 0).any():
            raise InputError(f"{name}: counts must be whole numbers, none below zero.")
        return cls(name, ids, texts, classes, LabelTable.from_counts(counts), **details)

    def __len__(self) -> int:
        """Return the number of items."""
        return len(self.ids)

    def __repr__(self) -> str:
        return (
            f"<Annotations {self.title}: {len(self):,} items, {self.counts.sum():,} labels, "
            f"{'tags' if self.tags else 'classes'} {', '.join(self.outcomes)}>"
        )

    # The task

    @property
    def title(self) -> str:
        """The name to show to people, with " (synthetic)" after it if the data was generated."""
        return f"{self.name} (synthetic)" if self.synthetic else self.name

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the text fields, without the options of a multiple-choice task."""
        return tuple(name for name in self.texts if name not in self.choices)

    @property
    def task(self) -> str:
        """The kind of input: "choice" for multiple choice, else "pair" or "single" by its texts."""
        if self.choices:
            return "choice"
        return "pair" if len(self.fields) > 1 else "single"

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The names that a model gives probabilities for: the tags, or else the classes."""
        return self.tags or self.classes

    @property
    def questions(self) -> int:
        """The number of questions that are asked about an item: one per tag, or else one."""
        return len(self.tags) or 1

    @property
    def is_ordinal(self) -> bool:
        """Whether the classes are steps on a scale.

        `ordinal` decides if it is set. Otherwise they are if there are three or more, all are
        numbers in rising or falling order, and the task is not multiple choice.
        """
        if self.ordinal is not None:
            return self.ordinal
        numbers = [float(name) for name in self.classes if re.fullmatch(r"-?\d+(\.\d+)?", name)]
        in_order = sorted(numbers) in (numbers, numbers[::-1])
        return (
            len(numbers) == len(self.classes) > 2
            and in_order
            and not self.choices
            and len(self.fields) < 3
        )

    def refuse_tags(self, feature: str) -> None:
        """Stop a feature that needs one class per item from running on multi-label data.

        Args:
            feature: Its name, for the message.

        Raises:
            InputError: If the task is multi-label.
        """
        if self.tags:
            raise InputError(
                f"{self.name} has several tags per item, and {feature} takes one class. Pick a tag "
                f"as a task of its own, as in --label '{self.tags[0]}'."
            )

    # What is derived from the labels

    @cached_property
    def counts(self) -> np.ndarray:
        """How many people gave each item each class, as items × classes, without machines' labels.

        A multi-label task has a single column, which counts the people who responded to the item.
        """
        if self.tags:
            return self.labels.by_people.labels_per_item(len(self))[:, None]
        return self.tallies

    @cached_property
    def tallies(self) -> np.ndarray:
        """The counts of people's labels that a model learns from, with a row for each item.

        With classes it equals `counts`, items × classes. With tags it is items × (2 · tags): a
        count of no and then one of yes for each tag.
        """
        return self._tally(self.labels.by_people)

    @cached_property
    def reference(self) -> np.ndarray:
        """The counts of people's labels that models are scored against, laid out as `tallies`.

        They use the answers as first given, without the corrections of a review. A model picks the
        labels to review, so corrected ones would flatter it. With no correction this is `tallies`.
        """
        if self.labels.original_answers is None:
            return self.tallies
        return self._tally(self.labels.before_review.by_people)

    @cached_property
    def labels_by_id(self) -> Counter[str]:
        """The number of people's labels on each item, by its id."""
        return Counter(dict(zip(self.ids, self.counts.sum(axis=1).tolist(), strict=True)))

    @cached_property
    def machines(self) -> dict[str, MachineLabels]:
        """The labels of each annotator that is a model, by its name, or an empty mapping."""
        return self.labels.machine_labels(len(self))

    @property
    def machine(self) -> MachineLabels | None:
        """The labels of the first annotator that is a model, or None if there is none.

        It is the one that a model is trained on. In a campaign, that is the one its order chose.
        """
        return next(iter(self.machines.values()), None)

    @property
    def names_annotators(self) -> bool:
        """Whether the data knows any person who gave labels by name."""
        return any(not annotator.is_machine for annotator in self.labels.annotators)

    @property
    def names_all_annotators(self) -> bool:
        """Whether the data names at least one person, and no label's annotator is unknown."""
        return self.names_annotators and bool((self.labels.annotator != ANONYMOUS).all())

    def _tally(self, labels: LabelTable) -> np.ndarray:
        """Count how often each of this dataset's items got each answer.

        Args:
            labels: The labels to count, whose item numbers are this dataset's.

        Returns:
            Items × classes, or with tags an int32 column for no and one for yes per tag. Counts of
            classes are int16 if there are over a million cells and no item has over 100 labels, and
            otherwise int64.
        """
        if self.tags:
            return labels.tally(len(self), 2, np.int32)
        # With very many classes the counts are most of the memory, and their numbers are small.
        is_large = len(self) * len(self.classes) > _LARGE_TABLE_CELLS
        is_shallow = is_large and labels.labels_per_item(len(self)).max() <= 100
        return labels.tally(len(self), len(self.classes), np.int16 if is_shallow else np.int64)

    # How the items were drawn

    @cached_property
    def is_chosen(self) -> np.ndarray:
        """A mask of the items that a model picked for labelling, which are never tested on."""
        return self._is_drawn_as("chosen")

    @cached_property
    def is_test(self) -> np.ndarray:
        """A mask of the items that the data's own split or a campaign keeps for testing."""
        return self._is_drawn_as("test") | (np.array(self.splits or "") == "test")

    @cached_property
    def is_random_multi_annotated(self) -> np.ndarray:
        """A mask of the items that have two or more human labels, and that no model picked.

        An item is out if a model picked it for its first label or for its second. Models pick hard
        items, so only the rest show how often people disagree on a typical one.
        """
        has_several = self.counts.sum(axis=1) > 1
        return has_several & ~self.is_chosen & ~self._is_drawn_as("relabelled")

    def _is_drawn_as(self, reason: str) -> np.ndarray:
        """Find the items that a labelling campaign came by in one way.

        Args:
            reason: "random", "chosen" (by a model), "test", or "relabelled" (a model chose it for a
                second label).

        Returns:
            A mask of the items whose entry in `drawn` is that. It is all false without `drawn`.
        """
        return np.array(self.drawn) == reason if self.drawn else np.zeros(len(self), dtype=bool)

    # Hashes, which stored fits are found by

    @cached_property
    def id_hashes(self) -> np.ndarray:
        """A 64-bit hash of each id, from which all of an item's random draws are derived."""
        return hash_names(self.ids)

    @cached_property
    def text_digest(self) -> str:
        """A hash of all the texts and choices in order, and of the kind of task."""
        return digest([self.texts[name] for name in (*self.fields, *self.choices)], self.task)

    @cached_property
    def digest(self) -> str:
        """A hash of the ids, texts, field names, classes or tags, and counts of people's labels.

        It does not change with who gave the labels, machines' labels, groups or splits.
        """
        parts = [self.ids, self.text_digest, list(self.texts), self.classes]
        tag_parts = (self.tags, self.tallies) if self.tags else ()
        return digest(*parts, self.counts.astype(np.int64), *tag_parts)

    def to_pandas(self, per: Literal["label", "item"] = "label") -> "pd.DataFrame":
        """Lay the data out as a table, which `budgetsweep.load` can read again.

        Args:
            per: With "label", there is a row for each of people's labels, with its `annotator` if
                any is known, and its `label`, which for tags is a list. With "item", there is a row
                for each item, with a count for each class or tag, and for tags their `total`.

        Returns:
            Those columns after the items' `id` and texts. Any `group`, `split` and machine's labels
            follow. An item without labels has a row too.

        Raises:
            InputError: If `per` is neither.
        """
        import pandas as pd

        if per not in ("label", "item"):
            raise InputError(f'per should be "label" or "item", not {per!r}.')
        labels = self._label_columns() if per == "label" else self._count_columns()
        optional = {"group": self.groups, "split": self.splits}
        extras: dict[str, Any] = {name: column for name, column in optional.items() if column}
        for name, machine in self.machines.items():
            answers = zip(self._name_answers(machine.answers), machine.known, strict=True)
            extras[name] = [answer if is_known else None for answer, is_known in answers]
            if np.isfinite(machine.confidence).any():
                extras[f"{name}_confidence"] = machine.confidence
        table = pd.DataFrame({"id": self.ids})
        # A text field gives way to a column of labels, and a machine to any other column.
        for columns, suffixes in (
            (pd.DataFrame(self.texts), ("", "_text")),
            (labels, ("_text", "")),
            (pd.DataFrame(extras), ("", "_machine")),
        ):
            table = table.merge(
                columns, "left", left_index=True, right_index=True, suffixes=suffixes
            )
        return table.reset_index(drop=True)

    def _label_columns(self) -> "pd.DataFrame":
        """Return each of people's labels with any annotator, indexed by its item's position."""
        labels = self.labels.by_people.to_frame().set_index("item")
        labels["label"] = self._name_answers(labels[list(range(self.questions))].to_numpy())
        return labels[["annotator", "label"] if self.names_annotators else ["label"]]

    def _count_columns(self) -> "pd.DataFrame":
        """Return each item's count of each class, or of each tag and of all responses."""
        import pandas as pd

        if not self.tags:
            return pd.DataFrame(self.counts, columns=self.classes)
        ticks_and_total = np.hstack([self.tallies[:, 1::2], self.counts])
        return pd.DataFrame(ticks_and_total, columns=[*self.tags, "total"])

    def _name_answers(self, answers: np.ndarray) -> list[Any]:
        """Turn responses × questions into a class's name for each, or a list of its ticked tags."""
        names = np.array(self.outcomes, dtype=object)
        if self.tags:
            return [names[ticks == 1].tolist() for ticks in answers]
        return names[answers[:, 0]].tolist()

    def _repr_html_(self) -> str:
        """Show the first items in a notebook, with their counts."""
        first = self.take(range(min(len(self), 5))).to_pandas("item")
        return f"<p>{html.escape(repr(self)[1:-1])}</p>{first.to_html(index=False, border=0)}"

    # Changed copies

    def take(self, rows: Sequence[int] | np.ndarray) -> "Annotations":
        """Select items.

        Args:
            rows: The items' positions, each at most once.

        Returns:
            A new dataset of those items and their labels, in that order.
        """
        picked = np.asarray(rows, dtype=np.int64)
        positions = picked.tolist()

        def pick(column: tuple[str, ...]) -> tuple[str, ...]:
            """Return the selected items' entries of a column that has an entry for every item."""
            return tuple(column[row] for row in positions)

        new_positions = np.full(len(self), -1)
        new_positions[picked] = np.arange(len(picked))
        return replace(
            self,
            ids=pick(self.ids),
            texts={name: pick(column) for name, column in self.texts.items()},
            labels=self.labels.renumber_items(new_positions),
            groups=self.groups and pick(self.groups),
            splits=self.splits and pick(self.splits),
            drawn=self.drawn and pick(self.drawn),
        )

    def sorted(self) -> "Annotations":
        """Return a copy with the items in order of id, so that row order cannot change a result."""
        return self.take(np.argsort(np.array(self.ids, dtype=object)))

    def followed_by(self, pool: "Annotations") -> "Annotations":
        """Append further items, such as those of a pool, which holds items that could get labels.

        Args:
            pool: Items with other ids, and the same text fields and classes. Machines are matched
                by name.

        Returns:
            A new dataset of these items and then the pool's, with the labels of both. Where only
            one side has groups, splits or `drawn`, the other's items get no group, "train" and
            "random".
        """

        def joined(name: str, default: str) -> tuple[str, ...] | None:
            """Concatenate an optional per-item attribute of the dataset and of the pool.

            Args:
                name: The attribute: "groups", "splits" or "drawn".
                default: The value for each item of a side that lacks the attribute.

            Returns:
                A value for each item of both, or None if neither has the attribute.
            """
            first, second = getattr(self, name), getattr(pool, name)
            if not (first or second):
                return None
            return (first or (default,) * len(self)) + (second or (default,) * len(pool))

        appended = replace(pool.labels, item=pool.labels.item + len(self))
        return replace(
            self,
            ids=self.ids + pool.ids,
            texts={name: column + pool.texts[name] for name, column in self.texts.items()},
            labels=LabelTable.concatenate([self.labels, appended]),
            groups=joined("groups", ""),
            splits=joined("splits", "train"),
            drawn=joined("drawn", "random"),
        )

    def with_human_labels(self, labels: LabelTable) -> "Annotations":
        """Replace people's labels, and keep the machines'.

        Args:
            labels: A table of people's labels for these items.

        Returns:
            The changed copy.
        """
        if self.machines:
            labels = LabelTable.concatenate([labels, self.labels.by_machines])
        return replace(self, labels=labels)

    def with_counts(self, counts: np.ndarray) -> "Annotations":
        """Replace people's labels by anonymous ones, and keep the machines'.

        Args:
            counts: Items × classes. The task must not be multi-label.

        Returns:
            The changed copy.
        """
        return self.with_human_labels(LabelTable.from_counts(counts))

    def without_human_labels(self) -> "Annotations":
        """Return a copy that has the same items and the machines' labels, but no person's."""
        nothing = np.zeros((0, self.questions), dtype=int)
        return self.with_human_labels(LabelTable.from_rows(nothing[:, 0], nothing))

    def with_machine(self, *machines: MachineLabels | None) -> "Annotations":
        """Add the labels of annotators that are models, in place of any under the same names.

        Args:
            *machines: Each one's label for each item. None is passed over.

        Returns:
            The changed copy, or this same dataset if there is nothing to add.
        """
        added = {fold(machine.name): machine for machine in machines if machine}
        if not added:
            return self
        present = {fold(name): machine for name, machine in self.machines.items()}
        return self._with_machines((present | added).values())

    def machine_named(self, name: str) -> MachineLabels | None:
        """Look up the labels of an annotator that is a model.

        Args:
            name: Its name, in any case and spacing.

        Returns:
            Its labels, or None if the data has no such machine.
        """
        return next((m for m in self.machines.values() if fold(m.name) == fold(name)), None)

    def with_only_machines(self, *names: str) -> "Annotations":
        """Keep people's labels and those of some machines.

        Args:
            *names: The machines to keep, in the order that they are to have. One that the data
                lacks is kept as a machine without labels.

        Returns:
            The changed copy.
        """
        shape = (len(self), self.questions) if self.tags else len(self)
        no_labels = np.full(shape, -1), np.full(len(self), np.nan)
        return self._with_machines(
            self.machine_named(name) or MachineLabels(name, *no_labels) for name in names
        )

    def _with_machines(self, machines: Iterable[MachineLabels]) -> "Annotations":
        """Return a copy with people's labels, and those of just these machines in this order."""
        tables = map(LabelTable.from_machine, machines)
        return replace(self, labels=LabelTable.concatenate([self.labels.by_people, *tables]))

    def with_notes(self, *notes: str) -> "Annotations":
        """Add to what the user is told about how the data was read.

        Args:
            *notes: Whole sentences.

        Returns:
            The changed copy.
        """
        return replace(self, reading=replace(self.reading, notes=(*self.reading.notes, *notes)))

    def tag(self, number: int) -> "Annotations":
        """Turn one tag of a multi-label task into a two-class task.

        Args:
            number: The tag's position in `tags`.

        Returns:
            A copy named "NAME: TAG" with the same items, and the classes "not TAG" and "TAG".
        """
        name = self.tags[number]
        return replace(
            self,
            name=f"{self.name}: {name}",
            classes=(f"not {name}", name),
            tags=(),
            labels=self.labels.for_question(number),
        )
