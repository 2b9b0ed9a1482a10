"""These tests judge a reading by its result: is this a dataset that people could have made?

They look at the dataset alone, so they hold for any layout and whatever the options were.
"""

import re
from difflib import get_close_matches

import numpy as np

from budgetsweep.data.agreement import krippendorff_alpha
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold

_FEWEST_ITEMS = 20
"""Fewer items with several labels say too little about people's agreement."""
_SAMPLED_ITEMS = 5_000
_MAX_CLASSES_WITH_TYPOS = 10
"""With more common classes than this, a rare one that resembles another may well be real."""
_MAX_SCALE_STEPS = 11
_FEWEST_MISSED_MAJORITIES = 6
"""Someone as good as the others misses none, where this many are expected, once in 400 times."""
_NO_ANSWER = re.compile(r"\?+|skip(ped)?|todo|tbd")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def overall_agreement(data: Annotations) -> float | None:
    """Measure Krippendorff's α on a dataset's first 5,000 items with several labels.

    Args:
        data: Any dataset.

    Returns:
        The nominal α, or the ordinal one if the classes are a scale and that is higher. For tags it
        is the mean over those that have one. It is None if α is not defined.
    """
    tallies = data.tallies[np.flatnonzero(data.counts.sum(axis=1) > 1)[:_SAMPLED_ITEMS]]
    if not data.tags:
        alphas = [krippendorff_alpha(tallies, ordinal) for ordinal in {False, data.is_ordinal}]
        return max((alpha for alpha in alphas if alpha is not None), default=None)
    alphas = [krippendorff_alpha(counts) for counts in np.hsplit(tallies, data.questions)]
    defined = [alpha for alpha in alphas if alpha is not None]
    return float(np.mean(defined)) if defined else None


def agrees_by_chance(data: Annotations) -> bool:
    """Tell whether a dataset's labels agree no more than unrelated columns would.

    Args:
        data: Any dataset.

    Returns:
        Whether 20 of its items, and half of all, have several labels, and it has an α within about
        one standard error of zero or below. That bound is kept between 0.02 and 0.1.
    """
    depth = data.counts.sum(axis=1).astype(float)
    has_enough = (depth > 1).sum() >= max(_FEWEST_ITEMS, len(data) / 2)
    if not has_enough or (alpha := overall_agreement(data)) is None:
        return False
    pairs = depth @ (depth - 1) / 2
    return bool(alpha < np.clip(pairs**-0.5, 0.02, 0.1))


def looks_transposed(data: Annotations) -> bool:
    """Tell whether items and annotators seem to have changed places.

    Args:
        data: Any dataset.

    Returns:
        Whether it has under 10 items, and at least 20 annotators and five times as many as items.
    """
    return len(data) < 10 and len(data.labels.by_people.annotators) >= max(20, 5 * len(data))


def has_scattered_classes(data: Annotations) -> bool:
    """Tell whether the classes are too many and too rare to be a scheme that people chose from.

    Args:
        data: Any dataset.

    Returns:
        Whether it has over 20 classes or tags, and over half of them are used on one item alone.
    """
    used = data.tallies[:, 1::2] if data.tags else data.counts
    return len(data.outcomes) > 20 and ((used > 0).sum(axis=0) == 1).mean() > 0.5


def find_joined_class(classes: tuple[str, ...]) -> str | None:
    """Find out whether the classes are combinations of fewer parts, as `a/b` and `a/c` are.

    That is so if one separator splits three or more names, no part is empty, and the distinct parts
    are under 70% as many as the classes.

    Args:
        classes: The classes' names.

    Returns:
        The name with the most parts, or None.
    """
    for separator in "#|;,/+&- ":
        part_lists = [[part.strip() for part in name.split(separator)] for name in classes]
        distinct_parts = {part for parts in part_lists for part in parts}
        joined_count = sum(len(parts) > 1 for parts in part_lists)
        # Hyphens and spaces are common in real names, so a part must come twice in one.
        if separator in "- " and not any(len(set(parts)) < len(parts) for parts in part_lists):
            continue
        if joined_count > 2 and all(distinct_parts) and len(distinct_parts) < 0.7 * len(classes):
            return max(classes, key=lambda name: name.count(separator))
    return None


