"""Leaving annotators out, by name or because they are flagged."""

from collections import Counter
from dataclasses import replace

import numpy as np

from budgetsweep.annotator_scores import AnnotatorScores, score_annotators, score_tags
from budgetsweep.data.annotations import Annotations, Votes
from budgetsweep.data.source import hashed_name, option
from budgetsweep.errors import InputError

EXCLUDED = "labels of excluded annotators"


def who_said_what(data: Annotations) -> Votes:
    data = data.tag(0) if data.tags else data
    if (votes := data.votes or data.some_votes) is None:
        raise InputError(
            f"{data.name} does not say who gave each label. Name that column with "
            f"{option('annotator')}, or set it to file if each person has a file."
        )
    return votes


def scores_of(data: Annotations) -> AnnotatorScores:
    """With tags, each answer to each is a label, and a lean is towards ticking one."""
    votes, tags = who_said_what(data), data.tags
    if tags is None:
        return score_annotators(
            votes.item, votes.annotator, votes.label, data.counts, data.is_ordinal
        )
    return score_tags(votes.item, votes.annotator, tags.ticks[tags.annotator >= 0], data.tallies)


def without_annotators(data: Annotations, names: list[str]) -> Annotations:
    votes, wanted = who_said_what(data), [hashed_name(name) for name in names]
    people = [hashed_name(name) for name in votes.annotators]
    if unknown := [n for n, name in enumerate(wanted, 1) if name not in (*people, "flagged")]:
        raise InputError(
            f"{data.name} has no annotator like entry {unknown[0]} of {option('exclude')}. "
            "`budgetsweep annotators` lists them."
        )
    out = np.isin(people, wanted)
    if "flagged" in wanted:
        flags = scores_of(data).flags
        out[: len(flags)] |= np.array(flags) != ""
    gone, counts = out[votes.annotator], data.counts.copy()
    np.subtract.at(counts, (votes.item[gone], votes.label[gone] * (not data.tags)), 1)
    if not len(kept := np.flatnonzero(counts.any(axis=1))):
        raise InputError(f"{data.name}: {option('exclude')} leaves no label. Name fewer people.")
    lost = {
        EXCLUDED: int(gone.sum()),
        "items with no other label": len(data) - len(kept),
    }
    note = f"Annotators left out: {out.sum():,} of {len(people):,}."
    dropped = dict(Counter(data.reading.dropped) + Counter(lost))
    # Their labels were delivered, so `next` must not wait for them.
    delivered = Counter(data.ids[row] for row in votes.item[gone].tolist())
    votes = Votes(votes.item[~gone], votes.annotator[~gone], votes.label[~gone], votes.annotators)
    return replace(
        data,
        counts=counts,
        tags=data.tags and data.tags.where(~np.append(out, False)[data.tags.annotator]),
        votes=data.votes and votes,
        some_votes=data.some_votes and votes,
        reading=replace(data.reading, dropped=dropped, notes=(*data.reading.notes, note)),
        ledger=data.ledger and replace(data.ledger, excluded=delivered),
    ).take(kept)
