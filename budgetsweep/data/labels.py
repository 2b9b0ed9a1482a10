"""The label table, which records who gave which answer to which question about which item.

Every label is kept here once, whether a person or a machine gave it, and all counts are derived
from it. A task with classes has one question. A multi-label task has a question for each tag,
whose answers are 0 for no and 1 for yes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from budgetsweep.data.spelling import fold

if TYPE_CHECKING:
    import pandas as pd

ANONYMOUS = -1
"""The annotator number of a label whose author is not known. Such a label is a person's."""

_ROW_COLUMNS = ("item", "annotator", "answers", "count", "confidence", "original_answers")


class Annotator(NamedTuple):
    """A person or a machine that gives labels.

    Attributes:
        name: The id that the data gives the annotator.
        is_machine: Whether it is a model. Its labels are then evidence about people's labels, and
            no model is ever scored against them.
    """

    name: str
    is_machine: bool = False


@dataclass(frozen=True, eq=False)
class MachineLabels:
    """One machine's part of a label table, laid out with an entry for each item.

    Attributes:
        name: The machine's name.
        label: Each item's class number, or in a multi-label task items × tags with 1 for a tick. It
            is -1 where the machine gave no answer.
        confidence: How sure the machine was, on any scale where higher is surer, or NaN.
    """

    name: str
    label: np.ndarray
    confidence: np.ndarray

    @property
    def answers(self) -> np.ndarray:
        """The labels as items × questions, where a task with classes has one question."""
        return self.label[:, None] if self.label.ndim == 1 else self.label

    @property
    def known(self) -> np.ndarray:
        """A mask of the items to which this machine, an annotator that is a model, gave a label."""
        return self.answers[:, 0] >= 0

    def take(self, rows: np.ndarray) -> "MachineLabels":
        """Select items.

        Args:
            rows: The items' positions. -1 stands for an item without a machine label.

        Returns:
            The labels of those items, in that order.
        """
        label = np.concatenate([self.label, np.full((1, *self.label.shape[1:]), -1)])
        return MachineLabels(self.name, label[rows], np.append(self.confidence, np.nan)[rows])

    def filled_from(self, other: "MachineLabels") -> "MachineLabels":
        """Fill in the items that have no label.

        Args:
            other: Labels for the same items, which are used only where these have none.

        Returns:
            A new object with the combined labels and their confidences, under this machine's name.
        """
        return MachineLabels(
            self.name,
            np.where(self.label >= 0, self.label, other.label),
            np.where(self.known, self.confidence, other.confidence),
        )


