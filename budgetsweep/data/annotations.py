"""The one type that all data becomes."""

from __future__ import annotations

import html
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from budgetsweep.errors import InputError
from budgetsweep.hashing import digest, hash_names

if TYPE_CHECKING:
    from budgetsweep.data.ledger import Ledger

SPLITS = ("train", "dev", "test")
_LINK_OR_RETWEET = re.compile(r"^\W*rt\W+(@\w+|<user>)|(https?://|www\.)\S+|<url>")
_HANDLE = re.compile(r"(?<!\w)@\w+|<user>")
ANSWERS = ("answer",)
"""The one class of a multi-label task, whose `counts` say only how many answers an item has."""


@dataclass(frozen=True, eq=False)
class Votes:
    """Who said what: three parallel integer arrays with an entry per label."""

    item: np.ndarray
    annotator: np.ndarray
    label: np.ndarray
    annotators: tuple[str, ...] = field(repr=False)

    def moved(self, new_row: np.ndarray) -> Votes:
        """With the items renumbered. Those that become -1 are left out."""
        kept = new_row[self.item] >= 0
        return Votes(
            new_row[self.item[kept]], self.annotator[kept], self.label[kept], self.annotators
        )


@dataclass(frozen=True, eq=False)
class Tags:
    """A multi-label task's answers, as parallel arrays. A tag is a two-class question."""

    names: tuple[str, ...]
    item: np.ndarray
    ticks: np.ndarray
    """Answers × tags."""
    annotator: np.ndarray
    """-1 where it is not known."""
    annotators: tuple[str, ...] = field(default=(), repr=False)

    def where(self, kept: np.ndarray) -> Tags:
        return replace(
            self, item=self.item[kept], ticks=self.ticks[kept], annotator=self.annotator[kept]
        )

    def moved(self, new_row: np.ndarray) -> Tags:
        return replace(self, item=new_row[self.item]).where(new_row[self.item] >= 0)

    def tallies(self, items: int) -> np.ndarray:
        """Items × (no, yes) for one tag after another."""
        yes = np.zeros((items, len(self.names)), dtype=np.int32)
        np.add.at(yes, self.item, self.ticks)
        no = np.bincount(self.item, minlength=items).astype(np.int32)[:, None] - yes
        return np.stack([no, yes], axis=2).reshape(items, 2 * len(self.names))


@dataclass(frozen=True, eq=False)
class MachineLabels:
    """A model's answer per item. It is evidence about people's answers, and never one of them."""

    name: str
    label: np.ndarray
    """The class's number, or -1 where there is none."""
    confidence: np.ndarray
    """On any scale where higher is surer, or NaN."""

    @property
    def known(self) -> np.ndarray:
        return self.label >= 0

    def take(self, rows: np.ndarray) -> MachineLabels:
        """Row -1 is an item without one."""
        label, confidence = np.append(self.label, -1), np.append(self.confidence, np.nan)
        return MachineLabels(self.name, label[rows], confidence[rows])

    def followed_by(self, other: MachineLabels) -> MachineLabels:
        label = np.append(self.label, other.label)
        return MachineLabels(self.name, label, np.append(self.confidence, other.confidence))

    def filled_from(self, other: MachineLabels) -> MachineLabels:
        label = np.where(self.known, self.label, other.label)
        return MachineLabels(
            self.name, label, np.where(self.known, self.confidence, other.confidence)
        )


