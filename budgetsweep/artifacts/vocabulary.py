"""`words` finds the words that give a class away, and those that writers should be made to use."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from budgetsweep.artifacts.datasets import load_datasets, visible_fields
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.scoring.cues import MIN_COUNT, STOP_WORDS, WordCounts, count_words, split_words

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Words:
    """How a dataset's words go with its classes, as `words` found it.

    Attributes:
        dataset: The dataset's title.
        visible: The fields whose words were counted.
        cues: For each class, the words that point to it, strongest first.
        constraints: For each class, the frequent words that it avoids most. In a constrained task,
            its writers must use one of them.
        table: `word`, `class`, `count`, `total`, `pmi_bits` and `smoothed_pmi_bits`, with a row for
            every word and class.
        notes: Sentences that say why a class has fewer constraint words than were asked for.
    """

    dataset: str
    visible: tuple[str, ...]
    cues: dict[str, list[str]]
    constraints: dict[str, list[str]]
    table: pd.DataFrame
    notes: list[str]

    def rows(self, chosen: dict[str, list[str]]) -> pd.DataFrame:
        """Look up the counts and the PMI (pointwise mutual information) of some words with a class.

        Args:
            chosen: For each class, some words, as in `cues` or `constraints`.

        Returns:
            The rows of `table` for those pairs of a word and a class, in their order.
        """
        pairs = [(word, name) for name, class_words in chosen.items() for word in class_words]
        return self.table.set_index(["word", "class"]).loc[pairs].reset_index()

    def to_json(self) -> dict[str, Any]:
        """Convert the result to plain values, as `--json` prints them.

        Returns:
            All attributes but `table`, and as `pmi` its rows for the cues (words that point to a
            class) and the constraint words (those that it avoids). Their pointwise mutual
            information is None for a word that the class never uses, since JSON has no minus
            infinity.
        """
        rows = pd.concat([self.rows(self.cues), self.rows(self.constraints)])
        return {
            "dataset": self.dataset,
            "visible": self.visible,
            "cues": self.cues,
            "constraints": self.constraints,
            "notes": self.notes,
            "pmi": rows.astype(object).replace(-np.inf, None).to_dict("records"),
        }


def words(
    data: Any,
    *,
    field: str | None = None,
    choose_from: int | Mapping[str, int] = 1,
    min_count: int = MIN_COUNT,
    stop_words: Iterable[str] | None = None,
    **reading: Any,
) -> Words:
    """Find the words that give each class away, and the words that its writers should use.

    Words are ranked by pointwise mutual information, PMI(w, c) = log₂ p(w, c) / (p(w) p(c)). A
    class's cues have the highest smoothed PMI. Its constraint words (Han, Kim and Oh, 2020) are the
    frequent words with the lowest PMI, so that requiring them works against writers' habits.

    Args:
        data: Anything that `load` takes.
        field: The name of the field whose words are counted, or its position from 1. The default
            is the only field, a pair's second, or a multiple-choice task's options.
        choose_from: The number of constraint words, for all classes or by class. In a mapping, "*"
            stands for the classes that are not named.
        min_count: The fewest uses with which a word can be a constraint word.
        stop_words: Words that never become constraint words. The default is a short English list.
        **reading: Options for `load`.

    Returns:
        The cues, the constraint words, and the PMI of every word and class.

    Raises:
        InputError: If an option or the data cannot be used.

    Examples:
        >>> import budgetsweep as bs
        >>> result = bs.artifacts.words("demo", choose_from=2)
        >>> result.cues["contradiction"][0]
        'apparently'
        >>> len(result.constraints["contradiction"])
        2
    """
    [annotations] = load_datasets([data], reading)
    if field is None and annotations.task == "single":
        visible = annotations.fields
    else:
        visible = visible_fields(annotations, field)
    counts = count_words(annotations, visible)
    wanted_by_class = expand_per_class(choose_from, counts.classes, 1, "--choose-from")
    if min(wanted_by_class.values()) < 1:
        raise InputError("--choose-from: each class needs 1 word or more.")
    excluded_words = _read_stop_words(stop_words)

    cues = {}
    constraints = {}
    for column, name in enumerate(counts.classes):
        cues[name] = [counts.words[row] for row in counts.cue_rows(column)]
        rows = counts.constraint_rows(column, wanted_by_class[name], min_count, excluded_words)
        constraints[name] = [counts.words[row] for row in rows]
    notes = _explain_missing_constraints(
        counts, constraints, wanted_by_class, min_count, excluded_words
    )
    return Words(annotations.title, visible, cues, constraints, _pmi_table(counts), notes)


def expand_per_class(
    setting: Value | Mapping[str, Value], classes: Iterable[str], default: Value, option: str
) -> dict[str, Value]:
    """Turn a setting that may differ between classes into a value for every class.

    Args:
        setting: One value for all classes, or values by class name, in which "*" is the rest.
        classes: The classes' names. The setting may spell them in another case.
        default: The value of a class that the setting does not cover.
        option: The command-line option that an error should name.

    Returns:
        Each class's value, in the order of `classes`.

    Raises:
        InputError: If the setting names a class that there is not.

    Examples:
        >>> expand_per_class({"Yes": 3}, ["yes", "no"], 1, "--choose-from")
        {'yes': 3, 'no': 1}
    """
    given = dict(setting) if isinstance(setting, Mapping) else {"*": setting}
    values = dict.fromkeys(classes, given.pop("*", default))
    class_by_folded_name = {fold(name): name for name in values}
    for name, value in given.items():
        if fold(name) not in class_by_folded_name:
            raise InputError(
                f'{option}: "{name}" is not one of {", ".join(values)}.{did_you_mean(name, values)}'
            )
        values[class_by_folded_name[fold(name)]] = value
    return values


def _read_stop_words(stop_words: Iterable[str] | None) -> Collection[str]:
    """Return the set of words that writers may never be required to use.

    Args:
        stop_words: A string or several, which are split into words as texts are. None gives the
            default English list.
    """
    if stop_words is None:
        return STOP_WORDS
    entries = [stop_words] if isinstance(stop_words, str) else stop_words
    return {word for entry in entries for word in split_words(entry)}


def _explain_missing_constraints(
    counts: WordCounts,
    constraints: dict[str, list[str]],
    wanted_by_class: dict[str, int],
    min_count: int,
    stop_words: Collection[str],
) -> list[str]:
    """Explain why classes have fewer constraint words than were asked for.

    Those are the frequent words that a class avoids most, which its writers will have to use.

    Args:
        counts: How often each word occurs in each class.
        constraints: The words that were found, by class.
        wanted_by_class: How many each class should have.
        min_count: The fewest uses, over all classes, that such a word needs.
        stop_words: The words that may not be chosen.

    Returns:
        A single sentence if no other word has `min_count` uses. Otherwise one for each class that
        is short, so none if all have enough.
    """
    highest_count = counts.totals[[word not in stop_words for word in counts.words]].max(initial=0)
    if highest_count < min_count:
        return [
            f"No word is frequent enough to be a constraint word: that takes {min_count} uses, and "
            f"apart from stop words the commonest has {highest_count}. Add items, or lower "
            "--min-count."
        ]
    return [
        f"{name} has {len(constraints[name])} of {wanted} constraint words: no other word is both "
        f"rarer there than elsewhere and used {min_count} times or more. Add items, or "
        "lower --min-count."
        for name, wanted in wanted_by_class.items()
        if len(constraints[name]) < wanted
    ]


def _pmi_table(counts: WordCounts) -> pd.DataFrame:
    """Tabulate how strongly each word goes with each class.

    Args:
        counts: How often each word occurs in each class.

    Returns:
        A row for every word and class, with `word`, `class`, its `count` there, its `total`, and
        their pointwise mutual information as `pmi_bits` and `smoothed_pmi_bits`.
    """
    classes = counts.classes
    return pd.DataFrame(
        {
            "word": np.repeat(np.array(counts.words, dtype=object), len(classes)),
            "class": classes * len(counts.words),
            "count": counts.counts.ravel(),
            "total": np.repeat(counts.totals, len(classes)),
            "pmi_bits": counts.pmi_bits.ravel(),
            "smoothed_pmi_bits": counts.smoothed_pmi_bits.ravel(),
        }
    )
