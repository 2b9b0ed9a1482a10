"""Annotators are scored against each other here, and left out by name or for being flagged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.annotator_scores import AnnotatorScores, score_annotators, score_tags
from budgetsweep.data.labels import LabelTable
from budgetsweep.data.spelling import hashed_name
from budgetsweep.errors import InputError, option_name

EXCLUDED = "labels of excluded annotators"
"""The reason under which `Reading.dropped` counts them."""


def named_labels(data: Annotations) -> LabelTable:
    """Get the labels whose annotator is a known person.

    Args:
        data: Any dataset.

    Returns:
        Those rows of its label table.

    Raises:
        InputError: If the data names nobody.
    """
    if not data.names_annotators:
        raise InputError(
            f"{data.name} does not say who gave each label. Name that column with "
            f"{option_name('annotator')}, or set it to file if each person has a file."
        )
    return data.labels.by_named_people


def annotator_scores(data: Annotations) -> AnnotatorScores:
    """Measure how well each person agrees with the others, and flag the careless ones.

    Someone with ten or more items that others labelled too can be flagged as guessing, or as always
    giving one answer, at a false discovery rate of 5%.

    Args:
        data: A dataset that names its annotators. With tags, each tag is scored as a question.

    Returns:
        For each annotator number, the agreement (0 is chance and 1 is perfect) with its 95%
        interval, the classes that they favour, and any flag.

    Raises:
        InputError: If the data names no annotator.
    """
    labels = named_labels(data)
    item, annotator = labels.item.astype(np.int64), labels.annotator.astype(np.int64)
    if data.tags:
        return score_tags(item, annotator, labels.answers.astype(bool), data.tallies)
    answers = labels.answers[:, 0].astype(np.int64)
    return score_annotators(item, annotator, answers, data.counts, data.is_ordinal)


def flagged_annotators(data: Annotations) -> list[str]:
    """Name the people who are no better than guessing, or who always give one answer.

    Args:
        data: A dataset that names its annotators.

    Returns:
        Their ids.

    Raises:
        InputError: If the data names nobody.
    """
    people, flags = named_labels(data).annotators, annotator_scores(data).flags
    return [person.name for person, flag in zip(people, flags, strict=False) if flag]


def without_annotators(data: Annotations, names: Sequence[str]) -> Annotations:
    """Leave out some people's labels, and the items that then have none.

    Args:
        data: A dataset that names its annotators.
        names: Their ids or hashed ids, or "flagged" for all who seem to guess or always give one
            answer, as `annotator_scores` judges.

    Returns:
        A smaller copy, whose `reading` counts what was left out and has a note on it.

    Raises:
        InputError: If the data names no annotator, a name is nobody's, or no human label is left.
    """
    people = [hashed_name(person.name) for person in named_labels(data).annotators]
    wanted = [hashed_name(name) for name in names]
    for number, name in enumerate(wanted, 1):
        if name not in (*people, "flagged"):
            raise InputError(
                f"{data.name} has no annotator like entry {number} of {option_name('exclude')}. "
                "`budgetsweep annotators` lists them."
            )
    is_excluded = np.isin(people, wanted)
    if "flagged" in wanted:
        flags = annotator_scores(data).flags
        is_excluded[: len(flags)] |= np.array(flags) != ""

    is_left_out = np.isin(data.labels.annotator, np.flatnonzero(is_excluded))
    rest = replace(data, labels=data.labels.select(~is_left_out))
    still_labelled = np.flatnonzero(rest.counts.any(axis=1))
    if not len(still_labelled):
        raise InputError(
            f"{data.name}: {option_name('exclude')} leaves no label. Name fewer people."
        )
    lost = {
        EXCLUDED: int(is_left_out.sum()),
        "items with no other label": len(data) - len(still_labelled),
    }
    reading = replace(data.reading, dropped=dict(Counter(data.reading.dropped) + Counter(lost)))
    rest = replace(rest, reading=reading).take(still_labelled)
    return rest.with_notes(f"Annotators left out: {is_excluded.sum():,} of {len(people):,}.")