@dataclass(frozen=True, eq=False)
class LabelTable:
    """Labels as parallel arrays, with a row for each response of an annotator to an item.

    The questions run across a row, so the ticks of one response stay together even where nobody
    knows who gave it. Equal anonymous responses may share a row, which keeps data that comes as
    counts small however many labels an item has.

    Attributes:
        item: Each row's item, as its position in the dataset.
        annotator: Each row's position in `annotators`, or `ANONYMOUS`.
        answers: Rows × questions: a class number, or for a tag 0 or 1.
        count: How many labels each row stands for. It is 1 wherever the annotator is known.
        annotators: The people, followed by the machines. Some may have no row.
        confidence: How sure each row's annotator was, or NaN. None if no row has a confidence.
        original_answers: `answers` as they were before a review corrected some, or None.

    Examples:
        >>> table = LabelTable.from_counts(np.array([[90, 10], [0, 100]]))
        >>> len(table), table.total
        (3, 200)
        >>> table.tally(items=2, options=2).tolist()
        [[90, 10], [0, 100]]
    """

    item: np.ndarray
    annotator: np.ndarray
    answers: np.ndarray
    count: np.ndarray
    annotators: tuple[Annotator, ...] = field(default=(), repr=False)
    confidence: np.ndarray | None = None
    original_answers: np.ndarray | None = None

    @classmethod
    def from_rows(
        cls,
        item: np.ndarray,
        answers: np.ndarray,
        annotator: np.ndarray | None = None,
        people: Sequence[str] = (),
        count: np.ndarray | None = None,
    ) -> Self:
        """Build a table of people's labels, in compact integer types.

        Args:
            item: Each row's item, as its position in the dataset.
            answers: Each row's class number, or rows × tags with 1 where the tag was ticked.
            annotator: Each row's position in `people`, or `ANONYMOUS`. With None, or without
                `people`, all rows are anonymous.
            people: The annotators' names.
            count: How many labels each row stands for. The default is one.

        Returns:
            The table, with its rows in the order given.
        """
        rows = len(item)
        if answers.ndim == 1:
            answers = answers[:, None]
        if annotator is None or not people:
            annotator = np.full(rows, ANONYMOUS, dtype=np.int8)
        else:
            annotator = annotator.astype(np.int32)
        return cls(
            item.astype(np.int32),
            annotator,
            _narrowed(answers),
            np.ones(rows, dtype=np.int8) if count is None else _narrowed(count),
            tuple(map(Annotator, people)),
        )

    @classmethod
    def from_counts(cls, counts: np.ndarray) -> Self:
        """Build a table of anonymous labels.

        Args:
            counts: Items × classes: how many people chose each class.

        Returns:
            A table with a row for each count that is not zero.
        """
        item, answer = np.nonzero(counts)
        return cls.from_rows(item, answer, count=counts[item, answer])

    @classmethod
    def from_machine(cls, machine: MachineLabels) -> Self:
        """Build a table of the labels of one machine, which is an annotator that is a model.

        Args:
            machine: Its label and confidence for each item.

        Returns:
            A table with a row for each item that the machine labelled.
        """
        item = np.flatnonzero(machine.known)
        table = cls.from_rows(item, machine.label[item], np.zeros(len(item)), [machine.name])
        return replace(
            table,
            annotators=(Annotator(machine.name, is_machine=True),),
            confidence=machine.confidence[item],
        )

    @classmethod
    def concatenate(cls, tables: Sequence["LabelTable"]) -> Self:
        """Join tables whose items are numbered alike.

        Two people, or two machines, whose names differ only in case or spacing become one.

        Args:
            tables: The tables. The first one's spelling of a name is kept.

        Returns:
            A table with the rows of all, in order. Its annotators are numbered anew, people first.
        """
        by_key: dict[tuple[bool, str], Annotator] = {}
        for table in tables:
            for annotator in table.annotators:
                by_key.setdefault((annotator.is_machine, fold(annotator.name)), annotator)
        people_first = sorted(by_key, key=lambda key: key[0])
        number_of = {key: number for number, key in enumerate(people_first)}

        parts = [table for table in tables if len(table)] or tables[:1]
        numbers = []
        for table in parts:
            renumbered = [number_of[a.is_machine, fold(a.name)] for a in table.annotators]
            lookup = np.array([*renumbered, ANONYMOUS], np.int32 if by_key else np.int8)
            numbers.append(lookup[table.annotator])
        confidence = original = None
        if any(table.confidence is not None for table in parts):
            confidence = np.concatenate([table._confidence_or_nan for table in parts])
        if any(table.original_answers is not None for table in parts):
            original = np.concatenate([table.before_review.answers for table in parts])
        return cls(
            np.concatenate([table.item for table in parts]),
            np.concatenate(numbers),
            np.concatenate([table.answers for table in parts]),
            np.concatenate([table.count for table in parts]),
            tuple(by_key[key] for key in people_first),
            confidence,
            original,
        )

    def __len__(self) -> int:
        """Return the number of rows, each of which may stand for several equal labels."""
        return len(self.item)

    @property
    def total(self) -> int:
        """The number of labels in all rows. A response that ticks several tags is one label."""
        return int(self.count.sum())

    @cached_property
    def is_by_machine(self) -> np.ndarray:
        """A mask of the rows whose annotator is a model, and not a person."""
        is_machine = [annotator.is_machine for annotator in self.annotators]
        return np.array([*is_machine, False])[self.annotator]

    @property
    def by_people(self) -> "LabelTable":
        """The table of people's labels, anonymous ones included, without those of models."""
        people = tuple(annotator for annotator in self.annotators if not annotator.is_machine)
        if len(people) == len(self.annotators):
            return self
        return replace(self.select(~self.is_by_machine), annotators=people, confidence=None)

    @property
    def by_machines(self) -> "LabelTable":
        """The table of the labels that models gave, with only those annotators, numbered from 0."""
        machines = tuple(annotator for annotator in self.annotators if annotator.is_machine)
        table = self.select(self.is_by_machine)
        people = len(self.annotators) - len(machines)
        return replace(
            table, annotator=table.annotator - people, annotators=machines, original_answers=None
        )

    @property
    def by_named_people(self) -> "LabelTable":
        """The table of the rows that a known person gave, without anonymous or models' labels."""
        table = self.by_people
        return table.select(table.annotator != ANONYMOUS)

    @property
    def before_review(self) -> "LabelTable":
        """The table with the answers that were first given, in place of any corrections."""
        if self.original_answers is None:
            return self
        return replace(self, answers=self.original_answers, original_answers=None)

    def select(self, rows: np.ndarray) -> "LabelTable":
        """Keep some rows.

        Args:
            rows: A mask of the rows, or their positions.

        Returns:
            A table of those rows, with the same annotators.
        """
        columns = {name: getattr(self, name) for name in _ROW_COLUMNS}
        return replace(
            self, **{name: column[rows] for name, column in columns.items() if column is not None}
        )

    def renumber_items(self, new_positions: np.ndarray) -> "LabelTable":
        """Follow the items to their places in another dataset.

        Args:
            new_positions: For each item, its new position, or -1 to leave its labels out.

        Returns:
            A new table with the new item numbers, and without the rows that are left out.
        """
        item = new_positions.astype(np.int32)[self.item]
        return replace(self, item=item).select(item >= 0)

    def for_question(self, question: int) -> "LabelTable":
        """Keep the answers to one question.

        Args:
            question: Its number, which in a multi-label task is a tag's.

        Returns:
            A table with the same rows and a single question.
        """
        original = self.original_answers
        return replace(
            self,
            answers=self.answers[:, [question]],
            original_answers=None if original is None else original[:, [question]],
        )

    def to_frame(self) -> "pd.DataFrame":
        """Write out a row for each label.

        Returns:
            The columns `item` (its position), `annotator` (a name, or missing), and under each
            question's number from 0, the answer.
        """
        import pandas as pd

        names = np.array([*(annotator.name for annotator in self.annotators), None], dtype=object)
        rows = np.repeat(np.arange(len(self)), self.count)
        frame = pd.DataFrame(self.answers[rows].astype(np.int64))
        frame.insert(0, "annotator", pd.array(names[self.annotator[rows]], dtype="str"))
        frame.insert(0, "item", self.item[rows].astype(np.int64))
        return frame

    def labels_per_item(self, items: int) -> np.ndarray:
        """Count the responses to each item.

        Args:
            items: The number of items in the dataset.

        Returns:
            An integer for each item.
        """
        return np.bincount(self.item, self.count, items).astype(np.int64)

    def tally(self, items: int, options: int, dtype: type = np.int64) -> np.ndarray:
        """Count how often each item got each answer.

        Args:
            items: The number of items in the dataset.
            options: The number of answers that a question can have.
            dtype: The integer type of the result.

        Returns:
            Items × (questions · options), with the options of one question after another.
        """
        questions = self.answers.shape[1]
        counts: np.ndarray = np.zeros((items, questions * options), dtype)
        first_cell = self.item.astype(np.int64) * counts.shape[1]
        count = self.count.astype(counts.dtype)
        for question in range(questions):
            cells = first_cell + question * options + self.answers[:, question]
            np.add.at(counts.reshape(-1), cells, count)
        return counts

    def machine_labels(self, items: int) -> dict[str, MachineLabels]:
        """Lay out by item the labels of each annotator that is a model.

        Args:
            items: The number of items in the dataset.

        Returns:
            Each model's labels under its name, with -1 for an item that it did not label. It is
            empty if all annotators are people.
        """
        by_name, questions = {}, self.answers.shape[1]
        for number, annotator in enumerate(self.annotators):
            if annotator.is_machine:
                rows = self.select(self.annotator == number)
                answers, confidence = np.full((items, questions), -1), np.full(items, np.nan)
                answers[rows.item] = rows.answers
                confidence[rows.item] = rows._confidence_or_nan
                label = answers[:, 0] if questions == 1 else answers
                by_name[annotator.name] = MachineLabels(annotator.name, label, confidence)
        return by_name

    @property
    def _confidence_or_nan(self) -> np.ndarray:
        """Each row's confidence, which is all NaN if the table has none."""
        return np.full(len(self), np.nan) if self.confidence is None else self.confidence


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Return a copy of non-negative whole numbers, in the smallest signed type that holds them."""
    return values.astype(np.min_scalar_type(-int(values.max(initial=0)) - 1))
