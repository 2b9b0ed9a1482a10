"""This module measures how well each annotator agrees with the others, and flags the guessers.

It works on plain arrays and imports nothing of the package, since reading data uses it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, stdtrit

FEWEST_LABELS = 10
"""An annotator is judged only with this many labels on items that others labelled too."""
FALSE_DISCOVERY_RATE = 0.05
GUESSING = "no better than guessing"
ONE_ANSWER = "always one answer"

_MAX_DENSE_CELLS = 500_000


@dataclass(frozen=True, eq=False)
class AnnotatorScores:
    """Scores with an entry per annotator, which is NaN where there is too little to go by.

    Attributes:
        compared: The number of items that the annotator shares with others.
        agreement: 1 − observed disagreement / chance disagreement. It is 1 for someone who always
            answers as the others do, and 0 as if the same answers were shuffled among the items.
        low: The lower end of the agreement's 95% interval.
        high: Its upper end.
        lean: Annotators × classes: their share of each, less the others' on the same items.
        flags: `GUESSING`, `ONE_ANSWER`, or an empty string for someone who is not flagged.
        chance_disagreement: The disagreement that guessing would give.
    """

    compared: np.ndarray
    agreement: np.ndarray
    low: np.ndarray
    high: np.ndarray
    lean: np.ndarray
    flags: list[str]
    chance_disagreement: np.ndarray


class _LabelTerms(NamedTuple):
    """Arrays with an entry per label, which compare it with the other labels on its item.

    Attributes:
        disagreement: The label's mean distance to the others.
        chance_influence: How the label and the others on its item move the chance disagreement.
        guessing_variance: The disagreement's variance, were the annotator's answers shuffled.
        others_disagreement: The mean distance of the others among themselves.
        same_answer_share: The share of the others that have the label's class.
    """

    disagreement: np.ndarray
    chance_influence: np.ndarray
    guessing_variance: np.ndarray
    others_disagreement: np.ndarray
    same_answer_share: np.ndarray


def class_distances(totals: np.ndarray, ordinal: bool) -> np.ndarray:
    """Compute how much two labels disagree, for each pair of classes.

    Args:
        totals: The number of labels of each class.
        ordinal: Whether the classes are steps on a scale.

    Returns:
        Classes × classes. Unordered classes are 1 apart. Ordinal ones have Krippendorff's distance:
        the squared difference of their mean ranks, which are scaled to lie between 0 and 1.
    """
    if not ordinal:
        return 1 - np.eye(len(totals))
    ranks = (np.cumsum(totals) - totals / 2) / totals.sum()
    return np.subtract.outer(ranks, ranks) ** 2


def score_annotators(
    item: np.ndarray, annotator: np.ndarray, label: np.ndarray, counts: np.ndarray, ordinal: bool
) -> AnnotatorScores:
    """Score each annotator against the other labels on the same items, and flag the careless ones.

    An annotator with ten or more shared items can be flagged as guessing, or as always giving one
    answer, at a false discovery rate of 5%. Guessers blur what the others are compared with. So if
    anyone is flagged, everybody is scored and flagged anew against the labels of the rest.

    Args:
        item: Each label's row in `counts`.
        annotator: Each label's annotator, numbered from 0.
        label: Each label's class.
        counts: Items × classes, of all labels, also those whose annotator is not known.
        ordinal: Whether the classes are steps on a scale, so that near misses get credit.

    Returns:
        For each annotator, the agreement (0 is chance and 1 is perfect) with its 95% interval, the
        classes that they favour, and any flag.
    """
    every_label = np.ones(len(annotator), dtype=bool)
    first_pass = _score_question(item, annotator, label, counts, every_label, ordinal)
    is_trusted = np.array(first_pass.flags)[annotator] == ""
    if is_trusted.all():
        return first_pass
    trusted_counts = counts.copy()
    np.subtract.at(trusted_counts, (item[~is_trusted], label[~is_trusted]), 1)
    return _score_question(item, annotator, label, trusted_counts, is_trusted, ordinal)


def score_tags(
    item: np.ndarray, annotator: np.ndarray, ticks: np.ndarray, tallies: np.ndarray
) -> AnnotatorScores:
    """Score the annotators of a multi-label task, and flag the careless ones.

    Each tag is scored as a two-class question, and is weighted by the disagreement that guessing
    would give on it. An annotator with ten or more shared items can be flagged as guessing, or as
    never ticking anything, at a false discovery rate of 5%.

    Args:
        item: Each response's row in `tallies`.
        annotator: Each response's annotator, numbered from 0.
        ticks: Responses × tags: whether the tag was ticked.
        tallies: Items × (2 · tags): the counts of no and of yes for each tag.

    Returns:
        For each annotator, the agreement (0 is chance and 1 is perfect) with its 95% interval, and
        any flag. `lean` is annotators × tags: how much more often than the others they tick each.
    """
    every_label = np.ones(len(annotator), dtype=bool)
    by_tag = []
    for tag, is_ticked in enumerate(ticks.T):
        counts = tallies[:, 2 * tag : 2 * tag + 2]
        answers = is_ticked.astype(int)
        by_tag.append(_score_question(item, annotator, answers, counts, every_label, ordinal=False))
    agreements = np.array([scores.agreement for scores in by_tag])
    lows = np.array([scores.low for scores in by_tag])
    chance_disagreements = np.array([scores.chance_disagreement for scores in by_tag])
    compared = by_tag[0].compared
    weights = np.nan_to_num(chance_disagreements) * np.isfinite(agreements)
    with np.errstate(invalid="ignore", divide="ignore"):
        weights /= weights.sum(axis=0)
        agreement = (weights * np.nan_to_num(agreements)).sum(axis=0)
        # The ticks of one response are correlated. So the margin is the geometric mean of what it
        # would be for independent tags, and for tags that are perfectly correlated.
        margins = weights * np.nan_to_num(agreements - lows)
        margin = np.sqrt(np.linalg.norm(margins, axis=0) * margins.sum(axis=0))
        # This is how likely it is that someone who ticks as the others do has ticked nothing.
        lean = np.column_stack([scores.lean[:, 1] for scores in by_tag])
        never_ticks = np.bincount(annotator, ticks.any(axis=1)) == 0
        one_answer_p = np.where(never_ticks, np.exp(compared * np.nan_to_num(lean).min(axis=1)), 1)
        flags = _flag_careless(compared, agreement, margin / 2, one_answer_p)
    margin = np.where(margin > 1e-6, margin, np.nan)
    return AnnotatorScores(
        compared=compared,
        agreement=agreement,
        low=agreement - margin,
        high=np.minimum(agreement + margin, 1),
        lean=lean,
        flags=flags,
        chance_disagreement=np.nansum(chance_disagreements, axis=0),
    )


def _score_question(
    item: np.ndarray,
    annotator: np.ndarray,
    label: np.ndarray,
    counts: np.ndarray,
    is_in_counts: np.ndarray,
    ordinal: bool,
) -> AnnotatorScores:
    """Score and flag each annotator on one question, against the others' labels on the same items.

    Of an annotator's labels on one item, only the first is scored.

    Args:
        item: Each label's row in `counts`.
        annotator: Each label's annotator, numbered from 0.
        label: Each label's class.
        counts: Items × classes: the labels to compare with, anonymous ones included.
        is_in_counts: A mask of the labels that `counts` includes. They are taken out of it when
            their own annotator is scored.
        ordinal: Whether the classes are steps on a scale, so that near misses get credit.

    Returns:
        Scores with an entry per annotator. Agreement, where 0 is chance and 1 is perfect, is NaN
        with under two shared items. Its interval and a flag take ten.
    """
    people = int(annotator.max()) + 1
    classes = counts.shape[1]
    _, first_of_pair, pair = np.unique(
        item.astype(np.int64) * people + annotator, return_index=True, return_inverse=True
    )
    # Nobody is compared with themselves, and an item counts once however often they labelled it.
    self_counts = csr_array(
        (is_in_counts.astype(int), (pair, label)), (len(first_of_pair), classes)
    )
    other_counts = csr_array(counts)[item[first_of_pair]] - self_counts
    other_labels = other_counts.sum(axis=1)
    is_shared = other_labels > 0
    other_counts, other_labels = other_counts[is_shared], other_labels[is_shared]
    annotator = annotator[first_of_pair][is_shared]
    label = label[first_of_pair][is_shared]
    compared = np.bincount(annotator, minlength=people)

    def mean(values: np.ndarray) -> np.ndarray:
        """Turn a value per compared label into a mean per annotator, or NaN for one with none."""
        return np.bincount(annotator, values, people) / compared

    with np.errstate(invalid="ignore", divide="ignore"):
        distances = class_distances(counts.sum(axis=0), ordinal)
        prior = counts.sum(axis=0) / counts.sum()
        item_shares = csr_array(other_counts / other_labels[:, None])
        rows = np.arange(len(annotator))
        averaging = csr_array((1 / compared[annotator], (annotator, rows)), (people, len(rows)))
        one_hot = csr_array((np.ones(len(rows)), (rows, label)), other_counts.shape)
        answer_shares = (averaging @ one_hot).toarray()
        peer_shares = (averaging @ item_shares).toarray()
        terms = _label_terms(
            annotator, label, item_shares, answer_shares, peer_shares, distances, ordinal
        )

        chance = (answer_shares @ distances * peer_shares).sum(axis=1)
        agreement = (1 - mean(terms.disagreement) / chance) * compared / np.maximum(compared - 1, 1)
        agreement = np.minimum(agreement, 1)

        # The standard error comes from the delta method.
        chance_part = (1 - agreement[annotator]) * terms.chance_influence
        influence = (terms.disagreement - chance_part) / chance[annotator]
        error = np.sqrt(np.maximum(mean(influence**2) - mean(influence) ** 2, 0) / (compared - 1))
        # This would be the error of shuffled answers. A few lucky labels cannot shrink it.
        guessing_variance = np.maximum(mean(terms.guessing_variance), 0)
        guessing_error = np.sqrt(guessing_variance / (compared - 1)) / chance
        margin = stdtrit(compared - 1, 0.975) * np.maximum(error, guessing_error)

        likelihood = (terms.same_answer_share * other_labels + prior[label]) / (other_labels + 1)
        gives_one_answer = answer_shares.max(axis=1) > 1 - 1e-9
        one_answer_p = np.where(gives_one_answer, np.exp(compared * mean(np.log(likelihood))), 1)
        # Hard items leave less to agree with.
        peer_chance = (peer_shares @ distances * peer_shares).sum(axis=1)
        ceiling = 1 - mean(terms.others_disagreement) / peer_chance
        flags = _flag_careless(
            compared, agreement / ceiling, guessing_error / ceiling, one_answer_p
        )
    agreement = np.where(compared >= 2, agreement, np.nan)
    margin = np.where((compared >= FEWEST_LABELS) & (margin > 1e-6), margin, np.nan)
    return AnnotatorScores(
        compared=compared,
        agreement=agreement,
        low=agreement - margin,
        high=np.minimum(agreement + margin, 1),
        lean=np.where(compared[:, None] > 0, answer_shares - peer_shares, np.nan),
        flags=flags,
        chance_disagreement=chance,
    )


def _label_terms(
    annotator: np.ndarray,
    label: np.ndarray,
    item_shares: csr_array,
    answer_shares: np.ndarray,
    peer_shares: np.ndarray,
    distances: np.ndarray,
    ordinal: bool,
) -> _LabelTerms:
    """Compare each label with the other labels on its item, in chunks that fit the memory.

    Args:
        annotator: Each label's annotator.
        label: Each label's class.
        item_shares: Labels × classes: the class shares among the other labels on the same item.
        answer_shares: Annotators × classes: the class shares among each annotator's labels.
        peer_shares: Annotators × classes: the mean of `item_shares` over each annotator's labels.
        distances: Classes × classes: how much two labels disagree.
        ordinal: Whether those are the distances of ordinal classes.

    Returns:
        Five arrays with an entry per label: its mean distance to the others, its influence on
        chance disagreement, the variance of that distance under guessing, the others' distance
        among themselves, and the share of them that have its class.
    """
    to_answers = answer_shares @ distances
    to_peers = peer_shares @ distances
    terms = _LabelTerms(*np.zeros((len(_LabelTerms._fields), len(label))))
    chunks = len(label) * len(distances) // _MAX_DENSE_CELLS + 1
    for rows in np.array_split(np.arange(len(label)), chunks):
        shares = item_shares[rows].toarray()
        person = annotator[rows]
        at_label = (np.arange(len(rows)), label[rows])
        to_others = shares @ distances if ordinal else 1 - shares
        terms.disagreement[rows] = to_others[at_label]
        terms.others_disagreement[rows] = (to_others * shares).sum(axis=1)
        terms.same_answer_share[rows] = shares[at_label]
        # Chance disagreement moves with each item's answer, and with the others' shares.
        through_others = (to_answers[person] * shares).sum(axis=1)
        terms.chance_influence[rows] = to_peers[person, label[rows]] + through_others
        centred = to_others - to_peers[person]
        usual_answers = answer_shares[person]
        mean_square = (usual_answers * centred**2).sum(axis=1)
        terms.guessing_variance[rows] = mean_square - (usual_answers * centred).sum(axis=1) ** 2
    return terms


def _flag_careless(
    compared: np.ndarray, agreement: np.ndarray, error: np.ndarray, one_answer_p: np.ndarray
) -> list[str]:
    """Flag the annotators who guess or always give one answer, at a 5% false discovery rate.

    Only those with ten or more shared items are judged. A suspected guesser is at most two standard
    errors above chance, and below half of the median agreement, in which annotators weigh by their
    items. The p-value is that of lying so far below the median. If nobody is more than two standard
    errors above chance, nobody is called a guesser.

    Args:
        compared: The number of items that each annotator shares with others.
        agreement: Each one's agreement, where 0 is chance.
        error: Its standard error.
        one_answer_p: For someone who always gives one answer, the probability that an ordinary
            annotator would have done so on those items. It is 1 for everyone else.

    Returns:
        For each annotator, `GUESSING`, `ONE_ANSWER` or an empty string.
    """
    is_judged = compared >= FEWEST_LABELS
    has_error = is_judged & (error > 1e-9)
    is_above_chance = has_error & (agreement > 2 * error)
    guessing_p = np.ones(len(compared))
    if is_above_chance.any():
        median = np.median(np.repeat(agreement[has_error], compared[has_error]))
        is_suspect = has_error & ~is_above_chance & (agreement < median / 2)
        guessing_p[is_suspect] = ndtr((agreement - median) / error)[is_suspect]
    p_values = np.where(is_judged, np.minimum(guessing_p, one_answer_p), 1)
    # This is the procedure of Benjamini and Hochberg (1995).
    ranked = np.sort(p_values[is_judged])
    thresholds = FALSE_DISCOVERY_RATE * np.arange(1, len(ranked) + 1) / len(ranked)
    cutoff = ranked[ranked <= thresholds].max(initial=-1)
    reasons = np.where(one_answer_p < 1, ONE_ANSWER, GUESSING)
    return np.where(is_judged & (p_values <= cutoff), reasons, "").tolist()
