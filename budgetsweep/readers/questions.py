"""This module turns a reader's doubt into a question, whose every answer has been tried."""

import csv
import io
import shlex
import textwrap
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.readers.doubt import Doubt, LabelDoubt, Options
from budgetsweep.readers.plausibility import overall_agreement
from budgetsweep.readers.source import DataSource

_MOST_SHOWN = 5
_MOST_TRIES = 60
_FEWEST_TRIES = 8
_ROWS_IN_ALL_TRIES = 3_000_000
"""A large file gets fewer tries, so that its question does not take minutes."""
_FAIR_AGREEMENT = 0.2
_SHOWN_CLASSES = 6
_SHOWN_CHARACTERS = 70
_OPTIONS_OF_THE_COMMAND = {"path", "name", "ledger", "accept", "exclude"}
"""These do not say how a file is read, so an answer does not repeat them."""


@dataclass(frozen=True)
class PossibleReading:
    """One way to read a file, which has been tried and gives a plausible dataset.

    Attributes:
        options: All the reading options that give it, as `load` takes them.
        changes: Those that differ from the given ones, with an empty value for one that must go.
        data: The dataset that they give.
    """

    options: Options
    changes: Options = field(repr=False)
    data: Annotations = field(repr=False)

    @property
    def flags(self) -> str:
        """The options as they are typed in a shell."""
        return shlex.join(word for item in self.options.items() for word in _as_flag(*item))

    def describe(self) -> str:
        """Write three lines: the dataset's counts, one of its items, and the options.

        Returns:
            The lines, joined.
        """
        return "\n".join([_describe_counts(self.data), _describe_item(self.data), self.flags])


class UnclearReading(InputError):
    """A file can be read in several ways, or the usual way gives a result that looks wrong.

    Args:
        message: The cause, and each of the readings with its options.
        readings: Those readings, the likeliest first. Pass the `options` of one to `load`.

    Examples:
        >>> import budgetsweep as bs
        >>> import pandas as pd
        >>> table = pd.DataFrame({"text": list("abcd"), "ada": [1, 2, 3, 1], "ben": [1, 2, 3, 2]})
        >>> try:
        ...     bs.load(table)
        ... except bs.UnclearReading as error:
        ...     print(error.readings[0].options)
        {'layout': 'wide', 'label': ['ada', 'ben']}
    """

    def __init__(self, message: str, readings: tuple[PossibleReading, ...] = ()) -> None:
        super().__init__(message)
        self.readings = readings


