"""A row for each annotator: how much they labelled, how well, and which way they lean."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.exclusion import annotator_scores, named_labels


@dataclass(frozen=True)
class AnnotatorRecord:
    id: str
    labels: int
    compared: int
    """Of their items, those that others labelled too."""
    agreement: float | None
    """With those others, beyond chance: 1 is always as they say, and 0 is a guesser's."""
    low: float | None
    high: float | None
    lean: dict[str, float]
    """Class → their share of it, less the others' on the same items."""
    flagged: bool
    reason: str | None


def annotators(data: Annotations) -> list[AnnotatorRecord]:
    """The flagged ones first, and then those whose agreement is most surely low."""
    votes = named_labels(data)
    found = annotator_scores(data)
    labels = np.bincount(votes.annotator)

    def number(value: float) -> float | None:
        return float(value) if np.isfinite(value) else None

    people = [
        AnnotatorRecord(
            votes.annotators[n].name,
            int(labels[n]),
            int(found.compared[n]),
            number(found.agreement[n]),
            number(found.low[n]),
            number(found.high[n]),
            dict(zip(data.outcomes, found.lean[n].tolist(), strict=True))
            if found.compared[n]
            else {},
            bool(found.flags[n]),
            found.flags[n] or None,
        )
        for n in np.flatnonzero(labels)
    ]
    return sorted(
        people, key=lambda p: (not p.flagged, p.low is None, p.high or 0, p.agreement or 0)
    )


def flagged_annotators_note(data: Annotations) -> str | None:
    """Without their ids, since notes end up in reports."""
    people = annotators(data) if data.names_annotators else []
    if not (flagged := [person for person in people if person.flagged]):
        return None
    share = sum(person.labels for person in flagged) / data.counts.sum()
    return (
        f"Annotators who are no better than guessing, or always give one answer: {len(flagged):,} "
        f"of {len(people):,}, with {share:.1%} of the labels. `budgetsweep annotators` lists them, "
        "and --exclude flagged leaves them out."
    )
