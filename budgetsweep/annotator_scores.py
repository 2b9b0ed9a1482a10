"""How well each annotator agrees with the others, and who is no better than a guesser.

Arrays have an entry per label. It imports nothing of the package, since reading data uses it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

FEWEST_LABELS = 10
"""On items that others labelled too. With fewer, nobody is judged."""
FALSE_DISCOVERY_RATE = 0.05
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


def disagreements(totals: np.ndarray, ordinal: bool) -> np.ndarray:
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


def _score(
    item: np.ndarray,
    who: np.ndarray,
    label: np.ndarray,
    counts: np.ndarray,
    is_counted: np.ndarray,
    ordinal: bool,
) -> AnnotatorScores:
    people, classes = int(who.max()) + 1, counts.shape[1]
    _, pair = np.unique(item.astype(np.int64) * people + who, return_inverse=True)
    own = np.zeros((pair.max() + 1, classes))
    np.add.at(own, (pair, label), is_counted)
    # Nobody is compared with themselves, and an item counts once however often they labelled it.
    first = np.unique(pair, return_index=True)[1]
    others = (counts[item] - own[pair])[first]
    rows = first[shared := others.any(axis=1)]
    who, said, others = who[rows], np.eye(classes)[label[rows]], others[shared]
    size = np.bincount(who, minlength=people)

    def mean(values: np.ndarray) -> np.ndarray:
        totals = np.zeros((people, *values.shape[1:]))
        np.add.at(totals, who, values)
        return (totals.T / size).T

    with np.errstate(invalid="ignore", divide="ignore"):
        distance = disagreements(counts.sum(axis=0), ordinal)
        shares = others / others.sum(axis=1, keepdims=True)
        habit, theirs = mean(said), mean(shares)
        chance = ((habit @ distance) * theirs).sum(axis=1)
        observed = ((said @ distance) * shares).sum(axis=1)
        agreement = (1 - mean(observed) / chance) * size / np.maximum(size - 1, 1)
        agreement = np.minimum(agreement, 1)
        # The delta method. Chance moves with each item's answer and with the others' shares.
        moved = ((said @ distance) * theirs[who] + (habit @ distance)[who] * shares).sum(axis=1)
        pull = (observed - (1 - agreement[who]) * moved) / chance[who]
        error = np.sqrt(np.maximum(mean(pull**2) - mean(pull) ** 2, 0) / (size - 1))
        # The same, were the answers dealt at random: a few lucky labels cannot shrink this one.
        centred = (shares - theirs[who]) @ distance
        spread = (habit[who] * centred**2).sum(axis=1) - (habit[who] * centred).sum(axis=1) ** 2
        guessing_error = np.sqrt(np.maximum(mean(spread), 0) / (size - 1)) / chance
        margin = stdtrit(size - 1, 0.975) * np.maximum(error, guessing_error)
        prior = counts.sum(axis=0) / counts.sum()
        likelihood = ((others + prior) * said).sum(axis=1) / (others.sum(axis=1) + 1)
        one_answer = np.where(habit.max(axis=1) == 1, np.exp(size * mean(np.log(likelihood))), 1)
        # Hard items leave less to agree with.
        room = 1 - mean((shares @ distance * shares).sum(axis=1)) / (
            theirs @ distance * theirs
        ).sum(axis=1)
        flags = _flags(size, agreement / room, guessing_error / room, one_answer)
    known = np.where(size >= 2, agreement, np.nan)
    margin = np.where((size >= FEWEST_LABELS) & (margin > 1e-6), margin, np.nan)
    return AnnotatorScores(
        size, known, known - margin, np.minimum(known + margin, 1), habit - theirs, flags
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