def build_question(
    doubt: Doubt, spec: DataSource, read: Callable[[DataSource], Annotations], rows: int = 0
) -> UnclearReading:
    """Try the answers to a doubt, and word the question that offers the plausible ones.

    Args:
        doubt: What stopped the reading.
        spec: The options that it was made with.
        read: Reads the same source with other options. It raises a `Doubt` at a result that is not
            plausible.
        rows: The source's number of rows, if that is known.

    Returns:
        The error, for the caller to raise.
    """
    tries = int(np.clip(_ROWS_IN_ALL_TRIES // max(rows, 1), _FEWEST_TRIES, _MOST_TRIES))
    readings = _try_answers(doubt, spec, read, tries)
    if not readings:
        return UnclearReading(str(doubt))
    shown = readings[:_MOST_SHOWN]
    ways = "this way" if len(shown) == 1 else "these ways"
    if len(readings) > len(shown):
        ways += ", among others"
    parts = [f"{doubt.cause} It can be read in {ways}:"]
    for number, reading in enumerate(shown, start=1):
        parts.append(f"{number}. {textwrap.indent(reading.describe(), '   ').lstrip()}")
    closing = "Give the right reading's options, in place of any that you gave."
    parts.append(f"{closing} {doubt.advice}".rstrip())
    return UnclearReading("\n\n".join(parts), tuple(shown))


def _try_answers(
    doubt: Doubt, spec: DataSource, read: Callable[[DataSource], Annotations], tries: int
) -> list[PossibleReading]:
    """Read a source with each answer to a doubt, and with the answers to any doubt that follows.

    Returns:
        The readings that differ from each other, in the order of the answers. If all columns were
        tried as the labels, those on which people agree come first.
    """
    waiting = deque(doubt.answers)
    is_search = isinstance(doubt, LabelDoubt)
    tried: list[Options] = []
    readings: dict[tuple[object, ...], PossibleReading] = {}
    while waiting and len(tried) < tries:
        answer = waiting.popleft()
        if answer in tried:
            continue
        tried.append(answer)
        other_spec = spec.model_copy(update=answer)
        try:
            data = read(other_spec)
        except Doubt as further:
            # An answer that overturns this one is no step further, and is in the queue already.
            waiting += [answer | more for more in further.answers if not _overturns(more, answer)]
            is_search |= isinstance(further, LabelDoubt)
            continue
        except InputError:
            continue
        if _is_pointless(data, spec):
            continue
        options = other_spec.model_dump(exclude_defaults=True, exclude=_OPTIONS_OF_THE_COMMAND)
        identity = (data.digest, data.labels.annotators)
        readings.setdefault(identity, PossibleReading(options, answer, data))
    if not is_search:
        return list(readings.values())
    # Items that are too few to stop a reading at a negative α are still enough not to offer it.
    alphas = [(overall_agreement(reading.data) or 0, reading) for reading in readings.values()]
    ranked = sorted(alphas, key=lambda pair: pair[0] < _FAIR_AGREEMENT)
    return [reading for alpha, reading in ranked if alpha >= 0]


def _is_pointless(data: Annotations, spec: DataSource) -> bool:
    """Tell whether a reading has one class, or makes tags of classes that exclude each other."""
    if not data.tags:
        return bool(np.count_nonzero(data.counts.sum(axis=0)) < 2)
    ticks = data.tallies[:, 1::2].sum(axis=1)
    return not spec.multi_label and bool((ticks == data.counts.sum(axis=1)).all())


def _overturns(later: Options, earlier: Options) -> bool:
    """Tell whether an answer changes an option that an earlier one has set."""
    return any(earlier.get(key) not in (None, [], value) for key, value in later.items())


def _describe_counts(data: Annotations) -> str:
    """Say how many items, labels and annotators a dataset has, its α, and its commonest classes."""
    sizes = f"{len(data):,} items with {data.counts.sum():,} labels"
    if data.names_all_annotators:
        people = len(np.unique(data.labels.by_people.annotator))
        sizes += f" from {people:,} annotator{'s' * (people > 1)}"
    if (alpha := overall_agreement(data)) is not None:
        sizes += f" (α {alpha:.2f})"
    totals = data.tallies.sum(axis=0)[1::2] if data.tags else data.counts.sum(axis=0)
    return f"{sizes}. {'Tags' if data.tags else 'Classes'}: {_list_counts(data.outcomes, totals)}."


def _describe_item(data: Annotations) -> str:
    """Quote the first item's texts, or else its id, and list its labels."""
    texts = [f'{name} "{_shorten(column[0])}"' for name, column in data.texts.items()]
    counts = data.tallies[0, 1::2] if data.tags else data.counts[0]
    item = ", ".join(texts) or f"id {_shorten(data.ids[0])}"
    labels = _list_counts(data.outcomes, counts)
    if counts.sum() <= _SHOWN_CLASSES:
        labels = ", ".join(map(_shorten, np.repeat(data.outcomes, counts)))
    return f"The first has {item}. Its {'ticks' if data.tags else 'labels'}: {labels or 'none'}."


def _list_counts(names: tuple[str, ...], counts: np.ndarray) -> str:
    """List the commonest classes that have labels, as in "spam (20), ham (10)"."""
    order = [number for number in np.argsort(-counts, kind="stable") if counts[number]]
    shown = [f"{_shorten(names[number])} ({counts[number]:,})" for number in order[:_SHOWN_CLASSES]]
    rest = f" and {len(order) - len(shown):,} more" if len(order) > len(shown) else ""
    return ", ".join(shown) + rest


def _shorten(text: str) -> str:
    """Put a text on one line, and cut it if it is long."""
    text = " ".join(text.split())
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 1] + "…"


def _as_flag(key: str, value: object) -> list[str]:
    """Spell a reading option as the command line's words, before any quoting for the shell."""
    flag = f"--{key.replace('_', '-')}"
    if isinstance(value, bool):
        return [flag] if value else ["--nominal"] * (key == "ordinal")
    if isinstance(value, dict):
        value = [f"{old}={new or ''}" for old, new in value.items()]
    if isinstance(value, list):
        line = io.StringIO()
        entries = [f"{entry:g}" if isinstance(entry, float) else entry for entry in value]
        csv.writer(line, lineterminator="").writerow(entries)
        value = line.getvalue()
    return [flag, str(value)]
