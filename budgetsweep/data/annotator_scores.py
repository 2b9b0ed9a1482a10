"""How well each annotator agrees with the others, and who is no better than a guesser.

Arrays have an entry per label. It imports nothing of the package, since reading data uses it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, stdtrit

FEWEST_LABELS = 10
"""On items that others labelled too. With fewer, nobody is judged."""
FALSE_DISCOVERY_RATE = 0.05
_CELLS = 500_000
GUESSING, ONE_ANSWER = "no better than guessing", "always one answer"


@dataclass(frozen=True, eq=False)
class AnnotatorScores:
    """An entry per annotator, which is NaN where there is too little to go by."""

    compared: np.ndarray
    """Labels on items that others labelled too."""
    agreement: np.ndarray
    """1 is always as the others, and 0 is as if the same answers were dealt to other items."""
    low: np.ndarray
    high: np.ndarray
    lean: np.ndarray
    """Annotators × classes: their share of each, less the others' on the same items."""
    flags: list[str]
    chance_disagreement: np.ndarray
    """The disagreement that guessing would give."""


def class_distances(totals: np.ndarray, ordinal: bool) -> np.ndarray:
    """Classes × classes. Ordinal ones are Krippendorff's: the squared distance of mean ranks."""
    if not ordinal:
        return 1 - np.eye(len(totals))
    ranks = (np.cumsum(totals) - totals / 2) / totals.sum()
    return np.subtract.outer(ranks, ranks) ** 2


def score_annotators(
    item: np.ndarray, who: np.ndarray, label: np.ndarray, counts: np.ndarray, ordinal: bool
) -> AnnotatorScores:
    """`counts` are all of the items' labels, also those whose annotator is not known."""
    first = _score(item, who, label, counts, np.ones(len(who), dtype=bool), ordinal)
    # Guessers blur what the others are compared with, so the second pass is without them.
    trusted, counts = np.array(first.flags)[who] == "", counts.copy()
    np.subtract.at(counts, (item[~trusted], label[~trusted]), 1)
    return first if trusted.all() else _score(item, who, label, counts, trusted, ordinal)


def score_tags(
    item: np.ndarray, who: np.ndarray, ticks: np.ndarray, tallies: np.ndarray
) -> AnnotatorScores:
    """Each tag counts by its chance disagreement. `lean` is annotators × tags."""
    counted = np.ones(len(who), dtype=bool)
    each = [
        _score(item, who, own.astype(int), tallies[:, 2 * n : 2 * n + 2], counted, False)
        for n, own in enumerate(ticks.T)
    ]
    agreements, lows, chances = (
        np.array([getattr(own, n) for own in each])
        for n in ("agreement", "low", "chance_disagreement")
    )
    size, weights = each[0].compared, np.nan_to_num(chances) * np.isfinite(agreements)
    with np.errstate(invalid="ignore", divide="ignore"):
        weights /= weights.sum(axis=0)
        agreement = (weights * np.nan_to_num(agreements)).sum(axis=0)
        # Ticks of one answer hang together, so the truth lies between their errors' two sums.
        margins = weights * np.nan_to_num(agreements - lows)
        margin = np.sqrt(np.linalg.norm(margins, axis=0) * margins.sum(axis=0))
        # How likely it is that someone who ticks as the others do has ticked nothing.
        lean = np.column_stack([own.lean[:, 1] for own in each])
        never = np.bincount(who, ticks.any(axis=1)) == 0
        one_answer = np.where(never, np.exp(size * np.nan_to_num(lean).min(axis=1)), 1)
        flags = _flags(size, agreement, margin / 2, one_answer)
    margin = np.where(margin > 1e-6, margin, np.nan)
    return AnnotatorScores(
        size,
        agreement,
        agreement - margin,
        np.minimum(agreement + margin, 1),
        lean,
        flags,
        np.nansum(chances, axis=0),
    )


