"""This module finds classes that a file of labels never uses, or gives to row after row.

Neither needs a model that can tell the classes apart: their shares are enough.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import binom, wasserstein_distance

from budgetsweep.scoring.label_model_agreement import PredictedLabels

_UNUSED_SHARE = 0.05
"""A class counts as unused up to this share of its expected use, so one slip does not hide it."""
_EXPECTED_USE_MARGIN = 0.75
"""Expected use is cut to this share for the test, since annotators differ in their habits."""


class UnusedAnswer(NamedTuple):
    """An option, such as a class or a tag's tick, that labels give far too seldom.

    Attributes:
        question: The tag's number, or 0 in a task with classes.
        option: The class's number, or for a tag 0 for no and 1 for yes.
        items: The number of items that were given it.
        expected_items: The number that would be, if each got one careful label.
    """

    question: int
    option: int
    items: int
    expected_items: float


def find_unused_answers(
    delivered: PredictedLabels, earlier: PredictedLabels, level: float
) -> list[UnusedAnswer]:
    """Find the options that new labels never give, or hardly ever, although their items need them.

    An option counts if at most a twentieth as many items have it as the model expects, and that is
    significantly fewer than three quarters as many. The test allows for how few earlier items the
    expectation rests on, so it never finds an option that those lack.

    Args:
        delivered: The new labels, with their predictions.
        earlier: The earlier labels on random items, with their held-out predictions.
        level: The significance level, which is divided equally among the classes or tags.

    Returns:
        Those options, with the most missed first. The list is empty if the items themselves show
        that the file holds only some classes' rows, as the first half of a sorted file does.
    """
    expected = delivered.probabilities[delivered.labels_per_item > 0].sum(axis=0)
    used, used_earlier = _items_with_answer(delivered), _items_with_answer(earlier)
    cautious = _EXPECTED_USE_MARGIN * expected
    # Given the sum of two Poisson counts, each is binomial.
    p_values = binom.cdf(used, used + used_earlier, cautious / (cautious + used_earlier + 1e-9))
    is_unused = (used <= _UNUSED_SHARE * expected) & (p_values < level / max(expected.shape))
    if not is_unused.any() or _is_selected_by_label(delivered, earlier):
        return []
    unused = [
        UnusedAnswer(question, option, int(used[question, option]), expected[question, option])
        for question, option in np.argwhere(is_unused).tolist()
    ]
    return sorted(unused, key=lambda answer: -answer.expected_items)


def is_sorted_by_label(labels: PredictedLabels) -> bool:
    """Say whether labels are sorted by their answers, as a whole or within batches.

    The longest run of equal answers is left out, so one stretch that was filled with a class does
    not make a file look sorted.

    Args:
        labels: The labels, in the file's order.

    Returns:
        Whether the answer changes between neighbouring items at most half as often as it would in
        a random order.
    """
    run = _run_numbers(labels)
    rest = labels.take(run != np.bincount(run).argmax())
    if len(rest) < 2:
        return True
    is_next_item = np.diff(rest.item) != 0
    changes = np.diff(_run_numbers(rest))[is_next_item].sum()
    shares = np.unique(rest.answers, axis=0, return_counts=True)[1] / len(rest)
    return bool(changes <= is_next_item.sum() * (1 - (shares**2).sum()) / 2)


def find_filled_run(labels: PredictedLabels, level: float) -> np.ndarray | None:
    """Find a stretch of a file in which one answer was given to every item, whatever its text.

    A run of equal answers counts if three things hold. It is too long for chance, by the higher of
    the answer's share in the other rows and the model's probability of it. The file is not sorted
    by label. And the file has a surplus of that answer, of at least half of what filling the run
    would add, which no reordering of honest labels gives.

    Args:
        labels: The labels, in the file's order.
        level: The probability of finding so long a run anywhere in a file of independent labels.

    Returns:
        A mask of the labels in the longest run, if it counts. Otherwise None.
    """
    run = _run_numbers(labels)
    is_in_run = run == np.bincount(run).argmax()
    if is_sorted_by_label(labels):
        return None
    answer = labels.answers[is_in_run][0]
    is_same = (labels.answers == answer).all(axis=1)
    predicted = labels.probabilities[:, np.arange(len(answer)), answer].prod(axis=1)[labels.item]
    share = max(is_same[~is_in_run].mean(), predicted[is_in_run].mean())
    items = len(np.unique(labels.item[is_in_run]))
    is_too_long = len(labels) * (1 - share) * share**items < level
    has_surplus = (is_same - predicted).sum() > (1 - predicted[is_in_run]).sum() / 2
    return is_in_run if is_too_long and has_surplus else None


def _run_numbers(labels: PredictedLabels) -> np.ndarray:
    """Number the runs of equal answers from 0, and return the number of each label's run."""
    return np.append(0, np.diff(labels.answers, axis=0).any(axis=1).cumsum())


def _items_with_answer(labels: PredictedLabels) -> np.ndarray:
    """Count the items that got each option at least once, as questions × options."""
    is_given = np.zeros(labels.log_probs.shape, dtype=bool)
    is_given[labels.item[:, None], np.arange(labels.answers.shape[1]), labels.answers] = True
    return is_given.sum(axis=0)


def _is_selected_by_label(delivered: PredictedLabels, earlier: PredictedLabels) -> bool:
    """Say whether a file's items look as if they had been picked by their labels.

    If the rows of a class were left out, so were the texts that look like it. If the class was
    merely not used, those texts are there.

    Args:
        delivered: The new labels, with their predictions.
        earlier: The earlier labels on random items, with their held-out predictions.

    Returns:
        Whether the model's probabilities for the new items are under half as far from those of the
        earlier items, once these are reweighted to the new labels' shares of the classes. The
        distance is Wasserstein's, summed over the classes or tags.
    """
    factors = delivered.answer_counts / np.maximum(earlier.answer_counts, 1)
    weights = factors[np.arange(len(factors)), earlier.answers]
    new, old = (np.exp(labels.log_probs[labels.item]) for labels in (delivered, earlier))
    plain = reweighted = 0.0
    for question, option in np.ndindex(factors.shape):
        if weights[:, question].any():
            values = new[:, question, option], old[:, question, option]
            plain += wasserstein_distance(*values)
            reweighted += wasserstein_distance(*values, v_weights=weights[:, question])
    return reweighted < plain / 2