def find_stray_classes(data: Annotations) -> dict[str, str | None]:
    """Find rare classes that are slips, remarks, marks for no answer, or numbers out of place.

    A class is rare with under 5% of the commonest one's labels. It is a slip if its name, without a
    remark such as `(?)`, is at least 85% like a common one's.

    Args:
        data: A dataset with classes, and not tags.

    Returns:
        For each such class, the one that seems to be meant, or None if it means no answer.
    """
    totals = dict(zip(data.classes, data.counts.sum(axis=0).tolist(), strict=True))
    strays: dict[str, str | None] = dict.fromkeys(_numbers_off_the_scale(totals))
    rare = [name for name in totals if totals[name] < 0.05 * max(totals.values())]
    common_of_key = {fold(name): name for name in totals if name not in rare}
    if len(common_of_key) > _MAX_CLASSES_WITH_TYPOS:
        return strays
    are_words = not any(re.search(r"\d", key) for key in common_of_key)
    for name in rare:
        key = fold(name)
        without_remark = re.split(r"\s*[?(!*]|\s+-\s", key)[0]
        matches = get_close_matches(without_remark, common_of_key, n=1, cutoff=0.85)
        if matches and not re.search(r"\d", key):  # Numbered classes resemble each other.
            strays[name] = common_of_key[matches[0]]
        elif _NO_ANSWER.fullmatch(key) or (are_words and _NUMBER.fullmatch(key)):
            strays[name] = None
    return strays


def _numbers_off_the_scale(totals: dict[str, int]) -> list[str]:
    """List the classes, such as 47 or 99, that lie far from a scale that has most of the labels.

    A scale is a run of at most 11 numbers, each within three of the smallest step from the next.
    """
    numbers = sorted((name for name in totals if _NUMBER.fullmatch(name)), key=float)
    if len(numbers) < 3:
        return []
    gaps = np.diff([float(name) for name in numbers])
    runs = np.split(np.array(numbers, dtype=object), np.flatnonzero(gaps > 3 * gaps.min()) + 1)
    scale = max(runs, key=lambda run: sum(totals[name] for name in run))
    holds_most = sum(totals[name] for name in scale) > 0.8 * sum(totals.values())
    if not (holds_most and 1 < len(scale) <= _MAX_SCALE_STEPS):
        return []
    return [name for name in numbers if name not in scale]


def find_consensus_annotator(data: Annotations) -> str | None:
    """Find an annotator of nearly every item who never differs from the others' majority.

    Args:
        data: Any dataset, of which the first 5,000 items are looked at.

    Returns:
        The name of one who would have differed at least 6 times at the others' rate, or None.
    """
    if not data.names_all_annotators:
        return None
    labels = data.labels.by_people
    is_compared = (labels.item < _SAMPLED_ITEMS) & (data.counts.sum(axis=1)[labels.item] > 2)
    item, person, answers = (
        column[is_compared] for column in (labels.item, labels.annotator, labels.answers)
    )
    answered = np.bincount(person, minlength=1)
    everywhere = np.flatnonzero(answered > 0.9 * min(len(data), _SAMPLED_ITEMS))
    if not len(everywhere):
        return None
    tallies = np.stack(np.hsplit(data.tallies[:_SAMPLED_ITEMS], data.questions), axis=1)
    own_votes = tallies[item[:, None], np.arange(data.questions), answers.astype(int)]
    runner_up, most = np.moveaxis(np.sort(tallies, axis=2)[item, :, -2:], 2, 0)
    # A label can miss the majority only where the other labels of its item have one.
    is_on_top = own_votes == most
    has_majority = np.where(is_on_top, runner_up != most - 1, runner_up != most)
    chances = np.bincount(person, has_majority.sum(axis=1))
    misses = np.bincount(person, (~is_on_top | (runner_up == most)).sum(axis=1))
    for suspect in everywhere[misses[everywhere] == 0]:
        others_rate = misses.sum() / max(chances.sum() - chances[suspect], misses.sum(), 1)
        if others_rate * chances[suspect] >= _FEWEST_MISSED_MAJORITIES:
            return labels.annotators[suspect].name
    return None