@dataclass(frozen=True)
class Reading:
    """How a source was read, and what was left out of it."""

    layout: str = "counts"
    columns: dict[str, str] = field(default_factory=dict)
    """Role (text, label, …) → the columns that played it."""
    dropped: dict[str, int] = field(default_factory=dict)
    """Reason → rows left out."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Annotations:
    """Items with a count of labels per class.

    One text field is a single-text task and two are a pair task. With `choices`, the task is
    multiple choice, and class i means that the i-th choice field is the right one.
    """

    name: str
    ids: tuple[str, ...]
    texts: dict[str, tuple[str, ...]]
    """Field → one text per item. Holds the choice fields too."""
    classes: tuple[str, ...]
    counts: np.ndarray
    """Items × classes."""
    choices: tuple[str, ...] = ()
    votes: Votes | None = None
    groups: tuple[str, ...] | None = None
    """Items with the same non-empty value always share a fold."""
    splits: tuple[str, ...] | None = None
    """train, dev or test per item, to be kept in place of the rotating split."""
    synthetic: bool = False
    credit: str = ""
    reading: Reading = field(default_factory=Reading)
    machine: MachineLabels | None = None
    drawn: tuple[str, ...] | None = None
    """Per item, from a ledger: random, chosen, test, or relabelled for a random item that a model
    chose for its second label."""
    ledger: Ledger | None = None
    ordinal: bool | None = None
    """Whether the classes are steps on a scale, where that was declared."""
    some_votes: Votes | None = None
    """In place of `votes`, where only some labels have an annotator."""
    uncorrected: np.ndarray | None = None
    """`tallies` before any review. Scores are against these, since a model prompted it."""
    tags: Tags | None = None

    def __post_init__(self) -> None:
        per_item = [*self.texts.values(), self.groups or self.ids, self.splits or self.ids]
        if self.counts.shape != (len(self), len(self.classes)) or any(
            len(column) != len(self) for column in per_item
        ):
            raise InputError(f"{self.name}: texts and counts need one row for each of the ids.")
        if len(set(self.ids)) != len(self):
            raise InputError(f"{self.name}: two items have the same id. Give each its own.")
        if self.counts.dtype.kind not in "iu" or (self.counts < 0).any():
            raise InputError(f"{self.name}: counts must be whole numbers, none below zero.")
        if self.choices and len(self.choices) != len(self.classes):
            raise InputError(
                f"{self.name}: {len(self.choices)} choice fields but {len(self.classes)} classes. "
                "A multiple-choice task needs one class per choice, in the same order."
            )

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return (
            f"<Annotations {self.title}: {len(self):,} items, {self.counts.sum():,} labels, "
            f"{'tags' if self.tags else 'classes'} {', '.join(self.outcomes)}>"
        )

    @property
    def title(self) -> str:
        """The name to show to people."""
        return f"{self.name} (synthetic)" if self.synthetic else self.name

    @property
    def fields(self) -> tuple[str, ...]:
        """The text fields that are not choices."""
        return tuple(name for name in self.texts if name not in self.choices)

    @property
    def task(self) -> str:
        """single, pair or choice."""
        return "choice" if self.choices else "pair" if len(self.fields) > 1 else "single"

    @property
    def is_ordinal(self) -> bool:
        """By default, for three or more numbers in their order."""
        if self.ordinal is not None:
            return self.ordinal
        numbers = [float(name) for name in self.classes if re.fullmatch(r"-?\d+(\.\d+)?", name)]
        in_order = sorted(numbers) in (numbers, numbers[::-1])
        return len(numbers) == len(self.classes) > 2 and in_order and not self.choices

    @cached_property
    def depths(self) -> Counter[str]:
        """Id → its number of labels."""
        return Counter(dict(zip(self.ids, self.counts.sum(axis=1).tolist(), strict=True)))

    @property
    def names_annotators(self) -> bool:
        return bool(self.votes or self.some_votes or (self.tags and self.tags.annotators))

    @property
    def outcomes(self) -> tuple[str, ...]:
        """What a model gives probabilities for."""
        return self.tags.names if self.tags else self.classes

    @property
    def questions(self) -> int:
        return len(self.tags.names) if self.tags else 1

    @cached_property
    def tallies(self) -> np.ndarray:
        """What a model learns from: `counts`, or with tags those of each side by side."""
        return self.tags.tallies(len(self)) if self.tags else self.counts

    @property
    def reference(self) -> np.ndarray:
        return self.tallies if self.uncorrected is None else self.uncorrected

    def tag(self, number: int) -> Annotations:
        """That tag as a task of its own."""
        tags, own = self.tags, slice(2 * number, 2 * number + 2)
        assert tags is not None
        named = tags.where(tags.annotator >= 0)
        votes = Votes(
            named.item, named.annotator, named.ticks[:, number].astype(int), tags.annotators
        )
        is_whole = len(named.item) == len(tags.item)
        return replace(
            self,
            name=f"{self.name}: {tags.names[number]}",
            classes=(f"not {tags.names[number]}", tags.names[number]),
            counts=self.tallies[:, own].astype(np.int64),
            uncorrected=None if self.uncorrected is None else self.uncorrected[:, own],
            votes=votes if is_whole else None,
            some_votes=votes if len(named.item) and not is_whole else None,
            tags=None,
        )

    def refuse_tags(self, what: str) -> None:
        if self.tags:
            raise InputError(
                f"{self.name} has several tags per item, and {what} takes one class. Pick a tag as "
                f"a task of its own, as in --label '{self.tags.names[0]}'."
            )

    def shortened(self, ends: tuple[int, int] | None) -> Annotations:
        """With only so many characters of each text's start and end."""
        if not ends:
            return self
        head, tail = ends
        texts = {
            name: tuple(f"{t[:head]} {t[-tail:]}" if len(t) > head + tail else t for t in column)
            for name, column in self.texts.items()
        }
        return replace(self, texts=texts)

    def noted(self, *notes: str) -> Annotations:
        return replace(self, reading=replace(self.reading, notes=(*self.reading.notes, *notes)))

    @cached_property
    def is_chosen(self) -> np.ndarray:
        """Items that a model picked. They are trained on, and say nothing about the others."""
        return self._drawn_as("chosen")

    @cached_property
    def is_test(self) -> np.ndarray:
        """Items that the data's own split or the ledger keeps for testing. See `Split`."""
        return self._drawn_as("test") | (np.array(self.splits or "") == "test")

    @cached_property
    def shows_noise(self) -> np.ndarray:
        """Items with several labels, and not for having looked hard."""
        return (self.counts.sum(axis=1) > 1) & ~self.is_chosen & ~self._drawn_as("relabelled")

    def _drawn_as(self, reason: str) -> np.ndarray:
        return np.array(self.drawn) == reason if self.drawn else np.zeros(len(self), dtype=bool)

    @cached_property
    def id_hashes(self) -> np.ndarray:
        return hash_names(self.ids)

    @cached_property
    def text_digest(self) -> str:
        """Changes with anything that a model would read."""
        return digest([self.texts[name] for name in (*self.fields, *self.choices)], self.task)

    @cached_property
    def digest(self) -> str:
        return digest(
            self.ids,
            self.text_digest,
            list(self.texts),
            self.classes,
            self.counts.astype(np.int64),
            *((self.tags.names, self.tallies) if self.tags else ()),
        )

    def sequences(self) -> tuple[list[str], list[str] | None]:
        """First and second segments for a tokenizer: one per item, or per item and choice.

        With two fields, a choice continues the first, which is how αNLI is scored.
        """
        columns = [self.texts[name] for name in self.fields]
        if not 1 <= len(columns) <= 2:
            raise InputError(
                f"{self.name}: a model reads one or two text fields, but there are "
                f"{len(columns)}. Name them with data.text."
            )
        if not self.choices:
            return list(columns[0]), list(columns[1]) if len(columns) == 2 else None
        options = [(i, self.texts[name][i]) for i in range(len(self)) for name in self.choices]
        if len(columns) == 1:
            return [columns[0][i] for i, _ in options], [option for _, option in options]
        first = [f"{columns[0][i]} {option}".strip() for i, option in options]
        return first, [columns[1][i] for i, _ in options]

    def normal_texts(self, fields: Sequence[str] | None = None) -> list[tuple[str, ...]]:
        """Per item, its texts without case or spacing: equal values mean the same text."""
        columns = [self.texts[name] for name in fields or (*self.fields, *self.choices)]
        return [
            tuple("".join(text.casefold().split()) for text in row)
            for row in zip(*columns, strict=True)
        ]

    def bare_texts(self) -> list[tuple[str, ...]]:
        """As `normal_texts`, and without what sets near copies apart: links, handles and marks."""
        columns = [map(_bare, self.texts[name]) for name in (*self.fields, *self.choices)]
        return list(zip(*columns, strict=True))

    def take(self, rows: Sequence[int] | np.ndarray) -> Annotations:
        """These rows, in this order."""
        picked = np.asarray(rows, dtype=np.int64)
        positions = picked.tolist()

        def pick(column: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(column[row] for row in positions)

        new_row = np.full(len(self), -1)
        new_row[picked] = np.arange(len(picked))
        return replace(
            self,
            ids=pick(self.ids),
            texts={name: pick(column) for name, column in self.texts.items()},
            counts=self.counts[picked],
            uncorrected=None if self.uncorrected is None else self.uncorrected[picked],
            votes=self.votes and self.votes.moved(new_row),
            tags=self.tags and self.tags.moved(new_row),
            some_votes=self.some_votes and self.some_votes.moved(new_row),
            groups=self.groups and pick(self.groups),
            splits=self.splits and pick(self.splits),
            machine=self.machine and self.machine.take(picked),
            drawn=self.drawn and pick(self.drawn),
        )

    def sorted(self) -> Annotations:
        """By id, so that the order of a file's rows cannot change a result."""
        return self.take(np.argsort(np.array(self.ids, dtype=object)))

    def followed_by(self, new: Annotations) -> Annotations:
        """These items and then a pool's."""

        def joined(name: str, default: str) -> tuple[str, ...] | None:
            columns = [getattr(part, name) or (default,) * len(part) for part in (self, new)]
            return (getattr(self, name) or getattr(new, name)) and columns[0] + columns[1]

        return replace(
            self,
            ids=self.ids + new.ids,
            texts={name: column + new.texts[name] for name, column in self.texts.items()},
            counts=np.concatenate([self.counts, new.counts], dtype=self.counts.dtype),
            uncorrected=None
            if self.uncorrected is None
            else np.pad(self.uncorrected, ((0, len(new)), (0, 0))),
            votes=None,
            some_votes=self.votes or self.some_votes,
            groups=joined("groups", ""),
            splits=joined("splits", "train"),
            drawn=joined("drawn", "random"),
            machine=self.machine
            and self.machine.followed_by(new.machine or self.machine.take(np.full(len(new), -1))),
        )

    def partial_fields(self, field: str | None = None) -> tuple[str, ...]:
        """What a partial-input model sees: by default a pair's second field, or the choices."""
        if field is not None and field not in self.texts:
            raise InputError(
                f'{self.name} has no field "{field}". Use one of {", ".join(self.texts)}.'
            )
        if field is None and self.task == "single":
            raise InputError(
                f"{self.name} has one text field, so there is no part of the input to hide. "
                "Name two with data.text."
            )
        return (field,) if field else self.choices or self.fields[1:2]

    def showing(self, *visible: str) -> Annotations:
        """The same items with every other field blank: a partial input, or with none the null."""
        blank = ("",) * len(self)
        texts = {name: column if name in visible else blank for name, column in self.texts.items()}
        return replace(self, texts=texts)


def _bare(text: str) -> str:
    """In a short text, a handle, a link or an emoji may be much of what it says."""
    rest = _LINK_OR_RETWEET.sub(" ", html.unescape(text := text.casefold()))
    if len(words := re.findall(r"\w+", _HANDLE.sub(" ", rest))) < 7:
        words = re.findall(r"\w+", rest)
    return "".join(words if len("".join(words)) >= 15 else text.split())
