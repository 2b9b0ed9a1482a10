"""`words`: the words that give a class away, and those that writers should be made to use."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from budgetsweep.artifacts.corpus import read, visible_fields
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.scoring.cues import MIN_COUNT, STOP_WORDS, count_words, split_words

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Words:
    dataset: str
    visible: tuple[str, ...]
    cues: dict[str, list[str]]
    """Class → the words that point to it, strongest first."""
    constraints: dict[str, list[str]]
    """Class → the frequent words that it avoids most. Its writers must use one of them."""
    table: pd.DataFrame
    """word, class, count, total, pmi_bits and smoothed_pmi_bits, for every word and class."""
    notes: list[str]

    def rows(self, chosen: dict[str, list[str]]) -> pd.DataFrame:
        """The rows of `table` for `cues` or `constraints`, in their order."""
        pairs = [(word, name) for name, found in chosen.items() for word in found]
        return self.table.set_index(["word", "class"]).loc[pairs].reset_index()

    def to_json(self) -> dict[str, Any]:
        named = pd.concat([self.rows(self.cues), self.rows(self.constraints)])
        # JSON has no minus infinity.
        rows = named.astype(object).replace(-np.inf, None).to_dict("records")
        kept = ("dataset", "visible", "cues", "constraints", "notes")
        return {name: getattr(self, name) for name in kept} | {"pmi": rows}


def words(
    data: Any,
    *,
    field: str | None = None,
    choose_from: int | Mapping[str, int] = 1,
    min_count: int = MIN_COUNT,
    stop_words: Iterable[str] | None = None,
    **reading: Any,
) -> Words:
    """PMI per word and class, the cues, and the constraint words of Han, Kim and Oh (2020).

    `choose_from` is the number of constraint words, for all classes or by class; "*" stands for
    the classes not named. `stop_words` never become constraints; the default is a short English
    list. `data` and `reading` are as for `load`.
    """
    [annotations] = read([data], reading)
    alone = field is None and annotations.task == "single"
    visible = annotations.fields if alone else visible_fields(annotations, field)
    counts = count_words(annotations, visible)
    classes = counts.classes
    wanted = by_class(choose_from, classes, 1, "--choose-from")
    if min(wanted.values()) < 1:
        raise InputError("--choose-from: each class needs 1 word or more.")
    listed = [stop_words] if isinstance(stop_words, str) else stop_words
    stop = (
        STOP_WORDS if listed is None else {word for entry in listed for word in split_words(entry)}
    )

    cues, constraints, notes = {}, {}, []
    for column, name in enumerate(classes):
        cues[name] = [counts.words[row] for row in counts.cue_rows(column)]
        rows = counts.constraint_rows(column, wanted[name], min_count, stop)
        constraints[name] = [counts.words[row] for row in rows]
        if len(rows) < wanted[name]:
            notes.append(
                f"{name} has {len(rows)} of {wanted[name]} constraint words: no other word is both "
                f"rarer there than elsewhere and used {min_count} times or more. Add items, or "
                "lower --min-count."
            )
    most = counts.totals[[word not in stop for word in counts.words]].max(initial=0)
    if most < min_count:
        notes = [
            f"No word is frequent enough to be a constraint word: that takes {min_count} uses, and "
            f"apart from stop words the commonest has {most}. Add items, or lower --min-count."
        ]
    table = pd.DataFrame(
        {
            "word": np.repeat(np.array(counts.words, dtype=object), len(classes)),
            "class": classes * len(counts.words),
            "count": counts.counts.ravel(),
            "total": np.repeat(counts.totals, len(classes)),
            "pmi_bits": counts.pmi_bits.ravel(),
            "smoothed_pmi_bits": counts.smoothed_pmi_bits.ravel(),
        }
    )
    return Words(annotations.title, visible, cues, constraints, table, notes)


def by_class(
    given: Value | Mapping[str, Value], classes: Iterable[str], default: Value, option: str
) -> dict[str, Value]:
    """A value for each class, from one for all or from a mapping in which "*" is the rest."""
    values = dict(given) if isinstance(given, Mapping) else {"*": given}
    found = dict.fromkeys(classes, values.pop("*", default))
    spelling = {fold(name): name for name in found}
    for name, value in values.items():
        if fold(name) not in spelling:
            raise InputError(
                f'{option}: "{name}" is not one of {", ".join(found)}.{did_you_mean(name, found)}'
            )
        found[spelling[fold(name)]] = value
    return found