def _score(
    item: np.ndarray,
    who: np.ndarray,
    label: np.ndarray,
    counts: np.ndarray,
    is_counted: np.ndarray,
    ordinal: bool,
) -> AnnotatorScores:
    people, classes = int(who.max()) + 1, counts.shape[1]
    _, first, pair = np.unique(
        item.astype(np.int64) * people + who, return_index=True, return_inverse=True
    )
    # Nobody is compared with themselves, and an item counts once however often they labelled it.
    own = csr_array((is_counted.astype(int), (pair, label)), (len(first), classes))
    others = csr_array(counts)[item[first]] - own
    depth = others.sum(axis=1)
    others, who, label, depth = (
        part[depth > 0] for part in (others, who[first], label[first], depth)
    )
    size = np.bincount(who, minlength=people)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(who, values, people) / size

    with np.errstate(invalid="ignore", divide="ignore"):
        distance, prior = (
            class_distances(counts.sum(axis=0), ordinal),
            counts.sum(axis=0) / counts.sum(),
        )
        shares, rows = csr_array(others / depth[:, None]), np.arange(len(who))
        by_person = csr_array((1 / size[who], (who, rows)), (people, len(who)))
        said = csr_array((np.ones(len(who)), (rows, label)), others.shape)
        habit, theirs = ((by_person @ part).toarray() for part in (said, shares))
        to_habit, to_theirs = habit @ distance, theirs @ distance
        observed, moved, spread, apart, alike = np.zeros((5, len(who)))
        for part in np.array_split(rows, len(rows) * classes // _CELLS + 1):  # dense, so in parts
            dense, person, at = (
                shares[part].toarray(),
                who[part],
                (np.arange(len(part)), label[part]),
            )
            far = dense @ distance if ordinal else 1 - dense
            observed[part], apart[part], alike[part] = far[at], (far * dense).sum(axis=1), dense[at]
            # Chance moves with each item's answer and with the others' shares.
            moved[part] = to_theirs[person, at[1]] + (to_habit[person] * dense).sum(axis=1)
            centred, usual = far - to_theirs[person], habit[person]
            spread[part] = (usual * centred**2).sum(axis=1) - (usual * centred).sum(axis=1) ** 2
        chance = (to_habit * theirs).sum(axis=1)
        agreement = (1 - mean(observed) / chance) * size / np.maximum(size - 1, 1)
        agreement = np.minimum(agreement, 1)
        # The delta method.
        pull = (observed - (1 - agreement[who]) * moved) / chance[who]
        error = np.sqrt(np.maximum(mean(pull**2) - mean(pull) ** 2, 0) / (size - 1))
        # The same, were the answers dealt at random: a few lucky labels cannot shrink this one.
        guessing_error = np.sqrt(np.maximum(mean(spread), 0) / (size - 1)) / chance
        margin = stdtrit(size - 1, 0.975) * np.maximum(error, guessing_error)
        likelihood = (alike * depth + prior[label]) / (depth + 1)
        one_answer = np.where(
            habit.max(axis=1) > 1 - 1e-9, np.exp(size * mean(np.log(likelihood))), 1
        )
        # Hard items leave less to agree with.
        room = 1 - mean(apart) / (to_theirs * theirs).sum(axis=1)
        flags = _flags(size, agreement / room, guessing_error / room, one_answer)
    known = np.where(size >= 2, agreement, np.nan)
    margin = np.where((size >= FEWEST_LABELS) & (margin > 1e-6), margin, np.nan)
    lean = np.where(size[:, None] > 0, habit - theirs, np.nan)
    return AnnotatorScores(
        size, known, known - margin, np.minimum(known + margin, 1), lean, flags, chance
    )


def _flags(
    size: np.ndarray, agreement: np.ndarray, error: np.ndarray, one_answer: np.ndarray
) -> list[str]:
    """A guesser is not above chance, and is clearly below the usual annotator."""
    judged = size >= FEWEST_LABELS
    above_chance = judged & (agreement > 2 * error) & (error > 1e-9)
    below = np.ones(len(size))
    if (varied := judged & (error > 1e-9)).any() and above_chance.any():
        usual = np.median(np.repeat(agreement[varied], size[varied]))
        suspect = varied & ~above_chance & (agreement < usual / 2)
        below[suspect] = ndtr((agreement - usual) / error)[suspect]
    chances = np.where(judged, np.minimum(below, one_answer), 1)
    # Benjamini and Hochberg (1995).
    ranked = np.sort(chances[judged])
    passing = ranked[ranked <= FALSE_DISCOVERY_RATE * np.arange(1, len(ranked) + 1) / len(ranked)]
    reasons = np.where(one_answer < 1, ONE_ANSWER, GUESSING)
    return np.where(judged & (chances <= passing.max(initial=-1)), reasons, "").tolist()
