"""This module reports on each annotator: how much they labelled, how well, and how they lean."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.exclusion import annotator_scores, named_labels


@dataclass(frozen=True)
class AnnotatorRecord:
    """A record says how one person's labels compare with other people's on the same items.

    Attributes:
        id: The annotator's id in the data.
        labels: The number of labels that they gave.
        compared: The number of their items that others labelled too.
        agreement: Their agreement with those others, beyond chance: 1 is always as the others say,
            and 0 is a guesser's. It is None where there is too little to go by.
        low: The lower end of its 95% interval, or None.
        high: The upper end, or None.
        lean: For each class or tag, their share of it less the others' on the same items.
        flagged: Whether they are no better than guessing, or always give one answer.
        reason: Which of those two it is, or None if they are not flagged.
    """

    id: str
    labels: int
    compared: int
    agreement: float | None
    low: float | None
    high: float | None
    lean: dict[str, float]
    flagged: bool
    reason: str | None


def annotators(data: Annotations) -> list[AnnotatorRecord]:
    """Score every named annotator by their agreement with the others, and flag careless ones.

    Careless means no better than guessing, or always giving one answer.

    Args:
        data: Labels that say who gave them.

    Returns:
        A record per person. The flagged ones come first. Within the flagged and the others, the
        lowest upper end of the agreement's interval comes first, and people without an interval
        last.

    Raises:
        InputError: If the data does not say who gave its labels.

    Examples:
        >>> import budgetsweep as bs
        >>> people = bs.annotators(bs.load("pilot.csv"))
        >>> sorted((person.id, person.labels, person.flagged) for person in people)
        [('a', 300, False), ('b', 300, False), ('c', 300, False)]
    """
    labels = named_labels(data)
    scores = annotator_scores(data)
    labels_per_person = np.bincount(labels.annotator)
    records = []
    for person in np.flatnonzero(labels_per_person):
        lean = {}
        if scores.compared[person]:
            lean = dict(zip(data.outcomes, scores.lean[person].tolist(), strict=True))
        records.append(
            AnnotatorRecord(
                id=labels.annotators[person].name,
                labels=int(labels_per_person[person]),
                compared=int(scores.compared[person]),
                agreement=_finite_or_none(scores.agreement[person]),
                low=_finite_or_none(scores.low[person]),
                high=_finite_or_none(scores.high[person]),
                lean=lean,
                flagged=bool(scores.flags[person]),
                reason=scores.flags[person] or None,
            )
        )
    return sorted(records, key=_worst_first_key)


def _finite_or_none(value: float) -> float | None:
    """Return the value as a plain float, or None if it is NaN or infinite."""
    return float(value) if np.isfinite(value) else None


def _worst_first_key(record: AnnotatorRecord) -> tuple[bool, bool, float, float]:
    """Build the key that sorts annotators from the worst to the best.

    Args:
        record: One person's agreement with the others, its interval, and whether they are flagged
            as careless.

    Returns:
        A key that puts flagged people first, then within each part those who have an interval, then
        the lower upper end, and then the lower agreement. A missing number counts as 0.
    """
    return not record.flagged, record.low is None, record.high or 0, record.agreement or 0


def flagged_annotators_note(data: Annotations) -> str | None:
    """Write a warning on how many annotators are flagged, and what share of the labels they gave.

    An annotator is flagged for being no better than guessing, or always giving one answer. The
    warning leaves their ids out, since notes end up in reports.

    Args:
        data: The labels.

    Returns:
        The warning, or None if nobody is flagged or the data names no annotators.
    """
    people = annotators(data) if data.names_annotators else []
    flagged = [person for person in people if person.flagged]
    if not flagged:
        return None
    share = sum(person.labels for person in flagged) / data.counts.sum()
    return (
        f"Annotators who are no better than guessing, or always give one answer: {len(flagged):,} "
        f"of {len(people):,}, with {share:.1%} of the labels. `budgetsweep annotators` lists them, "
        "and --exclude flagged leaves them out."
    )
