"""This module tells whether a pool's texts are of another kind than the pilot's.

A forecast is for new items that are like the pilot's. A significance test would stop any large pool
that differs at all, so the rule is on how large the difference is.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split, linked_groups
from budgetsweep.data.texts import exact_copy_keys, number_words
from budgetsweep.errors import InputError, option_name
from budgetsweep.hashing import hash_uniform

log = logging.getLogger(__name__)

_MIN_SEPARATION = 0.92
_MIN_DISTANCE = 0.2
"""Both were set on five English datasets, with `experiments/related_texts.py`."""
_SAMPLE_ITEMS = 1_000
_MIN_GROUPS = 20
_FOLDS = 10
_SMOOTHING = 1e-4
"""This is added to a word's share of the wording, so that a word seen once does not decide."""


@dataclass(frozen=True)
class PoolShift:
    """How far a pool's wording is from a pilot's, measured on texts that were held out.

    Attributes:
        separation: How often a naive Bayes classifier tells which of a pilot's text and a pool's is
            which. That is its area under the ROC curve, and about 0.5 for texts of one source.
        distance: The share of the wording that would have to change to make the two alike. That is
            the total variation distance of the words' distributions, and about 0 for one source.
    """

    separation: float
    distance: float

    @property
    def is_large(self) -> bool:
        """Whether the pool is clearly unlike the pilot.

        That takes a separation of 0.92 and a distance of 0.2. A prefix on every text separates them
        perfectly and changes little, and the distance of a few short texts is noisy.
        """
        return self.separation >= _MIN_SEPARATION and self.distance >= _MIN_DISTANCE


def check_pool(pilot: Annotations, pool: Annotations, accept: bool) -> None:
    """Stop if a pool is clearly unlike the pilot, or only log a warning if the user accepts that.

    Args:
        pilot: The labelled items.
        pool: The items on offer, with the same text fields. It may include the pilot's.
        accept: Whether to go on regardless.

    Raises:
        InputError: If `measure_shift` finds a large shift, and `accept` is not set.
    """
    shift = measure_shift(pilot, pool)
    if not (shift and shift.is_large):
        return
    finding = (
        f"The texts of {pool.name} are unlike those of {pilot.name}: their words alone tell them "
        f"apart {shift.separation:.0%} of the time. Scores and forecasts from the pilot do not "
        "hold for them."
    )
    if not accept:
        raise InputError(
            f"{finding} Check that this is the right file, and that its texts are in the right "
            "column. If so, have 500 to 1,000 random items of it labelled, and give those to "
            f"`advise` as the pilot. To go on regardless, set {option_name('accept')}."
        )
    log.warning("%s", finding)


def shift_warnings(pilot: Annotations, pool: Annotations | None) -> list[str]:
    """Write the warning that an order carries if its pool is clearly unlike the labelled items.

    Args:
        pilot: The labelled items.
        pool: The items on offer, or None.

    Returns:
        That one warning, or nothing.
    """
    shift = measure_shift(pilot, pool) if pool else None
    if not (shift and shift.is_large):
        return []
    return [
        "Warning: the pool's texts are unlike the pilot's, so these scores and this forecast do "
        "not hold for them. Have 500 to 1,000 random items of the pool labelled, and ask again "
        "with those as the pilot."
    ]


def measure_shift(pilot: Annotations, pool: Annotations) -> PoolShift | None:
    """Compare the words of up to 1,000 random items of a pilot with as many of a pool.

    Ten-fold cross-validation learns which side each word is commoner on. Copies, families and items
    that share a text, such as a premise, are held out together. Row order does not matter.

    Args:
        pilot: The labelled items.
        pool: The items on offer, with the same text fields. Those with a pilot's id are left out.

    Returns:
        The shift, or None if either side has under 20 unrelated items, which are too few to tell.
    """
    owned_ids = set(pilot.ids)
    is_new = np.array([item_id not in owned_ids for item_id in pool.ids], dtype=bool)
    samples = [_sample(pilot, np.ones(len(pilot), dtype=bool)), _sample(pool, is_new)]
    if min(map(len, samples)) < _MIN_GROUPS:
        return None
    groups = [_related_groups(sample) for sample in samples]
    if min(side.max() + 1 for side in groups) < _MIN_GROUPS:
        return None
    folds = np.concatenate(groups) % _FOLDS
    is_pool = np.arange(len(folds)) >= len(samples[0])
    shares = _word_shares(samples)

    log_odds, leanings = np.zeros((2, len(folds)))
    for fold in range(_FOLDS):
        in_pilot, in_pool = (
            shares[(folds != fold) & side].mean(axis=0) + _SMOOTHING for side in (~is_pool, is_pool)
        )
        log_odds[folds == fold] = shares[folds == fold] @ np.log(in_pool / in_pilot)
        leanings[folds == fold] = shares[folds == fold] @ np.sign(in_pool - in_pilot)
    ordered = np.sign(log_odds[is_pool, None] - log_odds[~is_pool])
    distance = (leanings[is_pool].mean() - leanings[~is_pool].mean()) / 2
    return PoolShift(separation=float(ordered.mean() + 1) / 2, distance=float(distance))


def _sample(data: Annotations, is_eligible: np.ndarray) -> Annotations:
    """Draw up to 1,000 of the items that a mask selects, in a random order that their ids fix."""
    rows = np.flatnonzero(is_eligible)
    sort_keys = hash_uniform(data.id_hashes[rows], "shift")
    return data.take(rows[np.argsort(sort_keys)[:_SAMPLE_ITEMS]])


def _related_groups(data: Annotations) -> np.ndarray:
    """Group the items whose shared words would give their side away, if they were held out apart.

    Args:
        data: One side's sample.

    Returns:
        A number per item, from 0. It joins copies, families, the data's own groups, and items with
        the same text in any one field. Where that leaves under 20 groups, as a field that names a
        topic would, it joins only copies and families.
    """
    groups = Split(replace(data, groups=None)).groups
    shared_texts = [[key for (key,) in exact_copy_keys(data, [name])] for name in data.fields]
    joined = linked_groups(groups.tolist(), data.groups or data.ids, *shared_texts)
    return joined if joined.max() + 1 >= _MIN_GROUPS else groups


def _word_shares(samples: list[Annotations]) -> csr_array:
    """Tabulate the words of some items, so that a long text counts no more than a short one.

    Args:
        samples: Datasets with the same text fields, which are read as one text per item.

    Returns:
        Items × words, for one dataset after another: each word's share of the item's words.
    """
    texts = [" ".join(item) for data in samples for item in zip(*data.texts.values(), strict=True)]
    rows, words = number_words(texts)
    shape = (len(texts), int(words.max(initial=0)) + 1)
    return csr_array((1 / np.bincount(rows)[rows], (rows, words)), shape=shape)
